"""Stretching an array, and summing it: each is the gradient of the other."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from ..errors import DTypeError, ShapeError
from ..op import Grads, primitive
from ..spec import BOOL, Shape, Spec
from ..tensor import Tensor
from . import checks
from .shape import reshaped
from .source import Array


@primitive
def broadcast_to(x: Array, *, shape: Shape) -> Array:
    """Repeat `x` along new leading axes and along its axes of size 1."""
    return np.broadcast_to(x, shape)


@broadcast_to.infer
def _(x: Spec, *, shape: Shape) -> Spec:
    checks.valid_shape(shape)
    if checks.broadcast_shapes(x.shape, shape) != shape:
        raise ShapeError(f"cannot broadcast {x.shape} to {shape}")
    return x.with_shape(*shape)


@broadcast_to.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, shape: Shape) -> Grads:
    return [lambda: sum_to(dy, x.shape)]


def broadcasted(x: Tensor, shape: Sequence[int]) -> Tensor:
    """`broadcast_to`, unless `x` has that shape already."""
    return x if x.shape == tuple(shape) else broadcast_to(x, shape=tuple(shape))


def reduced_shape(shape: Shape, axes: Shape, keepdims: bool) -> Shape:
    if keepdims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def reduced_spec(x: Spec, *, axes: Shape, keepdims: bool) -> Spec:
    """The shape rule of every reduction."""
    for axis in axes:
        checks.valid_axis(axis, x.ndim)
    return x.with_shape(*reduced_shape(x.shape, axes, keepdims))


def unreduced(y: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """The result of reducing `x`, with its axes back so that it broadcasts against `x`."""
    return reshaped(y, reduced_shape(x.shape, axes, keepdims=True))


@primitive
def sum_(x: Array, *, axes: Shape, keepdims: bool = False) -> Array:
    """Add up along `axes`."""
    exact = np.float64 if x.dtype.kind == "f" else x.dtype  # long float32 sums drift
    return np.asarray(np.sum(x, axes, exact, keepdims=keepdims))


@sum_.infer
def _(x: Spec, *, axes: Shape, keepdims: bool) -> Spec:
    if x.dtype == BOOL:
        raise DTypeError("cannot add up booleans", hint="Convert with .astype(...) first.")
    return reduced_spec(x, axes=axes, keepdims=keepdims)


@sum_.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axes: Shape, keepdims: bool) -> Grads:
    return [lambda: broadcasted(unreduced(dy, x, axes), x.shape)]


def sum_to(x: Tensor, shape: Shape) -> Tensor:
    """Undo broadcasting: an element that was used many times gets all of those gradients."""
    if x.shape == shape:
        return x
    axes = _stretched_axes(shape, x.shape)
    return reshaped(sum_(x, axes=axes) if axes else x, shape)


@functools.lru_cache(maxsize=1024)
def _stretched_axes(before: Shape, after: Shape) -> Shape:
    padded = (1,) * (len(after) - len(before)) + before
    return tuple(axis for axis, size in enumerate(padded) if size != after[axis])
