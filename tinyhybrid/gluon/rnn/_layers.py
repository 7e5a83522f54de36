"""Layers that take a whole sequence at once. They are compiled even when not hybridized."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable
from typing import Any

from ... import ndarray
from ..._core.apply import apply_all
from ..._core.errors import ArgumentError, ShapeError
from ..._core.state import state
from ..._mxnet.frontend.checks import count, one_of, size_or_unknown
from ..._mxnet.operators.attrs import to_dtype
from ..._mxnet.operators.legacy.network.recurrent import Stack, rnn_by_parts
from .._saving import LoadError
from ..block import HybridBlock
from ._cell import checked_states, first_states
from ._sequences import with_batch_of, zeros_maker

_ROLES = ("i2h_weight", "h2h_weight", "i2h_bias", "h2h_bias", "h2r_weight")
_UNFUSED = re.compile(r"_unfused\.(\d+)\.(?:([lr])_cell\.)?(\w+)")
_ARGUMENTS = """

    `layer(x)` gives the top layer's output at every step, and `layer(x, states)` gives
    `(output, states)`. Each state is (num_layers * directions, batch, hidden_size).

    Parameters
    ----------
    layout : {"TNC", "NTC"}
        The order of the time (T), batch (N) and feature (C) axes of the input and the output.
    dropout : float
        The rate of dropout between layers. There is none after the last.
    bidirectional : bool
        Also read the sequence backwards, which doubles the output's features.
    input_size : int
        By default it is taken from the first batch.
    use_sequence_length : bool
        Take each sequence's length in a padded batch: `layer(x, states, sequence_length)`.
    """


class RecurrentLayer(HybridBlock):
    """Holds parameters such as `l0_i2h_weight`: direction (l or r), layer, and role."""

    def __init__(
        self,
        mode: str,
        hidden_size: int,
        num_layers: int,
        layout: str,
        dropout: float,
        bidirectional: bool,
        input_size: int,
        initializers: tuple[Any, ...],  # in the order of `_ROLES`
        dtype: Any,
        use_sequence_length: bool,
        lstm_options: dict[str, Any] | None = None,  # further fields of `Stack`
        **kwargs: Any,
    ) -> None:
        one_of("the layout", layout, "TNC", "NTC")
        self._hidden_size = count("hidden_size", hidden_size)
        self._num_layers = count("num_layers", num_layers)
        self._layout, self._dtype = layout, to_dtype(dtype).name
        settings = self._hidden_size, self._num_layers, mode, bool(bidirectional), dropout, True
        self._stack = Stack(
            *settings, use_sequence_length=bool(use_sequence_length), **(lstm_options or {})
        )
        super().__init__(**kwargs)
        shapes = self._stack.parameter_shapes(size_or_unknown("input_size", input_size))
        self._vector_order = list(shapes)
        for layer, direction in itertools.product(range(self._num_layers), self._stack.directions):
            for role, init in zip(_ROLES, initializers, strict=False):
                if (name := f"{direction}{layer}_{role}") in shapes:
                    parameter = self._declare(name, shape=shapes[name], init=init, dtype=dtype)
                    self.__setattr__(name, parameter)

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """The shape and dtype of each state."""
        shapes = self._stack.state_shapes(batch_size)
        return [{"shape": shape, "__layout__": "LNC", "dtype": self._dtype} for shape in shapes]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """The states before the first step: zeros, or `func(shape=..., **kwargs)` for each."""
        return first_states(self, batch_size, func, kwargs)

    def cast(self, dtype: Any) -> None:
        super().cast(dtype)
        self._dtype = to_dtype(dtype).name

    def infer_shape(self, x: Any, *args: Any) -> None:
        self._check_axes(x.shape)
        for name, shape in self._stack.parameter_shapes(x.shape[2]).items():
            self._reg_params[name].shape = shape

    def _check_axes(self, shape: tuple[int, ...]) -> None:
        if len(shape) != 3:
            raise ShapeError(f"the input needs the axes {self._layout}, but has the shape {shape}")

    def _check_features(self, x: Any) -> None:
        self._check_axes(x.shape)
        expected = self._reg_params["l0_i2h_weight"].shape[1]
        if expected > 0 and x.shape[2] != expected:
            raise ShapeError(
                f"got {x.shape[2]} features per step, but its weights expect {expected}",
                hint=f"Set input_size={x.shape[2]}, or leave it out to have it inferred.",
            )

    def __call__(self, inputs: Any, states: Any = None, sequence_length: Any = None) -> Any:
        if (sequence_length is not None) != self._stack.use_sequence_length:
            raise ArgumentError("sequence_length and use_sequence_length=True go together")
        if state.trace is not None:
            states = with_batch_of(inputs, self._layout.index("N"), states)
        given = [inputs, states, sequence_length]
        while len(given) > 1 and given[-1] is None:
            given.pop()
        return super().__call__(*given)

    def hybrid_forward(  # type: ignore[override]
        self, F: Any, inputs: Any, states: Any = None, sequence_length: Any = None, **weights: Any
    ) -> Any:
        if inputs._tensor.spec.known:
            self._check_features(inputs)
        x = F.swapaxes(inputs, dim1=0, dim2=1) if self._layout == "NTC" else inputs
        others = checked_states(self, x, self._zeros(F, x) if states is None else states)
        others += [] if sequence_length is None else [sequence_length]
        parts = [weights[name] for name in self._vector_order]
        run = self._eagerly if _is_eager(F) else self._in_graph
        output, *last = run(F, x, parts, others)
        output = F.swapaxes(output, dim1=0, dim2=1) if self._layout == "NTC" else output
        return output if states is None else (output, last)

    def _zeros(self, F: Any, x: Any) -> list[Any]:
        if _is_eager(F):
            return self.begin_state(x.shape[1], ctx=x.context, dtype=x.dtype)
        return self.begin_state(func=zeros_maker(x, 1))

    def _eagerly(self, F: Any, x: Any, parts: list[Any], others: list[Any]) -> Any:
        tensors = tuple([each._tensor for each in (x, *parts, *others)])
        return map(x._wrap, apply_all(rnn_by_parts, tensors, {"stack": self._stack}))

    def _in_graph(self, F: Any, x: Any, parts: list[Any], others: list[Any]) -> Any:
        """As MXNet's own operators, so that the graph can be exported."""
        vector = F._internal._rnn_param_concat(*[F.reshape(p, shape=(-1,)) for p in parts], dim=0)
        names = [*["state", "state_cell"][: len(self.state_info())], "sequence_length"]
        settings = {key: value for key, value in vars(self._stack).items() if value is not None}
        return F.RNN(x, vector, **dict(zip(names, others, strict=False)), **settings)

    def _translate_saved(self, saved: dict[str, Any]) -> dict[str, Any]:
        """MXNet 1 may save the layer as a stack of cells, and MXNet 2 saves one vector."""
        cells = {key: match for key in saved if (match := _UNFUSED.fullmatch(key))}
        numbers = sorted({int(match[1]) for match in cells.values()})  # dropout leaves gaps
        for key, match in cells.items():
            saved[f"{match[2] or 'l'}{numbers.index(int(match[1]))}_{match[3]}"] = saved.pop(key)
        if "rnn_param" in saved:
            saved.update(self._cut_apart(saved.pop("rnn_param").reshape(-1)))
        return saved

    def _cut_apart(self, vector: Any) -> dict[str, Any]:
        if (features := self._stack.input_size_for(vector.size)) is None:
            raise LoadError(f"the {vector.size} numbers of the saved rnn_param do not fit {self}")
        parts, start = {}, 0
        for name, shape in self._stack.parameter_shapes(features).items():
            parts[name] = vector[start : start + math.prod(shape)].reshape(shape).copy()
            start += math.prod(shape)
        return parts

    def __repr__(self) -> str:
        inputs, stack = self._reg_params["l0_i2h_weight"].shape[1], self._stack
        details = [f"{inputs if inputs > 0 else None} -> {stack.state_size}", self._layout]
        if stack.num_layers != 1:
            details.append(f"num_layers={stack.num_layers}")
        if stack.p:
            details.append(f"dropout={stack.p}")
        if stack.bidirectional:
            details.append("bidirectional")
        return f"{type(self).__name__}({', '.join(details)})"


class RNN(RecurrentLayer):
    __doc__ = 'Layers of `RNNCell`, with the activation "relu" or "tanh".' + _ARGUMENTS

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        activation: str = "relu",
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        input_size: int = 0,
        dtype: Any = "float32",
        *,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        one_of("the activation", activation, "relu", "tanh")
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = *weights, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(
            f"rnn_{activation}",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            inits,
            dtype,
            use_sequence_length,
            **kwargs,
        )


class LSTM(RecurrentLayer):
    __doc__ = f"""Layers of `LSTMCell`. The states are `[h, c]`.{_ARGUMENTS}projection_size : int
        Project `h` down to this size, as `LSTMPCell` does.
    state_clip_min, state_clip_max : float
        Keep `c` within these at every step. With `state_clip_nan`, a NaN becomes the minimum.
    """

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        projection_size: int | None = None,
        h2r_weight_initializer: Any = None,
        state_clip_min: float | None = None,
        state_clip_max: float | None = None,
        state_clip_nan: bool = False,
        dtype: Any = "float32",
        *,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = *weights, i2h_bias_initializer, h2h_bias_initializer, h2r_weight_initializer
        lstm_options = {
            "projection_size": projection_size or None,
            "lstm_state_clip_min": state_clip_min,
            "lstm_state_clip_max": state_clip_max,
            "lstm_state_clip_nan": state_clip_nan,
        }
        super().__init__(
            "lstm",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            inits,
            dtype,
            use_sequence_length,
            lstm_options,
            **kwargs,
        )


class GRU(RecurrentLayer):
    __doc__ = "Layers of `GRUCell`." + _ARGUMENTS

    def __init__(
        self,
        hidden_size: int,
        num_layers: int = 1,
        layout: str = "TNC",
        dropout: float = 0,
        bidirectional: bool = False,
        input_size: int = 0,
        i2h_weight_initializer: Any = None,
        h2h_weight_initializer: Any = None,
        i2h_bias_initializer: Any = "zeros",
        h2h_bias_initializer: Any = "zeros",
        dtype: Any = "float32",
        *,
        use_sequence_length: bool = False,
        **kwargs: Any,
    ) -> None:
        weights = i2h_weight_initializer, h2h_weight_initializer
        inits = *weights, i2h_bias_initializer, h2h_bias_initializer
        super().__init__(
            "gru",
            hidden_size,
            num_layers,
            layout,
            dropout,
            bidirectional,
            input_size,
            inits,
            dtype,
            use_sequence_length,
            **kwargs,
        )


def _is_eager(F: Any) -> bool:
    return F is ndarray and state.trace is None
