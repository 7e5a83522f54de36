"""The same elements, with other axes."""

from __future__ import annotations

import math
from typing import Literal

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.checks import normalize_axes, normalize_axis
from ...._core.tensor import Tensor
from ..attrs import Axes, Shape
from ..legacy import shape as legacy
from ..registry import operator
from ..rules import numbered
from .define import numpy_op


@numpy_op("_np_reshape", "_npi_reshape", signature="a shape:newshape order out")
def reshape(a: Tensor, *, newshape: Shape, order: Literal["C", "F"] = "C") -> Tensor:
    """Give `a` another shape. One size may be -1, for whatever is left."""
    shape = legacy.fill_unknown(a.shape, newshape)
    if order == "C":
        return ops.reshape(a, shape=shape)
    return transpose.function(ops.reshape(transpose.function(a), shape=shape[::-1]))


@operator("_npx_reshape")
def reshape_by_codes(
    a: Tensor, *, newshape: Shape, reverse: bool = False, order: Literal["C"] = "C"
) -> Tensor:
    """Reshape, where a negative size is a code that refers to the next axes of `a`.

    -1 takes what is left, -2 keeps an axis, -3 drops an axis of size 1, -4 keeps all remaining
    axes, -5 merges two axes, and -6 splits one into the two sizes that follow. With `reverse`,
    both shapes are read from the right.
    """
    step = -1 if reverse else 1
    sizes, codes = list(a.shape[::step]), list(newshape[::step])
    shape: list[int] = []
    misfit = ShapeError(f"the codes {newshape} do not fit the shape {a.shape}")
    while codes:
        code = codes.pop(0)
        used = {-4: len(sizes), -5: 2}.get(code, 1)
        taken, sizes = sizes[:used], sizes[used:]
        if code < -6 or (code < -1 and len(taken) < used) or (code == -3 and taken != [1]):
            raise misfit
        if code == -6:
            pair, codes = codes[:2], codes[2:]
            pair = [taken[0] // (-math.prod(pair) or 1) if n == -1 else n for n in pair]
            if len(pair) != 2 or min(pair) < 0 or math.prod(pair) != taken[0]:
                raise misfit
            shape += pair
        else:
            shape += {-2: taken, -3: [], -4: taken, -5: [math.prod(taken)]}.get(code, [code])
    return ops.reshape(a, shape=legacy.fill_unknown(a.shape, tuple(shape[::step])))


@numpy_op()
def ravel(a: Tensor, *, order: Literal["C", "F"] = "C") -> Tensor:
    """All the elements, along one axis."""
    return reshape.function(a, newshape=(a.size,), order=order)


@numpy_op("_np_transpose", "_npi_transpose", public="transpose permute_dims")
def transpose(a: Tensor, *, axes: Shape | None = None) -> Tensor:
    """Put the axes in the order `axes`; by default, reverse them."""
    order = range(a.ndim)[::-1] if axes is None else axes
    return ops.transpose(a, axes=tuple(normalize_axis(axis, a.ndim) for axis in order))


@numpy_op(signature="a axis1:dim1 axis2:dim2")
def swapaxes(a: Tensor, *, dim1: int, dim2: int) -> Tensor:
    """Exchange two axes."""
    return legacy.swapaxes.function(a, dim1=dim1, dim2=dim2)


@numpy_op(public="matrix_transpose linalg.matrix_transpose")
def matrix_transpose(x: Tensor) -> Tensor:
    """Exchange the last two axes."""
    return swapaxes.function(x, dim1=-1, dim2=-2)


@numpy_op("_np_moveaxis", "_npi_moveaxis")
def moveaxis(a: Tensor, *, source: Shape, destination: Shape) -> Tensor:
    """Move some axes to new places. The others keep their order."""
    if len(normalize_axes(source, a.ndim)) != len(normalize_axes(destination, a.ndim)):
        raise ArgumentError(f"source {source} and destination {destination} differ in length")
    return legacy.moveaxis.function(a, source=source, destination=destination)


@numpy_op()
def rollaxis(a: Tensor, *, axis: int, start: int = 0) -> Tensor:
    """Move `axis` so that it comes just before the axis that is now at `start`."""
    axis = normalize_axis(axis, a.ndim)
    start = start if start == a.ndim else normalize_axis(start, a.ndim)
    return ops.move_axis(a, axis, start - (axis < start))


@numpy_op()
def expand_dims(a: Tensor, *, axis: Axes) -> Tensor:
    """Add axes of size 1, which will be at `axis` in the result."""
    ndim = a.ndim + (1 if isinstance(axis, int) else len(axis))
    new, sizes = normalize_axes(axis, ndim), iter(a.shape)
    return ops.reshape(a, shape=tuple(1 if each in new else next(sizes) for each in range(ndim)))


@numpy_op("_np_squeeze", "_npi_squeeze")
def squeeze(a: Tensor, *, axis: Axes | None = None) -> Tensor:
    """Drop the given axes of size 1, or all of them."""
    axes = normalize_axes(axis, a.ndim)
    ones = tuple(each for each in axes if a.shape[each] == 1)
    if axis is not None and ones != axes:
        raise ShapeError(f"only axes of size 1 can be dropped, not axis {axis} of {a.shape}")
    return ops.reshape(a, shape=ops.reduced_shape(a.shape, ones, keepdims=False))


@numpy_op("_npi_broadcast_to", "_np_broadcast_to")
def broadcast_to(array: Tensor, *, shape: Shape) -> Tensor:
    """Repeat along new leading axes, and along axes of size 1. A size of -2 keeps its axis."""
    own = (1,) * (len(shape) - array.ndim) + array.shape
    shape = tuple(own[axis] if size == -2 else size for axis, size in enumerate(shape))
    return ops.broadcast_to(array, shape=shape)


def with_axes(x: Tensor, ndim: int) -> Tensor:
    """Add leading axes of size 1 until there are `ndim`."""
    return ops.reshaped(x, (1,) * (ndim - x.ndim) + x.shape)


@operator("_npi_atleast")
def at_least(x: Tensor, *, ndim: int) -> Tensor:
    """With at least `ndim` axes. A third one is added at the end, as an image's channels are."""
    x = with_axes(x, min(ndim, 2))
    return ops.reshaped(x, x.shape + (1,) * (ndim - x.ndim))


@numpy_op("_np_copy", "_npi_copy")
def copy(a: Tensor) -> Tensor:
    """The same numbers in memory of their own."""
    return ops.copy(a)


@operator("_npi_broadcast_arrays", outputs=lambda attrs: numbered(attrs["count"]))
def broadcast_arrays(*arrays: Tensor, count: int) -> list[Tensor]:
    """Stretch `count` arrays to the shape that they have together."""
    shape = ops.checks.broadcast_shapes((), *[each.shape for each in arrays])
    return [ops.broadcasted(each, shape) for each in arrays]
