"""Constant folding."""

from __future__ import annotations

from collections.abc import Sequence

from ...device import CPU
from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...ops import full, literal
from ...state import using
from ...tensor import Tensor
from ...trace import INPUT, rewrite

_LARGEST = 1 << 16  # elements; a bigger constant costs more to store than to compute


def fold_constants(graph: Graph) -> Graph:
    """Compute now what depends on no input: `x * (ones(3) + 1)` becomes `x * full(3, 2)`."""
    if not any(node.inputs and all(map(_is_source, node.inputs)) for node in graph.nodes):
        return graph
    known: dict[Tensor, Tensor] = {}

    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Tensor]:
        if node.op.opaque or not all(tensor in known for tensor in inputs):
            return reapply(node, inputs)
        if any(not 0 < spec.size <= _LARGEST for spec in node.specs):
            return reapply(node, inputs)
        with using(trace=None, device=CPU, observers=()):
            values = reapply(node, tuple(known[tensor] for tensor in inputs))
        outputs = [_as_node(value) for value in values] if inputs else reapply(node, ())
        known.update(zip(outputs, values, strict=True))
        return outputs

    return rewrite(graph, rule)


def _is_source(tensor: Tensor) -> bool:
    """Is it made from nothing, as `ones(3)` is?"""
    node = tensor.node
    return node is not None and node.op is not INPUT and not node.inputs


def _as_node(value: Tensor) -> Tensor:
    array = value.numpy()
    data, first = array.tobytes(), array.reshape(-1)[:1]
    if data == first.tobytes() * array.size and (first[0] != 0 or not any(first.tobytes())):
        return full(shape=value.shape, value=first.item(), dtype=value.dtype)
    return literal(array)
