"""Recurrent cells that build symbols, for the Module API. For blocks, see `gluon.rnn`."""

from .._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ._cell import BaseRNNCell, RNNParams
from ._checkpoints import do_rnn_checkpoint, load_rnn_checkpoint, save_rnn_checkpoint
from ._containers import (
    BidirectionalCell,
    DropoutCell,
    ModifierCell,
    ResidualCell,
    SequentialRNNCell,
    ZoneoutCell,
)
from ._fused import FusedRNNCell
from ._gated import ConvGRUCell, ConvLSTMCell, ConvRNNCell, GRUCell, LSTMCell, RNNCell
from ._sentences import BucketSentenceIter, encode_sentences

__all__ = [
    "BaseRNNCell",
    "BidirectionalCell",
    "BucketSentenceIter",
    "ConvGRUCell",
    "ConvLSTMCell",
    "ConvRNNCell",
    "DropoutCell",
    "FusedRNNCell",
    "GRUCell",
    "LSTMCell",
    "ModifierCell",
    "RNNCell",
    "RNNParams",
    "ResidualCell",
    "SequentialRNNCell",
    "ZoneoutCell",
    "do_rnn_checkpoint",
    "encode_sentences",
    "load_rnn_checkpoint",
    "save_rnn_checkpoint",
]
__dir__ = __all__.copy

_also_importable_as(__name__, "io", "rnn", "rnn_cell")
