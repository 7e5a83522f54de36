"""`mx.nd`: MXNet's original arrays, and a function for each operator."""

from .. import numpy as np
from .. import numpy_extension as npx
from .._frontend.binder import namespace, prefixed
from .._frontend.legacy import NDArray, kind_of_first
from ._creation import array, ones, waitall, zeros

__all__ = ["NDArray", "array", "np", "npx", "ones", "waitall", "zeros"]
namespace(globals(), prefixed(""), kind_of_first)
