"""A compiler pass that finds attention that was written out by hand."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ... import ops
from ...graph import Graph, Tensors, reapply
from ...node import GraphNode
from ...spec import FLOAT32
from ...state import state
from ...tensor import Tensor
from ...trace import rewrite

_FEWEST_KEYS = 512  # with fewer, storing the weights is quicker than working them out twice


def fuse_attention(graph: Graph) -> Graph:
    """`softmax(q @ k.T * scale) @ v` becomes one kernel, which never stores all the scores."""
    if state.device.kind != "cpu":
        return graph
    uses = graph.count_uses()
    found = {node: match for node in graph.nodes if (match := _match(node, uses))}
    if not found:
        return graph
    operands: dict[GraphNode, Tensors] = {}

    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Tensor]:
        operands[node] = inputs
        if node not in found:
            return reapply(node, inputs)  # what is no longer needed goes with the dead code
        scores, scale = found[node]
        (q, k), v = operands[scores], inputs[1]
        k = k if scores.attrs["transpose_b"] else ops.move_axis(k, k.ndim - 1, k.ndim - 2)
        q, k, v = (ops.reshape(x, shape=_one_head(x)) for x in (q, k, v))
        y = ops.attention(q, k, v, causal=False, scale=scale)
        return (ops.reshape(y, shape=node.specs[0].shape),)

    return rewrite(graph, rule)


def _one_head(x: Tensor) -> tuple[int, ...]:
    tokens, size = x.shape[-2:]
    return x.size // (tokens * size), 1, tokens, size


def _match(node: GraphNode, uses: Counter[Tensor]) -> tuple[GraphNode, float] | None:
    """If `node` weighs the values: the product that makes the scores, and their factor."""

    def only_feeds(tensor: Tensor, *kinds: Any) -> Any:
        """The node that made it, if that is of these kinds and nothing else reads its result."""
        maker: Any = tensor.node
        while maker.op is ops.reshape and uses[tensor] == 1:
            if maker.inputs[0].shape[-2:] != tensor.shape[-2:]:
                return None
            tensor, maker = maker.inputs[0], maker.inputs[0].node
        return maker if maker.op in kinds and uses[tensor] == 1 else None

    if node.op is not ops.matmul or any(node.attrs.values()) or node.specs[0].dtype != FLOAT32:
        return None
    softmax = only_feeds(node.inputs[0], ops.softmax)
    if not softmax or softmax.attrs["axis"] != softmax.specs[0].ndim - 1:
        return None
    scores, scale = softmax.inputs[0], 1.0
    if scaling := only_feeds(scores, ops.multiply, ops.divide):
        flipped = scaling.op is ops.multiply and not scaling.inputs[0].shape
        scores, number = scaling.inputs[:: -1 if flipped else 1]
        if number.node.op is not ops.full or number.shape or not number.node.attrs["value"]:
            return None
        scale = float(number.node.attrs["value"]) ** (1 if scaling.op is ops.multiply else -1)
    product = only_feeds(scores, ops.matmul)
    if not product or product.attrs["transpose_a"] or scores.shape[-1] < _FEWEST_KEYS:
        return None
    return (product, scale) if node.specs[0].size and product.inputs[0].size else None
