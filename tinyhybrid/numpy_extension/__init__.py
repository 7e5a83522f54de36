"""`mx.npx`: the neural-network operators for `mx.np` arrays, and the NumPy-mode switches."""

from .._frontend.binder import namespace, prefixed
from .._frontend.numpy_array import ndarray

namespace(globals(), prefixed("_npx_"), lambda inputs: ndarray)
