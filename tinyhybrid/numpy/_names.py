"""The names that `mx.np` takes over from NumPy."""

from __future__ import annotations

import functools
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .._mxnet.frontend.numpy_fallback import fallback

# fmt: off
#: Dtypes, constants and tools that involve no arrays are NumPy's own.
_SHARED = [
    "bool", "bool_", "broadcast_shapes", "can_cast", "double", "dtype", "e", "errstate",
    "euler_gamma", "finfo", "float16", "float32", "float64", "floating", "generic",
    "get_printoptions", "geterr", "half", "iinfo", "index_exp", "inexact", "inf", "int8", "int16",
    "int32", "int64", "int_", "intc", "integer", "intp", "isscalar", "issubdtype", "nan", "ndindex",
    "newaxis", "number", "pi", "printoptions", "promote_types", "s_", "set_printoptions", "seterr",
    "signedinteger", "single", "uint8", "uint16", "uint32", "uint64", "unsignedinteger",
]
#: Rare functions, which NumPy computes.
_FALLBACKS = [
    "angle", "apply_along_axis", "apply_over_axes", "array2string", "array_equiv", "block",
    "choose", "copyto", "diag_indices", "diag_indices_from", "ediff1d", "fill_diagonal", "frexp",
    "frombuffer", "fromfunction", "fromiter", "geomspace", "gradient", "histogram2d",
    "histogram_bin_edges", "histogramdd", "i0", "imag", "indices", "intersect1d", "ix_", "kaiser",
    "lexsort", "min_scalar_type", "modf", "nanargmax", "nanargmin", "nancumprod",
    "nancumsum", "nanmedian", "nanpercentile", "nanquantile", "nextafter", "packbits", "piecewise",
    "place", "poly", "polyadd", "polyder", "polydiv", "polyfit", "polyint", "polymul", "polysub",
    "put", "put_along_axis", "putmask", "ravel_multi_index", "roots", "setdiff1d",
    "setxor1d", "spacing", "tril_indices", "tril_indices_from", "trim_zeros", "triu_indices",
    "triu_indices_from", "union1d", "unpackbits", "unravel_index", "unwrap", "vander",
]
# fmt: on
#: Spellings that NumPy has dropped, but MXNet programs may use.
_OLD_CONSTANTS = {
    **dict.fromkeys(["NAN", "NaN"], math.nan),
    **dict.fromkeys(["Inf", "PINF"], math.inf),
    **{"NINF": -math.inf, "NZERO": -0.0, "PZERO": 0.0},
}


def _for_text(name: str) -> Any:
    return getattr(importlib.import_module("._text", __package__), name)


#: For each name, the function that makes its value.
MAKERS: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(_SHARED, functools.partial(getattr, np)),
    **dict.fromkeys(_FALLBACKS, fallback),
    **dict.fromkeys(["genfromtxt", "loadtxt", "savetxt"], _for_text),
    **dict.fromkeys(_OLD_CONSTANTS, _OLD_CONSTANTS.__getitem__),
}
