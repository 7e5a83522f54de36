"""Operators that take positions from an array. The positions may be floats."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Literal

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.op import Attrs
from ...._core.origin import user_stack_level
from ...._core.spec import FLOAT32
from ...._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from ..indexing import unravel
from ..registry import Operator, operator
from ..rules import as_index, at_least_1d, clamp, flat, is_equal, is_nonzero, positions


def _in_range(indices: Tensor, size: int, mode: str) -> Tensor:
    indices = as_index(indices)
    if mode == "raise" or size == 0:
        return indices  # the lookup checks them
    if mode == "wrap":
        return ops.remainder(indices, ops.scalar_like(indices, size))
    return clamp(indices, 0, size - 1)


@operator("take")
def take(
    a: Tensor, indices: Tensor, *, axis: int = 0, mode: Literal["clip", "wrap", "raise"] = "clip"
) -> Tensor:
    """Whole slices of `a`: the axes of `indices` take the place of `axis`.

    An index out of range moves to the nearest end, wraps around or raises, as `mode` says.
    """
    axis = ops.checks.normalize_axis(axis, a.ndim)
    return ops.take(a, _in_range(indices, a.shape[axis], mode), axis=axis)


class _Pick(Operator):
    """In MXNet `pick` clips by default, and the code of two of its libraries relies on that.

    GluonCV picks at -1 for unmatched anchors and ignored pixels, and masks the result. GluonTS
    counts bins up to a quantile, and may get one past the last.
    """

    _MODES = MappingProxyType({"gluoncv": "minus_one", "gluonts": "clip"})

    def convert(self, given: Attrs) -> dict[str, Any]:
        caller = sys._getframe(user_stack_level() - 1).f_globals.get("__name__")
        mode = self._MODES.get(str(caller).partition(".")[0])
        return super().convert(given if mode is None else {"mode": mode, **given})


@partial(_Pick, "pick", aliases=("choose_element_0index", "_npx_pick"))
def pick(
    data: Tensor,
    index: Tensor,
    *,
    axis: int = -1,
    keepdims: bool = False,
    mode: Literal["raise", "clip", "wrap", "minus_one"] = "raise",
) -> Tensor:
    """One element from each line along `axis`, such as the score of each sample's label.

    An index that is negative or too large is an error, unless `mode` says to clip or wrap it.
    "minus_one" clips only -1.
    """
    axis = ops.checks.normalize_axis(axis, data.ndim)
    kept, dropped = (ops.reduced_shape(data.shape, (axis,), keep) for keep in (True, False))
    if index.size != math.prod(kept):
        raise ShapeError(f"{data.shape} needs indices of shape {dropped}, not {index.shape}")
    index, size = ops.reshaped(index, kept), data.shape[axis]
    if mode == "minus_one":
        index = ops.keep(ops.logical_not(is_equal(as_index(index), -1)), index)
    if mode in ("raise", "minus_one"):
        chosen = ops.checked_indices(index, size, "the index")
    else:
        chosen = _in_range(index, size, mode)
    picked = ops.take_along(data, chosen, axis=axis)
    return picked if keepdims else ops.reshape(picked, shape=dropped or (1,))


@operator("batch_take")
def batch_take(a: Tensor, indices: Tensor) -> Tensor:
    """`a[i, indices[i]]` for each row `i` of a matrix."""
    return pick(a, indices, axis=-1)


@operator("fill_element_0index")
def fill_element_0index(lhs: Tensor, mhs: Tensor, rhs: Tensor) -> Tensor:
    """The matrix `lhs`, with `mhs[i]` in column `rhs[i]` of each row `i`."""
    where = _ravel([ops.iota(size=lhs.shape[0]), as_index(rhs)], lhs.shape)
    return ops.reshape(ops.put(flat(lhs), where, mhs), shape=lhs.shape)


@operator("one_hot", "_npx_one_hot")
def one_hot(
    indices: Tensor,
    *,
    depth: int,
    on_value: Number = 1,
    off_value: Number = 0,
    dtype: DType = FLOAT32,
) -> Tensor:
    """Add an axis of size `depth`, which is on at each index. One out of range turns none on."""
    column = ops.reshape(as_index(indices), shape=(*indices.shape, 1))
    on, off = (ops.full(shape=(), value=value, dtype=dtype) for value in (on_value, off_value))
    return ops.where(ops.equal(column, ops.iota(size=depth)), on, off)


def _ravel(coordinates: Sequence[Tensor], shape: Shape) -> Tensor:
    if not 0 < len(coordinates) == len(shape):
        raise ShapeError(f"{len(coordinates)} rows of indices do not fit axes of sizes {shape}")
    total = ops.wrap_index(coordinates[0], size=shape[0])
    for each, size in zip(coordinates[1:], shape[1:], strict=True):
        total = total * size + ops.wrap_index(each, size=size)
    return total


def _flat_lookup(indices: Tensor, shape: Shape) -> tuple[Tensor, Shape]:
    """Rows of coordinates as flat positions, and `shape` with the axes that they index merged."""
    indices = as_index(at_least_1d(indices))
    count, each = indices.shape[0], indices.shape[1:]
    rows = [ops.reshape(ops.narrow(indices, 0, row, 1), shape=each) for row in range(count)]
    return _ravel(rows, shape[:count]), (math.prod(shape[:count]), *shape[count:])


@operator("gather_nd", "_npx_gather_nd")
def gather_nd(data: Tensor, indices: Tensor) -> Tensor:
    """`data[indices[0], indices[1], ...]`"""
    where, merged = _flat_lookup(indices, data.shape)
    return at_least_1d(ops.take(ops.reshaped(data, merged), where))


@operator("_scatter_set_nd")
def scatter_set_nd(lhs: Tensor, rhs: Tensor, indices: Tensor, *, shape: Shape) -> Tensor:
    """`lhs`, which has the given shape, after `lhs[indices[0], indices[1], ...] = rhs`."""
    ops.checks.has_shape("lhs", lhs.spec, shape)
    where, merged = _flat_lookup(indices, shape)
    values = rhs if where.shape + merged[1:] else ops.reshape(rhs, shape=())
    return ops.reshaped(ops.put(ops.reshaped(lhs, merged), where, values), shape)


@operator("scatter_nd")
def scatter_nd(data: Tensor, indices: Tensor, *, shape: Shape) -> Tensor:
    """Zeros, with `data` at `[indices[0], indices[1], ...]`. Of repeats, the last one stays."""
    zeros = ops.full(shape=shape, value=0, dtype=data.dtype)
    return scatter_set_nd(zeros, data, indices, shape=shape)


@operator("_backward_gather_nd")
def scatter_add_nd(data: Tensor, indices: Tensor, *, shape: Shape) -> Tensor:
    """`scatter_nd`, except that repeats add up."""
    where, merged = _flat_lookup(indices, shape)
    return ops.reshaped(ops.scatter_add(data, where, size=merged[0]), shape)


def _open_ended(shape: Shape) -> Shape:
    """The first size takes no part in the arithmetic, so it may be left as -1."""
    return (2**62 // max(math.prod(shape[1:]), 1), *shape[1:]) if shape[:1] == (-1,) else shape


@operator("_ravel_multi_index", "ravel_multi_index")
def ravel_multi_index(data: Tensor, *, shape: Shape) -> Tensor:
    """Flat positions in an array of `shape`, from one row of coordinates for each axis."""
    if data.shape[:1] != (len(shape),):
        raise ShapeError(f"needs a row of coordinates for each axis of {shape}, not {data.shape}")
    return at_least_1d(ops.astype(_flat_lookup(data, _open_ended(shape))[0], data.dtype))


@operator("_unravel_index", "unravel_index")
def unravel_index(data: Tensor, *, shape: Shape) -> Tensor:
    """One row of coordinates for each axis of `shape`, from flat positions."""
    where = ops.checked_indices(data, math.prod(_open_ended(shape)), "the position")
    return ops.astype(ops.stack(unravel(where, shape)), data.dtype)


@operator("diag")
def diag(data: Tensor, *, k: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """A matrix with a vector on its `k`th diagonal; or, from more axes, that diagonal."""
    if data.ndim == 1:
        return with_diagonal(data, k)
    first, second = (ops.checks.normalize_axis(axis, data.ndim) for axis in (axis1, axis2))
    if first == second:
        raise ArgumentError(f"axis1 and axis2 are both axis {first}")
    others = [axis for axis in range(data.ndim) if axis not in (first, second)]
    return diagonal_of(ops.transpose(data, axes=(*others, first, second)), k)


def diagonal_of(matrices: Tensor, k: int) -> Tensor:
    """In a flattened matrix, a diagonal is an evenly spaced slice."""
    *batch, rows, columns = matrices.shape
    top, left = max(-k, 0), max(k, 0)
    lines = ops.reshape(matrices, shape=(*batch, rows * columns))
    size = max(min(rows - top, columns - left), 0)
    return ops.narrow(lines, len(batch), top * columns + left, size, step=columns + 1)


def with_diagonal(vectors: Tensor, k: int) -> Tensor:
    *batch, size = vectors.shape
    side = size + abs(k)
    starts = (*[0] * len(batch), max(-k, 0) * side + max(k, 0))
    steps = (*[1] * len(batch), side + 1)
    lines = ops.unslice(vectors, starts=starts, steps=steps, shape=(*batch, side * side))
    return ops.reshape(lines, shape=(*batch, side, side))


@operator("_contrib_boolean_mask", "_npi_boolean_mask")
def boolean_mask(data: Tensor, index: Tensor, *, axis: int = 0) -> Tensor:
    """The slices of `data` along `axis` where `index` is not zero. The data decides the shape."""
    axis = ops.checks.normalize_axis(axis, data.ndim)
    ops.checks.has_shape("the mask", index.spec, (data.shape[axis],))
    return ops.take(data, ops.nonzero(is_nonzero(index)), axis=axis)


@operator("_contrib_index_copy")
def index_copy(old_tensor: Tensor, index_vector: Tensor, new_tensor: Tensor) -> Tensor:
    """`old_tensor`, with the rows of `new_tensor` in place of those at `index_vector`."""
    return ops.put(old_tensor, as_index(index_vector), new_tensor)


@operator("_contrib_index_array")
def index_array(data: Tensor, *, axes: Shape | None = None) -> Tensor:
    """The coordinates of each element along `axes` (by default, all), on a new last axis."""
    chosen = [ops.checks.normalize_axis(axis, data.ndim) for axis in axes or range(data.ndim)]
    if not chosen:
        return ops.iota(size=0)
    grids = [positions(data.shape[axis], axis, data.ndim) for axis in chosen]
    return ops.stack([ops.broadcasted(grid, data.shape) for grid in grids], -1)
