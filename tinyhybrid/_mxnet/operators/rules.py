"""Small helpers that many operators share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.errors import ArgumentError, ShapeError
from ..._core.spec import FLOAT32, INT64, DType, Shape
from ..._core.tensor import Tensor


def at_least_1d(x: Tensor) -> Tensor:
    """In `mx.nd` a single number has the shape (1,)."""
    return x if x.shape else ops.reshape(x, shape=(1,))


def flat(x: Tensor) -> Tensor:
    return ops.reshaped(x, (x.size,))


def along(x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """An array and its axis counted from the front. None means the flattened array's only one."""
    return (flat(x), 0) if axis is None else (x, ops.checks.normalize_axis(axis, x.ndim))


def positions(size: int, axis: int, ndim: int) -> Tensor:
    """0, 1, 2, ... along one axis, ready to broadcast along the others."""
    return ops.reshaped(ops.iota(size=size), [size if i == axis else 1 for i in range(ndim)])


def picked(x: Tensor, places: Any, axis: int) -> Tensor:
    """`take`, at positions that follow from shapes and attributes."""
    return ops.take(x, ops.literal(np.asarray(places, INT64)), axis=axis)


def as_index(x: Tensor) -> Tensor:
    """Indices usually arrive as float32, the default dtype."""
    return ops.astype(x, INT64)


def as_float(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else ops.astype(x, FLOAT32)


def is_nan(x: Tensor) -> Tensor:
    return ops.not_equal(x, x)


def is_finite(x: Tensor) -> Tensor:
    return ops.absolute(as_float(x)) < math.inf


def is_equal(x: Tensor, value: float) -> Tensor:
    return ops.equal(x, ops.scalar_like(x, value))


def is_nonzero(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "b" else ops.not_equal(x, ops.scalar_like(x, 0))


def choose(condition: Tensor, x: Tensor, otherwise: float) -> Tensor:
    """`x` where the condition holds, else a number."""
    return ops.where(condition, x, ops.scalar_like(x, otherwise))


def clamp(x: Tensor, low: float, high: float) -> Tensor:
    return ops.minimum(ops.maximum(x, ops.scalar_like(x, low)), ops.scalar_like(x, high))


def has_axes(name: str, x: Tensor, *axes: str) -> Shape:
    """The shape of `x`, which must have an axis for each of the given meanings."""
    if x.ndim != len(axes):
        raise ShapeError(f"{name} must be ({', '.join(axes)}), but its shape is {x.shape}")
    return x.shape


def some(arrays: Sequence[Tensor]) -> Sequence[Tensor]:
    if not arrays:
        raise ArgumentError("needs at least one array")
    return arrays


def numbered(count: int) -> list[str]:
    """Names for the outputs of an operator that has several alike."""
    if count > 500_000:  # a few characters in a file could otherwise ask for all the memory
        raise ArgumentError(f"an operator in a graph may have 500,000 outputs, not {count:,}")
    return [f"output{index}" for index in range(count)]


def largest_exact(dtype: DType) -> int:
    """Up to where `dtype` holds every integer."""
    if dtype.kind == "f":
        return int(2 ** (np.finfo(dtype).nmant + 1))
    return 1 if dtype.kind == "b" else int(np.iinfo(dtype).max)


def neighbours(place: Tensor, size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """For interpolation along an axis: the pixel on either side, its weight, and if it exists."""
    low, found = ops.floor(place), []
    for index, weight in (low, 1 - (place - low)), (low + 1, place - low):
        inside = (index >= 0) & (index < size)
        found.append((as_index(ops.keep(inside, index)), ops.keep(inside, weight), inside))
    return found
