"""Random draws. A distribution's parameters may be numbers or arrays, which are broadcast."""

from __future__ import annotations

from ... import _ops as ops
from ..._core.errors import ArgumentError, ShapeError
from ..._core.spec import FLOAT32
from ..._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from .creation import parameters
from .define import numpy_op


def _shape(size: Shape | None, *given: Tensor) -> Shape:
    shape = ops.checks.broadcast_shapes(size or (), *[each.shape for each in given])
    if size is not None and shape != size:
        raise ShapeError(f"parameters that broadcast to {shape} do not fit size={size}")
    return shape


@numpy_op(public="random.uniform", signature="low high size dtype ctx out", flexible="low high")
def uniform(
    *arrays: Tensor,
    low: Number | None = 0.0,
    high: Number | None = 1.0,
    size: Shape | None = None,
    dtype: DType = FLOAT32,
) -> Tensor:
    """Draw evenly from [`low`, `high`)."""
    a, b = parameters(arrays, dtype, low, high)
    return a + (b - a) * ops.random.uniform(_shape(size, a, b), dtype)


@numpy_op(public="random.normal", signature="loc scale size dtype ctx out", flexible="loc scale")
def normal(
    *arrays: Tensor,
    loc: Number | None = 0.0,
    scale: Number | None = 1.0,
    size: Shape | None = None,
    dtype: DType = FLOAT32,
) -> Tensor:
    """Draw from the normal distribution with mean `loc` and standard deviation `scale`."""
    if scale is not None and scale < 0:
        raise ArgumentError(f"scale cannot be negative, but it is {scale}")
    mean, spread = parameters(arrays, dtype, loc, scale)
    return mean + spread * ops.random.normal(_shape(size, mean, spread), dtype)
