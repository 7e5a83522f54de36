"""Choosing between two computations by the value of a tensor. Only the chosen one runs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..apply import apply_all
from ..assign import assign
from ..autodiff.reverse import pull_back
from ..device import Device, Launch
from ..errors import UnknownShapeError
from ..graph import Graph, Tensors
from ..spec import Spec
from ..state import state
from ..tensor import Tensor
from .subgraph import HoldsGraphs, trace_body, truth

Arm = Callable[[], Sequence[Tensor]]


def cond(predicate: Tensor, then: Arm, otherwise: Arm) -> Tensors:
    """`then() if predicate else otherwise()`. Both may use outer tensors."""
    if state.trace is None:
        return tuple(then() if truth(predicate).numpy() else otherwise())
    arms = [trace_body(arm, []) for arm in (then, otherwise)]
    first, second = ([tensor.spec for tensor in graph.outputs] for graph, _ in arms)
    if first != second:
        raise UnknownShapeError("the two branches give different shapes or dtypes")
    used = list(dict.fromkeys(tensor for _, captured in arms for tensor in captured))
    written = list(dict.fromkeys(captured[i] for graph, captured in arms for i, _ in graph.updates))

    def on_common_inputs(graph: Graph, captured: Tensors) -> Graph:
        """Both arms take all that either uses, and return all that either overwrites."""

        def arm(*symbols: Tensor) -> list[Tensor]:
            now = dict(zip(used, symbols, strict=True))
            results = graph.evaluate([now[tensor] for tensor in captured])
            for (position, _), value in zip(graph.updates, results[len(first) :], strict=True):
                now[captured[position]] = value
            return [*results[: len(first)], *[now[tensor] for tensor in written]]

        return trace_body(arm, [tensor.spec for tensor in used])[0]

    attrs = {"if_true": on_common_inputs(*arms[0]), "if_false": on_common_inputs(*arms[1])}
    results = apply_all(branch, (truth(predicate), *used), attrs)
    for tensor, value in zip(written, results[len(first) :], strict=True):
        assign(tensor, value)
    return results[: len(first)]


def _drive(
    device: Device, launches: Sequence[Launch], outputs: Sequence[Spec], **arms: Graph
) -> Launch:
    """Run `if_true` or `if_false` on the other inputs, as the first input says."""
    return lambda inputs: launches[int(device.backend.download(inputs[0]))](inputs[1:])


branch = HoldsGraphs("branch", _drive)
branch.infer(lambda *inputs, if_true, if_false: [tensor.spec for tensor in if_true.outputs])


@branch.joint_grad
def _(
    wanted: Sequence[bool],
    dys: Sequence[Tensor | None],
    ys: Tensors,
    inputs: Tensors,
    *,
    if_true: Graph,
    if_false: Graph,
) -> list[Tensor | None]:
    """The gradient of a branch is a branch."""

    def gradients(arm: Graph) -> list[Tensor]:
        found = pull_back(lambda *xs: arm.evaluate(xs), inputs[1:], wanted[1:], dys)
        return [grad for grad in found if grad is not None]

    results = iter(cond(inputs[0], lambda: gradients(if_true), lambda: gradients(if_false)))
    return [next(results) if want else None for want in wanted]
