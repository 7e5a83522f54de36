"""Recurrent networks: cells, which take one step, and layers, which take a whole sequence."""

from ..._frontend.old_names import also_importable_as as _also_importable_as
from . import _convolutional
from ._cell import HybridRecurrentCell, RecurrentCell
from ._containers import BidirectionalCell, HybridSequentialRNNCell, SequentialRNNCell
from ._convolutional import *  # noqa: F403
from ._gated import GRUCell, LSTMCell, LSTMPCell, RNNCell
from ._layers import GRU, LSTM, RNN
from ._modifiers import DropoutCell, ModifierCell, ResidualCell, VariationalDropoutCell, ZoneoutCell

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BidirectionalCell",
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
__all__ += _convolutional.__all__
_also_importable_as(__name__, "rnn_cell", "rnn_layer")
