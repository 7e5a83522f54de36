"""Operators that rearrange an array's axes."""

from __future__ import annotations

import math

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, BoundsError, ShapeError
from ...._core.spec import INT64
from ...._core.tensor import Tensor
from ..attrs import Axes, Shape
from ..registry import operator
from ..rules import along, at_least_1d


def resolve_codes(old: Shape, codes: Shape, reverse: bool = False) -> Shape:
    """The shape that `Reshape` gives."""
    sizes, todo = list(old[:: -1 if reverse else 1]), list(codes[:: -1 if reverse else 1])
    new: list[int] = []
    try:
        while todo:
            code = todo.pop(0)
            if code == 0:
                new.append(sizes.pop(0))
            elif code == -2:
                new, sizes = new + sizes, []
            elif code == -3:
                new.append(sizes.pop(0) * sizes.pop(0))
            elif code == -4:
                whole = sizes.pop(0)
                new += fill_unknown((whole,), (todo.pop(0), todo.pop(0)))
            else:
                new, sizes = [*new, code], sizes[1:]
    except IndexError:
        raise ShapeError(f"the shape {old} has too few axes for the codes {codes}") from None
    return fill_unknown(old, tuple(new[:: -1 if reverse else 1]))


def fill_unknown(old: Shape, new: Shape) -> Shape:
    """Replace the -1 in `new`, if there is one, by what is left of the size of `old`."""
    total, rest = math.prod(old), math.prod(size for size in new if size != -1)
    if new.count(-1) > 1 or min(new, default=0) < -1:
        raise ShapeError(f"cannot reshape {old} into {new}: only one size may be left as -1")
    if (rest == 0 or total % rest) if -1 in new else total != rest:
        count = f"a multiple of {rest}" if -1 in new else rest
        raise ShapeError(f"cannot reshape {old} ({total} elements) into {new} ({count} elements)")
    return tuple(total // rest if size == -1 else size for size in new)


@operator("Reshape", "reshape")
def reshape(
    data: Tensor,
    *,
    shape: Shape = (),
    reverse: bool = False,
    target_shape: Shape = (),
    keep_highest: bool = False,
) -> Tensor:
    """Give `data` another shape, in which some numbers are codes.

    0 keeps an axis, -1 takes what is left, -2 keeps all remaining axes, -3 merges two axes, and
    -4 splits one into the next two numbers. With `reverse`, the codes are read from the right.

    Old files give a `target_shape`, in which 0 takes what is left and `keep_highest` keeps the
    first axis.
    """
    if target_shape and not shape:
        shape = tuple(size or -1 for size in target_shape)
        shape = (0, *shape[1:]) if keep_highest else shape
    return ops.reshape(data, shape=resolve_codes(data.shape, shape, reverse))


@operator("Flatten", "flatten", "_npx_batch_flatten")
def flatten(data: Tensor) -> Tensor:
    """Keep the batch axis and merge all the others."""
    return ops.reshape(data, shape=(*data.shape[:1], math.prod(data.shape[1:])))


@operator("reshape_like", "_npx_reshape_like")
def reshape_like(
    lhs: Tensor,
    rhs: Tensor,
    *,
    lhs_begin: int | None = None,
    lhs_end: int | None = None,
    rhs_begin: int | None = None,
    rhs_end: int | None = None,
) -> Tensor:
    """Give `lhs` the shape of `rhs`; or replace a run of its axes by a run of those of `rhs`."""
    begin, end, _ = slice(lhs_begin, lhs_end).indices(lhs.ndim)
    shape = (*lhs.shape[:begin], *rhs.shape[rhs_begin:rhs_end], *lhs.shape[end:])
    return ops.reshape(lhs, shape=shape)


@operator("expand_dims")
def expand_dims(data: Tensor, *, axis: int) -> Tensor:
    """Insert an axis of size 1."""
    axis = ops.checks.normalize_axis(axis, data.ndim + 1)
    return ops.reshape(data, shape=(*data.shape[:axis], 1, *data.shape[axis:]))


@operator("squeeze")
def squeeze(data: Tensor, *, axis: Axes | None = None) -> Tensor:
    """Remove the given axes, which must have size 1; by default, all that have."""
    axes = ops.checks.normalize_axes(axis, data.ndim)
    if axis is not None and any(data.shape[each] != 1 for each in axes):
        raise ShapeError(f"cannot remove axis {axis} of {data.shape}: its size is not 1")
    kept = [size for each, size in enumerate(data.shape) if size != 1 or each not in axes]
    return at_least_1d(ops.reshaped(data, kept))


@operator("transpose")
def transpose(data: Tensor, *, axes: Shape | None = None) -> Tensor:
    """Put the axes in the given order; by default, reverse them."""
    order = axes or range(data.ndim)[::-1]
    return ops.transpose(data, axes=tuple(ops.checks.normalize_axis(i, data.ndim) for i in order))


@operator("SwapAxis", "swapaxes")
def swapaxes(data: Tensor, *, dim1: int = 0, dim2: int = 0) -> Tensor:
    """Exchange two axes."""
    first, second = (ops.checks.normalize_axis(axis, data.ndim) for axis in (dim1, dim2))
    order = list(range(data.ndim))
    order[first], order[second] = second, first
    return ops.transpose(data, axes=tuple(order))


@operator("_moveaxis")
def moveaxis(tensor: Tensor, *, source: Shape, destination: Shape) -> Tensor:
    """Move axes to new places. The others keep their order."""
    if len(source) != len(destination):
        raise ArgumentError(f"the source {source} and destination {destination} differ in length")
    try:
        moved, _ = (ops.checks.normalize_axes(axes, tensor.ndim) for axes in (source, destination))
    except BoundsError as error:
        raise ArgumentError(error.message) from None  # a ValueError, as in MXNet
    order = [axis for axis in range(tensor.ndim) if axis not in moved]
    for place, axis in sorted(zip([i % tensor.ndim for i in destination], source, strict=True)):
        order.insert(place, axis % tensor.ndim)
    return ops.transpose(tensor, axes=tuple(order))


@operator("reverse", "flip")
def reverse(data: Tensor, *, axis: Shape) -> Tensor:
    """Reverse the order of the elements along one axis, or several."""
    for each in ops.checks.normalize_axes(axis, data.ndim):
        data = ops.flip(data, each)
    return data


@operator("broadcast_to")
def broadcast_to(data: Tensor, *, shape: Shape) -> Tensor:
    """Stretch axes of size 1 to the given shape, in which 0 keeps an axis as it is."""
    old = (1,) * (len(shape) - data.ndim) + data.shape
    if len(old) != len(shape):
        raise ShapeError(f"cannot broadcast {data.shape} to {shape}, which has fewer axes")
    return ops.broadcasted(data, [size or own for size, own in zip(shape, old, strict=True)])


def _stretched(data: Tensor, axes: Shape, sizes: Shape) -> Tensor:
    if len(axes) != len(sizes):
        raise ArgumentError(f"the axes {axes} need one size each, not {sizes}")
    shape = list(data.shape)
    for axis, size in zip(axes, sizes, strict=True):
        shape[ops.checks.normalize_axis(axis, data.ndim)] = size
    return ops.broadcasted(data, shape)


@operator("broadcast_axis", "broadcast_axes")
def broadcast_axis(data: Tensor, *, axis: Shape = (), size: Shape = ()) -> Tensor:
    """Stretch the given axes, which must have size 1, to the given sizes."""
    return _stretched(data, axis, size)


@operator("broadcast_like", "_npx_broadcast_like")
def broadcast_like(
    lhs: Tensor, rhs: Tensor, *, lhs_axes: Shape | None = None, rhs_axes: Shape | None = None
) -> Tensor:
    """Stretch `lhs` to the shape of `rhs`; or only its `lhs_axes`, to the sizes of `rhs_axes`."""
    if lhs_axes is None and rhs_axes is None:
        return ops.broadcasted(lhs, rhs.shape)
    if not (lhs_axes and rhs_axes):
        raise ArgumentError("lhs_axes and rhs_axes go together, and neither may be empty")
    sizes = tuple(rhs.shape[ops.checks.normalize_axis(axis, rhs.ndim)] for axis in rhs_axes)
    return _stretched(lhs, lhs_axes, sizes)


@operator("tile")
def tile(data: Tensor, *, reps: Shape) -> Tensor:
    """Repeat the whole array, `reps[i]` times along axis `i`, counting both from the right."""
    shape = (1,) * (len(reps) - data.ndim) + data.shape
    pairs = list(zip((1,) * (data.ndim - len(reps)) + reps, shape, strict=True))
    spaced = ops.reshaped(data, [each for size in shape for each in (1, size)])
    copies = ops.broadcasted(spaced, [each for pair in pairs for each in pair])
    return ops.reshaped(copies, [count * size for count, size in pairs])


@operator("repeat")
def repeat(data: Tensor, *, repeats: int, axis: int | None = None) -> Tensor:
    """Repeat each element along `axis`, or in the flattened array."""
    data, axis = along(data, axis)
    before, size, after = data.shape[:axis], data.shape[axis], data.shape[axis + 1 :]
    spaced = ops.reshape(data, shape=(*before, size, 1, *after))
    copies = ops.broadcasted(spaced, (*before, size, repeats, *after))
    return ops.reshape(copies, shape=(*before, size * repeats, *after))


def _image_shape(data: Tensor, block_size: int) -> Shape:
    if data.ndim != 4 or 0 in data.shape or block_size < 1:
        raise ShapeError("needs a non-empty NCHW array and a positive block_size")
    return data.shape


@operator("depth_to_space")
def depth_to_space(data: Tensor, *, block_size: int) -> Tensor:
    """Spread channels out into square blocks of pixels."""
    (n, c, h, w), b = _image_shape(data, block_size), block_size
    if c % (b * b):
        raise ShapeError(f"{c} channels do not fill blocks of {b} by {b} pixels")
    blocks = ops.reshape(data, shape=(n, b, b, c // b**2, h, w))
    moved = ops.transpose(blocks, axes=(0, 3, 4, 1, 5, 2))
    return ops.reshape(moved, shape=(n, c // b**2, h * b, w * b))


@operator("space_to_depth")
def space_to_depth(data: Tensor, *, block_size: int) -> Tensor:
    """Fold square blocks of pixels into channels: the reverse of `depth_to_space`."""
    (n, c, h, w), b = _image_shape(data, block_size), block_size
    if h % b or w % b:
        raise ShapeError(f"{h} by {w} pixels do not divide into blocks of {b} by {b}")
    blocks = ops.reshape(data, shape=(n, c, h // b, b, w // b, b))
    moved = ops.transpose(blocks, axes=(0, 3, 5, 1, 2, 4))
    return ops.reshape(moved, shape=(n, c * b * b, h // b, w // b))


@operator("shape_array", "_npx_shape_array")
def shape_array(data: Tensor) -> Tensor:
    """The shape of `data`, as an int64 array."""
    return ops.literal(np.array(data.shape, INT64))


@operator("size_array")
def size_array(data: Tensor) -> Tensor:
    """The number of elements of `data`, as an int64 array of shape (1,)."""
    return ops.full(shape=(1,), value=data.size, dtype=INT64)
