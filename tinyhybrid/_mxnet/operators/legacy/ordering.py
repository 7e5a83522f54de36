"""Sorting, and what is built on it. Equal elements keep their order."""

from __future__ import annotations

from typing import Literal

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.spec import FLOAT32, FLOAT64
from ...._core.tensor import Tensor
from ..attrs import DType, Floats
from ..registry import operator
from ..rules import along, flat, largest_exact


@operator(
    "topk",
    "_npx_topk",
    outputs=lambda attrs: ("output0", "output1") if attrs["ret_typ"] == "both" else ("output",),
)
def topk(
    data: Tensor,
    *,
    axis: int | None = -1,
    k: int = 1,
    ret_typ: Literal["indices", "value", "both", "mask"] = "indices",
    is_ascend: bool = False,
    dtype: DType = FLOAT32,
) -> Tensor | tuple[Tensor, Tensor]:
    """The `k` largest elements along `axis`, or with `is_ascend` the smallest; all if `k` < 1.

    `ret_typ` asks for their positions, their values, both (values first), or a mask of 0 and 1.
    """
    lines, axis = along(data, axis)
    size = lines.shape[axis]
    if k > size:
        raise ArgumentError(f"k is {k}, but axis {axis} has only {size} elements")
    order = ops.argsort(lines, axis=axis, descending=not is_ascend)
    order = ops.narrow(order, axis, 0, k if k > 0 else size)
    if ret_typ == "indices":
        return _positions_as(order, size, dtype)
    if ret_typ == "mask":
        ones = ops.full(shape=order.shape, value=1, dtype=data.dtype)
        return ops.reshaped(ops.scatter_along(ones, order, axis=axis, size=size), data.shape)
    values = ops.take_along(lines, order, axis=axis)
    return values if ret_typ == "value" else (values, _positions_as(order, size, dtype))


def _positions_as(order: Tensor, size: int, dtype: DType) -> Tensor:
    if size - 1 > largest_exact(dtype):
        raise ArgumentError(f"{dtype} cannot hold {size} positions", hint="Pass dtype='int64'.")
    return ops.astype(order, dtype)


@operator("sort")
def sort(data: Tensor, *, axis: int | None = -1, is_ascend: bool = True) -> Tensor:
    """Sort along `axis`; with None, sort the flattened array."""
    return topk(data, axis=axis, k=0, ret_typ="value", is_ascend=is_ascend)


@operator("argsort")
def argsort(
    data: Tensor, *, axis: int | None = -1, is_ascend: bool = True, dtype: DType = FLOAT32
) -> Tensor:
    """The positions that would sort each line along `axis`."""
    return topk(data, axis=axis, k=0, is_ascend=is_ascend, dtype=dtype)


def _even_edges(values: Tensor, count: int, limits: Floats | None) -> Tensor:
    if count < 1 or (limits is not None and (len(limits) != 2 or limits[0] > limits[1])):
        raise ArgumentError(f"cannot make {count} bins in the range {limits}")
    if limits is None and values.size:
        low, high = ops.min_(values, axes=(0,)), ops.max_(values, axes=(0,))
    else:
        low, high = (ops.scalar_like(values, end) for end in limits or (0, 1))
    margin = ops.astype(ops.equal(low, high), FLOAT64) / 2
    low, high = low - margin, high + margin
    starts = low + ops.iota(size=count, dtype=FLOAT64) * ((high - low) / count)
    return ops.concat(starts, flat(high), axis=0)


@operator(
    "_histogram",
    needs={"bins": lambda attrs: attrs["bin_cnt"] is None},
    outputs=("output0", "output1"),
)
def histogram(
    data: Tensor,
    bins: Tensor | None = None,
    *,
    bin_cnt: int | None = None,
    range: Floats | None = None,
) -> tuple[Tensor, Tensor]:
    """The count in each bin, and the edges: `bins`, or `bin_cnt` equal steps across `range`."""
    values = ops.astype(flat(ops.stop_gradient(data)), FLOAT64)
    if bins is None:
        edges = _even_edges(values, bin_cnt or 0, range)
    elif bins.ndim != 1 or bins.size < 2 or bin_cnt is not None or range is not None:
        raise ArgumentError("give either a vector of at least two edges, or a count and a range")
    else:
        edges = ops.astype(bins, FLOAT64)
    # Sort the edges in among the values: a bin holds what lies between two of them. Ties keep
    # their order, so a bin includes its left edge, and the last one its right edge too.
    count = edges.size - 1
    mixed = ops.concat(
        ops.narrow(edges, 0, 0, count), values, ops.narrow(edges, 0, count, 1), axis=0
    )
    ranks = ops.argsort(ops.argsort(mixed, axis=0), axis=0)
    rights = ops.concat(
        ops.narrow(ranks, 0, 1, count - 1), ops.narrow(ranks, 0, ranks.size - 1, 1), axis=0
    )
    dtype = data.dtype if data.dtype.kind == "f" else FLOAT32
    return rights - ops.narrow(ranks, 0, 0, count) - 1, ops.astype(edges, dtype)
