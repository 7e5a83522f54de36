"""Rules for the recurrent layers. ONNX orders an LSTM's gates input, output, forget, cell."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from ...._core import ops
from ...._core.control import foreach
from ...._core.errors import ShapeError, UnsupportedError
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import as_index, clamp, has_axes, positions
from ..files import quoted
from . import arithmetic  # noqa: F401  (has the activations)
from .table import RULES, Rule

Activation = Callable[[Tensor], Tensor]
_ACTIVATIONS = "Elu HardSigmoid LeakyRelu Relu Sigmoid Softplus Softsign Tanh ThresholdedRelu"


def _parts(x: Tensor, count: int, axis: int = -1) -> list[Tensor]:
    size = x.shape[axis] // count
    return [ops.narrow(x, axis % x.ndim, part * size, size) for part in range(count)]


def _row(x: Tensor, index: int) -> Tensor:
    return ops.reshaped(ops.narrow(x, 0, index, 1), x.shape[1:])


def _dense(x: Tensor, weight: Tensor) -> Tensor:
    return ops.matmul(x, weight, transpose_b=True)


# Each step gives the next states. `x` has been through the input's weights and bias already.


def _rnn_step(acts: Any, r: Tensor, bias: Tensor, x: Tensor, h: Tensor, **_: Any) -> list[Tensor]:
    return [acts[0](x + _dense(h, r) + bias)]


def _gru_step(acts: Any, r: Tensor, bias: Tensor, x: Tensor, h: Tensor, **more: Any) -> Any:
    (x_keep, x_reset, x_new), (gate, candidate) = _parts(x, 3), acts
    h_keep, h_reset, h_new = _parts(_dense(h, r) + bias, 3)
    keep, reset = gate(x_keep + h_keep), gate(x_reset + h_reset)
    if more["linear_before_reset"]:
        new = candidate(x_new + reset * h_new)
    else:
        new = candidate(x_new + _dense(reset * h, _parts(r, 3, 0)[2]) + _parts(bias, 3)[2])
    return [new + keep * (h - new)]


def _lstm_step(acts: Any, r: Tensor, bias: Tensor, x: Tensor, h: Any, c: Any, **more: Any) -> Any:
    (write, read, forget, new), (gate, candidate, output) = _parts(x + _dense(h, r) + bias, 4), acts
    peepholes = _parts(more["peepholes"], 3) if more["peepholes"] is not None else []
    if peepholes:
        write, forget = write + peepholes[0] * c, forget + peepholes[2] * c
    write = gate(write)
    c = (1 - write if more["input_forget"] else gate(forget)) * c + write * candidate(new)
    return [gate(read + peepholes[1] * c if peepholes else read) * output(c), c]


def _activations(names: Sequence[str], **settings: Sequence[float]) -> Iterator[Activation]:
    """Each takes the next alpha and the next beta, if it has a use for them."""
    left, known = {key: list(values) for key, values in settings.items()}, _ACTIVATIONS.split()
    for name in names:
        if name.lower() not in (spelt := {each.lower(): each for each in known}):
            raise UnsupportedError(f"there is no activation {quoted(name)}")
        rule = RULES[spelt[name.lower()]]
        yield partial(rule.rule, **{key: left[key].pop(0) for key in rule.keywords if left[key]})


def _clipped(activation: Activation, limit: float, x: Tensor) -> Tensor:
    return activation(clamp(x, -limit, limit))


def _scan(step: Any, x: Tensor, states: list[Tensor], valid: Any, reverse: bool) -> Any:
    def advance(x: Tensor, *old: Tensor) -> list[Tensor]:
        new = step(x, *old)
        return [new[0], *new]

    def advance_if(x: Tensor, live: Tensor, *old: Tensor) -> list[Tensor]:
        """On padding the states stand still, and the output is 0."""
        new = step(x, *old)
        return [ops.keep(live, new[0]), *map(partial(ops.where, live), new, old)]

    if valid is None:
        return foreach(advance, [x], states, reverse)
    return foreach(advance_if, [x, valid], states, reverse)


def _define(op_type: str, step: Any, defaults: tuple[str, ...]) -> None:
    def layer(
        x: Tensor,
        w: Tensor,
        r: Tensor,
        bias: Tensor | None = None,
        lengths: Tensor | None = None,
        h: Tensor | None = None,
        c: Tensor | None = None,
        peepholes: Tensor | None = None,
        *,
        activation_alpha: tuple[float, ...] = (),
        activation_beta: tuple[float, ...] = (),
        activations: tuple[str, ...] = (),
        clip: float | None = None,
        direction: Literal["forward", "reverse", "bidirectional"] = "forward",
        hidden_size: int = 0,
        input_forget: int = 0,
        layout: Literal[0, 1] = 0,
        linear_before_reset: int = 0,
    ) -> Any:
        """One layer. Gives every step's output, and then the last states."""
        has_axes("the input", x, *("batch", "time") if layout else ("time", "batch"), "features")
        x = ops.move_axis(x, 0, layout)
        (steps, batch, features), size = x.shape, hidden_size or r.shape[2]
        ways = [False, True] if direction == "bidirectional" else [direction == "reverse"]
        if (w.shape[0], r.shape[0], r.shape[2]) != (len(ways), len(ways), size):
            raise ShapeError(f"the weights do not suit {len(ways)} direction(s) of {size} units")
        zeros = partial(ops.full, value=0, dtype=x.dtype)
        bias = zeros(shape=(len(ways), 2 * w.shape[1])) if bias is None else bias
        firsts = [
            zeros(shape=(len(ways), batch, size)) if s is None else ops.move_axis(s, 0, layout)
            for s in ([h, c] if op_type == "LSTM" else [h])
        ]
        valid = None
        if lengths is not None:
            valid = positions(steps, 0, 3) < ops.reshaped(as_index(lengths), (1, batch, 1))
        names = activations or defaults * len(ways)
        acts = _activations(names, alpha=activation_alpha, beta=activation_beta)

        results = []
        for way, reverse in enumerate(ways):
            own_w, own_r, own_bias, *states = (_row(a, way) for a in (w, r, bias, *firsts))
            own_peepholes = None if peepholes is None else _row(peepholes, way)
            own: list[Any] = list(itertools.islice(acts, len(defaults)))
            if clip is not None:  # but not before the LSTM's output function
                own[:2] = [partial(_clipped, each, clip) for each in own[:2]]
            w_bias, r_bias = _parts(own_bias, 2)
            rows = _dense(ops.reshaped(x, (steps * batch, features)), own_w) + w_bias
            options = {"input_forget": input_forget, "linear_before_reset": linear_before_reset}
            one_step = partial(step, own, own_r, r_bias, peepholes=own_peepholes, **options)
            rows = ops.reshaped(rows, (steps, batch, w.shape[1]))
            results.append(_scan(one_step, rows, states, valid, reverse))
        outputs, *lasts = zip(*results, strict=True)
        y = ops.stack(outputs, 1)
        return ops.move_axis(y, 2, 0 if layout else 2), *[ops.stack(s, layout) for s in lasts]

    Rule(op_type, layer)


_define("RNN", _rnn_step, ("Tanh",))
_define("GRU", _gru_step, ("Sigmoid", "Tanh"))
_define("LSTM", _lstm_step, ("Sigmoid", "Tanh", "Tanh"))
