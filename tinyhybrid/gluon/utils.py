"""Splitting a batch over devices, clipping gradients, and downloading files."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import ops
from .._core.assign import overwrite
from .._core.errors import ArgumentError, ShapeError, warn
from .._core.spec import FLOAT32, FLOAT64
from .._core.state import using
from .._core.tensor import from_numpy
from .._files.atomic import replace_file
from .._files.download import check_sha1, download
from .._mxnet.frontend.checks import count
from .._mxnet.frontend.context import Context, device_of
from .._mxnet.frontend.convert import tensor_from
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.numpy_array import default_kind
from .._mxnet.frontend.private_names import _get_repo_file_url, _get_repo_url  # noqa: F401
from ._hooks import HookHandle
from ._parallel_apply import parallel_apply

__all__ = [
    "HookHandle",
    "check_sha1",
    "clip_global_norm",
    "download",
    "parallel_apply",
    "replace_file",
    "shape_is_known",
    "split_and_load",
    "split_data",
]
__dir__ = __all__.copy


def split_data(
    data: Any, num_slice: int, batch_axis: int = 0, even_split: bool = True
) -> list[Any]:
    """Cut an array into `num_slice` parts. Unless `even_split`, the first may be one longer."""
    if not -data.ndim <= batch_axis < data.ndim:
        raise ShapeError(f"an array of shape {data.shape} has no axis {batch_axis}")
    num_slice = count("num_slice", num_slice)
    size, longer = divmod(data.shape[batch_axis], num_slice)
    if even_split and longer:
        raise ShapeError(
            f"cannot split {data.shape} evenly into {num_slice} parts along axis {batch_axis}",
            hint=f"Use a batch size that is a multiple of {num_slice}, or pass even_split=False.",
        )
    starts = [size * part + min(part, longer) for part in range(num_slice + 1)]
    before = (slice(None),) * (batch_axis % data.ndim)
    return [data[(*before, slice(*starts[part : part + 2]))] for part in range(num_slice)]


def split_and_load(
    data: Any, ctx_list: Sequence[Context], batch_axis: int = 0, even_split: bool = True
) -> list[Any]:
    """Cut a batch into one part for each device, and put each part on its device."""
    if not isinstance(ctx_list, (list, tuple)) or not ctx_list:
        raise ArgumentError(f"ctx_list must be a list such as [mx.cpu()], not {ctx_list!r}")
    if not isinstance(data, NDArray):
        keeps_dtype = modes.np_array and isinstance(data, np.ndarray)
        tensor = tensor_from(data, None if keeps_dtype else FLOAT32, device_of(ctx_list[0]))
        data = default_kind()._wrap(tensor)
    parts = split_data(data, len(ctx_list), batch_axis, even_split) if ctx_list[1:] else [data]
    return [part.as_in_context(ctx) for part, ctx in zip(parts, ctx_list, strict=True)]


def clip_global_norm(arrays: Sequence[Any], max_norm: float, check_isfinite: bool = True) -> Any:
    """Scale arrays in place so that their joint 2-norm is at most `max_norm`.

    Returns the norm from before: a number, or without `check_isfinite` an array. If it is not
    finite, the arrays are left as they are, and with `check_isfinite` there is a warning.
    """
    arrays = list(arrays)
    if not arrays or not all(isinstance(each, NDArray) for each in arrays):
        raise ArgumentError("clip_global_norm needs a list of arrays, such as the gradients")
    if not max_norm >= 0:
        raise ArgumentError(f"max_norm must be 0 or more, not {max_norm}")
    tensors = list(dict.fromkeys(each._tensor for each in arrays))  # a tied gradient counts once
    with using(recording=False):
        norm = math.hypot(*map(_norm, tensors))
        if max_norm < norm < math.inf:
            factor = float(max_norm) / norm
            for tensor in tensors:  # the factor may be too small for the array's own dtype
                wide = np.result_type(tensor.dtype, FLOAT32 if factor > 1e-30 else FLOAT64)
                overwrite(tensor, ops.astype(ops.astype(tensor, wide) * factor, tensor.dtype))
    if not check_isfinite:
        shape = (1,) if type(arrays[0]) is NDArray else ()
        return arrays[0]._wrap(from_numpy(np.full(shape, norm, FLOAT32), tensors[0].device))
    if not math.isfinite(norm):
        warn(f"The norm is {norm}, so nothing was clipped: some value is nan or inf.")
    return norm


def _norm(x: Any) -> float:
    wide = ops.astype(x, np.result_type(x.dtype, FLOAT32))
    total = ops.sum_to(wide * wide, shape=(1,) * x.ndim).numpy().item()
    if 1e-20 < total < math.inf:
        return math.sqrt(total)
    values = np.abs(x.numpy(), dtype=FLOAT64)  # the squares may have left the dtype's range
    largest = float(values.max(initial=0))
    return largest * float(np.linalg.norm(values / largest)) if 0 < largest < math.inf else largest


def shape_is_known(shape: Sequence[int] | None) -> bool:
    """Are all the sizes known? An unknown one is 0, or in NumPy mode -1."""
    if shape is None:
        return False
    return min(shape, default=0) >= 0 if modes.np_shape else min(shape, default=0) > 0
