"""Activation functions. At a kink, each has the slope that PyTorch gives it."""

from __future__ import annotations

import math

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.spec import DType
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.normalization import lined_up
from ..table import rule
from .common import axis_of, where


@rule()
def relu(x: Tensor) -> Tensor:
    return ops.relu(x)


@rule()
def leaky_relu(x: Tensor, negative_slope: float) -> Tensor:
    return ops.where(x > 0, x, x * negative_slope)


@rule()
def prelu(x: Tensor, weight: Tensor) -> Tensor:
    channels = x.shape[1] if x.ndim > 1 else 1
    if weight.size not in (1, channels):
        raise ShapeError(f"got {channels} channels, but num_parameters={weight.size}")
    slopes = lined_up(weight, 1, x.ndim) if weight.size > 1 else ops.reshaped(weight, ())
    return ops.where(x > 0, x, x * slopes)


@rule()
def threshold(x: Tensor, threshold: float, value: float) -> Tensor:
    return where(x <= threshold, value, x)


@rule("hardtanh", "relu6")
def hardtanh(x: Tensor, min_val: float = 0, max_val: float = 6) -> Tensor:
    return where(x <= min_val, min_val, where(x >= max_val, max_val, x))


@rule()
def hardsigmoid(x: Tensor) -> Tensor:
    return hardtanh(x + 3) / 6


@rule()
def hardswish(x: Tensor) -> Tensor:
    return x * hardsigmoid(x)


@rule()
def hardshrink(x: Tensor, lambd: float) -> Tensor:
    return where(ops.absolute(x) <= lambd, 0, x)


@rule()
def softshrink(x: Tensor, lambd: float) -> Tensor:
    return where(ops.absolute(x) <= lambd, 0, x - ops.sign(x) * lambd)


@rule()
def elu(x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    below = where(x > 0, 0, x)  # so that exp cannot overflow
    return ops.where(x > 0, x, ops.expm1(below * input_scale) * alpha) * scale


@rule()
def celu(x: Tensor, alpha: float) -> Tensor:
    return elu(x, alpha, 1, 1 / alpha)


@rule()
def gelu(x: Tensor, approximate: str) -> Tensor:
    if approximate == "tanh":
        return x * ((ops.tanh((x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1) * 0.5)
    return x * ((ops.erf(x * math.sqrt(0.5)) + 1) * 0.5)


@rule()
def silu(x: Tensor) -> Tensor:
    return x * ops.sigmoid(x)


@rule()
def mish(x: Tensor) -> Tensor:
    return x * ops.tanh(ops.softplus(x))


@rule()
def softplus(x: Tensor, beta: float, threshold: float) -> Tensor:
    return ops.where(x * beta > threshold, x, ops.softplus(x * beta) / beta)


@rule()
def log_sigmoid(x: Tensor) -> Tensor:
    return -ops.softplus(-x)


@rule()
def glu(x: Tensor, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    if odd:
        raise ShapeError(f"cannot halve dimension {axis} of {x.shape}")
    return ops.narrow(x, axis, 0, half) * ops.sigmoid(ops.narrow(x, axis, half, half))


@rule()
def softmax(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return ops.softmax(x if dtype is None else ops.astype(x, dtype), axis=axis_of(dim, x.ndim))


@rule()
def log_softmax(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return ops.log_softmax(x if dtype is None else ops.astype(x, dtype), axis=axis_of(dim, x.ndim))
