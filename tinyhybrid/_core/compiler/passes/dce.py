"""Dead code elimination."""

from __future__ import annotations

from dataclasses import replace

from ...graph import Graph


def drop_dead_code(graph: Graph) -> Graph:
    """Skip what no result needs: `t = exp(x); return x + 1` becomes `return x + 1`."""
    needed = {tensor.node for tensor in graph.results}
    kept = []
    for node in reversed(graph.nodes):
        if node in needed or node.op.opaque:
            kept.append(node)
            needed.update(tensor.node for tensor in node.inputs)
    return replace(graph, nodes=tuple(reversed(kept)))
