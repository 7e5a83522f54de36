"""Other axes for the same elements; joining, cutting and padding."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, BoundsError, ShapeError
from ...._core.spec import Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import picked, positions
from ..table import NoRule, rule
from .common import axes_of, axis_of, promoted


@rule("contiguous", "alias")
def contiguous(x: Tensor) -> Tensor:
    return x


@rule()
def clone(x: Tensor) -> Tensor:
    return ops.copy(x)


@rule()
def detach(x: Tensor) -> Tensor:
    return ops.stop_gradient(x)


def _resolved(sizes: Shape, count: int) -> Shape:
    """With a number in place of -1."""
    known = math.prod(each for each in sizes if each != -1)
    shape = tuple(count // known if each == -1 and known else each for each in sizes)
    if math.prod(shape) != count or min(shape, default=0) < 0 or sizes.count(-1) > 1:
        raise ShapeError(f"the shape {sizes} does not hold {count} elements")
    return shape


@rule("view", "reshape", "_unsafe_view")
def view(x: Tensor, size: Any = None, shape: Any = None) -> Tensor:
    return ops.reshape(x, shape=_resolved(shape if size is None else size, x.size))


@rule("view_as", "reshape_as")
def view_as(x: Tensor, other: Tensor) -> Tensor:
    return view(x, other.shape)


@rule()
def flatten(x: Tensor, start_dim: int, end_dim: int) -> Tensor:
    start, end = axis_of(start_dim, x.ndim), axis_of(end_dim, x.ndim) + 1
    return ops.reshape(x, shape=(*x.shape[:start], math.prod(x.shape[start:end]), *x.shape[end:]))


@rule()
def unflatten(x: Tensor, dim: int, sizes: Shape) -> Tensor:
    axis = axis_of(dim, x.ndim)
    return ops.reshape(
        x, shape=x.shape[:axis] + _resolved(sizes, x.shape[axis]) + x.shape[axis + 1 :]
    )


@rule()
def squeeze(x: Tensor, dim: Any = None) -> Tensor:
    axes = axes_of(dim, x.ndim)
    return ops.reshaped(x, [n for axis, n in enumerate(x.shape) if n != 1 or axis not in axes])


@rule()
def unsqueeze(x: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim + 1)
    return ops.reshape(x, shape=(*x.shape[:axis], 1, *x.shape[axis:]))


@rule()
def permute(x: Tensor, dims: Shape) -> Tensor:
    return ops.transpose(x, axes=tuple(axis_of(each, x.ndim) for each in dims))


@rule()
def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    first, second = axis_of(dim0, x.ndim), axis_of(dim1, x.ndim)
    swapped = {first: second, second: first}
    return ops.transpose(x, axes=tuple(swapped.get(axis, axis) for axis in range(x.ndim)))


@rule("t", "numpy_T")
def t(x: Tensor) -> Tensor:
    return ops.transpose(x, axes=tuple(reversed(range(x.ndim))))


@rule()
def expand(x: Tensor, size: Shape) -> Tensor:
    own = (-1,) * (len(size) - x.ndim) + x.shape
    return ops.broadcasted(
        x, [old if new == -1 else new for old, new in zip(own, size, strict=False)]
    )


@rule()
def expand_as(x: Tensor, other: Tensor) -> Tensor:
    return ops.broadcasted(x, other.shape)


@rule()
def broadcast_tensors(tensors: list[Tensor]) -> list[Tensor]:
    shape = ops.checks.broadcast_shapes(*[each.shape for each in tensors])
    return [ops.broadcasted(each, shape) for each in tensors]


@rule()
def repeat(x: Tensor, repeats: Shape) -> Tensor:
    if len(repeats) < x.ndim:
        raise ShapeError(f"{x.shape} needs at least {x.ndim} repeats, not {repeats}")
    for axis, count in enumerate(repeats[::-1], 1):
        x = unsqueeze(x, 0) if x.ndim < axis else x
        x = x if count == 1 else _repeated(x, x.ndim - axis, count, inner=False)
    return x


@rule()
def repeat_interleave(x: Tensor, repeats: Any, dim: int | None, output_size: Any = None) -> Tensor:
    if isinstance(repeats, Tensor):
        raise NoRule
    x = view(x, (-1,)) if dim is None else x
    return _repeated(x, axis_of(dim or 0, x.ndim), repeats, inner=True)


def _repeated(x: Tensor, axis: int, count: int, inner: bool) -> Tensor:
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    spread = (*before, size, count, *after) if inner else (*before, count, size, *after)
    wide = ops.broadcasted(unsqueeze(x, axis + inner), spread)
    return ops.reshape(wide, shape=(*before, size * count, *after))


@rule("cat", "concat", "concatenate")
def cat(tensors: list[Tensor], dim: int) -> Tensor:
    parts = promoted(*tensors)
    parts = [each for each in parts if each.shape != (0,)] or parts[:1]  # those fit anywhere
    return ops.concat(*parts, axis=axis_of(dim, parts[0].ndim) if parts[0].shape != (0,) else 0)


@rule()
def stack(tensors: list[Tensor], dim: int) -> Tensor:
    return ops.stack(promoted(*tensors), axis_of(dim, tensors[0].ndim + 1))


@rule()
def slice_(x: Tensor, dim: int, start: int | None, end: int | None, step: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    taken = range(x.shape[axis])[start:end:step]
    return ops.narrow(x, axis, taken.start, len(taken), step)


@rule()
def narrow(x: Tensor, dim: int, start: Any, length: int) -> Tensor:
    if isinstance(start, Tensor):
        raise NoRule
    axis = axis_of(dim, x.ndim)
    return ops.narrow(x, axis, start + x.shape[axis] * (start < 0), length)


@rule()
def select(x: Tensor, dim: int, index: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    if not x.ndim or not -x.shape[axis] <= index < x.shape[axis]:
        raise BoundsError(f"index {index} is out of range for dimension {axis} of {x.shape}")
    return squeeze(ops.narrow(x, axis, index % x.shape[axis], 1), axis)


@rule("split", "unsafe_split", "split_with_sizes", "unsafe_split_with_sizes")
def split(x: Tensor, dim: int, split_size: Any = None, split_sizes: Any = None) -> list[Tensor]:
    axis, sizes = axis_of(dim, x.ndim), split_sizes or split_size
    if isinstance(sizes, int):
        sizes = [min(sizes, x.shape[axis] - at) for at in range(0, x.shape[axis], sizes)]
    if sum(sizes) != x.shape[axis]:
        raise ShapeError(f"the sizes {sizes} do not add up to dimension {axis} of {x.shape}")
    starts = itertools.accumulate(sizes, initial=0)
    return [ops.narrow(x, axis, start, size) for start, size in zip(starts, sizes, strict=False)]


@rule("chunk", "unsafe_chunk")
def chunk(x: Tensor, chunks: int, dim: int) -> list[Tensor]:
    return split(x, dim, math.ceil(x.shape[axis_of(dim, x.ndim)] / chunks))


@rule()
def unbind(x: Tensor, dim: int) -> list[Tensor]:
    return [select(x, dim, index) for index in range(x.shape[axis_of(dim, x.ndim)])]


@rule()
def flip(x: Tensor, dims: Shape) -> Tensor:
    for dim in dims:
        x = ops.flip(x, axis_of(dim, x.ndim))
    return x


@rule()
def roll(x: Tensor, shifts: Shape, dims: Shape) -> Tensor:
    if not dims:
        return view(roll(view(x, (-1,)), shifts, (0,)), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        axis = axis_of(dim, x.ndim)
        x = picked(x, np.roll(np.arange(x.shape[axis]), shift), axis)
    return x


def _diagonal_of(x: Tensor) -> Tensor:
    """For each element of a matrix, the number of its diagonal."""
    return positions(x.shape[-1], 1, 2) - positions(x.shape[-2], 0, 2)


@rule()
def tril(x: Tensor, diagonal: int) -> Tensor:
    return ops.keep(_diagonal_of(x) <= diagonal, x)


@rule()
def triu(x: Tensor, diagonal: int) -> Tensor:
    return ops.keep(_diagonal_of(x) >= diagonal, x)


@rule("pad", "constant_pad_nd")
def pad_(x: Tensor, pad: Shape, mode: str = "constant", value: float | None = None) -> Tensor:
    """`pad` has a pair for each axis, from the last one on. Below 0, it cuts."""
    if len(pad) % 2 or len(pad) > 2 * x.ndim:
        raise ArgumentError(f"{pad} is not a pair for each of the last dimensions of {x.shape}")
    for axis, before, after in zip(range(x.ndim - 1, -1, -1), pad[::2], pad[1::2], strict=False):
        size, widths = x.shape[axis], (max(before, 0), max(after, 0))
        if mode == "constant" and any(widths):
            shape = (*x.shape[:axis], size + sum(widths), *x.shape[axis + 1 :])
            ground = ops.full(shape=shape, value=x.dtype.type(value or 0).item(), dtype=x.dtype)
            starts = tuple(widths[0] * (each == axis) for each in range(x.ndim))
            x = ops.update_slice(ground, x, starts=starts, steps=(1,) * x.ndim)
        elif any(widths):
            if mode == "reflect" and max(widths) >= size:
                raise ShapeError(f"dimension {axis} of {x.shape} is too short to reflect {widths}")
            how: Any = {"replicate": "edge", "circular": "wrap"}.get(mode, mode)
            x = picked(x, np.pad(np.arange(size), widths, how), axis)
        if min(before, after) < 0:
            x = slice_(x, axis, max(-before, 0), x.shape[axis] + min(after, 0), 1)
    return x


@rule()
def pixel_shuffle(x: Tensor, upscale_factor: int) -> Tensor:
    *batch, channels, height, width = x.shape
    r = upscale_factor
    blocks = view(x, (math.prod(batch), channels // r**2, r, r, height, width))
    return view(permute(blocks, (0, 1, 4, 2, 5, 3)), (*batch, -1, height * r, width * r))


@rule()
def pixel_unshuffle(x: Tensor, downscale_factor: int) -> Tensor:
    *batch, channels, height, width = x.shape
    r = downscale_factor
    blocks = view(x, (math.prod(batch), channels, height // r, r, width // r, r))
    return view(permute(blocks, (0, 1, 3, 5, 2, 4)), (*batch, -1, height // r, width // r))


@rule()
def channel_shuffle(x: Tensor, groups: int) -> Tensor:
    return view(transpose(unflatten(x, 1, (groups, -1)), 1, 2), x.shape)
