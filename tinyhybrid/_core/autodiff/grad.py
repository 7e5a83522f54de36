"""Gradients of any recorded arrays, returned instead of stored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..errors import AutogradError
from ..graph import Tensors, reapply
from ..node import GraphNode
from ..ops import zeros_like
from ..state import state, using
from ..tensor import Tensor
from .reverse import gradients, place_of, pull_back
from .tape import filled, in_a_trace, recorded_history, seed_for


def grad(
    heads: Sequence[Tensor],
    head_grads: Sequence[Tensor | None],
    variables: Sequence[Tensor],
    retain: bool = False,
    create_graph: bool = False,
) -> list[Tensor]:
    """Return gradients instead of storing them. `create_graph` records how they were made."""
    if state.trace is not None:
        raise in_a_trace()
    nodes = recorded_history(heads)
    reached = set(nodes)
    for position, variable in enumerate(variables):
        if variable.node not in reached:
            raise AutogradError(
                f"variable {position} is not among the arrays that the result was computed from",
                hint="Call .attach_grad() on it before `with autograd.record():`.",
            )
    with using(recording=create_graph):
        seeds = list(map(seed_for, heads, head_grads))
        calls = {x.node: x.node.attrs["compiled"] for x in variables if "compiled" in x.node.attrs}  # type: ignore[union-attr]
        places = list(map(place_of, variables))
        places += [(node, index) for node in calls for index in range(len(node.specs))]  # type: ignore[union-attr]
        free = not (retain or calls)
        found = dict(zip(places, gradients(nodes, heads, seeds, places, free), strict=True))
        # One output of a compiled call may also have been used inside it, to make another.
        for node, call in calls.items():
            own = [(node, index) for index in range(len(node.specs))]  # type: ignore[union-attr]
            found.update(
                zip(own, _total_cotangents(call, node, [found[p] for p in own]), strict=True)
            )
        for node in nodes if calls and not retain else ():
            if node.inputs:
                node.free()
        return [filled(x, 0) if (dx := found[place_of(x)]) is None else dx for x in variables]


def _total_cotangents(call: Any, node: Any, dys: Sequence[Tensor | None]) -> list[Tensor | None]:
    """The outputs' gradients, with what they get from the outputs that were made from them."""
    graph, count = call.lowered, len(call.lowered.inputs)
    read = {tensor for each in graph.nodes for tensor in each.inputs}
    inner = [y for y in graph.outputs if y in read and y.dtype.kind == "f"]

    def nudged(*values: Tensor) -> Tensors:
        """The gradient of a value is that of a zero which is added to it."""
        zeros = dict(zip(inner, values[count:], strict=True))

        def rule(each: GraphNode, inputs: Tensors) -> list[Tensor]:
            pairs = zip(each.outputs, reapply(each, inputs), strict=True)
            return [new + zeros[old] if old in zeros else new for old, new in pairs]

        return graph.evaluate(values[:count], rule)[: len(dys)]

    values = call.inputs_before(node) + [zeros_like(y) for y in inner]
    found = pull_back(nudged, values, [i >= count for i in range(len(values))], dys)
    totals = dict(zip(inner, found[count:], strict=True))
    return [totals.get(y, dy) for y, dy in zip(graph.outputs, dys, strict=True)]
