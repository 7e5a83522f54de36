"""Operators that make an array from nothing, or only copy or convert one."""

from __future__ import annotations

import math

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.spec import FLOAT32, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from ..registry import operator
from ..rules import choose, positions


@operator("_full")
def full(*, shape: Shape, value: Number, dtype: DType = FLOAT32) -> Tensor:
    """An array filled with one value."""
    return ops.full(shape=shape, value=value, dtype=dtype)


@operator("_zeros")
def zeros(*, shape: Shape, dtype: DType = FLOAT32) -> Tensor:
    """An array of zeros."""
    return ops.full(shape=shape, value=0, dtype=dtype)


@operator("_ones")
def ones(*, shape: Shape, dtype: DType = FLOAT32) -> Tensor:
    """An array of ones."""
    return ops.full(shape=shape, value=1, dtype=dtype)


@operator("zeros_like")
def zeros_like(data: Tensor, *, dtype: DType | None = None) -> Tensor:
    """Zeros, with the shape of `data` and by default its dtype."""
    return ops.astype(ops.zeros_like(data), dtype or data.dtype)


@operator("ones_like")
def ones_like(data: Tensor, *, dtype: DType | None = None) -> Tensor:
    """Ones, with the shape of `data` and by default its dtype."""
    return ops.astype(ops.full_like(data, 1), dtype or data.dtype)


def _steps(size: int, start: Number, step: Number, repeat: int, dtype: DType) -> Tensor:
    """`size` evenly spaced numbers, worked out in 64 bits so that errors do not add up."""
    if repeat < 1:
        raise ArgumentError(f"repeat must be at least 1, not {repeat}")
    exact = INT64 if isinstance(start, int) and isinstance(step, int) else FLOAT64
    counts = ops.iota(size=size, dtype=exact)
    if repeat > 1:
        counts = ops.floor_divide(counts, ops.scalar_like(counts, repeat))
    return ops.astype(counts * step + start, dtype)


@operator("_arange")
def arange(
    *,
    start: Number,
    stop: Number | None = None,
    step: Number = 1,
    repeat: int = 1,
    infer_range: bool | None = False,
    dtype: DType = FLOAT32,
) -> Tensor:
    """Numbers from `start` up to but not including `stop`, each `repeat` times.

    In a symbol, `infer_range` leaves `stop` to the operators that use the result.
    """
    if infer_range and stop is None:
        raise ArgumentError("nothing decides where the range stops", "Use contrib.arange_like.")
    start, stop = (0, start) if stop is None else (start, stop)
    if step == 0 or not math.isfinite((stop - start) / step):
        raise ArgumentError(f"steps of {step} never get from {start} to {stop}")
    size = max(math.ceil((stop - start) / step), 0) * repeat
    if dtype.kind in "iu" and int(step):  # as in MXNet and NumPy, unless that would stand still
        start, step = int(start), int(step)
    return _steps(size, start, step, repeat, dtype)


@operator("_contrib_arange_like", "_npx_arange_like")
def arange_like(
    data: Tensor, *, start: Number = 0, step: Number = 1, repeat: int = 1, axis: int | None = None
) -> Tensor:
    """Evenly spaced numbers in the shape of `data`, or as many as its `axis` is long."""
    shape = data.shape
    if axis is not None:
        shape = (shape[ops.checks.normalize_axis(axis, data.ndim)],)
    return ops.reshaped(_steps(math.prod(shape), start, step, repeat, data.dtype), shape)


@operator("_linspace")
def linspace(
    *, start: float, stop: float, num: int, endpoint: bool = True, dtype: DType = FLOAT32
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`, which `endpoint` includes."""
    numbers = _steps(num, start, (stop - start) / max(num - endpoint, 1), 1, FLOAT64)
    if endpoint and num > 1:
        numbers = choose(ops.iota(size=num) < num - 1, numbers, stop)
    return ops.astype(numbers, dtype)


@operator("_eye")
def eye(*, N: int, M: int = 0, k: int = 0, dtype: DType = FLOAT32) -> Tensor:
    """An `N` by `M` matrix (square if `M` is 0), with ones `k` places above the diagonal."""
    return ops.astype(ops.equal(positions(N, 0, 2) + k, positions(M or N, 1, 2)), dtype)


@operator("_copy", "identity", "_copyto")
def identity(data: Tensor) -> Tensor:
    """A copy of `data`."""
    return ops.copy(data)


@operator("_identity_with_attr_like_rhs")
def identity_like(lhs: Tensor, rhs: Tensor) -> Tensor:
    """A copy of `lhs`, which must have the shape of `rhs`: a constraint for shape inference."""
    if lhs.shape != rhs.shape:
        raise ShapeError(f"the shapes {lhs.shape} and {rhs.shape} must be equal")
    return ops.copy(lhs)


@operator("Cast", "cast", "_npx_cast")
def cast(data: Tensor, *, dtype: DType) -> Tensor:
    """Convert to another dtype. Floats become integers by dropping the fraction."""
    return ops.astype(data, dtype)


@operator("BlockGrad", "stop_gradient", "_npx_stop_gradient")
def block_grad(data: Tensor) -> Tensor:
    """`data`, with no gradient flowing back through it."""
    return ops.stop_gradient(data)


@operator("negative")
def negative(data: Tensor) -> Tensor:
    """`-data`"""
    return -data
