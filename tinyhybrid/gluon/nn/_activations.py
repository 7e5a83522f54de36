"""An activation function, chosen by its name, as a layer."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.operators.legacy.network.activation import ACTIVATIONS
from ..block import Block, HybridBlock


class Activation(HybridBlock):
    """Apply "relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid" or "mish"."""

    def __init__(self, activation: str, **kwargs: Any) -> None:
        if not isinstance(activation, str) or activation not in ACTIVATIONS:
            raise ArgumentError(
                f"the activation must be one of {', '.join(ACTIVATIONS)}, not {activation!r}",
                hint="Others are layers of their own, such as nn.LeakyReLU and nn.GELU.",
            )
        self._act_type = activation
        super().__init__(**kwargs)

    def _alias(self) -> str:
        return self._act_type

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Activation(x, act_type=self._act_type, name="fwd")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._act_type})"


def activation_of(layer: Block, activation: str | None) -> Activation | None:
    """The child that a layer's `activation=` argument asks for, named as in `dense0_relu_`."""
    if activation is None:
        return None
    with layer._naming:
        child = Activation(activation, prefix=f"{activation}_")
    child._naming.by_hand = False  # the prefix was ours, and says nothing of the user's style
    return child
