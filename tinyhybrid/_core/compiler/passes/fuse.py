"""Elementwise fusion."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from ...apply import apply_all
from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...ops import full, fused
from ...spec import BOOL, FLOAT32
from ...state import using
from ...tensor import Tensor
from ...trace import rebuilt
from .absorb import absorb_filler
from .dce import drop_dead_code

_LONGEST = 32  # nodes in one kernel, so that all its values stay in the first-level cache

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
