"""The backward pass of a graph, as a second graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .._core.graph import Graph, reapply
from .._core.node import GraphNode
from .._core.op import Primitive
from .._core.tensor import Tensor
from .._core.trace import Trace
from .._ops import full
from .reverse import gradients, place_of


class Backward(NamedTuple):
    graph: Graph  # from the head gradients and then the saved values, to the gradients
    saved: tuple[Tensor, ...]  # the values of the forward graph that it reads
    reached: tuple[int, ...]  # for each output, the forward input whose gradient it is


def backward_graph(forward: Graph, wanted: Sequence[bool], flowing: Sequence[bool]) -> Backward:
    """Differentiate the `flowing` outputs of a lowered graph by its `wanted` inputs."""
    positions = [position for position, want in enumerate(wanted) if want]
    sources = [place_of(forward.inputs[position]) for position in positions]
    with _BackwardTrace(lowering=True) as trace:
        pairs = zip(forward.outputs, flowing, strict=True)
        seeds = [trace.input(out.spec) if flows else None for out, flows in pairs]
        found = gradients(forward.nodes, forward.outputs, seeds, sources)
        grads = {
            i: trace.lift(dx) for i, dx in zip(positions, found, strict=True) if dx is not None
        }

    nodes = Graph.between([*trace.inputs, *trace.captured.values()], list(grads.values())).nodes
    read = {tensor for node in nodes for tensor in node.inputs}.union(grads.values())
    saved = {value: symbol for value, symbol in trace.captured.items() if symbol in read}
    graph = Graph((*trace.inputs, *saved.values()), nodes, tuple(grads.values()))
    return Backward(graph, tuple(saved), tuple(grads))


class _BackwardTrace(Trace):
    """Captures what the gradient rules read, but remakes views and constants: they are free."""

    def lift(self, tensor: Tensor) -> Tensor:
        remade: list[GraphNode] = []
        while tensor.node not in self._own and isinstance(node := tensor.node, GraphNode):
            if node.op is full:
                tensor = reapply(node, ())[0]
            elif _is_view(node):
                remade.append(node)
                tensor = node.inputs[0]
            else:
                break
        tensor = super().lift(tensor)
        for node in reversed(remade):
            tensor = reapply(node, (tensor,))[0]
        return tensor


def _is_view(node: GraphNode) -> bool:
    if not isinstance(node.op, Primitive) or len(node.inputs) != 1:
        return False
    return node.op.offset_of_view([node.inputs[0].spec], node.attrs) is not None
