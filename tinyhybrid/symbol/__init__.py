"""`mx.sym`: build a graph now, and run it later. It has the functions of `mx.nd`."""

from __future__ import annotations

from types import ModuleType as _ModuleType
from typing import Any

from .. import ndarray as _ndarray
from .._mxnet.frontend.custom import bind_custom as _bind_custom
from .._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from .._mxnet.frontend.signatures import forwards as _forwards
from .._mxnet.symbol import Symbol
from .._mxnet.symbol import from_json as fromjson
from .._mxnet.symbol import symbol_kind as _symbol_kind
from .._mxnet.symbol import symbol_of as _symbol_of
from .._mxnet.symbol.functions import for_symbols as _for_symbols
from .._mxnet.symbol.functions import group as Group
from .._mxnet.symbol.functions import mirror as _mirror
from .._mxnet.symbol.functions import var
from . import _internal, contrib, image, numpy, numpy_extension, random, sparse

Variable, load_json = var, fromjson
Custom = _for_symbols(_ndarray.Custom, "Custom", _bind_custom(_symbol_kind))
np, npx = numpy, numpy_extension


def load(fname: Any) -> Symbol:
    """Read a `-symbol.json` file of any version of MXNet."""
    from .._mxnet.symbol_format.read import load_symbol

    return _symbol_of(load_symbol(fname))


def pow(base: Any, exp: Any) -> Any:
    """`base ** exp`, where either may be a number."""
    return base**exp


# These three have no `ctx` before `dtype`, as their twins in `mx.nd` do.
_twins = _ModuleType(__name__)
vars(_twins)["__getattr__"] = _mirror(vars(_twins), _ndarray)


@_forwards(ctx=None, name=None, attr=None)
def zeros(shape: Any, dtype: Any = None, **kwargs: Any) -> Any:
    """A symbol for an array of zeros."""
    return _twins.zeros(shape, dtype=dtype, **kwargs)


@_forwards(ctx=None, name=None, attr=None)
def ones(shape: Any, dtype: Any = None, **kwargs: Any) -> Any:
    """A symbol for an array of ones."""
    return _twins.ones(shape, dtype=dtype, **kwargs)


@_forwards(ctx=None, name=None, attr=None)
def full(shape: Any, val: float, dtype: Any = None, **kwargs: Any) -> Any:
    """A symbol for an array filled with one value."""
    return _twins.full(shape, val, dtype=dtype, **kwargs)


__all__ = [
    "Group",
    "Symbol",
    "Variable",
    "contrib",
    "fromjson",
    "image",
    "load",
    "load_json",
    "np",
    "npx",
    "numpy",
    "numpy_extension",
    "pow",
    "random",
    "sparse",
    "var",
]
_FOR_ARRAYS = """
    CSRNDArray NDArray RowSparseNDArray array empty from_dlpack from_numpy load_frombuffer
    onehot_encode reset_arrays save to_dlpack_for_read to_dlpack_for_write waitall
"""
__getattr__ = _mirror(globals(), _ndarray, unlisted=_FOR_ARRAYS.split())
_also_importable_as(__name__, "symbol")
