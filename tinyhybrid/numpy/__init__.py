"""`mx.np`: NumPy's interface, differentiable, with float32 as the default dtype."""

import numpy as _numpy

from .._frontend.numpy_array import ndarray
from .._frontend.numpy_binder import numpy_namespace as _namespace
from . import _creation, _functions, random

#: Dtypes, constants and tools that involve no arrays are NumPy's own.
_AS_IN_NUMPY = [
    "bool",
    "bool_",
    "float16",
    "float32",
    "float64",
    "half",
    "single",
    "double",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "intc",
    "intp",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "dtype",
    "generic",
    "number",
    "integer",
    "signedinteger",
    "unsignedinteger",
    "floating",
    "inexact",
    "finfo",
    "iinfo",
    "issubdtype",
    "promote_types",
    "pi",
    "e",
    "euler_gamma",
    "inf",
    "nan",
    "newaxis",
    "s_",
    "index_exp",
    "ndindex",
    "broadcast_shapes",
    "errstate",
    "seterr",
    "geterr",
    "set_printoptions",
    "get_printoptions",
    "printoptions",
]

__all__ = ["ndarray", "random"]
_namespace(
    globals(),
    others=dict.fromkeys(_AS_IN_NUMPY, lambda name: getattr(_numpy, name)),
)
for _module in (_creation, _functions):
    globals().update({name: getattr(_module, name) for name in _module.__all__})
    __all__ += [name for name in _module.__all__ if name not in __all__]
