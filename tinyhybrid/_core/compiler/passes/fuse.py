"""Elementwise fusion: values that only lead to other elementwise work are never written out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ...apply import apply_all
from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...ops import add, broadcast_to, checks, concat, full, fused, unslice
from ...spec import BOOL, FLOAT32
from ...state import using
from ...tensor import Tensor
from ...trace import rebuilt, rewrite
from .simplify import drop_dead_code

_LONGEST = 32  # nodes in one kernel, so that all its values stay in the first-level cache
_MOST_PARTS = 64  # in one concatenation; a kernel takes only so many operands

Group = list[GraphNode]


def fuse_elementwise(graph: Graph) -> Graph:
    """Go over memory once: `relu(x * y + 1)` becomes one kernel with no arrays in between."""
    graph = absorb_filler(graph)
    readers: dict[Tensor, list[GraphNode]] = defaultdict(list)
    for node in graph.nodes:
        for tensor in node.inputs:
            readers[tensor].append(node)
    results = set(graph.results)

    def escapes(tensor: Tensor, group: Group) -> bool:
        return tensor in results or any(reader not in group for reader in readers[tensor])

    def rebuild(*inputs: Tensor) -> list[Tensor]:
        new = dict(zip(graph.inputs, inputs, strict=True))
        for group in _groups(graph):
            last = group[-1]
            with using(origin=last.origin):
                if len(group) == 1 and not (_fusible(last) and any(map(_is_number, last.inputs))):
                    outputs = last.outputs
                    values = reapply(last, tuple(new[tensor] for tensor in last.inputs))
                else:
                    inner = [node.outputs[0] for node in group[:-1]]
                    outputs = (*[x for x in inner if escapes(x, group)], *last.outputs)
                    read, body = _body(group, outputs)
                    values = apply_all(fused, tuple(new[x] for x in read), {"body": body})
            new.update(zip(outputs, values, strict=True))
        return [new[tensor] for tensor in graph.results]

    return drop_dead_code(rebuilt(graph, rebuild))


def _groups(graph: Graph) -> Iterator[Group]:
    """All the nodes in runnable order, with connected elementwise ones of one shape together.

    A group stays open until a node that cannot join it needs one of its values. It then runs,
    so nothing that it waits for can ever wait for it.
    """
    open_groups: dict[Any, Group] = {}  # by each of their nodes

    for node in graph.nodes:
        group: Group = []
        for tensor in node.inputs:
            earlier = open_groups.get(tensor.node)
            if earlier is None:
                continue
            for member in earlier:
                del open_groups[member]
            same_shape = tensor.shape == node.specs[0].shape if node.specs else False
            if _fusible(node) and same_shape and len(group) + len(earlier) < _LONGEST:
                group += earlier
            else:
                yield earlier
        if _fusible(node):
            group.append(node)
            open_groups.update((member, group) for member in group)
        else:
            yield [node]
    yield from [group for node, group in open_groups.items() if node is group[-1]]


def _fusible(node: GraphNode) -> bool:
    if not getattr(node.op, "elementwise", False) or node.op is fused:
        return False
    return all(tensor.dtype in (FLOAT32, BOOL) for tensor in node.inputs + node.outputs)


def _is_number(tensor: Tensor) -> bool:
    return tensor.node is not None and tensor.node.op is full and tensor.shape == ()


def _body(group: Group, outputs: Tensors) -> tuple[Tensors, Graph]:
    """What the group reads, and the group as a graph of its own. Plain numbers move inside."""
    read = dict.fromkeys(t for node in group for t in node.inputs if t.node not in group)
    inputs = tuple(tensor for tensor in read if not _is_number(tensor))
    numbers: list[Any] = [tensor.node for tensor in read if _is_number(tensor)]
    return inputs, Graph(inputs, (*numbers, *group), outputs)


def absorb_filler(graph: Graph) -> Graph:
    """`x * broadcast_to(y)` becomes `x * y`, and `pad(a) + pad(b)` becomes `concat(a, b)`.

    Gradients are full of arrays that only repeat numbers, or pad them: that of a sum is a
    broadcast, and that of a slice is mostly zeros.
    """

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
