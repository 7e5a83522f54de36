"""The column of finite differences.

Slopes are measured for each input of each operator. By the chain rule, a parameter's gradient is
then right if it is what those backward passes give, one after another. So the work is that of a
few passes through the network, however many parameters it has.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._core.autodiff.reverse import Place, gradients, place_of
from ..._core.node import ancestors
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from ..._files.progress import tracked
from .._drawing.arrays import Array, norm
from .._network.nodes import bodies_of
from .._network.run import MaybeTensors, Step, carry_back, seeds_for
from .checks import Check
from .comparison import Comparison, compare, worst_of
from .operand import StepOperand, widened
from .projection import HUGE
from .reference import alone, is_users, largest
from .slopes import Finding, Probe, nudged, typical

_BIG = 1 << 18  # elements. Above it float32 is tried first, for it has the fast kernels.
_LOOKUPS = ("Embedding", "_npx_embedding")  # their first input is whole numbers, with no slope
_REASONS = {
    "by design": "it sets its own gradient on purpose",
    "flat": "it is flat but passes a gradient, as a straight-through estimator does",
    "inconclusive": "kinks, jumps or rounding hide the slope",
    "elsewhere": "its own input hides the slope, so it was measured at random numbers",
    "random": "it draws other random numbers in each call, which hides the slope",
}
#: What a gradient is, once it has come through a backward pass with such a status.
_PASSED_ON = {"fail": "inherited", "inconclusive": "inconclusive", "by design": "by design"}


class Numeric(Check):
    def check(self) -> None:
        arriving: dict[str, list[Comparison]] = defaultdict(list)  # from each reader of a node
        for step in tracked(self.run.operators(), "finite differences"):
            cells = self._operands(step)
            for position, cell in cells.items():
                arriving[self.model.nodes[step.id].inputs[position]].append(cell)
            cell = worst_of(list(cells.values()) or [Comparison("ok", 0.0, 0.0)])
            if cell.status == "fail" and bodies_of(step.node) and self.inherits(step.id):
                self.cells[step.id] = replace(cell, status="inherited")
                continue
            self.note(step.id, cell)
            if cell.status == "fail":
                self.blame(step.id, "backward", cell.note)
        self._entries(arriving)

    def _operands(self, step: Step) -> dict[int, Comparison]:
        """A cell for each input that a gradient can reach."""
        weights = _weights(step)
        if not any(each is not None and each.size for each in weights):
            return {}
        return {
            position: self._operand(step, position, weights)
            for position, tensor in enumerate(step.inputs)
            if tensor.node is not None and tensor.dtype.kind == "f" and tensor.size
            if not (position == 0 and step.node.op.name in _LOOKUPS)
        }

    def _operand(self, step: Step, position: int, weights: list[Array | None]) -> Comparison:
        precisions = [True, False]
        if any(t.size > HUGE and not (t.node and t.node.inputs) for t in step.inputs):
            precisions = [False]
        elif not is_users(step.node) and any(t.size > _BIG for t in (*step.inputs, *step.outputs)):
            precisions = [False, True]
        found = []
        for wide in precisions:
            try:
                found.append(self._measure(step, position, weights, wide))
            except Exception as error:  # as when float64 meets a float32 array of its own
                note = f"it does not run a second time ({str(error).partition(chr(10))[0]})"
                found.append(Comparison("inconclusive", note=note))
            if found[-1].status != "inconclusive":
                break
        return found[-1]

    def _measure(
        self, step: Step, position: int, weights: list[Array | None], wide: bool
    ) -> Comparison:
        """At the reference's own inputs, or if they sit on a kink, right beside them."""
        inputs = list(map(widened, step.inputs) if wide else step.inputs)
        if wide:
            weights = [each if each is None else each.astype(float) for each in weights]
        random, directions = self.run.is_random(step), 5 if is_users(step.node) else 2

        def probe_at(x: Array | None) -> tuple[Probe, StepOperand]:
            point = list(inputs)
            point[position] = inputs[position] if x is None else from_numpy(x, inputs[0].device)
            operand = StepOperand(self.run, step, point, position, wide)
            return Probe(operand, weights, directions, random), operand

        # At 0, an element that dropout keeps cannot be told from one that it drops.
        x = inputs[position].numpy()
        probe, operand = probe_at(nudged(x, position) if random else None)
        found = probe.judge(max(typical(probe.x), 0 if random else 1e-2))
        if found.status == "ok" and is_users(step.node) and not all(t.whole for t in found.trials):
            beside = probe_at(nudged(x, position))[0]  # the elements left out may be the wrong ones
            if (there := beside.judge(typical(beside.x))).status == "fail":
                return _failure(there, beside)
        if found.status == "ok":
            return (self._kernel_fault(step, position, probe) if wide else None) or _cell(found)
        if operand.overridden:
            return _cell(found, "by design")
        if found.status == "inconclusive":
            probe = probe_at(nudged(x, position))[0]
            found = probe.judge(typical(probe.x))
        if found.status == "inconclusive":
            found = probe.judge(1.0)
        if found.status in ("flat", "inconclusive"):
            spread = np.random.default_rng(0).standard_normal(x.shape)
            elsewhere = probe_at(np.asarray(spread, x.dtype))[0].judge(1.0)
            if found.status == "inconclusive" and elsewhere.status == "ok":
                return _cell(elsewhere, "elsewhere")
            if found.status == "flat" and elsewhere.status in ("ok", "fail"):
                found = found._replace(status="fail")  # not rounding, but a dead ReLU, say
        if found.status == "fail":
            return _failure(found, probe)
        return _cell(found, "random" if random and found.status == "inconclusive" else "")

    def _kernel_fault(self, step: Step, position: int, probe: Probe) -> Comparison | None:
        """The rule is right in float64. The kernels that really ran must follow it, too."""
        if bodies_of(step.node) or probe.random:
            return None
        native = StepOperand(self.run, step, step.inputs, position, wide=False)
        (narrow, pull), (wide, pull_wide) = native.record(), probe.operand.record()
        if is_users(step.node) and any(
            compare(a, b, 1e-2).status == "fail" for a, b in zip(narrow, wide, strict=True)
        ):
            return None  # in float64 it is another function, as when it draws such numbers
        ours, exact = pull(probe.weights), pull_wide(probe.weights)
        floor = 1e-2 * largest([exact, *[each for each in probe.weights if each is not None]])
        return (
            compare(ours, exact, 1e-2) if norm(ours - exact) > 0.05 * norm(exact) + floor else None
        )

    def _entries(self, arriving: dict[str, list[Comparison]]) -> None:
        """The rows of the inputs and the parameters."""
        passed_on: dict[str, str] = {}
        for status, result in _PASSED_ON.items():
            names = [n for n, cells in arriving.items() if any(c.status == status for c in cells)]
            passed_on = dict.fromkeys([*names, *self.behind(names)], result) | passed_on
        self.run.release(self.run.arguments)
        chained = self._chained()
        for step in self.run.entries:
            if step.id in passed_on:
                self.cells[step.id] = Comparison(passed_on[step.id])
                continue
            ours = self.run.gradient[step]
            theirs = chained.get(place_of(step.outputs[0]), np.zeros_like(ours))
            link = self.run.compare(step.outputs[0], ours, theirs, self.tolerance, self.run.floor)
            self.cells[step.id] = worst_of([*arriving[step.id], link])
            if link.status == "fail":
                link.note = "it is not the sum of what the operators pass back"
                self.blame(step.id, "backward", link.note)

    def _chained(self) -> dict[Place, Array]:
        """The gradients that the operators' backward passes give, when run one by one."""
        run, totals, found = self.run, dict[Place, Tensor](), dict[Place, Array]()
        entries = {place_of(step.outputs[0]) for step in run.entries}
        outermost = set(self.model.graph.nodes)  # a loop counts as one operator

        def receive(tensors: Sequence[Tensor], grads: MaybeTensors) -> None:
            for tensor, grad in zip(tensors, grads, strict=True):
                if grad is None or tensor.node is None:
                    continue
                if (place := place_of(tensor)) in entries:
                    found[place] = found.get(place, 0) + run.brief(grad.numpy())
                else:
                    totals[place] = totals[place] + grad if place in totals else grad

        with using(recording=False):
            receive(run.outputs, run.seeds)
            for step in reversed(run.steps):
                if step.inputs and step.node in outermost:
                    seeds = [totals.pop(place_of(each), None) for each in step.outputs]
                    if any(seed is not None for seed in seeds):
                        receive(*self._passed_back(step, seeds))
        return found

    def _passed_back(
        self, step: Step, seeds: MaybeTensors
    ) -> tuple[Sequence[Tensor], MaybeTensors]:
        if is_users(step.node) and self.run.repeats(step):
            # The user's backward may use up what its forward saved, so it gets a new one.
            wanted = [each.node is not None for each in step.inputs]
            leaves, outputs = self.run.again(step, alone(step).evaluate, step.inputs, wanted)
            return step.inputs, carry_back(outputs, seeds, leaves)
        sources = {place_of(each): each for each in step.inputs if each.node is not None}
        nodes = ancestors(step.outputs, stop_at=step.inputs)
        return list(sources.values()), gradients(nodes, step.outputs, seeds, list(sources))


def _weights(step: Step) -> list[Array | None]:
    """The gradients that arrived, but random numbers where those would prove nothing."""
    arrived = [None if grad is None else grad.numpy() for grad in step.grads]
    given = [each for each in arrived if each is not None]
    useless = not any(each.any() for each in given) or not all(np.isfinite(g).all() for g in given)
    if not useless and not is_users(step.node):
        return arrived
    weights: list[Array | None] = []
    for grad, y, seed in zip(arrived, step.outputs, seeds_for(step.outputs, True), strict=True):
        if grad is not None and seed is not None:
            # The zeros that a dropout further on has made could hide the user's wrong elements.
            fill = useless | ((grad == 0) & np.isfinite(y.numpy()))
            size = 1 if useless else typical(grad)
            grad = np.where(fill, size * seed.numpy(), grad).astype(grad.dtype)
        weights.append(grad)
    return weights


def _cell(found: Finding, reason: str = "") -> Comparison:
    reason = reason or found.status
    status = {"flat": "by design", "random": "inconclusive", "elsewhere": "ok"}.get(reason, reason)
    trials = [each for each in found.trials if np.isfinite(each.measured)]
    if not trials:
        return Comparison(status, note=_REASONS.get(reason, ""))
    points = np.array([[each.claimed, each.measured] for each in trials]).T
    gap = float(np.abs(points[0] - points[1]).max())
    relative = float(np.nanmax([0, *[each.relative for each in trials]]))
    return Comparison(status, gap, relative, note=_REASONS.get(reason, ""), _points=points)


def _failure(found: Finding, probe: Probe) -> Comparison:
    """Element by element, if that shows it, so that the student sees how it is wrong."""
    if not probe.random:
        gradient = probe.operand.record()[1](probe.weights)
        places, slopes = probe.elements(gradient, found.step)
        cell = compare(gradient, slopes, 2e-3, places=places)
        if cell.status == "fail" and np.isfinite(slopes).all():
            return cell
    return _cell(found)
