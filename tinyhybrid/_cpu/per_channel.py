"""The kernel for the fused work that follows a convolution: see `per_channel.c`."""

from __future__ import annotations

import math

from .._core import ops
from .._core.graph import Graph
from .._core.spec import Spec
from . import elementwise  # noqa: F401  (whose general offer must come first, and so be asked last)
from .launch import Call, all_float32
from .registry import kernel

_FEWEST_PIXELS = 32
#: The steps that it can take, in order: each one's operator, and whether that has one number for
#: each channel, a whole array or nothing as its second operand.
_STEPS = [(ops.subtract, "channel"), (ops.multiply, "channel"), (ops.add, "channel")]
_STEPS += [(ops.add, "whole"), (ops.relu, "")]


@kernel(ops.fused)
def _(*inputs: Spec, body: Graph) -> Call | None:
    result, first = body.outputs[0].spec, body.nodes[0]
    if not all_float32(*inputs) or body.outputs != body.nodes[-1].outputs or result.ndim < 3:
        return None
    (batch, channels, *sides), value = result.shape, (*first.inputs, None)[0]
    kinds = {(channels, *[1] * len(sides)): "channel", result.shape: "whole"}
    position = {x: i for i, x in enumerate(body.inputs) if x.shape in kinds}
    if value not in position or value.spec != result or math.prod(sides) < _FEWEST_PIXELS:
        return None
    x, parts, done = position[value], [-1] * len(_STEPS), 0
    for node in body.nodes:
        others = [each for each in node.inputs if each is not value]
        if len(others) != len(node.inputs) - 1 or not position.keys() >= set(others):
            return None
        step = node.op, kinds[others[0].shape] if others else ""
        if step not in _STEPS[done:] or (node.op is ops.subtract and node.inputs[0] is not value):
            return None
        done = _STEPS.index(step) + 1
        parts[done - 1], value = position[others[0]] if others else 1, node.outputs[0]
    *operands, relu = parts
    sizes = batch * channels, channels, math.prod(sides)
    return Call("per_channel", [*sizes, x, *operands, relu > 0, len(inputs)])
