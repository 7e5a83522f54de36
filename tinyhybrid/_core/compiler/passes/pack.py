"""A compiler pass for loops on the CPU."""

from __future__ import annotations

from collections.abc import Sequence

from ... import ops
from ...apply import apply_all
from ...control.loop import loop
from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...op import Op
from ...ops.panels import NARROW_PANEL, WIDE_PANEL
from ...spec import FLOAT32, Shape
from ...state import state
from ...tensor import Tensor
from ...trace import rewrite, trace_function

_FEWEST_STEPS = 4  # with fewer, packing costs more than it saves


def pack_loop_weights(graph: Graph) -> Graph:
    """A product first copies its right side into panels. In a loop, do that once, beforehand."""
    if state.device.kind != "cpu" or not any(map(_products, graph.nodes)):
        return graph

    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Tensor]:
        if not (products := _products(node)):
            return reapply(node, inputs)
        body = node.attrs["body"]
        outer = dict(zip(body.inputs, inputs, strict=True))
        panels = {p: _in_panels(outer[p.inputs[1]], p.attrs["transpose_b"]) for p in products}

        def inner_rule(inner: GraphNode, operands: Tensors) -> Sequence[Tensor]:
            if inner in panels:
                product, shape = ops.matmul_panels(operands[0], panels[inner]), inner.specs[0].shape
                return (product if product.shape == shape else _corner(ops.slice_, product, shape),)
            return reapply(inner, operands)

        specs = [tensor.spec for tensor in body.inputs]
        packed, captured = trace_function(lambda *x: body.evaluate(x, inner_rule), specs, True)
        return apply_all(loop, inputs + captured, {**node.attrs, "body": packed})

    return rewrite(graph, rule)


def _products(node: GraphNode) -> list[GraphNode]:
    """Those in a loop whose right side is the same at every step, and nearly fills its panels."""
    if node.op is not loop or node.attrs["layout"].length < _FEWEST_STEPS:
        return []
    body = node.attrs["body"]
    constants = set(node.attrs["layout"].inputs(body.inputs)[2])
    return [
        each
        for each in body.nodes
        if each.op is ops.matmul and each.inputs[1] in constants and not each.attrs["transpose_a"]
        if each.specs[0].dtype == FLOAT32 and each.specs[0].ndim == 2 and each.inputs[1].size
        if each.specs[0].shape[1] % NARROW_PANEL == 0 or each.specs[0].shape[1] > 4 * NARROW_PANEL
    ]


def _corner(op: Op, x: Tensor, shape: Shape) -> Tensor:
    return op(x, starts=(0, 0), steps=(1, 1), shape=shape)


def _in_panels(b: Tensor, transposed: bool) -> Tensor:
    """Zeros fill the last panel."""
    rows, columns = b.shape
    length = rows if transposed else columns
    width = WIDE_PANEL if -length % WIDE_PANEL < max(NARROW_PANEL, length // 8) else NARROW_PANEL
    if transposed:
        rows += -rows % width
    else:
        columns += -columns % width
    if b.shape != (rows, columns):
        b = _corner(ops.unslice, b, (rows, columns))
    if transposed:
        cut = ops.reshape(b, shape=(rows // width, width, columns))
        return ops.transpose(cut, axes=(0, 2, 1))
    cut = ops.reshape(b, shape=(rows, columns // width, width))
    return ops.transpose(cut, axes=(1, 0, 2))
