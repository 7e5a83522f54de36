"""Choosing elements: by a condition, by bounds, or by position."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import BoundsError, ShapeError
from ...._core.ops.checks import broadcast_shapes
from ...._core.spec import BOOL, FLOAT32, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import Number
from ..indexing import unravel
from ..registry import operator
from ..rules import along, as_float, flat, is_finite, is_nan
from .arithmetic import as_bool, beside, promote
from .define import Indices, numpy_op


@operator("_npi_where")
def where(condition: Indices, x: Tensor, y: Tensor) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere."""
    return ops.where(as_bool(condition), *promote(x, y))


@operator("_npi_where_lscalar")
def where_number_first(condition: Indices, y: Tensor, *, scalar: Number) -> Tensor:
    """A number where the condition holds, and `y` elsewhere."""
    return ops.where(as_bool(condition), *beside(y, scalar)[::-1])


@operator("_npi_where_rscalar")
def where_number_second(condition: Indices, x: Tensor, *, scalar: Number) -> Tensor:
    """`x` where the condition holds, and a number elsewhere."""
    return ops.where(as_bool(condition), *beside(x, scalar))


@operator("_npi_where_scalar2")
def where_numbers(condition: Indices, *, x: Number, y: Number) -> Tensor:
    """One number where the condition holds, and another elsewhere: as float32, unless boolean."""
    dtype = BOOL if isinstance(x, bool) and isinstance(y, bool) else FLOAT32
    choices = [ops.full(shape=(), value=number, dtype=dtype) for number in (x, y)]
    return ops.where(as_bool(condition), *choices)


@numpy_op(signature="a a_min a_max out", flexible="a_min a_max")
def clip(
    a: Tensor, *arrays: Tensor, a_min: Number | None = -np.inf, a_max: Number | None = np.inf
) -> Tensor:
    """Raise what is below `a_min` to it, and lower what is above `a_max`."""
    given = iter(arrays)
    for bound, limit, idle in (a_min, ops.maximum, -np.inf), (a_max, ops.minimum, np.inf):
        if bound != idle:
            a = limit(*promote(a, next(given)) if bound is None else beside(a, bound))
    return a


@numpy_op(public="around round round_")
def around(a: Tensor, *, decimals: int = 0) -> Tensor:
    """Round to `decimals` places. Halves go to the even neighbour."""
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return ops.astype(ops.rint(ops.astype(a, FLOAT64) / scale) * scale, a.dtype)
    if a.dtype.kind != "f":
        return a
    scaled = ops.astype(a, np.promote_types(a.dtype, FLOAT32)) * scale
    return ops.where(
        is_finite(scaled), ops.astype(ops.rint(scaled) / scale, a.dtype), ops.stop_gradient(a)
    )


@numpy_op()
def isclose(
    a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Is `abs(a - b) <= atol + rtol * abs(b)`?"""
    a, b = map(as_float, promote(a, b))
    near = (ops.absolute(a - b) <= atol + rtol * ops.absolute(b)) & is_finite(b) | ops.equal(a, b)
    return near | (is_nan(a) & is_nan(b)) if equal_nan else near


@numpy_op(signature="a indices axis mode out")
def take(
    a: Tensor,
    indices: Indices,
    *,
    axis: int | None = None,
    mode: Literal["raise", "wrap", "clip"] = "raise",
) -> Tensor:
    """Pick along `axis`, or from the flattened array. `mode` treats indices out of range."""
    (a, axis), indices = along(a, axis), ops.astype(indices, INT64)
    size = ops.scalar_like(indices, a.shape[axis])
    if mode == "wrap":
        indices = ops.remainder(indices, size)
    elif mode == "clip":
        indices = ops.minimum(ops.relu(indices), size - 1)
    return ops.take(a, indices, axis=axis)


@numpy_op()
def take_along_axis(arr: Tensor, indices: Indices, *, axis: int | None = -1) -> Tensor:
    """Pick single elements: each line along `axis` has its own indices, as `argsort` gives."""
    arr, axis = along(arr, axis)
    if indices.ndim != arr.ndim:
        raise ShapeError(f"indices {indices.shape} need as many axes as the array {arr.shape}")
    pair = arr, ops.astype(indices, INT64)
    lines = broadcast_shapes(*[ops.reduced_shape(x.shape, (axis,), keepdims=True) for x in pair])
    spread = [ops.broadcasted(x, (*lines[:axis], x.shape[axis], *lines[axis + 1 :])) for x in pair]
    return ops.take_along(*spread, axis=axis)


@numpy_op()
def flatnonzero(a: Tensor) -> Tensor:
    """The positions in the flattened array of the elements that are not zero."""
    return ops.nonzero(a)


@numpy_op("_npx_nonzero", "_npi_nonzero")
def argwhere(a: Tensor) -> Tensor:
    """One row for each element that is not zero, holding its position."""
    return ops.stack(unravel(ops.nonzero(a), a.shape), 1)


@numpy_op()
def compress(condition: Indices, a: Tensor, *, axis: int | None = None) -> Tensor:
    """The slices along `axis` for which the condition holds."""
    if condition.ndim != 1:
        raise ShapeError(f"the condition must be a vector, not {condition.shape}")
    a, axis = along(a, axis)
    return ops.take(a, ops.nonzero(condition), axis=axis)


@numpy_op()
def extract(condition: Indices, arr: Tensor) -> Tensor:
    """The elements for which the condition holds, as a vector."""
    if condition.size > arr.size:
        raise BoundsError(f"the condition {condition.shape} is larger than the array {arr.shape}")
    return ops.take(flat(arr), ops.nonzero(condition))
