"""`mx.nd`: MXNet's original arrays, and a function for each operator."""

from .. import numpy as np
from .. import numpy_extension as npx
from .._frontend.binder import namespace, prefixed
from .._frontend.custom import bind_custom
from .._frontend.files import load, load_frombuffer, save
from .._frontend.legacy import NDArray, kind_of_first
from . import contrib, image, random
from ._creation import arange, array, empty, full, ones, waitall, zeros

__all__ = [
    "NDArray",
    "arange",
    "array",
    "contrib",
    "empty",
    "full",
    "image",
    "load",
    "load_frombuffer",
    "np",
    "npx",
    "ones",
    "random",
    "save",
    "waitall",
    "zeros",
]
Custom = bind_custom(kind_of_first)
namespace(globals(), prefixed(""), kind_of_first)
