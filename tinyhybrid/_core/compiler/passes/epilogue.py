"""A compiler pass that lets a product or a convolution finish its own results."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ... import ops
from ...apply import apply_all
from ...graph import Graph, reapply
from ...node import GraphNode
from ...spec import FLOAT32, Shape
from ...state import state, using
from ...tensor import Tensor
from ...trace import rebuilt

#: The steps that an epilogue can have, in order: an operator, and what its other operand is.
_STEPS: list[Any] = [(ops.subtract, "channel"), (ops.multiply, "channel"), (ops.add, "channel")]
_STEPS += [(ops.add, "whole"), (ops.relu, None)]
_SHORTEST_LINE = 8  # numbers side by side in one channel, or in one row of a dense layer


class Epilogue(NamedTuple):
    """`relu((y - mean) * scale + shift + residual)` for a `y` of (batch, channels, pixels)."""

    nodes: list[GraphNode]
    operands: list[Tensor | None]  # mean, scale, shift and residual. Any step may be left out
    channels: int
    pixels: int


def fuse_epilogues(graph: Graph) -> Graph:
    """`relu(conv(x, w) + bias)` becomes one kernel, which finishes each piece while in the cache.

    BatchNorm at inference and a residual go in too. They are not folded into the weights, which
    would round differently from eager code.
    """
    heads = [node for node in graph.nodes if node.op in (ops.conv, ops.matmul)]
    if state.device.kind != "cpu" or not heads:
        return graph
    uses = graph.count_uses()
    reader = {tensor: node for node in graph.nodes for tensor in node.inputs}
    taken: set[GraphNode] = set()
    bodies: dict[GraphNode, Graph] = {}  # by their last nodes

    def only_reader(tensor: Tensor) -> GraphNode | None:
        return reader.get(tensor) if uses[tensor] == 1 and reader.get(tensor) not in taken else None

    for head in heads:
        found = follow(head.outputs[0], only_reader)
        if found.nodes:
            inputs = (*head.inputs, *[x for x in found.operands if x is not None])
            bodies[found.nodes[-1]] = Graph(inputs, (head, *found.nodes), found.nodes[-1].outputs)
            taken.update([head, *found.nodes])

    def rebuild(*inputs: Tensor) -> list[Tensor]:
        new = dict(zip(graph.inputs, inputs, strict=True))
        for node in graph.nodes:
            if body := bodies.get(node):
                with using(origin=body.nodes[0].origin):
                    operands = tuple([new[x] for x in body.inputs])
                    (new[node.outputs[0]],) = apply_all(ops.with_epilogue, operands, {"body": body})
            elif node not in taken:
                with using(origin=node.origin):
                    values = reapply(node, tuple([new[x] for x in node.inputs]))
                new.update(zip(node.outputs, values, strict=True))
        return [new[tensor] for tensor in graph.results]

    return rebuilt(graph, rebuild) if bodies else graph


def follow(value: Tensor, next_node: Callable[[Tensor], GraphNode | None]) -> Epilogue:
    """The longest epilogue that starts from `value`."""
    nodes: list[GraphNode] = []
    operands: list[Tensor | None] = [None] * len(_STEPS)
    layout, done, steps_end = None, 0, 0
    while value.dtype == FLOAT32 and value.size and (node := next_node(value)):
        if node.inputs.count(value) != 1:
            break
        if node.op is not ops.reshape:
            other = next((x for x in node.inputs if x is not value), None)
            kind, its_layout = None, layout
            if other is not None and other.shape == value.shape:
                kind = "whole"
            elif other is not None:
                kind, its_layout = "channel", _channel_layout(other.shape, value.shape)
                if its_layout is None or layout not in (None, its_layout):
                    break
            reversed_ = node.op is ops.subtract and node.inputs[0] is other
            if (node.op, kind) not in _STEPS[done:] or reversed_:
                break
            done, steps_end = _STEPS.index((node.op, kind)) + 1, len(nodes) + 1
            operands[done - 1], layout = other, its_layout
        nodes.append(node)
        value = node.outputs[0]
    return Epilogue(nodes[:steps_end], operands[:-1], *(layout or (1, value.size)))


def _channel_layout(shape: Shape, whole: Shape) -> tuple[int, int] | None:
    """The channels and pixels of `whole`, if an operand of `shape` has one number per channel."""
    axes = [axis for axis in range(-len(shape), 0) if shape[axis] > 1]
    if len(axes) != 1 or len(shape) > len(whole) or shape[axes[0]] != whole[axes[0]]:
        return None
    channels, pixels = whole[axes[0]], math.prod(whole[axes[0] :][1:])
    return (channels, pixels) if (pixels if pixels > 1 else channels) >= _SHORTEST_LINE else None
