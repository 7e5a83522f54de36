"""Rules that read or write elements at positions that are data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.ops.checks import normalize_axis
from ...._core.spec import Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import as_index, flat, positions
from .table import rule, single

Combining = Literal["none", "add", "max", "min", "mean"]


@rule("Gather")
def _gather(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return ops.take(x, as_index(indices), axis=normalize_axis(axis, x.ndim))


@rule("GatherElements")
def _gather_elements(x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    """Along the other axes, the indices may be shorter than `x`."""
    axis = normalize_axis(axis, x.ndim)
    shape = (*indices.shape[:axis], x.shape[axis], *indices.shape[axis + 1 :])
    if shape != x.shape:
        x = ops.slice_(x, starts=(0,) * x.ndim, steps=(1,) * x.ndim, shape=shape)
    return ops.take_along(x, as_index(indices), axis=axis)


def _flat_positions(coordinates: Sequence[Tensor], sizes: Shape) -> Tensor:
    total = ops.wrap_index(coordinates[0], size=sizes[0])
    for coordinate, size in zip(coordinates[1:], sizes[1:], strict=True):
        total = total * size + ops.wrap_index(coordinate, size=size)
    return total


def _addressed(x: Tensor, indices: Tensor, batch_dims: int = 0) -> tuple[Tensor, Tensor]:
    """`x` with its indexed axes as one, and the row of that which each tuple of indices means."""
    *outer, count = indices.shape
    depth, indices = batch_dims + count, as_index(indices)
    if not 0 < depth <= x.ndim or x.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ShapeError(f"indices of the shape {indices.shape} do not suit an array of {x.shape}")
    batch = [positions(x.shape[axis], axis, len(outer)) for axis in range(batch_dims)]
    own = [ops.reshaped(ops.narrow(indices, len(outer), i, 1), outer) for i in range(count)]
    rows = ops.reshaped(x, (math.prod(x.shape[:depth]), *x.shape[depth:]))
    return rows, _flat_positions(batch + own, x.shape[:depth])


@rule("GatherND")
def _gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    return ops.take(*_addressed(x, indices, batch_dims))


def _scattered(rows: Tensor, at: Tensor, updates: Tensor, reduction: Combining) -> Tensor:
    if reduction == "none":
        return ops.put(rows, at, updates)
    if reduction in ("add", "mean"):
        total = rows + ops.scatter_add(updates, at, size=rows.shape[0])
        if reduction == "add":
            return total
        count = 1 + ops.scatter_add(ops.full_like(updates, 1), at, size=rows.shape[0])
        return total / count if rows.dtype.kind == "f" else ops.floor_divide(total, count)
    # Of repeated writes the last one stays, so the winners go last.
    width, values = math.prod(rows.shape[1:]), flat(updates)
    places = flat(ops.reshaped(at, (at.size, 1)) * width + ops.iota(size=width))
    order = ops.argsort(values, axis=0, descending=reduction == "min")
    winners = ops.put(flat(rows), ops.take(places, order), ops.take(values, order))
    combine = ops.maximum if reduction == "max" else ops.minimum
    return combine(rows, ops.reshaped(winners, rows.shape))


@rule("ScatterND")
def _scatter_nd(x: Tensor, indices: Tensor, new: Tensor, *, reduction: Combining = "none") -> Any:
    return ops.reshaped(_scattered(*_addressed(x, indices), new, reduction), x.shape)


@rule("ScatterElements", "Scatter")
def _scatter_elements(
    x: Tensor, indices: Tensor, new: Tensor, *, axis: int = 0, reduction: Combining = "none"
) -> Tensor:
    coordinates = [positions(size, each, x.ndim) for each, size in enumerate(indices.shape)]
    coordinates[normalize_axis(axis, x.ndim)] = as_index(indices)
    at = _flat_positions(coordinates, x.shape)
    return ops.reshaped(_scattered(flat(x), at, new, reduction), x.shape)


@rule("OneHot", known="depth")
def _one_hot(indices: Tensor, values: Tensor, *, depth: Any, axis: int = -1) -> Tensor:
    axis, depth = normalize_axis(axis, indices.ndim + 1), int(single(depth))
    ops.checks.has_shape("the array of values", values.spec, (2,))
    at = ops.reshaped(as_index(indices), (*indices.shape[:axis], 1, *indices.shape[axis:]))
    hot = ops.equal(ops.where(at < 0, at + depth, at), positions(depth, axis, at.ndim))
    return ops.where(hot, ops.narrow(values, 0, 1, 1), ops.narrow(values, 0, 0, 1))


def coordinates_of(x: Tensor) -> list[Tensor]:
    """For each axis, where along it the elements lie that are not zero."""
    rest, found = ops.nonzero(x), list[Tensor]()
    for size in reversed(x.shape or (1,)):
        divisor = ops.scalar_like(rest, max(size, 1))
        found.insert(0, ops.remainder(rest, divisor))
        rest = ops.floor_divide(rest, divisor)
    return found


rule("NonZero")(lambda x: ops.stack(coordinates_of(x)))
