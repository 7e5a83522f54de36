"""Recurrent networks: cells, which take one step, and layers, which take a whole sequence."""

from ..._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ._cell import HybridRecurrentCell, RecurrentCell
from ._containers import BidirectionalCell, HybridSequentialRNNCell, SequentialRNNCell
from ._convolutional import (
    Conv1DGRUCell,
    Conv1DLSTMCell,
    Conv1DRNNCell,
    Conv2DGRUCell,
    Conv2DLSTMCell,
    Conv2DRNNCell,
    Conv3DGRUCell,
    Conv3DLSTMCell,
    Conv3DRNNCell,
)
from ._gated import GRUCell, LSTMCell, LSTMPCell, RNNCell
from ._layers import GRU, LSTM, RNN
from ._modifiers import DropoutCell, ModifierCell, ResidualCell, VariationalDropoutCell, ZoneoutCell

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BidirectionalCell",
    "Conv1DGRUCell",
    "Conv1DLSTMCell",
    "Conv1DRNNCell",
    "Conv2DGRUCell",
    "Conv2DLSTMCell",
    "Conv2DRNNCell",
    "Conv3DGRUCell",
    "Conv3DLSTMCell",
    "Conv3DRNNCell",
    "DropoutCell",
    "GRUCell",
    "HybridRecurrentCell",
    "HybridSequentialRNNCell",
    "LSTMCell",
    "LSTMPCell",
    "ModifierCell",
    "RNNCell",
    "RecurrentCell",
    "ResidualCell",
    "SequentialRNNCell",
    "VariationalDropoutCell",
    "ZoneoutCell",
]
__dir__ = __all__.copy
_also_importable_as(__name__, "rnn_cell", "rnn_layer")
