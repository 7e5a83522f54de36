"""Common subexpression elimination."""

from __future__ import annotations

from typing import Any

from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...ops import full
from ...tensor import Tensor
from ...trace import rewrite


def merge_duplicates(graph: Graph) -> Graph:
    """Compute each distinct value once: `exp(x) + exp(x)` becomes `t = exp(x); t + t`."""
    if not _repeats_work(graph):
        return graph
    seen: dict[Any, Tensors] = {}

    def rule(node: GraphNode, inputs: Tensors) -> Tensors:
        key = _key(node, inputs)
        if node.op.opaque or key not in seen:  # user code may have effects, so it always runs
            seen[key] = reapply(node, inputs)
        return seen[key]

    return rewrite(graph, rule)


def _key(node: GraphNode, inputs: Tensors) -> Any:
    return node.op, inputs, frozenset(node.attrs.items())


def _repeats_work(graph: Graph) -> bool:
    """Looking is far quicker than rebuilding. A plain number is no work, however often it comes."""
    seen: dict[Any, GraphNode] = {}
    same: dict[Tensor, Tensor] = {}
    for node in graph.nodes:
        first = seen.setdefault(_key(node, tuple([same.get(x, x) for x in node.inputs])), node)
        if first is not node:
            if node.op is not full or node.specs[0].shape:
                return True
            same[node.outputs[0]] = first.outputs[0]
    return False
