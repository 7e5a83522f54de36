"""Cells that Gluon 2 moved to `gluon.rnn`, in their Gluon 1 place."""

from ..rnn import LSTMPCell, VariationalDropoutCell, _convolutional
from ..rnn._convolutional import *  # noqa: F403

__all__ = ["LSTMPCell", "VariationalDropoutCell"]
__all__ += _convolutional.__all__
