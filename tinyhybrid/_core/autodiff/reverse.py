"""The one reverse walk. On real tensors it gives numbers; on symbolic ones, a graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..errors import AutogradError
from ..graph import Graph, reapply
from ..node import GraphNode, Node, ancestors
from ..op import Attrs, Primitive, Tensors, as_tuple, learn
from ..ops import astype, full, zeros_like
from ..spec import FLOAT16, FLOAT32
from ..state import state
from ..tensor import Tensor
from ..trace import Trace, trace_function
from .joined import FEWEST_USES, join_uses

#: A value, named by the node that made it and which of its outputs it is.
Place = tuple[Any, int]
Totals = dict[Node, list[Any]]


def place_of(tensor: Tensor) -> Place:
    return tensor.node, tensor.index


def gradients(
    nodes: Sequence[Node],
    heads: Sequence[Tensor],
    head_grads: Sequence[Tensor | None],
    sources: Sequence[Place],
    free: bool = False,
    step: Callable[..., Sequence[Tensor | None]] | None = None,
    last_step: Callable[..., Sequence[Tensor | None]] | None = None,
) -> list[Tensor | None]:
    """The chain rule, from `heads` back to `sources`. None means that no gradient arrived.

    `nodes` are the heads' ancestors, inputs first. With `free`, each tape node lets go of its
    values as soon as it has been passed. A `step` is called in place of `vjp`, for every node by
    itself: that is how a view follows the walk. So is `last_step`, which also gets the totals.
    """
    # For each node that comes after a source: the cotangent of each of its outputs, so far.
    totals: Totals = {}
    for place in sources:
        node = place[0]
        totals[node] = [None] * len(node.specs)
    steps, kept = [], set(totals)
    for node in nodes:
        if node.inputs:
            wanted = [x.node in totals and _is_float(x) for x in node.inputs]
            steps.append((node, wanted))
            if True in wanted:
                totals[node] = [None] * len(node.specs)
    handed: dict[Node, Place] = {}
    if len(steps) >= FEWEST_USES and step is None and _has_many_uses(steps):
        steps, handed = join_uses(steps)
        totals.update({join: [None] * len(join.specs) for join, _ in handed.values()})

    now = state.__dict__
    origin, device = now["origin"], now["device"]
    try:
        _add_up(totals, heads, head_grads)
        while steps:
            node, wanted = steps.pop()
            dys = totals.get(node) if node in kept else totals.pop(node, None)
            if dys is not None and _settle(dys):
                if node in handed:
                    totals[handed[node][0]][handed[node][1]] = dys[0]
                if True in wanted:
                    now["origin"], now["device"] = node.origin, node.device
                    if last_step is not None and not steps:
                        grads = last_step(node, wanted, dys, totals)
                    else:
                        grads = step(node, wanted, dys) if step else vjp(node, wanted, dys)
                    _add_up(totals, node.inputs, grads)
                    grads = ()
            if free:
                node.free()  # type: ignore[attr-defined]
    finally:
        now["origin"], now["device"] = origin, device
    found = []
    for place in sources:
        dys = totals[place[0]]
        _settle(dys)
        found.append(dys[place[1]])
    return found


def _is_float(x: Tensor) -> bool:
    return x.spec.dtype is FLOAT32 or x.spec.dtype.kind == "f"


def _has_many_uses(steps: list[Any]) -> bool:
    uses = Counter([node.inputs[-1] for node, wanted in steps if wanted[-1]])
    return max(uses.values(), default=0) >= FEWEST_USES


def _add_up(totals: Totals, values: Sequence[Tensor], grads: Any) -> None:
    """A value that was used several times gets the sum of their gradients."""
    for position, grad in enumerate(grads):
        value = values[position]
        sums = None if grad is None else totals.get(value.node)  # type: ignore[arg-type]
        if sums is None:
            continue
        total = sums[value.index]
        if total is None:
            sums[value.index] = grad
        elif grad.spec.dtype == FLOAT16:  # in which a sum of ones stops at 2048
            sums[value.index] = [total[0] if type(total) is list else astype(total, FLOAT32)]
            sums[value.index][0] += astype(grad, FLOAT32)
        else:
            sums[value.index] = total + grad


def _settle(sums: list[Any]) -> bool:
    """Round any sums that were kept wide, which are those in a list. Did anything arrive?"""
    arrived = False
    for index, total in enumerate(sums):
        if type(total) is list:
            sums[index] = astype(total[0], FLOAT16)
        arrived = arrived or total is not None
    return arrived


def vjp(
    node: Node, wanted: Sequence[bool], dys: Sequence[Tensor | None]
) -> Sequence[Tensor | None]:
    """One step back: the vector-Jacobian product, from the outputs' cotangents to the inputs'."""
    op, now = node.op, state.__dict__
    assert isinstance(op, Primitive), "composites are opened before they are differentiated"
    if "compiled" in node.attrs:  # a whole compiled call, which has a backward half
        return node.attrs["compiled"].vjp(node, wanted, dys)
    inputs, ys = as_recorded(node.inputs, node), as_recorded(node.outputs, node)
    is_plain = op.joint_grad_rule is None and now["trace"] is None and not now["observers"]
    values = inputs + ys + tuple([dy for dy in dys if dy is not None])
    for tensor in values:
        is_plain = is_plain and tensor.data is not None and tensor.device is node.device
    if not is_plain:
        return apply_rule(op, node.attrs, wanted, dys, ys, inputs)
    # A rule is a function of operators, as a composite is, and is planned in the same way.
    flowing = tuple([dy is not None for dy in dys])
    mode, plans = (tuple(wanted), flowing, now["recording"], now["training"]), op.vjp_plans
    plan = plans.find(values, node.attrs, node.device, mode)
    if plan is not None:
        return plan.run(values, now["recording"])
    learn(plans, partial(_flat_rule, op, wanted, flowing), values, node.attrs, mode)
    return apply_rule(op, node.attrs, wanted, dys, ys, inputs)


def _flat_rule(
    op: Primitive, wanted: Sequence[bool], flowing: Sequence[bool], /, *values: Tensor, **attrs: Any
) -> Sequence[Tensor | None]:
    middle, end = len(wanted), len(wanted) + len(flowing)
    given = iter(values[end:])
    dys = [next(given) if flows else None for flows in flowing]
    return apply_rule(op, attrs, wanted, dys, values[middle:end], values[:middle])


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


def as_recorded(tensors: Tensors, node: Node) -> Tensors:
    """`tensors`, with a stand-in for any that was overwritten since `node` was made."""
    for tensor in tensors:
        if tensor.written[0] > node.time:
            return tuple(
                [x if x.written[0] < node.time else _Overwritten(x, node) for x in tensors]
            )
    return tensors


class _Overwritten(Tensor):
    """A value that changed after it was recorded. Only a rule that needs its numbers fails."""

    def __init__(self, tensor: Tensor, user: Node) -> None:
        super().__init__(tensor.spec, tensor.device)
        self.user = "a hybridized block" if user.op.name == "call" else f"`{user.op.name}`"

    def missing_data(self) -> Exception:
        return AutogradError(
            f"the gradient of {self.user} needs an array of {self.spec} that was overwritten "
            "in place after it was recorded",
            hint="Call backward() before changing the array, or change a .copy() of it.",
        )


class Backward(NamedTuple):
    graph: Graph  # from the head gradients and then the saved values, to the gradients
    saved: tuple[Tensor, ...]  # the values of the forward graph that it reads
    reached: tuple[int, ...]  # for each output, the forward input whose gradient it is


def backward_graph(forward: Graph, wanted: Sequence[bool], flowing: Sequence[bool]) -> Backward:
    """Differentiate the `flowing` outputs of a lowered graph by its `wanted` inputs."""
    positions = [position for position, want in enumerate(wanted) if want]
    sources = [place_of(forward.inputs[position]) for position in positions]
    trace, grads = _BackwardTrace(lowering=True), dict[int, Tensor]()

    def backward(*given: Tensor) -> list[Tensor]:
        remaining = iter(given)
        seeds = [next(remaining) if flows else None for flows in flowing]
        found = gradients(forward.nodes, forward.outputs, seeds, sources)
        grads.update({i: dx for i, dx in zip(positions, found, strict=True) if dx is not None})
        return list(grads.values())

    specs = [out.spec for out, flows in zip(forward.outputs, flowing, strict=True) if flows]
    whole = trace.run(backward, specs)
    nodes = Graph.between(whole.inputs, whole.outputs).nodes
    read = {tensor for node in nodes for tensor in node.inputs}.union(whole.outputs)
    saved = {value: symbol for value, symbol in trace.captured.items() if symbol in read}
    graph = Graph((*trace.inputs, *saved.values()), nodes, whole.outputs)
    return Backward(graph, tuple(saved), tuple(grads))


class _BackwardTrace(Trace):
    """Captures what the gradient rules read, but remakes views and constants: they are free."""

    def lift(self, tensor: Tensor) -> Tensor:
        remade: list[GraphNode] = []
        while tensor.node not in self._own and isinstance(node := tensor.node, GraphNode):
            if node.op is full:
                tensor = reapply(node, ())[0]
            elif len(node.inputs) == 1 and node.view_offset is not None:
                remade.append(node)
                tensor = node.inputs[0]
            else:
                break
        tensor = super().lift(tensor)
        for node in reversed(remade):
            tensor = reapply(node, (tensor,))[0]
        return tensor
