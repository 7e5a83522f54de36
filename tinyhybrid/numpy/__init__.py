"""`mx.np`: NumPy's interface, differentiable, with float32 as the default dtype."""

from .._mxnet.frontend.numpy_array import ndarray
from .._mxnet.frontend.numpy_binder import numpy_namespace as _namespace
from . import _creation, _functions, _names, linalg, random
from ._creation import *  # noqa: F403
from ._functions import *  # noqa: F403

__all__ = ["linalg", "ndarray", "random"]
__all__ += _creation.__all__ + _functions.__all__
__getattr__ = _namespace(globals(), others=_names.MAKERS)
