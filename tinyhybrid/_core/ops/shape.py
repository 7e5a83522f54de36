"""Primitives that show an array's elements under other axes, or through a window."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..errors import ArgumentError, BoundsError, ShapeError
from ..op import Grads, primitive
from ..spec import Shape, Spec
from ..tensor import Tensor
from . import checks
from .source import Array, zeros_like


@primitive
def reshape(x: Array, *, shape: Shape) -> Array:
    """The same elements in the same order, with other axes."""
    return x.reshape(shape)


reshape.view(lambda x, shape: 0)


@reshape.infer
def _(x: Spec, *, shape: Shape) -> Spec:
    checks.valid_shape(shape)
    if math.prod(shape) != x.size:
        raise ShapeError(
            f"cannot reshape {x.shape} ({x.size} elements) "
            f"into {shape} ({math.prod(shape)} elements)"
        )
    return x.with_shape(*shape)


@reshape.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, shape: Shape) -> Grads:
    return [lambda: reshaped(dy, x.shape)]


def reshaped(x: Tensor, shape: Sequence[int]) -> Tensor:
    """`reshape`, unless `x` has that shape already."""
    return x if x.shape == tuple(shape) else reshape(x, shape=tuple(shape))


def _window(starts: Shape, steps: Shape, shape: Shape) -> tuple[slice, ...]:
    """The NumPy index for `shape[i]` elements along each axis, from `starts[i]` by `steps[i]`."""
    stops = [start + step * size for start, step, size in zip(starts, steps, shape, strict=True)]
    return tuple(map(slice, starts, [None if stop < 0 else stop for stop in stops], steps))


def _check_window(x: Spec, starts: Shape, steps: Shape, shape: Shape) -> None:
    checks.valid_shape(shape)
    if not len(starts) == len(steps) == len(shape) == x.ndim or 0 in steps:
        raise ArgumentError(f"a slice of {x.shape} needs a start, step and size for each axis")
    for start, step, size, limit in zip(starts, steps, shape, x.shape, strict=True):
        if start < 0 or (size and not (start < limit and 0 <= start + step * (size - 1) < limit)):
            raise BoundsError(f"{size} elements from {start} in steps of {step} leave {x.shape}")


@primitive
def slice_(x: Array, *, starts: Shape, steps: Shape, shape: Shape) -> Array:
    """An evenly spaced window of `x`, which has the given shape."""
    return x[_window(starts, steps, shape)]


@slice_.infer
def _(x: Spec, *, starts: Shape, steps: Shape, shape: Shape) -> Spec:
    _check_window(x, starts, steps, shape)
    return x.with_shape(*shape)


@slice_.view
def _(x: Spec, *, starts: Shape, steps: Shape, shape: Shape) -> int | None:
    """Contiguous if single positions are followed by one run, and that by whole axes."""
    first = next((axis for axis, size in enumerate(shape) if size != 1), x.ndim)
    forwards = all(step == 1 or size == 1 for step, size in zip(steps, shape, strict=True))
    if 0 in shape or not forwards or shape[first + 1 :] != x.shape[first + 1 :]:
        return None
    return sum(start * math.prod(x.shape[axis + 1 :]) for axis, start in enumerate(starts))


@slice_.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, starts: Shape, steps: Shape, shape: Shape) -> Grads:
    return [lambda: unslice(dy, starts=starts, steps=steps, shape=x.shape)]


def narrow(x: Tensor, axis: int, start: int, size: int, step: int = 1) -> Tensor:
    """`size` positions of one axis, and all of the others."""
    starts, steps, shape = [0] * x.ndim, [1] * x.ndim, list(x.shape)
    starts[axis], steps[axis], shape[axis] = start if size else 0, step, size
    return slice_(x, starts=tuple(starts), steps=tuple(steps), shape=tuple(shape))


def row(x: Tensor, index: int) -> Tensor:
    """`x[index]`, as a view."""
    return reshape(narrow(x, 0, index, 1), shape=x.shape[1:])


@primitive
def unslice(x: Array, *, starts: Shape, steps: Shape, shape: Shape) -> Array:
    """Zeros of the given shape, with `x` in a window. This is also how to pad."""
    result = np.zeros(shape, x.dtype)
    result[_window(starts, steps, x.shape)] = x
    return result


@unslice.infer
def _(x: Spec, *, starts: Shape, steps: Shape, shape: Shape) -> Spec:
    checks.valid_shape(shape)
    _check_window(x.with_shape(*shape), starts, steps, x.shape)
    return x.with_shape(*shape)


@unslice.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, starts: Shape, steps: Shape, shape: Shape) -> Grads:
    return [lambda: slice_(dy, starts=starts, steps=steps, shape=x.shape)]


@primitive
def update_slice(x: Array, part: Array, *, starts: Shape, steps: Shape) -> Array:
    """`x`, with `part` in place of a window."""
    result = x.copy()
    result[_window(starts, steps, part.shape)] = part
    return result


@update_slice.infer
def _(x: Spec, part: Spec, *, starts: Shape, steps: Shape) -> Spec:
    checks.same_dtype(x, part)
    _check_window(x, starts, steps, part.shape)
    return x


@update_slice.grad
def _(dy: Tensor, y: Tensor, x: Tensor, part: Tensor, **window: Shape) -> Grads:
    return (
        lambda: update_slice(dy, zeros_like(part), **window),
        lambda: slice_(dy, shape=part.shape, **window),
    )
