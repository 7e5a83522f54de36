"""Making arrays, in the ways that symbols do not share."""

from __future__ import annotations

from typing import Any

from .._core.errors import ArgumentError
from .._mxnet.frontend.arguments import store
from .._mxnet.frontend.binder import bind, kind_of_first
from .._mxnet.frontend.context import Context, context_of, device_of
from .._mxnet.frontend.convert import users_tensor
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.signatures import forwards
from .._mxnet.operators import OPERATORS
from .._mxnet.operators.attrs import to_dtype
from . import _sparse_creation as sparse

_zeros = bind(OPERATORS["_zeros"], "zeros", kind_of_first)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Copy numbers into a new array: float32, unless `dtype` or an `NDArray` source differs."""
    if sparse.is_sparse_source(source_array):
        return sparse.array(source_array, ctx, dtype)
    if dtype is None and isinstance(source_array, NDArray):
        dtype = source_array.dtype
    return NDArray._wrap(users_tensor(source_array, to_dtype(dtype), device_of(ctx)))


@forwards(device=None, out=None, name=None)
def zeros(
    shape: Any,
    ctx: Context | None = None,
    dtype: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> NDArray:
    """An array of zeros."""
    if stype not in (None, "default"):
        place = context_of(device_of(ctx, kwargs.pop("device", None)))
        result, out = sparse.zeros(stype, shape, place, dtype), kwargs.pop("out", None)
        if others := kwargs.keys() - {"name"}:
            raise ArgumentError(f"zeros has no argument {min(others)!r}")
        return store(result, out)
    return _zeros(shape=shape, ctx=ctx, **kwargs, **({} if dtype is None else {"dtype": dtype}))


def empty(
    shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None
) -> NDArray:
    """An array to be filled later. It starts as zeros, so that a forgotten part does no harm."""
    return zeros(shape, ctx, dtype, stype)


def reset_arrays(*data: Any, num_arrays: int | None = None) -> None:
    """Set every element of these arrays to 0, in place."""
    if num_arrays not in (None, len(data)) or not all(isinstance(x, NDArray) for x in data):
        kinds = ", ".join(type(each).__name__ for each in data)
        raise ArgumentError(f"reset_arrays needs {num_arrays or 'only'} arrays, not ({kinds})")
    for each in data:
        each[...] = 0


def onehot_encode(indices: Any, out: Any) -> Any:
    """Write `one_hot(indices)` into the matrix `out`, whose width is the depth."""
    return indices.one_hot(out.shape[-1], dtype=out.dtype, out=out)
