"""Operators that make an array from nothing, or only copy or convert one."""

from __future__ import annotations

from ... import _ops as ops
from ..._core.spec import FLOAT32
from ..._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from ..registry import operator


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


@operator("_copy", "identity")
def identity(data: Tensor) -> Tensor:
    """A copy of `data`."""
    return ops.copy(data)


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
