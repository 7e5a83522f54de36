"""The columns of the compiler, of another device and of PyTorch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from ..._core.compiler import pipeline
from ..._core.device import Device
from ..._core.graph import Graph, NodeRule, Tensors, reapply
from ..._core.jit import jit_graph
from ..._core.ops import stop_gradient
from ..._files.progress import tracked
from .._drawing.arrays import Array
from .._network.look import copied
from .._network.nodes import bodies_of
from .._network.programs import retrace
from .._network.run import (
    MaybeTensors,
    Step,
    carry_back,
    fresh_arguments,
    replaying,
)
from .checks import Check
from .comparison import Comparison, compare, worst_of
from .projection import HUGE
from .reference import Reference, Results, Runner, alone, largest

_MOST_ROUNDING = 0.5  # of the largest element: rounding can tip a ReLU, and so move one a lot
_UNEXPLAINED = "every operator agrees on its own, but the whole differs by more than rounding does"


def _by_reader(graph: Graph, wanted: list[bool], device: Device) -> Iterator[Graph]:
    """`graph`; or, if one huge shared weight is wanted, graphs in which one reader each learns."""
    weights = list(compress(graph.inputs, wanted))
    weight = weights[0] if len(weights) == 1 else None
    readers = [node for node in graph.nodes if weight in node.inputs]
    if weight is None or len(readers) < 2 or weight.size <= HUGE or weight in graph.outputs:
        yield graph
        return

    def rule(reader: Any, node: Any, inputs: Tensors) -> Tensors:
        pairs = zip(node.inputs, inputs, strict=True)
        held = [stop_gradient(x) if old is weight and node is not reader else x for old, x in pairs]
        return reapply(node, tuple(held))

    for reader in readers:
        yield retrace(graph, [x.spec for x in graph.inputs], device, partial(rule, reader))


class Against(Check):
    """Another engine that runs graphs: the compiler, another device, or a `rule` for each node."""

    def __init__(
        self, name: str, run: Reference, device: Device | None = None, rule: NodeRule = reapply
    ) -> None:
        super().__init__(name, run)
        self._rule = rule
        self.device, self.compiled = device or self.model.device, device is None

    def check(self) -> None:
        whole = self._whole(self.model.graph, self.run.seeds)
        self.run.release(self.run.arguments)
        outputs = [t.numpy() for t in self.run.outputs]
        same_values = self._agree(outputs, whole[0])
        grads = dict(zip(self.run.steps, whole[1], strict=False))
        found: dict[str, list[str]] = {"forward": [], "backward": []}
        for step in tracked(self.run.operators(), f"checking against {self.name}"):
            if phase := self._local(step):
                found[phase].append(step.id)
        found["forward"].reverse()  # a value goes wrong first near the input
        for phase, names in found.items():
            for name in names:
                self.blame(name, phase, self.cells[name].note)
        differing = []
        for step, ours in self.run.gradient.items():
            limits = self.tolerance, self.run.floor
            cell = self.run.compare(step.outputs[0], ours, grads[step], *limits)
            self.cells[step.id] = cell
            differing += [cell] * (cell.status == "fail")
        if (differing or not same_values) and self.divergence is None and self.compiled:
            self._try_passes("backward" if same_values else "forward")
        for cell in differing:
            small = (cell.max_rel or 0) < _MOST_ROUNDING
            cell.status = (
                "inherited" if self.divergence else "rounding" if small else "inconclusive"
            )
            cell.note = "" if self.divergence or small else _UNEXPLAINED

    def _engine(self, graph: Graph) -> Runner:
        if self.compiled:
            return jit_graph(graph, patience=0)
        return partial(graph.evaluate, rule=self._rule)

    def _moved(self, tensors: MaybeTensors) -> list[Any]:
        return [
            t if t is None or t.device is self.device else copied(t, self.device) for t in tensors
        ]

    def _whole(self, graph: Graph, seeds: MaybeTensors, eager: bool = False) -> Results:
        """The outputs, and the gradient of each input. Those of a large network come in parts."""
        wanted = [each.node is not None for each in self.run.arguments]
        parts: list[list[Array]] = [[] for _ in wanted]
        for group in self.run.groups(wanted):
            for part in _by_reader(graph, group, self.model.device):
                self.run.release(self.run.arguments)
                with replaying(self.model, self.device, self.model.draws):
                    fresh = fresh_arguments(self.model, self._moved(self.model.arguments))
                    pairs = list(zip(fresh, group, strict=True))
                    given = tuple(x if want else x.detached() for x, want in pairs)
                    outputs = part.evaluate(given) if eager else self._engine(part)(given)
                    like = list(compress(given, group))
                    found = self.run.kept(carry_back(outputs, self._moved(seeds), like), like)
                outputs = tuple(each.detached() for each in outputs)
                for own, grad in zip(compress(parts, group), found, strict=True):
                    own.append(grad)
        return [out.numpy() for out in outputs], [
            sum(own[1:], own[0]) if own else np.zeros(0) for own in parts
        ]

    def _agree(self, first: list[Array], second: list[Array], floor: float = 1e-6) -> bool:
        pairs = zip(first, second, strict=True)
        return all(compare(a, b, self.tolerance, floor).status == "ok" for a, b in pairs)

    def _local(self, step: Step) -> str:
        """Returns the phase in which the step differs, if it does."""
        graph = alone(step)
        reference = self.run.locally(step, graph.evaluate, step.inputs, step.grads)
        other = self.run.locally(
            step, self._engine(graph), self._moved(step.inputs), self._moved(step.grads)
        )
        incoming = largest([grad.numpy() for grad in step.grads if grad is not None])
        floor = 1e-4 * max(incoming, largest(reference[1]))
        outputs = zip(reference[0], other[0], strict=True)
        values = worst_of([compare(a, b, self.tolerance, 1e-6) for a, b in outputs])
        inputs = zip(step.inputs, reference[1], other[1], strict=True)
        grads = worst_of([self.run.compare(*each, self.tolerance, floor) for each in inputs])
        phase, cell = ("forward", values) if values.status == "fail" else ("backward", grads)
        if cell.status == "fail" and bodies_of(step.node) and self.inherits(step.id):
            self.cells[step.id] = replace(cell, status="inherited")
            return ""
        self.note(step.id, cell)
        return phase if cell.status == "fail" else ""

    def _differs_up_to(self, count: int) -> bool:
        """Do the first `count` nodes, compiled together, differ by more than rounding could?"""
        graph, nodes = self.model.graph, self.model.graph.nodes[:count]
        read = {tensor for node in graph.nodes[count:] for tensor in node.inputs}.union(
            graph.outputs
        )
        steps: dict[Any, Step] = {step.node: step for step in self.run.steps}
        ends = [t for node in nodes for t in node.outputs if t in read]
        seeds = [steps[tensor.node].grads[tensor.index] for tensor in ends]
        part = Graph(graph.inputs, nodes, tuple(ends))
        ours, theirs = (self._whole(part, seeds, eager) for eager in (True, False))
        pairs = zip(ours[1], theirs[1], strict=True)
        return not self._agree(ours[0], theirs[0]) or any(
            not np.linalg.norm(a - b) <= 0.05 * np.linalg.norm(a) + self.run.floor * a.size**0.5
            for a, b in pairs
            if a.dtype.kind == "f" and np.isfinite(a).all()
        )

    def _try_passes(self, phase: str) -> None:
        """Each operator is right alone. Is it a pass, and at which node does it go wrong?"""
        nodes = self.model.graph.nodes
        if not self._differs_up_to(len(nodes)):
            return
        low, high, guilty = 0, len(nodes), ""
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if self._differs_up_to(middle) else (middle, high)
        for each in tracked(pipeline.SIMPLIFY + pipeline.FINISH, "trying each pass"):
            with pipeline.passes_off(each.name):
                if not guilty and not self._differs_up_to(high):
                    guilty = each.name
        name = self.model.of[nodes[high - 1]].id
        note = f"it is right without the {guilty} pass" if guilty else "it is right on its own"
        self.cells[name] = Comparison("fail", note=note)
        self.blame(name, phase, note, guilty)
