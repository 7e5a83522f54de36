"""Trading time for memory: keep only a function's inputs, and run it again for its gradient."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ..apply import apply_all
from ..autodiff.reverse import pull_back
from ..control.subgraph import HoldsGraphs
from ..device import Device, Launch
from ..graph import Graph, Tensors
from ..spec import Spec
from ..state import state
from ..tensor import Tensor
from ..trace import trace_function
from .batching import Flags, batching_rule, run_batched
from .staging import Flat, Function, Nest, inline, jitted, lowered


def checkpoint(function: Function) -> Function:
    """`function`, keeping no inner value for the backward pass, which computes them again.

    It draws the same random numbers both times, and updates BatchNorm's statistics once.
    """
    return jitted(_checkpoint, function)


def _checkpoint(function: Function, args: Any, kwargs: Any) -> Any:
    if state.trace is None:  # it could not be traced, so running it twice might not be harmless
        return function(*args, **kwargs)
    given = Nest(args)
    flat = Flat(partial(function, **kwargs), given)
    graph, captured = lowered(flat, [x.spec for x in given.tensors], "checkpoint")
    if any(node.op.runs_eagerly(node.attrs) for node in graph.nodes):
        return flat.returned.like(inline(graph, [*given.tensors, *captured]))
    attrs = {"body": Graph(graph.inputs, graph.nodes, graph.results)}
    inputs = [*given.tensors, *captured]
    return flat.returned.like(
        inline(graph, inputs, lambda x: apply_all(recompute, tuple(x), attrs))
    )


def _drive(
    device: Device, launches: Sequence[Launch], outputs: Sequence[Spec], body: Graph
) -> Launch:
    """Run `body`. Its gradient runs it again."""
    return lambda inputs: launches[0](inputs)


recompute = HoldsGraphs("checkpoint", _drive)
recompute.infer(lambda *inputs, body: [tensor.spec for tensor in body.outputs])


@recompute.joint_grad
def _(
    wanted: Sequence[bool],
    dys: Sequence[Tensor | None],
    ys: Tensors,
    inputs: Tensors,
    *,
    body: Graph,
) -> list[Tensor | None]:
    return pull_back(lambda *values: body.evaluate(values), inputs, wanted, dys)


@batching_rule(recompute)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    specs, body = [x.spec for x in inputs], node.attrs["body"]
    batched, _ = trace_function(lambda *x: run_batched(body, x, flags, size), specs, lowering=True)
    return apply_all(recompute, inputs, {"body": batched})
