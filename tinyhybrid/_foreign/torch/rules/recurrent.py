"""Recurrent layers and cells. Their gates come in the same order as ours."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.op import Tensors, as_tuple
from ...._core.spec import Shape
from ...._core.state import using
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.recurrent import Stack, rnn_by_parts
from ...._mxnet.operators.rules import picked
from ..table import RULES, rule
from .layers import check_features, linear
from .shape import chunk, flatten, transpose


def _layers(mode: str) -> Callable[..., Tensors]:
    def layers(
        x: Tensor,
        hx: Any,
        params: list[Tensor],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> Tensors:
        check_features(x, params[0], "input_size")
        states = as_tuple(hx)
        hidden, output = states[-1].shape[-1], states[0].shape[-1]
        projection = output if output != hidden else None
        stack = Stack(hidden, num_layers, mode, bidirectional, dropout, True, projection)
        kinds = ["i2h_weight", "h2h_weight", *["i2h_bias", "h2h_bias"] * has_biases]
        kinds += ["h2r_weight"] * bool(projection)
        names = [f"{d}{n}_{k}" for n in range(num_layers) for d in stack.directions for k in kinds]
        given = dict(zip(names, params, strict=True))
        parts = [
            given[name] if name in given else ops.full(shape=shape, value=0, dtype=x.dtype)
            for name, shape in stack.parameter_shapes(x.shape[-1]).items()
        ]
        with using(training=train):
            steps = transpose(x, 0, 1) if batch_first else x
            y, *last = rnn_by_parts(steps, *parts, *states, stack=stack)
        return (transpose(y, 0, 1) if batch_first else y, *last)

    return layers


def _cell(mode: str) -> Callable[..., Any]:
    def cell(x: Tensor, hx: Any, w_ih: Tensor, w_hh: Tensor, b_ih: Any, b_hh: Any) -> Any:
        h = as_tuple(hx)[0]
        check_features(x, w_ih, "input_size")
        check_features(h, w_hh, "hidden_size")
        ops.checks.has_shape("the state", h.spec, (x.shape[0], h.shape[-1]))
        of_x, of_h = linear(x, w_ih, b_ih), linear(h, w_hh, b_hh)
        if mode == "gru":
            (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = (
                chunk(of_x, 3, 1),
                chunk(of_h, 3, 1),
            )
            new = ops.tanh(x_new + ops.sigmoid(x_reset + h_reset) * h_new)
            return new + ops.sigmoid(x_keep + h_keep) * (h - new)
        if mode != "lstm":
            return (ops.relu if mode == "rnn_relu" else ops.tanh)(of_x + of_h)
        write, forget, new, read = chunk(of_x + of_h, 4, 1)
        c = ops.sigmoid(forget) * hx[1] + ops.sigmoid(write) * ops.tanh(new)
        return ops.sigmoid(read) * ops.tanh(c), c

    return cell


@rule("_pack_padded_sequence")
def pack(x: Tensor, lengths: Shape, batch_first: bool) -> Tensors:
    """Step by step, the examples that have not ended; and how many those are."""
    x = transpose(x, 0, 1) if batch_first else x
    if len(lengths) != x.shape[1] or not 0 < min(lengths) <= max(lengths) <= x.shape[0]:
        raise ShapeError(
            f"the lengths {lengths} do not suit {x.shape[1]} sequences of {x.shape[0]}"
        )
    is_live = np.arange(max(lengths))[:, None] < np.array(lengths)
    return picked(flatten(x, 0, 1), np.flatnonzero(is_live), 0), ops.literal(is_live.sum(1))


for _mode in ("lstm", "gru", "rnn_tanh", "rnn_relu"):
    RULES[_mode], RULES[f"{_mode}_cell"] = _layers(_mode), _cell(_mode)
