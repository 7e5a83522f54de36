"""The passes that remove needless work, and that gradients survive.

They are constant folding, common subexpression elimination (CSE) and dead code elimination (DCE).
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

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


def drop_dead_code(graph: Graph) -> Graph:
    """Skip what no result needs: `t = exp(x); return x + 1` becomes `return x + 1`."""
    needed = {tensor.node for tensor in graph.results}
    kept = []
    for node in reversed(graph.nodes):
        if node in needed or node.op.opaque:
            kept.append(node)
            needed.update(tensor.node for tensor in node.inputs)
    return replace(graph, nodes=tuple(reversed(kept)))
