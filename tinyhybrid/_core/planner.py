"""A composite that is called often is traced once, and then skips its own Python."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .errors import Error
from .graph import Graph, Tensors
from .plan import Plan
from .spec import UNKNOWN
from .state import state, using
from .tensor import SHARED, Tensor
from .trace import trace_function


def plan_for(function: Callable[..., Sequence[Any]], inputs: Tensors, attrs: Any) -> Plan | None:
    """The primitives that `function` applies to such inputs. None if it does more than that."""
    results: list[Tensor | None] = []

    def traced(*symbols: Tensor) -> list[Tensor]:
        results.extend(function(*symbols, **attrs))
        return [each for each in results if each is not None]

    has_bodies = any(isinstance(value, Graph) for value in attrs.values())
    if has_bodies or any(tensor.spec.stype != "default" for tensor in inputs):
        return None
    try:
        with using(observers=()):
            graph, captured = trace_function(traced, [x.spec for x in inputs], lowering=True)
    except Error:
        return None
    nodes: list[Any] = list(graph.nodes)
    plain = all(node.op.is_one_step() and UNKNOWN not in node.specs for node in nodes)
    if captured or graph.updates or not plain:
        return None
    numbers = [n for n in nodes if not (n.inputs or n.specs[0].shape or n.outputs[0] in results)]
    nodes = [node for node in nodes if node not in numbers]
    constants = [node.op.run((), node.attrs, state.device)[0] for node in numbers]
    for tensor in constants:
        tensor.written = SHARED
    values = [*graph.inputs, *[tensor for node in numbers + nodes for tensor in node.outputs]]
    number = {tensor: position for position, tensor in enumerate(values)}
    steps = [
        (node.op.step(node.inputs, node.attrs, state.device), tuple(number[x] for x in node.inputs))
        for node in nodes
    ]
    plan = Plan(steps, [number.get(tensor) for tensor in results], tuple(constants))
    if len(nodes) == 1 and (nodes[0].inputs, nodes[0].outputs) == (graph.inputs, tuple(results)):
        plan.only = steps[0][0]
    return plan
