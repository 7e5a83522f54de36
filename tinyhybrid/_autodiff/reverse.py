"""The one reverse walk. On real tensors it gives numbers; on symbolic ones, a graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import AutogradError
from .._core.graph import Graph
from .._core.node import Node, ancestors
from .._core.op import Attrs, Primitive, Tensors, as_tuple
from .._core.state import state
from .._core.tensor import Tensor
from .._core.trace import trace_function
from .._ops import zeros_like
from .joined import join_uses

#: A value, named by the node that made it and which of its outputs it is.
Place = tuple[Any, int]


def place_of(tensor: Tensor) -> Place:
    return tensor.node, tensor.index


def gradients(
    nodes: Sequence[Node],
    heads: Sequence[Tensor],
    head_grads: Sequence[Tensor | None],
    sources: Sequence[Place],
    free: bool = False,
    step: Callable[..., Sequence[Tensor | None]] | None = None,
) -> list[Tensor | None]:
    """The chain rule, from `heads` back to `sources`. None means that no gradient arrived.

    `nodes` are the heads' ancestors, inputs first. With `free`, each tape node lets go of its
    values as soon as it has been passed. A `step` is called in place of `input_grads`, for
    every node by itself: that is how a view follows the walk.
    """
    after_a_source = {node for node, _ in sources}
    steps = []
    for node in nodes:
        if node.inputs:
            wanted = [t.node in after_a_source and t.spec.dtype.kind == "f" for t in node.inputs]
            steps.append((node, wanted))
            if True in wanted:
                after_a_source.add(node)
    steps, handed = (steps, {}) if step else join_uses(steps)

    totals: dict[Place, Tensor] = {}
    asked_for, outer = set(sources), (state.origin, state.device)
    try:
        _add_up(totals, heads, head_grads)
        for node, wanted in reversed(steps):
            dys: list[Any] = []
            flows = False
            for index in range(len(node.specs)):
                place = node, index
                dys.append(totals.get(place) if place in asked_for else totals.pop(place, None))
                flows = flows or dys[-1] is not None
            if flows and node in handed:
                totals[handed[node]] = dys[0]
            if flows and True in wanted:
                state.origin, state.device = node.origin, node.device
                _add_up(totals, node.inputs, (step or input_grads)(node, wanted, dys))
            if free:
                node.free()  # type: ignore[attr-defined]
    finally:
        state.origin, state.device = outer
    return list(map(totals.get, sources))


def _add_up(
    totals: dict[Place, Tensor], values: Sequence[Tensor], grads: Sequence[Tensor | None]
) -> None:
    """A value that was used several times gets the sum of their gradients."""
    for position, grad in enumerate(grads):
        if grad is not None and values[position].node is not None:
            place = values[position].node, values[position].index
            totals[place] = totals[place] + grad if place in totals else grad


def input_grads(
    node: Node, wanted: Sequence[bool], dys: Sequence[Tensor | None]
) -> Sequence[Tensor | None]:
    """One step back, through one node."""
    assert isinstance(node.op, Primitive), "composites are opened before they are differentiated"
    inputs, ys = _as_recorded(node.inputs, node), _as_recorded(node.outputs, node)
    return apply_rule(node.op, node.attrs, wanted, dys, ys, inputs)


def apply_rule(
    op: Primitive,
    attrs: Attrs,
    wanted: Sequence[bool],
    dys: Sequence[Tensor | None],
    ys: Tensors,
    inputs: Tensors,
) -> Sequence[Tensor | None]:
    """The gradient of each wanted input, by whichever kind of rule `op` has."""
    if op.grad_rule is not None:
        if len(ys) == 1:
            rules = op.grad_rule(dys[0], ys[0], *inputs, **attrs)
        else:
            rules = op.grad_rule(tuple(dys), ys, *inputs, **attrs)
        return [rule() if rule and wanted[i] else None for i, rule in enumerate(rules)]
    if op.joint_grad_rule is not None:
        return op.joint_grad_rule(wanted, dys, ys, inputs, **attrs)
    if (expansion := op.expansion) is not None:
        return pull_back(lambda *args: as_tuple(expansion(*args, **attrs)), inputs, wanted, dys)
    return [None] * len(inputs)


def pull_back(
    function: Callable[..., Sequence[Tensor]],
    inputs: Sequence[Tensor],
    wanted: Sequence[bool],
    dys: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """Run `function` again, and carry `dys` back to the wanted inputs.

    All of it is done by ordinary operators, so the result can be differentiated in turn.
    """
    given = [dy for dy in dys if dy is not None]

    def forward_and_back(*args: Tensor) -> list[Tensor]:
        xs, flowing = args[: len(inputs)], iter(args[len(inputs) :])
        ys = function(*xs)
        sources = [x for x, want in zip(xs, wanted, strict=True) if want]
        seeds = [None if dy is None else next(flowing) for dy in dys]
        found = gradients(ancestors(ys), ys, seeds, [place_of(x) for x in sources])
        return [zeros_like(x) if dx is None else dx for x, dx in zip(sources, found, strict=True)]

    args = [*inputs, *given]
    graph, captured = trace_function(forward_and_back, [t.spec for t in args], lowering=True)
    needed = Graph.between(graph.inputs, graph.outputs)
    results = iter(needed.evaluate([*args, *captured]))
    return [next(results) if want else None for want in wanted]


def _as_recorded(tensors: tuple[Tensor, ...], node: Node) -> tuple[Tensor, ...]:
    for tensor in tensors:
        if tensor.written[0] > node.time:
            return tuple(t if t.written[0] < node.time else _Overwritten(t, node) for t in tensors)
    return tensors


class _Overwritten(Tensor):
    """A value that changed after it was recorded. Only a rule that needs its numbers fails."""

    __slots__ = ("user",)

    def __init__(self, tensor: Tensor, user: Node) -> None:
        super().__init__(tensor.spec, tensor.device)
        self.user = "a hybridized block" if user.op.name == "call" else f"`{user.op.name}`"

    def missing_data(self) -> Exception:
        return AutogradError(
            f"the gradient of {self.user} needs an array of {self.spec} that was overwritten "
            "in place after it was recorded",
            hint="Call backward() before changing the array, or change a .copy() of it.",
        )
