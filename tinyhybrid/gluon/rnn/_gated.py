"""The cells that have weights: Elman's, the LSTM and the GRU."""

from __future__ import annotations

from typing import Any

from ..._mxnet.frontend.checks import count, size_or_unknown
from ._cell import HybridRecurrentCell, checked_states, shape_arguments
from ._compiled_gates import compiled_gates


class GatedCell(HybridRecurrentCell):
    """Projects the input (i2h) and the first state (h2h) to `_gates` parts, and combines them."""

    _gates = 1
    _state_layout = "NC"

    def __init__(
        self,
        hidden_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        """`input_size` is by default taken from the first input.

        `activation` takes the place of tanh, and `recurrent_activation` that of the gates' sigmoid.
        Each is a name, a function or a block.
        """
        super().__init__(prefix=prefix, params=params)
        self._activation, self._recurrent_activation = activation, recurrent_activation
        self._hidden_size = count("hidden_size", hidden_size)
        self._input_size = size_or_unknown("input_size", input_size)
        rows, (i2h, h2h) = self._gates * self._hidden_size, self._weight_tails()
        self.i2h_weight = self._declare(
            "i2h_weight", shape=(rows, *i2h), init=i2h_weight_initializer
        )
        self.h2h_weight = self._declare(
            "h2h_weight", shape=(rows, *h2h), init=h2h_weight_initializer
        )
        self._declare_other_weights()
        self.i2h_bias = self._declare("i2h_bias", shape=(rows,), init=i2h_bias_initializer)
        self.h2h_bias = self._declare("h2h_bias", shape=(rows,), init=h2h_bias_initializer)

    def _declare_other_weights(self) -> None:
        """Those that come before the biases, in the order of the parameters."""

    def _weight_tails(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The shapes of the two weights, without their first axis."""
        return (self._input_size,), self._state_shapes()[0]

    def _state_shapes(self) -> list[tuple[int, ...]]:
        return [(self._hidden_size,)]

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [
            {"shape": (batch_size, *shape), "__layout__": self._state_layout}
            for shape in self._state_shapes()
        ]

    def infer_shape(self, i: Any, x: Any = None, is_bidirect: bool = False) -> None:
        """Size the weights for the input `x`, or if `i > 0` for the output of a cell like this."""
        i, x = shape_arguments(i, x)
        size = x.shape[-1] if i == 0 else self._output_size(0) * (2 if is_bidirect else 1)
        self.i2h_weight.shape = (self._gates * self._hidden_size, size)

    def hybrid_forward(
        self,
        F: Any,
        inputs: Any,
        states: Any,
        i2h_weight: Any,
        h2h_weight: Any,
        i2h_bias: Any,
        h2h_bias: Any,
    ) -> tuple[Any, list[Any]]:
        states = checked_states(self, inputs, states)
        gates, biases = compiled_gates(self, F), (i2h_bias, h2h_bias)
        adds_later = gates is not None and i2h_weight.ndim == 2  # in the gates' own kernel
        i2h = self._project(F, "i2h", inputs, i2h_weight, None if adds_later else i2h_bias)
        h2h = self._project(F, "h2h", states[0], h2h_weight, None if adds_later else h2h_bias)
        if gates is None:
            states = self._advance(F, i2h, h2h, states)
        else:
            states = gates.call((self, i2h, h2h, biases if adds_later else (), *states), {})
        return states[0], states

    def _project(self, F: Any, role: str, x: Any, weight: Any, bias: Any) -> Any:
        rows = self._gates * self._hidden_size
        name, no_bias = self._step_name(role), bias is None
        return F.FullyConnected(x, weight, bias, num_hidden=rows, no_bias=no_bias, name=name)

    def _advance(self, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
        """The next states, of which the first is the output."""
        raise NotImplementedError

    def _step_name(self, role: str) -> str:
        return f"t{self._counter}_{role}"

    def _split(self, F: Any, x: Any) -> Any:
        return F.split(x, num_outputs=self._gates, axis=self._state_layout.index("C"))

    def _gate(self, F: Any, x: Any) -> Any:
        return self._get_activation(F, x, self._recurrent_activation)

    def __repr__(self) -> str:
        rows, inputs = self.i2h_weight.shape[:2]
        return f"{type(self).__name__}({inputs if inputs > 0 else None} -> {rows}{self._details()})"

    def _details(self) -> str:
        return ""


class RNNCell(GatedCell):
    """Elman's cell: `h = activation(W x + b + U h + c)`. Its states are `[h]`."""

    def __init__(
        self,
        hidden_size: int,
        activation: Any = "tanh",
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
    ) -> None:
        """`input_size` is by default taken from the first input."""
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(hidden_size, *weights, *biases, input_size, prefix, params, activation)

    def _alias(self) -> str:
        return "rnn"

    def _advance(self, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
        total = F.elemwise_add(i2h, h2h)
        return [self._get_activation(F, total, self._activation, name=self._step_name("out"))]

    def _details(self) -> str:
        return f", {self._activation}"


class LSTMCell(GatedCell):
    """Long short-term memory (Hochreiter and Schmidhuber, 1997). Its states are `[h, c]`.

        i, f, g, o = split(W x + U h + b)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    The output is `h`.
    """

    _gates = 4

    def _alias(self) -> str:
        return "lstm"

    def _state_shapes(self) -> list[tuple[int, ...]]:
        return super()._state_shapes() * 2

    def _advance(self, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
        write, forget, new, read = self._split(F, F.elemwise_add(i2h, h2h))
        memory = F.elemwise_add(
            F.elemwise_mul(self._gate(F, forget), states[1]),
            F.elemwise_mul(self._gate(F, write), self._get_activation(F, new, self._activation)),
            name=self._step_name("state"),
        )
        content = self._get_activation(F, memory, self._activation)
        return [F.elemwise_mul(self._gate(F, read), content, name=self._hidden_name()), memory]

    def _hidden_name(self) -> str:
        return self._step_name("out")


class LSTMPCell(LSTMCell):
    """An LSTM whose output is projected down to `projection_size` (Sak et al., 2014)."""

    def __init__(
        self,
        hidden_size: int,
        projection_size: int,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        h2r_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        prefix: str | None = None,
        params: Any = None,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
    ) -> None:
        self._projection_size = count("projection_size", projection_size)
        self._h2r_initializer = h2r_weight_initializer
        weights = i2h_weight_initializer, h2h_weight_initializer
        biases = i2h_bias_initializer, h2h_bias_initializer
        super().__init__(
            hidden_size,
            *weights,
            *biases,
            input_size,
            prefix,
            params,
            activation,
            recurrent_activation,
        )

    def _declare_other_weights(self) -> None:
        shape = self._projection_size, self._hidden_size
        self.h2r_weight = self._declare("h2r_weight", shape=shape, init=self._h2r_initializer)

    def _alias(self) -> str:
        return "lstmp"

    def _state_shapes(self) -> list[tuple[int, ...]]:
        return [(self._projection_size,), (self._hidden_size,)]

    def _hidden_name(self) -> str:
        return self._step_name("hidden")

    def hybrid_forward(  # type: ignore[override]
        self, F: Any, inputs: Any, states: Any, h2r_weight: Any, **weights: Any
    ) -> tuple[Any, list[Any]]:
        hidden, (_, memory) = super().hybrid_forward(F, inputs, states, **weights)
        size, name = self._projection_size, self._step_name("out")
        output = F.FullyConnected(hidden, h2r_weight, num_hidden=size, no_bias=True, name=name)
        return output, [output, memory]

    def _details(self) -> str:
        return f" -> {self._projection_size}"


class GRUCell(GatedCell):
    """The gated recurrent unit (Cho et al., 2014). Its states are `[h]`.

        r = sigmoid(Wr x + br + Ur h + cr)
        z = sigmoid(Wz x + bz + Uz h + cz)
        h = (1 - z) * tanh(Wn x + bn + r * (Un h + cn)) + z * h

    As in cuDNN, the reset gate `r` acts after the product with `h`, not before it.
    """

    _gates = 3

    def _alias(self) -> str:
        return "gru"

    def _advance(self, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
        (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = (self._split(F, y) for y in (i2h, h2h))
        reset = self._gate(F, F.elemwise_add(x_reset, h_reset))
        keep = self._gate(F, F.elemwise_add(x_keep, h_keep))
        new = F.elemwise_add(x_new, F.elemwise_mul(reset, h_new))
        new = self._get_activation(F, new, self._activation)
        kept = F.elemwise_mul(keep, F.elemwise_sub(states[0], new))
        return [F.elemwise_add(new, kept, name=self._step_name("out"))]
