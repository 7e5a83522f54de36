"""The column of finite differences."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..._core.graph import Graph, Tensors, reapply
from ..._core.node import GraphNode
from ..._core.observe import Observer, observing
from ..._core.spec import FLOAT64
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from ..._formats.progress import tracked
from ..._ops import astype, inject_grad, stop_gradient
from .._drawing.arrays import Array, norm
from .._network.look import copied, rewind
from .._network.nodes import bodies_of
from .._network.run import Step, carry_back, fresh_arguments, replaying, seeds_for
from .checks import Check, alone, arrays_of, largest
from .comparison import Comparison, compare, worst_of
from .slopes import Finding, Probe, nudged

_REASONS = {
    "by design": "it sets its own gradient on purpose",
    "flat": "it is flat here but passes a gradient, as a straight-through estimator does",
    "inconclusive": "a kink, a jump or rounding hides the slope here",
}


def widened(tensor: Tensor) -> Tensor:
    array = tensor.numpy()
    return from_numpy(array.astype(FLOAT64) if array.dtype.kind == "f" else array.copy())


def in_float64(node: GraphNode, inputs: Tensors) -> Tensors:
    """Apply a node, whatever floating-point type it was written for."""
    attrs: dict[str, Any] = {key: _Wide(**vars(body)) for key, body in bodies_of(node).items()}
    if getattr(node.attrs.get("dtype"), "kind", "") == "f" and (
        inputs or "random" not in node.op.name
    ):
        attrs["dtype"] = FLOAT64
    if attrs:
        node = GraphNode(
            node.op, node.inputs, {**node.attrs, **attrs}, node.specs, node.device, node.origin
        )
    return tuple(astype(y, FLOAT64) if y.dtype.kind == "f" else y for y in reapply(node, inputs))


class _Wide(Graph):
    def evaluate(self, inputs: Sequence[Tensor], rule: Any = in_float64) -> Tensors:
        return super().evaluate(inputs, rule)


class _Overrides(Observer):
    """Notices an operator that cuts or replaces a gradient."""

    seen = False

    def op(self, op: Any, inputs: Sequence[Tensor], attrs: Any, outputs: Any) -> None:
        self.seen |= op in (stop_gradient, inject_grad) and any(t.node for t in inputs)


class Numeric(Check):
    """Slopes measured in float64: of each operator alone, and then of the whole network."""

    def check(self) -> None:
        steps = self.operators()
        users = [step for step in steps if step.node.op.opaque]  # checked however late it is
        own = {step: self._local(step) for step in tracked(users, "finite differences, your code")}
        for step in tracked(steps, "finite differences, by operator"):
            cell = own.get(step) or (
                Comparison("not checked") if self.out_of_time else self._local(step)
            )
            if cell.status == "fail" and bodies_of(step.node) and step.id in self.before("fail"):
                self.cells[step.id] = replace(cell, status="inherited")
                continue
            self.note(step.id, cell)
            if cell.status == "fail":
                self.blame(step.id, "backward", cell.note)
        self._end_to_end()

    def _local(self, step: Step) -> Comparison:
        """At the reference's own inputs, or if they sit on a kink, right beside them."""
        inputs = list(map(widened, step.inputs))
        try:
            cell = self._judge(step, inputs, coarse=False)
            if cell.status == "inconclusive":
                moved = [
                    from_numpy(np.asarray(nudged(new.numpy(), i)))
                    if old.node and old.dtype.kind == "f"
                    else new
                    for i, (new, old) in enumerate(zip(inputs, step.inputs, strict=True))
                ]
                cell = self._judge(step, moved, coarse=True)
        except Exception as error:
            return Comparison(
                "inconclusive", note=f"it does not run in float64 ({_first_line(error)})"
            )
        return cell

    def _judge(self, step: Step, inputs: list[Tensor], coarse: bool) -> Comparison:
        graph, overrides = _Wide(**vars(alone(step.node, step.inputs))), _Overrides()
        seeds = [None if grad is None else widened(grad) for grad in step.grads]
        if not all(np.isfinite(seed.numpy()).all() for seed in seeds if seed is not None):
            seeds = [
                None if seed is None else fresh
                for seed, fresh in zip(
                    seeds, seeds_for(tuple(map(widened, step.outputs)), True), strict=True
                )
            ]

        def watched(given: Tensors) -> Tensors:
            with observing(overrides):
                return graph.evaluate(given)

        def forward(position: int, x: Array) -> list[Array]:
            given = [*inputs[:position], from_numpy(np.asarray(x)), *inputs[position + 1 :]]
            rewind(given[0].device, step.draws)
            return [
                y.numpy()
                for y in graph.evaluate(
                    [t if o.node else copied(t) for t, o in zip(given, step.inputs, strict=True)]
                )
            ]

        outputs, grads = self.locally(step, watched, inputs, seeds)
        weights = [None if seed is None else seed.numpy() for seed in seeds]
        floor = 1e-5 * max(norm(each) for each in weights if each is not None)
        cells = []
        with replaying(self.model, inputs[0].device, step.draws, recording=False):
            for position, (given, grad) in enumerate(zip(step.inputs, grads, strict=True)):
                if given.node is None or given.dtype.kind != "f" or not given.size:
                    continue
                probe = Probe(
                    partial(forward, position), inputs[position].numpy(), outputs, weights
                )
                found = probe.judge(grad, floor, steps=None if coarse else 2)
                if found.status != "ok" and (overrides.seen or _is_own_loss(step.node)):
                    found = found._replace(status="by design")
                cells.append(_cell(found, probe, grad))
        if not coarse and all(cell.status == "ok" for cell in cells):
            cells += self._kernel_faults(step, grads)
        return worst_of(cells or [Comparison("ok")])

    def _kernel_faults(self, step: Step, exact: list[Array]) -> list[Comparison]:
        """The rule is right in float64. The float32 kernels must follow it, too."""
        incoming = [grad.numpy() for grad in step.grads if grad is not None]
        if bodies_of(step.node) or not all(np.isfinite(each).all() for each in incoming):
            return []
        graph = alone(step.node, step.inputs)
        _, grads = self.locally(step, graph.evaluate, step.inputs, step.grads)
        floor = 1e-2 * max(largest(incoming), largest(exact))
        return [
            compare(ours, theirs, 1e-2)
            for ours, theirs in zip(grads, exact, strict=True)
            if ours.dtype.kind == "f" and norm(ours - theirs) > 0.05 * norm(theirs) + floor
        ]

    def _end_to_end(self) -> None:
        """Move each parameter, and see what the result does."""
        model, run = self.model, self.run
        graph = _Wide(**vars(model.graph))
        point = [
            from_numpy(np.asarray(nudged(t.numpy().astype(FLOAT64), i)))
            if wanted.node
            else widened(t)
            for i, (t, wanted) in enumerate(zip(model.arguments, run.arguments, strict=True))
        ]
        seeds = [None if seed is None else widened(seed) for seed in run.seeds]
        device = point[0].device

        def forward(position: int, x: Array) -> list[Array]:
            rewind(device, model.draws)
            given = fresh_arguments(
                model, [*point[:position], from_numpy(np.asarray(x)), *point[position + 1 :]]
            )
            return [y.numpy() for y in graph.evaluate(given)]

        self.cells.update((step.id, Comparison("not checked")) for step in self.entries)
        if self.out_of_time:
            return
        reasons = [(status, self.before(*cause)) for status, cause in _EXCUSES.items()]
        with replaying(model, device, model.draws):
            try:
                arguments = fresh_arguments(model, point)
                outputs = graph.evaluate(arguments)
                grads = arrays_of(carry_back(outputs, seeds, arguments), arguments)
            except Exception as error:
                note = f"the network does not run in float64 ({_first_line(error)})"
                self.cells.update(
                    (s.id, Comparison("inconclusive", note=note)) for s in self.entries
                )
                return
            weights = [None if seed is None else seed.numpy() for seed in seeds]
            values, floor = [y.numpy() for y in outputs], 1e-4 * max(map(norm, grads))
            for step in tracked(self.entries[::-1], "finite differences, by parameter"):
                if self.out_of_time:
                    return
                position = run.steps.index(step)
                probe = Probe(partial(forward, position), point[position].numpy(), values, weights)
                excuse = next((status for status, names in reasons if step.id in names), "")
                with using(recording=False):
                    found = probe.judge(grads[position], floor, steps=2 if excuse else None)
                    if found.status != "ok" and excuse:
                        found = found._replace(status=excuse)
                    self.cells[step.id] = cell = _cell(found, probe, grads[position])
                if cell.status == "fail":
                    self.blame(step.id, "backward", cell.note)


#: Why a parameter may differ without being wrong: what its gradient has come through.
_EXCUSES = {
    "inherited": ("fail",),
    "by design": ("by design",),
    "inconclusive": ("inconclusive", "not checked"),
}


def _cell(found: Finding, probe: Probe, gradient: Array) -> Comparison:
    if found.status == "fail":
        places, slopes = probe.elements(gradient, found.step)
        cell = compare(gradient, slopes, 1e-4, places=places)
        if cell.status == "fail":
            return cell
    points = np.array([found.claimed, found.measured])
    status = "inconclusive" if found.status == "flat" else found.status
    gap = float(np.abs(points[0] - points[1]).max())
    note = _REASONS.get(found.status, "")
    return Comparison(status, gap, float(found.relative), note=note, _points=points)


def _is_own_loss(node: GraphNode) -> bool:
    """A custom operator may declare that it ignores the incoming gradient."""
    if node.op.name != "Custom":
        return False
    described = node.op.describe(node.attrs)  # type: ignore[attr-defined]
    return not getattr(getattr(described, "prop", described), "need_top_grad_", True)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
