"""Control flow in symbols: which input of a node feeds which input of each of its graphs."""

from __future__ import annotations

from .._core.graph import Graph
from .._core.node import GraphNode


def bodies_of(node: GraphNode) -> list[tuple[Graph, list[int]]]:
    """Each graph that `node` holds, and for each of its inputs the position of the node's."""
    graphs = [value for value in node.attrs.values() if isinstance(value, Graph)]
    return [(graph, list(range(len(graph.inputs)))) for graph in graphs]
