"""The columns of the compiler and of another device."""

from __future__ import annotations

import random as python_random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..._compiler import pipeline
from ..._compiler.function import Function
from ..._core.device import Device
from ..._core.graph import Graph
from ..._core.observe import Observer, observing
from ..._core.op import Composite
from ..._core.tensor import Tensor
from ..._core.tree import flatten, unflatten
from ..._formats.progress import tracked
from ..._frontend.handle import Handle
from .._drawing.arrays import Array
from .._network.look import copied
from .._network.nodes import bodies_of
from .._network.run import (
    MaybeTensors,
    Run,
    Step,
    carry_back,
    fresh_arguments,
    replaying,
    statistics_kept,
)
from .checks import Check, Results, Runner, alone, arrays_of, largest
from .comparison import Comparison, compare, worst_of


class Against(Check):
    """Another engine that runs graphs: the compiler, or another device."""

    def __init__(self, name: str, run: Run, device: Device | None = None) -> None:
        super().__init__(name, run)
        self.device, self.compiled = device or self.model.device, device is None
        self._floor = 1e-5 * largest(
            [g.numpy() for s in self.entries for g in s.grads if g is not None]
        )

    def check(self) -> None:
        whole = self._whole(self.model.graph, self.run.seeds)
        outputs = [t.numpy() for t in self.run.outputs]
        same_values = self._agree(outputs, whole[0])
        grads = dict(zip(self.run.steps, whole[1], strict=False))
        found: dict[str, list[str]] = {"forward": [], "backward": []}
        for step in tracked(self.operators(), f"checking against {self.name}"):
            if self.out_of_time:
                self.note(step.id, Comparison("not checked"))
            elif phase := self._local(step):
                found[phase].append(step.id)
        found["forward"].reverse()  # a value goes wrong first near the input
        for phase, names in found.items():
            for name in names:
                self.blame(name, phase, self.cells[name].note)
        differing = []
        for step in self.entries:
            reference = arrays_of(step.grads, step.outputs)[0]
            cell = compare(reference, grads[step], self.tolerance, self._floor)
            self.cells[step.id] = cell
            differing += [cell] * (cell.status == "fail")
        if (differing or not same_values) and self.divergence is None and self.compiled:
            self._try_passes("backward" if same_values else "forward")
        for cell in differing:
            cell.status = "inherited" if self.divergence else "rounding"

    def _engine(self, graph: Graph) -> Runner:
        if self.compiled:
            return Function(graph)
        return graph.evaluate

    def _moved(self, tensors: MaybeTensors) -> list[Any]:
        return [
            t if t is None or t.device is self.device else copied(t, self.device) for t in tensors
        ]

    def _whole(self, graph: Graph, seeds: MaybeTensors, eager: bool = False) -> Results:
        with replaying(self.model, self.device, self.model.draws):
            arguments = fresh_arguments(self.model, self._moved(self.model.arguments))
            outputs = graph.evaluate(arguments) if eager else self._engine(graph)(arguments)
            grads = carry_back(outputs, self._moved(seeds), arguments)
        return [out.numpy() for out in outputs], arrays_of(grads, arguments)

    def _agree(self, first: list[Array], second: list[Array], floor: float = 1e-6) -> bool:
        pairs = zip(first, second, strict=True)
        return all(compare(a, b, self.tolerance, floor).status == "ok" for a, b in pairs)

    def _local(self, step: Step) -> str:
        """Returns the phase in which the step differs, if it does."""
        graph = alone(step.node, step.inputs)
        reference = self.locally(step, graph.evaluate, step.inputs, step.grads)
        other = self.locally(
            step, self._engine(graph), self._moved(step.inputs), self._moved(step.grads)
        )
        incoming = largest([grad.numpy() for grad in step.grads if grad is not None])
        floors = 1e-6, 1e-4 * max(incoming, largest(reference[1]))
        values, grads = (
            worst_of([compare(a, b, self.tolerance, floor) for a, b in zip(*sides, strict=True)])
            for floor, *sides in zip(floors, reference, other, strict=True)
        )
        phase, cell = ("forward", values) if values.status == "fail" else ("backward", grads)
        if cell.status == "fail" and step.id in self.before("fail") and bodies_of(step.node):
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
            not np.linalg.norm(a - b) <= 0.05 * np.linalg.norm(a) + self._floor * a.size**0.5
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


def python_differs(run: Run) -> str:
    """The node, if any, at which the network's own eager code and its trace give other values.

    That is so if the code asks whether it is being traced, or draws from NumPy's generator.
    """
    model = run.model
    if not callable(model.subject) or isinstance(model.subject, Handle) or model.eager_only:
        return ""
    watcher = _Outputs()
    arrays, structure = flatten((model.inputs, model.labels), Handle)
    again = replaying(model, model.device, model.draws, model.training)
    with statistics_kept(model), again, observing(watcher):
        np.random.random(), python_random.random()  # the trace had these numbers
        fresh = [array._wrap(copied(array._tensor)) for array in arrays]
        outputs = [out._tensor.numpy() for out in model.call(*unflatten(structure, fresh))]
    ours = [out.numpy() for out in run.outputs]
    if len(ours) == len(outputs) and all(
        compare(a, b, 1e-3, 1e-6).status == "ok" for a, b in zip(ours, outputs, strict=True)
    ):
        return ""
    steps = [step for step in run.steps if step.inputs and not step.iteration and step.outputs]
    for step in steps:
        value = step.outputs[0].numpy()
        seen = watcher.values.get(step.node.op, [])
        if not bodies_of(step.node) and all(
            compare(value, each, 1e-4).status != "ok" for each in seen
        ):
            return step.id
    return steps[-1].id if steps else run.steps[0].id


class _Outputs(Observer):
    def __init__(self) -> None:
        self.values: dict[Any, list[Array]] = {}

    def op(self, op: Any, inputs: Any, attrs: Any, outputs: Sequence[Tensor]) -> None:
        if outputs and isinstance(op, Composite):
            self.values.setdefault(op, []).append(outputs[0].numpy())
