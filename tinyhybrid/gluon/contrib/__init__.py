"""Where Gluon 1 kept its newer layers."""

from ..._mxnet.frontend.old_names import imported_when_used as _imported_when_used
from . import data, nn, rnn

__all__ = ["cnn", "data", "estimator", "nn", "rnn"]
__dir__ = __all__.copy
__getattr__ = _imported_when_used(__name__, "cnn", "estimator")
