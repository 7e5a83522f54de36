"""Activation functions, which act on each element by itself."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.state import state
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "tanh": ops.tanh,
    "softrelu": ops.softplus,
    "softsign": lambda x: x / (ops.absolute(x) + 1),
    "log_sigmoid": lambda x: -ops.softplus(-x),
    "mish": lambda x: x * ops.tanh(ops.softplus(x)),
}


@operator("Activation", "_npx_activation")
def activation(
    data: Tensor,
    *,
    act_type: Literal[
        "relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid", "mish"
    ] = "relu",
) -> Tensor:
    """Apply a function to each element. "softrelu" is `log(1 + exp(x))`."""
    return ACTIVATIONS[act_type](data)


# The constants that make SELU keep a mean of 0 and a variance of 1 (Klambauer et al., 2017).
_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805


def _elu(x: Tensor, alpha: float, above: Tensor) -> Tensor:
    positive = x > 0
    below = ops.where(positive, ops.scalar_like(x, 0), x)  # so that exp cannot overflow
    return ops.where(positive, above, ops.expm1(below) * alpha)


def _slopes(gamma: Tensor, shape: Shape) -> Tensor:
    """A vector of slopes runs along the channels. Any other shape broadcasts as usual."""
    if gamma.ndim == 1 and len(shape) > 1:
        if gamma.size not in (1, shape[1]):
            raise ShapeError(f"got {shape[1]} channels, but has {gamma.size} slopes")
        return ops.reshaped(gamma, gamma.shape + (1,) * (len(shape) - 2))
    if ops.checks.broadcast_shapes(gamma.shape, shape) != shape:
        raise ShapeError(f"the slopes {gamma.shape} do not fit the input {shape}")
    return gamma


@operator(
    "LeakyReLU", "_npx_leaky_relu", needs={"gamma": lambda attrs: attrs["act_type"] == "prelu"}
)
def leaky_relu(
    data: Tensor,
    gamma: Tensor | None = None,
    *,
    act_type: Literal["leaky", "prelu", "rrelu", "elu", "selu", "gelu"] = "leaky",
    slope: float = 0.25,
    lower_bound: float = 0.125,
    upper_bound: float = 0.334,
) -> Tensor:
    """Relatives of ReLU that let something through below 0.

    There, "leaky" is `slope * x` and "prelu" `gamma * x`. "rrelu" draws slopes between the bounds
    in training, and otherwise takes their middle. "elu" is `slope * (exp(x) - 1)`, and "selu" a
    scaled form of it. "gelu" is `x` times the normal distribution function of `x`, everywhere.
    """
    ops.checks.floating(data.spec)
    if gamma is not None and act_type != "prelu":
        raise ArgumentError(f"only 'prelu' takes the input gamma, and act_type is {act_type!r}")
    if act_type == "elu":
        return _elu(data, slope, above=data)
    if act_type == "selu":
        return _elu(data, _SELU_SCALE * _SELU_ALPHA, above=data * _SELU_SCALE)
    if act_type == "gelu":
        return data * ((ops.erf(data * math.sqrt(0.5)) + 1) * 0.5)
    slopes: Tensor | float = slope if gamma is None else _slopes(gamma, data.shape)
    if act_type == "rrelu":
        share = ops.random.uniform(data.shape, data.dtype) if state.training else 0.5
        slopes = share * (upper_bound - lower_bound) + lower_bound
    return ops.where(data > 0, data, data * slopes)


@leaky_relu.relate
def _(data: Shape, *, act_type: str, **_: Any) -> dict[str, Shape]:
    return {"gamma": data[1:2] or data} if act_type == "prelu" else {}
