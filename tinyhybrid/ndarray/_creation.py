"""Making arrays."""

from __future__ import annotations

from typing import Any

from .._core.device import Device
from .._frontend.binder import bind
from .._frontend.context import Context, device_of
from .._frontend.convert import tensor_from
from .._frontend.legacy import NDArray, kind_of_first
from .._mxops import OPERATORS
from .._mxops.attrs import to_dtype

_zeros, _ones, _full, _arange = (
    bind(OPERATORS[name], name, kind_of_first) for name in ("_zeros", "_ones", "_full", "_arange")
)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """Copy numbers into a new array: float32, unless `dtype` or an `NDArray` source differs."""
    if dtype is None and isinstance(source_array, NDArray):
        dtype = source_array.dtype
    return NDArray._wrap(tensor_from(source_array, to_dtype(dtype), device_of(ctx)))


def zeros(shape: Any, ctx: Context | None = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """An array of zeros."""
    return _zeros(shape=shape, ctx=ctx, dtype=dtype, **kwargs)


def ones(shape: Any, ctx: Context | None = None, dtype: Any = None, **kwargs: Any) -> NDArray:
    """An array of ones."""
    return _ones(shape=shape, ctx=ctx, dtype=dtype, **kwargs)


def waitall() -> None:
    """Return once every device has finished its work. The CPU always has."""
    for device in Device.started():
        device.backend.synchronize()


def empty(shape: Any, ctx: Context | None = None, dtype: Any = None) -> NDArray:
    """An array to be filled later."""
    return zeros(shape, ctx, dtype)


def full(shape: Any, val: Any, ctx: Any = None, dtype: Any = None, out: Any = None) -> NDArray:
    """An array filled with one value."""
    return _full(shape=shape, value=val, ctx=ctx, dtype=dtype, out=out)


def arange(start: Any, stop: Any = None, step: Any = 1, repeat: int = 1, **kwargs: Any) -> NDArray:
    """Evenly spaced numbers."""
    return _arange(start=start, stop=stop, step=step, repeat=repeat, **kwargs)
