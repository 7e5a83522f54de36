"""Making arrays, in the ways that symbols do not share."""

from __future__ import annotations

from typing import Any

from .._core.device import Device
from .._frontend.binder import bind
from .._frontend.context import Context, device_of
from .._frontend.convert import users_tensor
from .._frontend.legacy import NDArray, kind_of_first
from .._mxops import OPERATORS
from .._mxops.attrs import to_dtype
from . import sparse

_zeros = bind(OPERATORS["_zeros"], "zeros", kind_of_first)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Copy numbers into a new array: float32, unless `dtype` or an `NDArray` source differs."""
    if sparse._is_sparse_source(source_array):
        return sparse.array(source_array, ctx, dtype)
    if dtype is None and isinstance(source_array, NDArray):
        dtype = source_array.dtype
    return NDArray._wrap(users_tensor(source_array, to_dtype(dtype), device_of(ctx)))


def zeros(
    shape: Any,
    ctx: Context | None = None,
    dtype: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> NDArray:
    """An array of zeros."""
    if stype not in (None, "default"):
        return sparse.zeros(stype, shape, ctx, dtype, **kwargs)
    return _zeros(shape=shape, ctx=ctx, **kwargs, **({} if dtype is None else {"dtype": dtype}))


def empty(
    shape: Any, ctx: Context | None = None, dtype: Any = None, stype: str | None = None
) -> NDArray:
    """An array to be filled later. It starts as zeros, so that a forgotten part does no harm."""
    return zeros(shape, ctx, dtype, stype)


def onehot_encode(indices: Any, out: Any) -> Any:
    """Write `one_hot(indices)` into the matrix `out`, whose width is the depth."""
    return indices.one_hot(out.shape[-1], dtype=out.dtype, out=out)


def waitall() -> None:
    """Return once every device has finished its work. The CPU always has."""
    for device in Device.started():
        device.backend.synchronize()
