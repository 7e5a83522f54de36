"""Arrays from nothing, or from the shape of another. The default dtype is float32."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.ops.factor import diagonal_numbers
from ...._core.spec import FLOAT32, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from ..registry import operator
from ..rules import numbered
from .define import numpy_op


@numpy_op(public="zeros empty", signature="shape dtype order ctx")
def zeros(*, shape: Shape, dtype: DType = FLOAT32, order: Literal["C"] = "C") -> Tensor:
    """An array of zeros."""
    return ops.full(shape=shape, value=0, dtype=dtype)


@numpy_op(signature="shape dtype order ctx")
def ones(*, shape: Shape, dtype: DType = FLOAT32, order: Literal["C"] = "C") -> Tensor:
    """An array of ones."""
    return ops.full(shape=shape, value=1, dtype=dtype)


@numpy_op(signature="shape fill_value:value dtype order ctx out", flexible="value")
def full(
    *arrays: Tensor,
    shape: Shape,
    value: Number | None,
    dtype: DType | None = None,
    order: Literal["C"] = "C",
) -> Tensor:
    """An array filled with one number, or with copies of a smaller array."""
    if arrays:
        return ops.broadcasted(
            ops.astype(arrays[0], arrays[0].dtype if dtype is None else dtype), shape
        )
    if value is None:
        raise ArgumentError("the fill value must be a number or an array, not None")
    default = np.dtype(bool) if isinstance(value, bool) else FLOAT32
    return ops.full(shape=shape, value=value, dtype=default if dtype is None else dtype)


@numpy_op(signature="a fill_value dtype order ctx out shape", flexible="fill_value")
def full_like(
    a: Tensor,
    *arrays: Tensor,
    fill_value: Number | None,
    dtype: DType | None = None,
    order: Literal["C", "K"] = "C",
    shape: Shape | None = None,
) -> Tensor:
    """As `full`, with the shape and the dtype of `a`."""
    shape, dtype = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full.function(*arrays, shape=shape, value=fill_value, dtype=dtype)


def _spaced(start: float, step: float, count: int) -> Tensor:
    """In float64, so that rounding errors do not pile up along the way."""
    return ops.iota(size=count, dtype=FLOAT64) * step + start


@numpy_op(signature="start stop step dtype ctx")
def arange(
    *,
    start: Number | None = None,
    stop: Number | None = None,
    step: Number | None = 1,
    dtype: DType = FLOAT32,
) -> Tensor:
    """Numbers from `start` up to, but not including, `stop`. `arange(n)` starts from 0."""
    start, stop = (0, start) if stop is None else (start or 0, stop)
    if stop is None:
        raise ArgumentError("needs to be told where to stop")
    step = 1 if step is None else step
    if step == 0 or not np.isfinite((stop - start) / step):
        raise ArgumentError(f"steps of {step} never get from {start} to {stop}")
    if isinstance(start + stop + step, int):
        count = ops.iota(size=len(range(int(start), int(stop), int(step))))
        return ops.astype(count if (start, step) == (0, 1) else count * step + start, dtype)
    return ops.astype(_spaced(start, step, max(0, int(np.ceil((stop - start) / step)))), dtype)


def _between(start: Tensor, stop: Tensor, num: int, endpoint: bool, axis: int) -> Tensor:
    if num < 0:
        raise ArgumentError(f"num cannot be negative, but it is {num}")
    shape = ops.checks.broadcast_shapes(start.shape, stop.shape)
    steps = ops.reshaped(ops.iota(size=num, dtype=FLOAT64), (num, *[1] * len(shape)))
    points = start + steps * ((stop - start) / max(num - endpoint, 1))
    if endpoint and num > 1:
        points = ops.where(steps < num - 1, points, stop)
    return ops.move_axis(points, 0, ops.checks.normalize_axis(axis, points.ndim))


def parameters(arrays: tuple[Tensor, ...], dtype: DType, *numbers: Number | None) -> list[Tensor]:
    """Flexible attributes as tensors: each None stands for the next of the arrays."""
    if numbers.count(None) != len(arrays):
        raise ArgumentError("each parameter must be a number or an array, not None")
    given = iter(arrays)
    return [
        ops.astype(next(given), dtype) if n is None else ops.full(shape=(), value=n, dtype=dtype)
        for n in numbers
    ]


@numpy_op(signature="start stop num endpoint dtype axis ctx", flexible="start stop")
def linspace(
    *arrays: Tensor,
    start: Number | None,
    stop: Number | None,
    num: int = 50,
    endpoint: bool = True,
    dtype: DType = FLOAT32,
    axis: int = 0,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`."""
    first, last = parameters(arrays, FLOAT64, start, stop)
    points = _between(first, last, num, endpoint, axis)
    return ops.astype(points if dtype.kind == "f" else ops.floor(points), dtype)


@numpy_op(signature="start stop num endpoint base dtype axis ctx", flexible="start stop")
def logspace(
    *arrays: Tensor,
    start: Number | None,
    stop: Number | None,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: DType = FLOAT32,
    axis: int = 0,
) -> Tensor:
    """`base ** linspace(start, stop, num)`"""
    first, last = parameters(arrays, FLOAT64, start, stop)
    return ops.astype(base ** _between(first, last, num, endpoint, axis), dtype)


@numpy_op(signature="N M k dtype ctx")
def eye(*, N: int, M: int | None = None, k: int = 0, dtype: DType = FLOAT32) -> Tensor:
    """An `N` by `M` matrix with ones on diagonal `k`, and zeros elsewhere."""
    numbers = diagonal_numbers(N, N if M is None else M)
    return ops.astype(ops.equal(numbers, ops.full(shape=(), value=k, dtype=INT64)), dtype)


@numpy_op(signature="n:shape dtype ctx")
def identity(*, shape: Shape, dtype: DType = FLOAT32) -> Tensor:
    """The `n` by `n` identity matrix."""
    return eye.function(N=shape[0], dtype=dtype)


@numpy_op(signature="N M k dtype ctx")
def tri(*, N: int, M: int | None = None, k: int = 0, dtype: DType = FLOAT32) -> Tensor:
    """An `N` by `M` matrix with ones on and below diagonal `k`."""
    return ops.astype(diagonal_numbers(N, N if M is None else M) <= k, dtype)


@operator("_npi_meshgrid", outputs=lambda attrs: numbered(attrs["count"]))
def meshgrid(
    *vectors: Tensor, count: int, indexing: Literal["xy", "ij"] = "xy", sparse: bool = False
) -> list[Tensor]:
    """Each of `count` vectors, laid along its own axis of a grid."""
    axes = [1, 0, *range(2, count)] if indexing == "xy" and count > 1 else range(count)
    lines = [
        ops.reshaped(vector, [vector.size if each == axis else 1 for each in range(count)])
        for vector, axis in zip(vectors, axes, strict=True)
    ]
    shape = ops.checks.broadcast_shapes((), *[line.shape for line in lines])
    return lines if sparse else [ops.broadcasted(line, shape) for line in lines]
