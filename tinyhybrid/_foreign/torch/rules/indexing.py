"""Reading and writing at positions that tensors give."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import BoundsError, ShapeError
from ...._core.spec import INT64
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import as_index, flat, is_equal, picked
from ..table import NoRule, rule
from .common import as_tensor, axis_of, places


def _is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype.kind in "bu"


@rule()
def index(x: Tensor, indices: list[Tensor | None]) -> Tensor:
    if any(map(_is_mask, indices)):  # the size of the result depends on the data
        raise NoRule
    if len(indices) > x.ndim:
        raise BoundsError(f"{len(indices)} indices are too many for {x.shape}")
    given = {axis: each for axis, each in enumerate(indices) if each is not None}
    axes, shape = list(given), ops.checks.broadcast_shapes(*[i.shape for i in given.values()])
    position = as_tensor(0, INT64)
    for axis, each in given.items():
        position = position * x.shape[axis] + ops.wrap_index(as_index(each), size=x.shape[axis])
    # The new axes take the place of neighbours. Otherwise they come first.
    at = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    others = [axis for axis in range(x.ndim) if axis not in given]
    x = ops.transpose(x, axes=(*others[:at], *axes, *others[at:]))
    end = at + len(axes)
    merged = ops.reshaped(x, (*x.shape[:at], math.prod(x.shape[at:end]), *x.shape[end:]))
    return ops.take(merged, ops.broadcasted(position, shape), axis=at)


def put_at(x: Tensor, positions: Tensor, values: Tensor, accumulate: bool = False) -> Tensor:
    """`x`, with `values` at these flat positions."""
    values = flat(ops.broadcasted(values, positions.shape))
    if accumulate:
        return x + ops.reshaped(ops.scatter_add(values, flat(positions), size=x.size), x.shape)
    return ops.reshaped(ops.put(flat(x), flat(positions), values), x.shape)


@rule()
def index_put(x: Tensor, indices: list[Any], values: Tensor, accumulate: bool) -> Tensor:
    *whole, mask = indices
    if _is_mask(mask) and values.size == 1 and not accumulate and whole == [None] * len(whole):
        trailing = x.ndim - len(whole) - mask.ndim
        if mask.shape != x.shape[len(whole) :][: mask.ndim]:
            raise ShapeError(f"the mask {mask.shape} does not match {x.shape}")
        mask = ops.reshaped(ops.astype(mask, np.dtype(bool)), mask.shape + (1,) * trailing)
        return ops.where(mask, ops.reshaped(as_tensor(values, x.dtype), ()), x)
    return put_at(x, index(places(x), indices), as_tensor(values, x.dtype), accumulate)


@rule()
def index_select(x: Tensor, index: Tensor, dim: int) -> Tensor:
    return ops.take(x, flat(as_index(index)), axis=axis_of(dim, x.ndim))


@rule()
def index_add(x: Tensor, index: Tensor, source: Tensor, dim: int, alpha: float) -> Tensor:
    axis = axis_of(dim, x.ndim)
    return x + ops.scatter_add(source, as_index(index), axis=axis, size=x.shape[axis]) * alpha


def _cut_like(x: Tensor, index: Tensor, but: int | None = None) -> Tensor:
    """An index may be smaller than the tensor, along any axis."""
    if x.ndim != index.ndim:
        raise ShapeError(f"the index {index.shape} needs as many dimensions as {x.shape}")
    for axis, size in enumerate(index.shape):
        x = x if axis == but or size == x.shape[axis] else ops.narrow(x, axis, 0, size)
    return x


@rule()
def gather(x: Tensor, index: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    return ops.take_along(_cut_like(x, index, axis), as_index(index), axis=axis)


@rule()
def scatter(x: Tensor, index: Tensor, dim: int, src: Any = None, value: Any = None) -> Tensor:
    values = as_tensor(value, x.dtype) if src is None else _cut_like(src, index)
    return put_at(x, gather(places(x), index, dim), values)


@rule()
def scatter_add(x: Tensor, index: Tensor, src: Tensor, dim: int) -> Tensor:
    return put_at(x, gather(places(x), index, dim), _cut_like(src, index), accumulate=True)


@rule()
def embedding(
    indices: Tensor, weight: Tensor, padding_idx: int, scale_grad_by_freq: bool
) -> Tensor:
    if scale_grad_by_freq:
        raise NoRule
    rows = ops.checked_indices(indices, weight.shape[0], "index")
    found = ops.take(weight, rows)
    if padding_idx < 0:
        return found
    is_padding = ops.reshaped(is_equal(rows, padding_idx), (*rows.shape, 1))
    return ops.where(is_padding, ops.stop_gradient(found), found)


@rule()
def one_hot(x: Tensor, num_classes: int) -> Tensor:
    if num_classes < 0:
        raise NoRule
    classes = ops.reshaped(ops.checked_indices(x, num_classes, "class"), (*x.shape, 1))
    return ops.astype(ops.equal(classes, ops.iota(size=num_classes)), INT64)


@rule()
def unfold(x: Tensor, dimension: int, size: int, step: int) -> Tensor:
    axis = axis_of(dimension, x.ndim)
    starts = np.arange(0, x.shape[axis] - size + 1, step)
    return ops.move_axis(picked(x, starts[:, None] + np.arange(size), axis), axis + 1, -1)


@rule()
def diagonal(x: Tensor, offset: int, dim1: int, dim2: int) -> Tensor:
    positions = np.arange(x.size).reshape(x.shape)
    return picked(flat(x), positions.diagonal(offset, dim1, dim2), 0)
