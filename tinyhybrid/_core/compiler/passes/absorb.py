"""The first half of fusion: arrays that only repeat numbers, or pad them, are never written out.

Gradients are full of these. That of a sum is a broadcast, and that of a slice is mostly zeros.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...ops import add, broadcast_to, checks, concat, full, fused, unslice
from ...tensor import Tensor
from ...trace import rewrite
from .dce import drop_dead_code

_MOST_PARTS = 64  # in one concatenation; a kernel takes only so many operands


def absorb_filler(graph: Graph) -> Graph:
    """`x * broadcast_to(y)` becomes `x * y`, and `pad(a) + pad(b)` becomes `concat(a, b)`."""

    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Tensor]:
        if not _has_filler(node, inputs):
            return reapply(node, inputs)
        if node.op is add and (joined := _join_padded(*inputs)) is not None:
            return (joined,)
        for position, tensor in enumerate(inputs):
            fewer = (*inputs[:position], _unrepeated(tensor), *inputs[position + 1 :])
            if checks.broadcast_shapes(*[each.shape for each in fewer]) == node.specs[0].shape:
                inputs = fewer
        return reapply(node, inputs)

    if not any(_has_filler(node, node.inputs) for node in graph.nodes):
        return graph
    return drop_dead_code(rewrite(graph, rule))


def _made_by(tensor: Tensor, *ops: Any) -> Any:
    """The node that made `tensor`, if it applies one of `ops`."""
    return tensor.node if tensor.node is not None and tensor.node.op in ops else None


def _has_filler(node: GraphNode, inputs: Tensors) -> bool:
    if not getattr(node.op, "elementwise", False) or node.op is fused:
        return False
    return any(tensor.shape and _made_by(tensor, broadcast_to, full, unslice) for tensor in inputs)


def _unrepeated(tensor: Tensor) -> Tensor:
    if node := _made_by(tensor, broadcast_to):
        return node.inputs[0]
    if node := _made_by(tensor, full):
        return full(**{**node.attrs, "shape": ()})
    return tensor


def _join_padded(a: Tensor, b: Tensor) -> Tensor | None:
    """The sum of two padded arrays, if their windows lie side by side. Adding 0 changes nothing."""
    nodes = [_made_by(a, unslice), _made_by(b, unslice)]
    if a.shape != b.shape or not all(node and set(node.attrs["steps"]) == {1} for node in nodes):
        return None
    first, second = sorted(nodes, key=lambda node: node.attrs["starts"])
    spans = [zip(n.attrs["starts"], n.inputs[0].shape, strict=True) for n in (first, second)]
    differing = [(i, p, q) for i, (p, q) in enumerate(zip(*spans, strict=True)) if p != q]
    if len(differing) != 1:
        return None
    axis, (start, size), (next_start, _) = differing[0]
    if start + size != next_start:
        return None
    joined = concat(*_parts(first.inputs[0], axis), *_parts(second.inputs[0], axis), axis=axis)
    return joined if joined.shape == a.shape else unslice(joined, **first.attrs)


def _parts(tensor: Tensor, axis: int) -> Tensors:
    node = _made_by(tensor, concat)
    flat = node and node.attrs["axis"] == axis and len(node.inputs) < _MOST_PARTS
    return node.inputs if flat else (tensor,)
