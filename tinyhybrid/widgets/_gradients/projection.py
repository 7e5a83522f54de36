"""Random projections, through which a huge array is checked without a second one of its size."""

from __future__ import annotations

import math

import numpy as np

from .._drawing.arrays import Array

LARGE = 1 << 16  # elements
HUGE = 1 << 22  # elements of a parameter that is never copied to float64


def as_matrix(array: Array) -> Array:
    """The same numbers, as near to a square as the axes allow."""
    rows = [math.prod(array.shape[:axis]) for axis in range(array.ndim + 1)]
    return array.reshape(min(rows, key=lambda each: max(each, array.size // each)), -1)


def _signed(count: int, seed: tuple[int, int], dtype: np.dtype) -> Array:
    """Random numbers of about 1 or -1. None is near 0, so that no element is overlooked."""
    drawn = np.random.default_rng(seed).uniform(-1, 1, count)
    return (drawn + np.copysign(0.5, drawn)).astype(np.promote_types(dtype, np.float32))


def condensed(array: Array) -> Array:
    """A weighted sum of each row, about as large as its elements. Every element counts in one."""
    matrix = as_matrix(array)
    columns = matrix.shape[1]
    return np.einsum("ij,j", matrix, _signed(columns, (0, 2), array.dtype)) / math.sqrt(columns)


class Direction:
    """A random direction in which every element of `x` moves. A large one is an outer product."""

    def __init__(self, x: Array, seed: int) -> None:
        self._shape = as_matrix(x).shape if x.size > LARGE else (1, x.size)
        rows, columns = (_signed(n, (seed, i), x.dtype) for i, n in enumerate(self._shape))
        self._rows, self._columns = rows if len(rows) > 1 else np.ones_like(rows), columns

    def moved(self, x: Array, step: float) -> Array:
        moved = np.multiply.outer(step * self._rows, self._columns).reshape(x.shape)
        moved += x
        return moved.astype(x.dtype, copy=False)

    def dot(self, gradient: Array) -> float:
        """The slope in this direction."""
        matrix = gradient.reshape(self._shape)
        return float(np.einsum("ij,j", matrix, self._columns, dtype=float) @ self._rows)
