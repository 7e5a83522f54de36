"""A compiler pass for loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...apply import apply_all
from ...control.loop import loop
from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...trace import rewrite


def trim_loops(graph: Graph) -> Graph:
    """Stack only the rows that are read: a loop that only predicts keeps nothing for backward."""
    read = graph.count_uses()

    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Any]:
        if node.op is not loop:
            return reapply(node, inputs)
        body, layout = node.attrs["body"], node.attrs["layout"]
        keep = [stack in read for stack in layout.outputs(node.outputs)[0]] + [True] * layout.states
        outputs = [tensor for tensor, kept in zip(body.outputs, keep, strict=True) if kept]
        attrs = {"body": Graph.between(body.inputs, outputs), "layout": layout}
        results = iter(apply_all(loop, inputs, attrs))
        return [next(results) if kept else None for kept in keep]

    return rewrite(graph, rule)
