"""Well-known networks, laid out as in MXNet and GluonCV so that their weight files load."""

from ..._mxnet.frontend.old_names import imported_when_used as _imported_when_used
from . import vision
from .vision import get_model, get_model_list

__all__ = ["get_model", "get_model_list", "language", "model_store", "vision"]
__dir__ = __all__.copy
__getattr__ = _imported_when_used(__name__, "language", "model_store")
