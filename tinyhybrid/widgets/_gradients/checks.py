"""Checking one eager backward pass against another way of getting the same gradients.

Each check looks twice. End to end, it compares the gradients of the inputs and parameters.
Locally, it reruns each operator alone on the reference's inputs and incoming gradient, so that
an error made further back cannot count against it.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.graph import Graph, Tensors
from ..._core.node import GraphNode
from ..._core.spec import FLOAT16
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._core.trace import placeholder
from .._drawing.arrays import Array
from .._network.look import copied
from .._network.model import Model
from .._network.nodes import bodies_of
from .._network.run import MaybeTensors, Run, Step, carry_back, leaf, replaying
from .comparison import Comparison, Divergence, compare, worst_of

Runner = Callable[[Tensors], Tensors]
Results = tuple[list[Array], list[Array]]  # the outputs, and the gradient of each input
SECONDS = 10.0  # of work for each check; what is left after that is "not checked"
_ITERATIONS = 3  # of each operator in a loop: the last, the first, and one between


def arrays_of(tensors: MaybeTensors, like: Sequence[Tensor]) -> list[Array]:
    """No gradient is a gradient of zero."""
    pairs = zip(tensors, like, strict=True)
    return [np.zeros(x.shape, x.dtype) if t is None else t.numpy() for t, x in pairs]


def largest(arrays: Sequence[Array]) -> float:
    return max((float(np.abs(a[np.isfinite(a)]).max(initial=0)) for a in arrays), default=0.0)


def alone(node: GraphNode, inputs: Sequence[Tensor]) -> Graph:
    """A graph of this one node."""
    symbols = tuple(placeholder(tensor.spec) for tensor in inputs)
    fields = node.op, symbols, node.attrs, node.specs, node.device, node.origin
    only = GraphNode(*fields, training=node.training)
    return Graph(symbols, (only,), only.outputs)


class Check:
    """One column of the table. Subclasses say how the other side computes."""

    def __init__(self, name: str, run: Run) -> None:
        self.name, self.run, self.model = name, run, run.model
        self.cells: dict[str, Comparison] = {}
        self.divergence: Divergence | None = None
        self.entries = [step for step in run.steps[: len(run.arguments)] if step.outputs[0].node]
        self._deadline = time.thread_time() + SECONDS
        half = any(t.dtype == FLOAT16 for step in run.steps for t in step.outputs)
        self.tolerance = 5e-2 if half else 1e-3

    @property
    def out_of_time(self) -> bool:
        return time.thread_time() > self._deadline

    def operators(self) -> list[Step]:
        """The steps that a gradient passes through, last first."""
        by_id: dict[str, list[Step]] = {}
        for step in self.run.steps:
            flows = any(grad is not None for grad in step.grads)
            if flows and any(tensor.node for tensor in step.inputs):
                by_id.setdefault(step.id, []).append(step)
        chosen = {
            steps[int(index)]
            for steps in by_id.values()
            for index in np.linspace(0, len(steps) - 1, _ITERATIONS)
        }
        steps = [step for step in reversed(self.run.steps) if step in chosen]
        return sorted(steps, key=lambda step: bool(bodies_of(step.node)))  # a body before its loop

    def blame(self, name: str, phase: str, note: str = "", compiler_pass: str = "") -> None:
        if self.divergence is None:
            source = self.model.nodes[name].source
            self.divergence = Divergence(name, phase, self.name, source, note, compiler_pass)

    def note(self, name: str, cell: Comparison) -> None:
        """A node in a loop keeps its worst iteration."""
        known = self.cells.get(name)
        if known is None or known.status == "not checked":
            self.cells[name] = cell
        elif cell.status != "not checked":
            self.cells[name] = worst_of([known, cell])

    def before(self, *statuses: str) -> set[str]:
        """The nodes whose gradient has come through one with such a status."""
        nodes = self.model.nodes
        pending = [name for name, cell in self.cells.items() if cell.status in statuses]
        found: set[str] = set()
        while pending:
            node = nodes[pending.pop()]
            loops = [
                frame.id for frame in node._frames if frame.id in nodes and frame.role == "body"
            ]
            new = {*node.inputs, *node._results, *loops} - found
            found |= new
            pending += new
        return found

    def locally(self, step: Step, runner: Runner, inputs: Sequence[Tensor], seeds: Any) -> Results:
        """Run one step again, forward and back, on inputs of its own."""
        with replaying(self.model, inputs[0].device, step.draws):
            with using(
                training=self.model.training if step.node.training is None else step.node.training
            ):
                pairs = zip(inputs, step.inputs, strict=True)
                leaves = tuple(leaf(copied(new), old.node is not None) for new, old in pairs)
                outputs = runner(leaves)
            grads = carry_back(outputs, seeds, leaves)
        return [out.numpy() for out in outputs], arrays_of(grads, leaves)


class Supplied(Check):
    """Gradients that the user worked out, by the name of a parameter, an input or a node."""

    def __init__(self, name: str, run: Run, given: dict[str, Array]) -> None:
        super().__init__(name, run)
        self.given = given

    def check(self) -> None:
        steps = {step.id: step for step in self.run.steps}
        order = {name: number for number, name in enumerate(backward_order(self.model))}
        for name in sorted(self.given, key=order.__getitem__):
            reference = arrays_of(steps[name].grads, steps[name].outputs)[0]
            cell = compare(self.given[name], reference, self.tolerance, 1e-7)
            if cell.status == "fail" and name in self.before("fail"):
                cell.status = "inherited"
            self.cells[name] = cell
            if cell.status == "fail":
                self.blame(name, "backward", cell.note)


def backward_order(model: Model) -> list[str]:
    """Every node, in the order in which its gradient is found: parameters after their operator."""
    order: dict[str, None] = {}
    for node in reversed(model.nodes.values()):
        if node.op != "parameter":
            order[node.id] = None
            order.update(
                (n, None)
                for n in node.inputs
                if model.nodes[n].op == "parameter" and not node.subgraphs
            )
    return [*order, *[name for name in model.nodes if name not in order]]
