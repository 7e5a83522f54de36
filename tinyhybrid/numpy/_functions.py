"""Functions that choose among operators, or whose arguments need more than renaming."""

from __future__ import annotations

import functools
import string
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._core.ops.checks import normalize_axis
from .._mxnet.frontend.handle import NUMBERS, Handle
from .._mxnet.frontend.numpy_binder import as_handle, call, finish, function_named
from .._mxnet.frontend.signatures import by_name, parameters_of, present

__all__ = [
    "allclose",
    "array_equal",
    "astype",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_arrays",
    "delete",
    "divmod",
    "einsum",
    "in1d",
    "insert",
    "may_share_memory",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "ndim",
    "nonzero",
    "result_type",
    "select",
    "shape",
    "shares_memory",
    "size",
    "tensordot",
    "unstack",
    "where",
]


def nonzero(a: Any) -> tuple[Any, ...]:
    """The positions of the elements that are not zero: an int64 vector for each axis."""
    return as_handle(a).as_np_ndarray().nonzero()


def where(condition: Any, x: Any = None, y: Any = None) -> Any:
    """`x` where the condition holds, and `y` elsewhere. With neither, it is `nonzero`."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ArgumentError("where needs both x and y, or neither")
    if isinstance(x, NUMBERS) and isinstance(y, NUMBERS):
        return call("_npi_where_scalar2", condition, x=x, y=y)
    if isinstance(x, NUMBERS):
        return call("_npi_where_lscalar", condition, y, scalar=x)
    if isinstance(y, NUMBERS):
        return call("_npi_where_rscalar", condition, x, scalar=y)
    return call("_npi_where", condition, x, y)


def tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    """Multiply, and sum over `axes`: a pair of lists, or how many of the last and first axes."""
    if not isinstance(axes, (list, tuple)):
        return call("_npi_tensordot_int_axes", a, b, axes=axes)
    if len(axes) != 2:
        raise ArgumentError(f"axes must be a number, or a pair with the axes of each, not {axes}")
    return call("_npi_tensordot", a, b, a_axes_summed=axes[0], b_axes_summed=axes[1])


def select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    """For each element, the choice that belongs to the first condition that holds."""
    if len(condlist) != len(choicelist) or not len(condlist):
        raise ArgumentError("select needs at least one condition, and a choice for each")
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = where(condition, choice, default)
    return default


def einsum(*operands: Any, out: Any = None, optimize: Any = False) -> Any:
    """Multiply the operands, and sum over each letter that is not in the result.

    Call it as `einsum("ij,jk->ik", a, b)`, or as `einsum(a, [0, 1], b, [1, 2], [0, 2])`. The
    order of the products is always chosen to keep them small, whatever `optimize` says.
    """
    if not operands:
        raise ArgumentError("einsum needs subscripts and operands")
    subscripts, *arrays = operands
    if not isinstance(subscripts, str):
        arrays, terms = list(operands[:-1:2]), ",".join(map(_letters, operands[1::2]))
        subscripts = terms + ("->" + _letters(operands[-1]) if len(operands) % 2 else "")
    return finish(call("_npi_einsum", *arrays, subscripts=subscripts), out)


def _letters(labels: Any) -> str:
    known: dict[Any, str] = {...: "...", **dict(enumerate(sorted(string.ascii_letters)))}
    if not isinstance(labels, (list, tuple)) or not all(label in known for label in labels):
        raise ArgumentError(f"the labels of axes must be a list of numbers below 52, not {labels}")
    return "".join(known[label] for label in labels)


def _places(obj: Any) -> dict[str, Any]:
    if isinstance(obj, slice):
        return {"span": (obj.start, obj.stop, obj.step)}
    given = np.asarray(obj)
    return {"obj": np.flatnonzero(given) if given.dtype == bool else given}


def delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    """A copy without the slices along `axis` that the index `obj` chooses."""
    return call("_np_delete", arr, axis=axis, **_places(obj))


def insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    """A copy with `values` before the slices along `axis` that the index `obj` chooses."""
    return call("_np_insert", arr, values, axis=axis, **_places(obj))


def _at_least(ndim: int) -> Callable[..., Any]:
    def at_least(*arys: Any) -> Any:
        results = tuple(call("_npi_atleast", each, ndim=ndim) for each in arys)
        return results[0] if len(results) == 1 else results

    at_least.__name__ = at_least.__qualname__ = f"atleast_{ndim}d"
    at_least.__doc__ = f"Each array, with axes of size 1 added until it has at least {ndim}."
    return at_least


atleast_1d, atleast_2d, atleast_3d = map(_at_least, (1, 2, 3))


def broadcast_arrays(*args: Any) -> tuple[Any, ...]:
    """Copies of the arrays, each stretched to the shape that they have together."""
    results = call("_npi_broadcast_arrays", *args, count=len(args))
    return tuple(results) if isinstance(results, list) else (results,)


def unstack(x: Any, *, axis: int = 0) -> tuple[Any, ...]:
    """The slices along `axis`: the reverse of `stack`."""
    return tuple(function_named("moveaxis")(x, axis, 0))


def astype(x: Any, dtype: Any, *, copy: bool = True) -> Any:
    """Convert to another dtype."""
    return as_handle(x).astype(dtype, copy=copy)


def divmod(x1: Any, x2: Any) -> tuple[Any, Any]:
    """`x1 // x2` and `x1 % x2`."""
    return function_named("floor_divide")(x1, x2), function_named("mod")(x1, x2)


def _skipping_nan(name: str) -> Callable[..., Any]:
    def reduce(a: Any, *args: Any, where: Any = None, **options: Any) -> Any:
        a = as_handle(a)
        is_number = function_named("equal")(a, a)
        wanted = function_named("logical_and")(is_number, True if where is None else where)
        return function_named(name)(a, *args, where=wanted, **options)

    doc = f"As `{name}`, leaving out every NaN."
    shown = [each for each in parameters_of(function_named(name)) if each.name != "where"]
    return present(reduce, shown + by_name(where=None), f"nan{name}", doc)


nansum, nanprod, nanmean, nanvar, nanstd = map(_skipping_nan, ["sum", "prod", "mean", "var", "std"])


def nanmax(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """As `max`, leaving out every NaN. A line of nothing else gives NaN."""
    return finish(call("_npi_nan_extreme", a, axis=axis, keepdims=keepdims, largest=True), out)


def nanmin(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    """As `min`, leaving out every NaN. A line of nothing else gives NaN."""
    return finish(call("_npi_nan_extreme", a, axis=axis, keepdims=keepdims, largest=False), out)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    """`isin`, flattened."""
    return function_named("isin")(ar1, ar2, assume_unique, invert).ravel()


def allclose(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Does `isclose` hold for every element?"""
    return bool(function_named("isclose")(a, b, rtol, atol, equal_nan).all())


def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    """Do the two have the same shape and the same elements?"""
    a, b = as_handle(a1, [a2]), as_handle(a2, [a1])
    return np.array_equal(a._tensor.numpy(), b._tensor.numpy(), equal_nan)


def shape(a: Any) -> tuple[int, ...]:
    """The size of each axis."""
    return as_handle(a).shape


def ndim(a: Any) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: Any, axis: int | None = None) -> int:
    """The number of elements: all of them, or those along one axis."""
    return as_handle(a).size if axis is None else shape(a)[normalize_axis(axis, ndim(a))]


def result_type(*arrays_and_dtypes: Any) -> Any:
    """The dtype that arithmetic on these would give."""
    firm = [x for x in arrays_and_dtypes if type(x) not in (bool, int, float)]
    dtypes = [
        np.dtype(x.dtype if isinstance(x, (Handle, np.ndarray, np.generic)) else x) for x in firm
    ]
    samples = [as_handle(np.zeros((), dtype)) for dtype in dtypes] or [as_handle(False)]
    numbers = [x for x in arrays_and_dtypes if type(x) in (bool, int, float)]
    return functools.reduce(function_named("maximum"), samples + numbers).dtype


def shares_memory(a: Any, b: Any, max_work: Any = None) -> bool:
    """Would writing to one of the arrays change the other?"""
    x, y = as_handle(a)._tensor, as_handle(b)._tensor
    if x.data is None or y.data is None:
        raise x.missing_data()
    is_on_cpu = isinstance(x.data, np.ndarray) and isinstance(y.data, np.ndarray)
    return np.may_share_memory(x.data, y.data) if is_on_cpu else x.written is y.written


may_share_memory = shares_memory
