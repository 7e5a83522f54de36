"""Loops in the form in which MXNet 1.9.1 gives our results.

Its loops cannot hand on an array that has no axes, so those travel with shape (1,). And it leaves
garbage in the rows after a `while_loop` has stopped, so a counter tells which to clear.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.spec import FLOAT32, UNKNOWN
from ..._core.tensor import Tensor
from ..._core.trace import placeholder
from ..operators import OPERATORS
from . import nodes
from .mending import Unequal
from .spelling import Add, Value

#: Writes a loop as it is, on the given inputs.
WriteLoop = Callable[[GraphNode, Sequence[Value]], list[Value]]


def write_loop(node: GraphNode, inputs: Sequence[Value], add: Add, write: WriteLoop) -> list[Value]:
    attrs, inputs = dict(node.attrs), list(inputs)
    body, is_while = attrs["body"], node.op.name == "_while_loop"
    rows = len(body.outputs) - attrs["num_states"]
    if is_while and not attrs["max_iterations"]:
        raise Unequal("MXNet's while_loop needs max_iterations of 1 or more")
    if not is_while and _is_dynamic(body.outputs) and all(x.spec.known for x in body.inputs):
        raise Unequal("MXNet's foreach cannot hold a cond, a while_loop or a mask")
    first_state = attrs.get("num_data", 0)
    lifted = list(map(_is_scalar, body.outputs))
    pairs = zip(body.outputs, lifted, strict=True)
    results = [_apply("_np_reshape", x, newshape=(1,)) if lift else x for x, lift in pairs]
    scalars = [k for k in range(first_state + attrs["num_states"]) if _is_scalar(body.inputs[k])]
    for position in scalars:
        shape = (-1, 1) if position < first_state else (1,)
        inputs[position] = add("_np_reshape", inputs[position], newshape=shape)
    counts = is_while and rows > 0
    counter = [nodes.variable("steps")] * counts
    if counts:
        inputs.insert(0, add("_zeros", shape=(1,), dtype="float64"))
        results.insert(rows, _apply("_plus_scalar", counter[0], scalar=1.0))
        attrs["num_states"] += 1
    attrs["body"] = _graph(body, counter, scalars, results)
    if is_while:
        (test,) = attrs["cond"].outputs
        if not test.spec.known or test.dtype != FLOAT32:  # the only kind that MXNet is sure to take
            test = _apply("Cast", test, dtype=FLOAT32)
        attrs["cond"] = _graph(attrs["cond"], counter, scalars, [test])
    outputs = write(nodes.new_node(node.op, [*counter, *node.inputs], attrs, node.name), inputs)
    if counts:
        steps = add("_arange", start=0, stop=attrs["max_iterations"], dtype="float64")
        ran = add("broadcast_lesser", steps, outputs.pop(rows))
        outputs[:rows] = [add("where", ran, x, add("zeros_like", x)) for x in outputs[:rows]]
    pairs = zip(outputs, lifted, strict=True)
    return [add("_np_squeeze", x, axis=-1) if lift else x for x, lift in pairs]


def _is_dynamic(results: Sequence[Tensor]) -> bool:
    """Do they come through an operator whose shapes MXNet cannot infer?"""
    behind = [node for node in nodes.walk(results) if not nodes.is_variable(node)]
    return any(node.op.name in ("_cond", "_while_loop") or UNKNOWN in node.specs for node in behind)


def _is_scalar(tensor: Tensor) -> bool:
    return tensor.spec.known and not tensor.shape


def _apply(name: str, *inputs: Tensor, **attrs: Any) -> Tensor:
    node = nodes.new_node(OPERATORS[name], inputs, attrs, "")
    if all(x.spec.known for x in inputs):
        node.specs = node.op.infer_specs([x.spec for x in inputs], attrs)
    return node.outputs[0]


def _graph(old: Graph, counter: list[Tensor], lifted: list[int], results: list[Tensor]) -> Graph:
    """`old` with other results, the counter in front, and vectors for the `lifted` inputs."""
    inputs, scalars = list(old.inputs), {}
    for position in lifted:
        inputs[position] = placeholder(old.inputs[position].spec.with_shape(1))
        scalars[old.inputs[position]] = _apply("_np_reshape", inputs[position], newshape=())
    if scalars:
        results = list(nodes.copied(results, scalars, keep_specs=True))
    return nodes.closed([*counter, *inputs], results)
