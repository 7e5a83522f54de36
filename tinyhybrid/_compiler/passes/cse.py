"""Common subexpression elimination."""

from __future__ import annotations

from typing import Any

from ..._core.graph import Graph, Tensors, reapply
from ..._core.node import GraphNode
from ..._core.trace import rewrite


def merge_duplicates(graph: Graph) -> Graph:
    """Compute each distinct value once: `exp(x) + exp(x)` becomes `t = exp(x); t + t`."""
    seen: dict[Any, Tensors] = {}

    def rule(node: GraphNode, inputs: Tensors) -> Tensors:
        key = (node.op, inputs, frozenset(node.attrs.items()))
        if node.op.opaque or key not in seen:  # user code may have effects, so it always runs
            seen[key] = reapply(node, inputs)
        return seen[key]

    return rewrite(graph, rule)
