"""`mx.nd`: MXNet's original arrays, and a function for each operator."""

from .. import numpy as np
from .. import numpy_extension as npx
from .._frontend.binder import namespace, prefixed
from .._frontend.legacy import NDArray, kind_of_first
from . import contrib, random
from ._creation import arange, array, empty, full, ones, waitall, zeros

__all__ = [
    "NDArray",
    "arange",
    "array",
    "contrib",
    "empty",
    "full",
    "np",
    "npx",
    "ones",
    "random",
    "waitall",
    "zeros",
]
namespace(globals(), prefixed(""), kind_of_first)
