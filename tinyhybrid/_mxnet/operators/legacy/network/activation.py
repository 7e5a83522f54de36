"""Activation functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from ....._core import ops
from ....._core.tensor import Tensor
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
