"""Primitives that put elements in another order: of the axes, or of several arrays in one."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from ..errors import ShapeError
from ..op import Grads, primitive
from ..spec import Shape, Spec
from ..tensor import Tensor
from . import checks
from .shape import narrow, reshape
from .source import Array


@primitive
def transpose(x: Array, *, axes: Shape) -> Array:
    """Axis `i` of the result is axis `axes[i]` of `x`."""
    return x.transpose(axes)


@transpose.infer
def _(x: Spec, *, axes: Shape) -> Spec:
    if sorted(axes) != list(range(x.ndim)):
        raise ShapeError(f"the axes {axes} are not an ordering of the {x.ndim} axes of {x.shape}")
    return x.with_shape(*[x.shape[axis] for axis in axes])


@transpose.view
def _(x: Spec, *, axes: Shape) -> int | None:
    moved = [axis for axis in axes if x.shape[axis] != 1]
    return 0 if moved == sorted(moved) else None


@transpose.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axes: Shape) -> Grads:
    return [lambda: transpose(dy, axes=tuple(map(axes.index, range(len(axes)))))]


def move_axis(x: Tensor, source: int, destination: int) -> Tensor:
    axes = list(range(x.ndim))
    axes.insert(destination % x.ndim, axes.pop(source))
    return x if axes == sorted(axes) else transpose(x, axes=tuple(axes))


@primitive
def concat(*parts: Array, axis: int) -> Array:
    """Join arrays along an axis that they already have."""
    return np.concatenate(parts, axis)


@concat.infer
def _(*parts: Spec, axis: int) -> Spec:
    first = parts[0]
    checks.same_dtype(*parts)
    checks.valid_axis(axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if (part.ndim, part.shape[:axis], part.shape[axis + 1 :]) != (first.ndim, before, after):
            raise ShapeError(
                f"cannot join {first.shape} and {part.shape} along axis {axis}: "
                "all other axes must match"
            )
    return first.with_shape(*before, sum(part.shape[axis] for part in parts), *after)


@concat.grad
def _(dy: Tensor, y: Tensor, *parts: Tensor, axis: int) -> Grads:
    sizes = [part.shape[axis] for part in parts]
    starts = itertools.accumulate(sizes, initial=0)
    return [partial(narrow, dy, axis, *where) for where in zip(starts, sizes, strict=False)]


def stack(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join arrays along a new axis."""
    axis = checks.normalize_axis(axis, parts[0].ndim + 1)
    wider = [reshape(part, shape=(*part.shape[:axis], 1, *part.shape[axis:])) for part in parts]
    return concat(*wider, axis=axis)
