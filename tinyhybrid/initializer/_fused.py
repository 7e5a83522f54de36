"""The flat vector of the `RNN` operator, piece by piece."""

from __future__ import annotations

import math
from typing import Any

from .._core.errors import ArgumentError, ShapeError
from .._mxnet.operators.legacy.network.recurrent import Stack
from ._base import InitDesc, Initializer, create, register

GATE_NAMES = {"lstm": ("_i", "_f", "_c", "_o"), "gru": ("_r", "_z", "_o")}


def pieces_of(vector: Any, stack: Stack, prefix: str = "") -> dict[str, Any]:
    """A view of each gate's weights and biases, under names such as `l0_i2h_f_weight`."""
    if (inputs := stack.input_size_for(vector.size)) is None:
        layers = f"{stack.num_layers} {stack.mode} layer(s) of {stack.state_size}"
        raise ShapeError(f"{vector.size} numbers cannot be the parameters of {layers}")
    gates, pieces, start = GATE_NAMES.get(stack.mode, ("",)), {}, 0
    for name, (_, *columns) in stack.parameter_shapes(inputs).items():
        layer, _, kind = name.rpartition("_")
        shape = stack.state_size, *columns
        for gate in gates:
            end = start + math.prod(shape)
            pieces[f"{prefix}{layer}{gate}_{kind}"], start = vector[start:end].reshape(shape), end
    return pieces


@register
class FusedRNN(Initializer):
    """Fills each weight in an `RNN`'s vector with `init`, or else with the module's initialiser.

    Both biases of an LSTM's forget gate start at `forget_bias`.
    """

    def __init__(
        self,
        init: Any,
        num_hidden: int,
        num_layers: int,
        mode: str,
        bidirectional: bool = False,
        forget_bias: float = 1.0,
    ) -> None:
        sizes = {"num_hidden": num_hidden, "num_layers": num_layers, "mode": mode}
        super().__init__(init=init, **sizes, bidirectional=bidirectional, forget_bias=forget_bias)
        self._init, self._forget_bias = init and create(init), forget_bias
        self._stack = Stack(num_hidden, num_layers, mode, bidirectional)

    def _init_weight(self, name: str, array: Any) -> None:
        init = self._init or getattr(name, "global_init", None)
        if init is None or init is self:
            raise ArgumentError(f"FusedRNN needs an init for the weights in {name!r}")
        for part, piece in pieces_of(array.as_nd_ndarray(), self._stack).items():
            if part.endswith("_f_bias"):
                piece[...] = self._forget_bias
            else:
                init(InitDesc(part), piece)
