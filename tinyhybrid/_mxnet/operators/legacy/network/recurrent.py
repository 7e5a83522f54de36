"""`RNN`: a whole stack of recurrent layers as one operator, with one loop for each direction."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ....._core import ops
from ....._core.control import foreach
from ....._core.errors import ArgumentError, ShapeError
from ....._core.graph import Tensors
from ....._core.jit import jit_tensors
from ....._core.op import Attrs, Composite
from ....._core.state import state as current
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from ...rules import as_index, positions
from ..slices import concat
from .dense import fully_connected
from .dropout import dropout

_GATES = {"rnn_relu": 1, "rnn_tanh": 1, "lstm": 4, "gru": 3}
Weights = dict[str, Tensor]


@dataclass(frozen=True)
class Stack:
    """The attributes of `RNN`, and the shapes that follow from them."""

    state_size: int
    num_layers: int
    mode: str
    bidirectional: bool = False
    p: float = 0.0
    state_outputs: bool = False
    projection_size: int | None = None
    lstm_state_clip_min: float | None = None
    lstm_state_clip_max: float | None = None
    lstm_state_clip_nan: bool = False
    use_sequence_length: bool = False

    def __post_init__(self) -> None:
        low, high, projection = *self.clip, self.projection_size
        if min(self.state_size, self.num_layers, 1 if projection is None else projection) < 1:
            raise ArgumentError("the sizes and the number of layers must be at least 1")
        if not 0 <= self.p <= 1:
            raise ArgumentError(f"dropout is a probability, from 0 to 1, not {self.p}")
        if self.mode != "lstm" and (projection, low, high) != (None, None, None):
            raise ArgumentError(f"only an LSTM can project or clip its state, not {self.mode!r}")
        if (low is None) != (high is None) or (low or 0) > (high or 0):
            raise ArgumentError(f"clipping needs a minimum and a maximum, not {low} and {high}")

    @property
    def clip(self) -> tuple[Any, Any]:
        return self.lstm_state_clip_min, self.lstm_state_clip_max

    @property
    def directions(self) -> str:
        return "lr" if self.bidirectional else "l"

    @property
    def output_size(self) -> int:
        return self.projection_size or self.state_size

    def state_shapes(self, batch: int) -> list[Shape]:
        sizes = [self.output_size, self.state_size] if self.mode == "lstm" else [self.state_size]
        return [(self.num_layers * len(self.directions), batch, size) for size in sizes]

    def parameter_shapes(self, input_size: int) -> dict[str, Shape]:
        """By name, such as "l0_i2h_weight", in their order within the flat vector."""
        rows = _GATES[self.mode] * self.state_size
        weights: dict[str, Shape] = {}
        biases: dict[str, Shape] = {}
        for layer, direction in itertools.product(range(self.num_layers), self.directions):
            name = f"{direction}{layer}"
            below = len(self.directions) * self.output_size if layer else input_size
            weights[f"{name}_i2h_weight"] = rows, below
            weights[f"{name}_h2h_weight"] = rows, self.output_size
            if self.projection_size:
                weights[f"{name}_h2r_weight"] = self.projection_size, self.state_size
            biases[f"{name}_i2h_bias"] = biases[f"{name}_h2h_bias"] = (rows,)
        return weights | biases

    def parameter_count(self, input_size: int) -> int:
        return sum(map(math.prod, self.parameter_shapes(input_size).values()))

    def input_size_for(self, count: int) -> int | None:
        """The reverse of `parameter_count`. None if no input gives that many."""
        fixed = self.parameter_count(0)
        size, rest = divmod(count - fixed, self.parameter_count(1) - fixed)
        return None if rest or size < 1 else size


def _dense(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    inputs = (x, weight) if bias is None else (x, weight, bias)
    return fully_connected(*inputs, num_hidden=weight.shape[0], flatten=False)


def _gates(x: Tensor, count: int) -> list[Tensor]:
    size = x.shape[1] // count
    return [ops.narrow(x, 1, gate * size, size) for gate in range(count)]


def _step(stack: Stack, weights: Weights, x: Tensor, h: Tensor, c: Any = None) -> list[Tensor]:
    """The next states. `x` has been through the i2h weights already."""
    if stack.mode == "gru":
        x_reset, x_keep, x_new = _gates(x, 3)
        h_reset, h_keep, h_new = _gates(_dense(h, weights["h2h_weight"], weights["h2h_bias"]), 3)
        new = ops.tanh(x_new + ops.sigmoid(x_reset + h_reset) * h_new)
        return [new + ops.sigmoid(x_keep + h_keep) * (h - new)]
    total = x + _dense(h, weights["h2h_weight"])
    if stack.mode != "lstm":
        return [ops.relu(total) if stack.mode == "rnn_relu" else ops.tanh(total)]
    write, forget, new, read = _gates(total, 4)
    c = ops.sigmoid(forget) * c + ops.sigmoid(write) * ops.tanh(new)
    if stack.lstm_state_clip_min is not None:
        low, high = (ops.scalar_like(c, limit) for limit in stack.clip)
        if stack.lstm_state_clip_nan:
            c = ops.where(ops.equal(c, c), c, low)
        c = ops.minimum(ops.maximum(c, low), high)
    h = ops.sigmoid(read) * ops.tanh(c)
    return [_dense(h, weights["h2r_weight"]) if stack.projection_size else h, c]


def _scan(
    stack: Stack, weights: Weights, x: Tensor, states: list[Tensor], valid: Any, reverse: bool
) -> Tensors:
    """One direction of one layer: its outputs, then its final states."""
    bias = weights["i2h_bias"] if stack.mode == "gru" else weights["i2h_bias"] + weights["h2h_bias"]
    projected = _dense(x, weights["i2h_weight"], bias)  # all the steps in one large product

    def step(x: Tensor, *old: Tensor) -> list[Tensor]:
        new = _step(stack, weights, x, *old)
        return [new[0], *new]

    def padded_step(x: Tensor, live: Tensor, *old: Tensor) -> list[Tensor]:
        """On padding the states stand still, so that going backwards needs nothing more."""
        output, *new = step(x, *old)
        return [ops.keep(live, output), *map(functools.partial(ops.where, live), new, old)]

    if valid is None:
        return foreach(step, [projected], states, reverse)
    return foreach(padded_step, [projected, valid], states, reverse)


def _layers(stack: Stack, x: Tensor, parameters: Weights, others: Sequence[Tensor]) -> Tensors:
    states, valid = list(others), None
    if stack.use_sequence_length:
        lengths = ops.reshaped(as_index(states.pop()), (1, x.shape[1], 1))
        valid = positions(x.shape[0], 0, 3) < lengths
        x = ops.keep(valid, x)  # even a NaN in the padding must not reach a gradient
    finals: list[list[Tensor]] = []
    for layer in range(stack.num_layers):
        outputs, x = [], dropout(x, p=stack.p) if layer else x
        for direction in stack.directions:
            prefix = f"{direction}{layer}_"
            own = {k.removeprefix(prefix): v for k, v in parameters.items() if k.startswith(prefix)}
            first = [
                ops.reshape(ops.narrow(s, 0, len(finals), 1), shape=s.shape[1:]) for s in states
            ]
            output, *last = _scan(stack, own, x, first, valid, reverse=direction == "r")
            outputs.append(output)
            finals.append(last)
        x = ops.concat(*outputs, axis=2) if stack.bidirectional else outputs[0]
    return (x, *map(ops.stack, zip(*finals, strict=True))) if stack.state_outputs else (x,)


def _sizes(data: Shape) -> Shape:
    if len(data) != 3:
        raise ShapeError(f"the input needs the axes (time, batch, features), but has shape {data}")
    return data


def _check(stack: Stack, data: Tensor, others: Sequence[Tensor]) -> None:
    batch = _sizes(data.shape)[1]
    shapes = stack.state_shapes(batch) + [(batch,)] * stack.use_sequence_length
    names = [*["state", "cell state"][: len(stack.state_shapes(0))], "sequence_length"]
    if len(others) != len(shapes):
        raise ArgumentError(f"these settings take the inputs {', '.join(names[: len(shapes)])}")
    for name, given, shape in zip(names, others, shapes, strict=False):
        if given.shape != shape:
            hint = "A state is (layers * directions, batch, size)."
            raise ShapeError(f"the {name} should have the shape {shape}, not {given.shape}", hint)
    ops.checks.floating(data.spec)


def _from_vector(stack: Stack, data: Tensor, vector: Tensor, *others: Tensor) -> Tensors:
    _check(stack, data, others)
    shapes = stack.parameter_shapes(data.shape[2])
    sizes = list(map(math.prod, shapes.values()))
    if vector.shape != (sum(sizes),):
        raise ShapeError(
            f"{data.shape[2]} features need a vector of {sum(sizes)} parameters, not {vector.shape}"
        )
    maker = vector.node if vector.data is None else None  # a graph's node, not the tape's
    if maker is not None and maker.op is ops.concat and [x.size for x in maker.inputs] == sizes:
        parts = list(maker.inputs)  # joining and cutting apart would only copy, in both passes
    else:
        starts = itertools.accumulate(sizes, initial=0)
        parts = [ops.narrow(vector, 0, *span) for span in zip(starts, sizes, strict=False)]
    named = dict(zip(shapes, map(ops.reshaped, parts, shapes.values()), strict=True))
    return _layers(stack, data, named, others)


def _from_parts(stack: Stack, data: Tensor, *inputs: Tensor) -> Tensors:
    shapes = stack.parameter_shapes(_sizes(data.shape)[2])
    _check(stack, data, inputs[len(shapes) :])
    return _layers(stack, data, dict(zip(shapes, inputs, strict=False)), inputs[len(shapes) :])


@functools.lru_cache(maxsize=64)
def _compiled(body: Callable[..., Tensors], stack: Stack) -> Callable[[Tensors], Tensors]:
    return jit_tensors(functools.partial(body, stack), patience=0)


def _run(body: Callable[..., Tensors], stack: Stack, inputs: Tensors) -> Tensors:
    """Compile even in eager code: a Python loop over small steps would be many times slower."""
    if current.trace is not None:
        return body(stack, *inputs)
    return _compiled(body, stack)(inputs)


def _output_names(attrs: Attrs) -> Sequence[str]:
    count = 1 if not attrs["state_outputs"] else 3 if attrs["mode"] == "lstm" else 2
    return ("output", "state", "state_cell")[:count]


_NEEDS = {
    "state_cell": lambda attrs: attrs["mode"] == "lstm",
    "sequence_length": lambda attrs: attrs["use_sequence_length"],
}


@operator("RNN", "_npx_rnn", needs=_NEEDS, outputs=_output_names)
def rnn(
    data: Tensor,
    parameters: Tensor,
    state: Tensor,
    state_cell: Tensor | None = None,
    sequence_length: Tensor | None = None,
    *,
    state_size: int,
    num_layers: int,
    bidirectional: bool = False,
    mode: Literal["rnn_relu", "rnn_tanh", "lstm", "gru"],
    p: float = 0.0,
    state_outputs: bool = False,
    projection_size: int | None = None,
    lstm_state_clip_min: float | None = None,
    lstm_state_clip_max: float | None = None,
    lstm_state_clip_nan: bool = False,
    use_sequence_length: bool = False,
) -> Tensors:
    """Recurrent layers over `data`, which is (time, batch, features).

    `parameters` is one vector: all weights, then all biases, each layer by layer, forwards before
    backwards, and i2h before h2h. A state is (layers * directions, batch, size); only an LSTM has
    `state_cell`. `p` is the dropout between layers. After a sequence's length its outputs are 0.
    """
    stack = Stack(
        *(state_size, num_layers, mode, bidirectional, p, state_outputs, projection_size),
        *(lstm_state_clip_min, lstm_state_clip_max, lstm_state_clip_nan, use_sequence_length),
    )
    others = [each for each in (state, state_cell, sequence_length) if each is not None]
    return _run(_from_vector, stack, (data, parameters, *others))


@rnn.relate
def _(data: Shape, **attrs: Any) -> dict[str, Shape]:
    stack, (_, batch, features) = Stack(**attrs), _sizes(data)
    shapes = [(stack.parameter_count(features),), *stack.state_shapes(batch)]
    return {**dict(zip(rnn.input_names[1:], shapes, strict=False)), "sequence_length": (batch,)}


@operator("_rnn_param_concat", "_npi_rnn_param_concat")
def rnn_param_concat(*data: Tensor, dim: int = 1) -> Tensor:
    """Join the weights and biases of recurrent layers, as `RNN` takes them."""
    return concat.function(*data, dim=dim)


def joined_parameters(node: Any, data: Any) -> list[tuple[Tensor, Shape]]:
    """If `node` is an `RNN` whose vector was joined from flattened arrays, the shape of each."""
    joiner = node.inputs[1].node if node.op is rnn else None
    if joiner is None or joiner.op is not rnn_param_concat:
        return []
    shapes = Stack(**node.attrs).parameter_shapes(data[2]).values()
    makers = [part.node for part in joiner.inputs]
    if len(makers) != len(shapes) or any(maker.op.name != "Reshape" for maker in makers):
        return []
    return [(maker.inputs[0], shape) for maker, shape in zip(makers, shapes, strict=True)]


def _by_parts(*inputs: Tensor, stack: Stack) -> Tensors:
    """`RNN` with each parameter as an input of its own, which saves eager layers from joining."""
    return _run(_from_parts, stack, inputs)


rnn_by_parts = Composite("RNN", _by_parts)
