"""Where a graph would differ from eager code, because an operator updates what a view shows.

In a graph a view is a value of its own. So it would keep the old numbers when, say, BatchNorm
moves the running mean that it was cut from.
"""

from __future__ import annotations

from .._core.errors import TraceError
from .._core.graph import Graph
from .._core.node import GraphNode
from .._core.tensor import Tensor
from .._formats.symbol_control import bodies_of
from .._frontend.symbol.graph import updated_by

_PASS_THROUGH = ("Reshape", "BlockGrad", "stop_gradient")  # which their methods do not copy


def updated_inputs(graph: Graph) -> set[Tensor]:
    """The inputs that operators update. Refuses a graph that goes on to use a view of one."""
    updated = {tensor for node in graph.nodes for tensor in _updated(node)}
    if updated:
        _shown_by_outputs(graph)
    return updated


def _updated(node: GraphNode) -> set[Tensor]:
    only_reads = node.training is False or node.attrs.get("use_global_stats")
    return set() if "BatchNorm" in node.op.name and only_reads else updated_by([node])


def _shown_by_outputs(graph: Graph) -> list[set[Tensor]]:
    """For each output, the inputs whose memory it may share."""
    shown = {tensor: {tensor} for tensor in graph.inputs}
    views: set[Tensor] = set()
    stale: set[Tensor] = set()
    for node in graph.nodes:
        if updated := _updated(node):
            stale.update(view for view in views if shown[view] & updated)
        _refuse(stale.intersection(node.inputs))
        is_view = getattr(node.op, "is_view", False) or node.op.name in _PASS_THROUGH
        if is_view and node.inputs[0] in shown:
            shown.update(dict.fromkeys(node.outputs, shown[node.inputs[0]]))
        for body, sources in bodies_of(node):  # a body may hand back what it was given
            outer = dict(zip(body.inputs, [node.inputs[k] for k in sources], strict=True))
            for output, bases in zip(node.outputs, _shown_by_outputs(body), strict=False):
                found = [shown.get(outer[base], set()) for base in bases]
                shown[output] = shown.get(output, set()).union(*found)
        views.update(output for output in node.outputs if output in shown)
    _refuse(stale.intersection(graph.outputs))
    return [shown.get(output, set()) for output in graph.outputs]


def _refuse(stale: set[Tensor]) -> None:
    if stale:
        raise TraceError("it uses a view of an array after an operator has updated that array")
