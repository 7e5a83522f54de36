"""Which axis of a network's input is the batch, and the same inputs with another size there."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from .._drawing.arrays import MOST_BYTES
from .._drawing.charts import bytes_text
from .._network.arguments import made_up
from .._network.model import Model
from .._network.nodes import Node


def batch_axis(model: Model) -> int:
    """The first axis, unless a recurrent layer or a loop steps along that one."""
    for node in model.nodes.ops():
        steps = "stack" in node.attrs or node.op == "RNN" or node.attrs.get("num_data")
        steps = steps or node.attrs.get("batch_first") is False
        if steps and node.inputs and _is_first_axis_of_input(model, model.nodes[node.inputs[0]]):
            return int(model.arrays()[0].ndim > 1)
    return 0


def _is_first_axis_of_input(model: Model, node: Node) -> bool:
    """Follow the first axis of `node` back through the operators before it."""
    axis = 0
    while node.is_op and node.inputs and node.shape:
        before, name, attrs = model.nodes[node.inputs[0]], node.op.lower(), node.attrs
        order = list(range(len(node.shape)))
        if "swapax" in name or "dim0" in attrs:
            first, second = [each for each in attrs.values() if isinstance(each, int)][:2]
            order[first], order[second] = order[second], order[first]
        elif "transpose" in name or "permute" in name:
            order = list(attrs.get("axes") or attrs.get("dims") or order[::-1])
        elif (before.shape or ())[: axis + 1] != node.shape[: axis + 1]:
            return False
        node, axis = before, order[axis] % len(order)
    return axis == 0 and node is model.of[model.graph.inputs[0].node]


def resized(array: Any, axis: int, old: int, new: Any) -> Any:
    """Labels and states may have their batch on another axis than the data."""
    spec = array._tensor.spec
    if not isinstance(new, int) or new < 1:
        raise ArgumentError(f"The batch size must be a whole number from 1 up, not {new!r}.")
    axes = [each for each in (axis, 0, 1) if spec.shape[each : each + 1] == (old,)]
    if not axes or new == old:
        return array
    spec = spec.with_shape(*spec.shape[: axes[0]], new, *spec.shape[axes[0] + 1 :])
    if spec.nbytes > MOST_BYTES:
        raise ArgumentError(f"The input alone would take {bytes_text(spec.nbytes)}.")
    return made_up(spec, type(array), array._tensor.device)
