"""The backward pass of a graph, as a second graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..graph import Graph, reapply
from ..node import GraphNode
from ..ops import full
from ..tensor import Tensor
from ..trace import Trace
from .reverse import gradients, place_of


class Backward(NamedTuple):
    graph: Graph  # from the head gradients and then the saved values, to the gradients
    saved: tuple[Tensor, ...]  # the values of the forward graph that it reads
    reached: tuple[int, ...]  # for each output, the forward input whose gradient it is


def backward_graph(forward: Graph, wanted: Sequence[bool], flowing: Sequence[bool]) -> Backward:
    """Differentiate the `flowing` outputs of a lowered graph by its `wanted` inputs."""
    positions = [position for position, want in enumerate(wanted) if want]
    sources = [place_of(forward.inputs[position]) for position in positions]
    trace, grads = _BackwardTrace(lowering=True), dict[int, Tensor]()

    def backward(*given: Tensor) -> list[Tensor]:
        remaining = iter(given)
        seeds = [next(remaining) if flows else None for flows in flowing]
        found = gradients(forward.nodes, forward.outputs, seeds, sources)
        grads.update({i: dx for i, dx in zip(positions, found, strict=True) if dx is not None})
        return list(grads.values())

    specs = [out.spec for out, flows in zip(forward.outputs, flowing, strict=True) if flows]
    whole = trace.run(backward, specs)
    nodes = Graph.between(whole.inputs, whole.outputs).nodes
    read = {tensor for node in nodes for tensor in node.inputs}.union(whole.outputs)
    saved = {value: symbol for value, symbol in trace.captured.items() if symbol in read}
    graph = Graph((*trace.inputs, *saved.values()), nodes, whole.outputs)
    return Backward(graph, tuple(saved), tuple(grads))


class _BackwardTrace(Trace):
    """Captures what the gradient rules read, but remakes views and constants: they are free."""

    def lift(self, tensor: Tensor) -> Tensor:
        remade: list[GraphNode] = []
        while tensor.node not in self._own and isinstance(node := tensor.node, GraphNode):
            if node.op is full:
                tensor = reapply(node, ())[0]
            elif len(node.inputs) == 1 and node.view_offset is not None:
                remade.append(node)
                tensor = node.inputs[0]
            else:
                break
        tensor = super().lift(tensor)
        for node in reversed(remade):
            tensor = reapply(node, (tensor,))[0]
        return tensor
