"""Making arrays from data, and the creation functions that are more than one operator."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._mxnet.frontend.context import context_of, device_of
from .._mxnet.frontend.convert import users_tensor
from .._mxnet.frontend.dlpack import tensor_sharing
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.numpy_array import ndarray
from .._mxnet.frontend.numpy_binder import as_handle, call, function_named, holds_history
from .._mxnet.frontend.signatures import forwards
from .._mxnet.operators import OPERATORS

__all__ = [
    "array",
    "asarray",
    "empty_like",
    "from_dlpack",
    "linspace",
    "meshgrid",
    "ones_like",
    "zeros_like",
]


def array(
    object: Any,
    dtype: Any = None,
    ctx: Any = None,
    *,
    device: Any = None,
    copy: bool | None = True,
    ndmin: int = 0,
) -> ndarray:
    """Copy numbers into a new array. It is float32, unless `dtype` or a source array differs."""
    if dtype is None and not isinstance(object, (Handle, np.ndarray, np.generic)):
        dtype = "float32"
    if dtype is not None:
        dtype = _checked(dtype)
    if isinstance(object, Handle) or holds_history(object):
        source = as_handle(object).as_np_ndarray()
        if ctx is not None or device is not None:
            source = source.as_in_ctx(context_of(device_of(ctx, device)))
        if dtype is not None:
            result = source.astype(dtype, copy=bool(copy))
        else:
            result = source.copy() if copy else source
    else:
        result = ndarray._wrap(users_tensor(object, dtype, device_of(ctx, device)))
    if ndmin and result.ndim < ndmin:
        return result.reshape((1,) * (ndmin - result.ndim) + result.shape)
    return result


def _checked(dtype: Any) -> Any:
    return OPERATORS["Cast"].convert({"dtype": dtype})["dtype"]


def asarray(a: Any, dtype: Any = None, ctx: Any = None, *, device: Any = None) -> ndarray:
    """As `array`, but an array that needs no change is returned as it is."""
    if isinstance(a, ndarray) and dtype is None and ctx is None and device is None:
        return a
    return array(a, dtype, ctx, device=device, copy=None)


def from_dlpack(x: Any, *, copy: bool | None = None) -> ndarray:
    """An array on the memory of another library's array, such as NumPy's or PyTorch's.

    Memory that is strided or read-only is copied, unless `copy=False` makes that an error.
    """
    return ndarray._wrap(tensor_sharing(x, copy))


@forwards(out=None, shape=None, device=None)
def zeros_like(a: Any, dtype: Any = None, order: str = "C", ctx: Any = None, **more: Any) -> Any:
    """Zeros, with the shape and the dtype of `a`."""
    return function_named("full_like")(a, 0, dtype, order, ctx, **more)


@forwards(out=None, shape=None, device=None)
def ones_like(a: Any, dtype: Any = None, order: str = "C", ctx: Any = None, **more: Any) -> Any:
    """Ones, with the shape and the dtype of `a`."""
    return function_named("full_like")(a, 1, dtype, order, ctx, **more)


empty_like = zeros_like


def linspace(
    start: Any,
    stop: Any,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    axis: int = 0,
    ctx: Any = None,
    *,
    device: Any = None,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`. With `retstep`, their spacing too."""
    points = function_named("linspace")(start, stop, num, endpoint, dtype, axis, ctx, device=device)
    if not retstep:
        return points
    steps = num - 1 if endpoint else num
    return points, function_named("subtract")(stop, start) / steps if steps > 0 else np.nan


def meshgrid(*xi: Any, indexing: str = "xy", sparse: bool = False) -> list[ndarray]:
    """The coordinates of a grid. With "xy" the first vector runs along rows; with "ij", down."""
    grids = call("_npi_meshgrid", *xi, count=len(xi), indexing=indexing, sparse=sparse)
    return grids if isinstance(grids, list) else [grids]
