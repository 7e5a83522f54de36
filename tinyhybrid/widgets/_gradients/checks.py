"""Checking one eager backward pass against another way of getting the same gradients.

A check reruns each operator alone, on the reference's inputs and incoming gradient, so that an
error made further back cannot count against it.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..._core.spec import FLOAT16
from .._drawing.arrays import Array
from .._network.model import Model
from .comparison import Comparison, Divergence, compare, worst_of
from .reference import Reference


class Check:
    """One column of the table. Subclasses say how the other side computes."""

    def __init__(self, name: str, run: Reference) -> None:
        self.name, self.run, self.model = name, run, run.model
        self.cells: dict[str, Comparison] = {}
        self.divergence: Divergence | None = None
        half = any(t.dtype == FLOAT16 for step in run.steps for t in step.outputs)
        self.tolerance = 5e-2 if half else 1e-3

    def blame(self, name: str, phase: str, note: str = "", compiler_pass: str = "") -> None:
        if self.divergence is None:
            source = self.model.nodes[name].source
            self.divergence = Divergence(name, phase, self.name, source, note, compiler_pass)

    def note(self, name: str, cell: Comparison) -> None:
        """A node in a loop keeps its worst iteration."""
        self.cells[name] = worst_of([self.cells.get(name, cell), cell])

    def behind(self, names: Iterable[str]) -> set[str]:
        """The nodes whose gradient comes through one of these."""
        nodes, pending, found = self.model.nodes, list(names), set[str]()
        while pending:
            node = nodes[pending.pop()]
            loops = [
                frame.id for frame in node._frames if frame.id in nodes and frame.role == "body"
            ]
            new = {*node.inputs, *node._results, *loops} - found
            found |= new
            pending += new
        return found

    def inherits(self, name: str) -> bool:
        """Has its gradient come through a node that fails?"""
        return name in self.behind(n for n, cell in self.cells.items() if cell.status == "fail")


class Supplied(Check):
    """Gradients that the user worked out, by the name of a parameter, an input or a node."""

    def __init__(self, name: str, run: Reference, given: dict[str, Array]) -> None:
        super().__init__(name, run)
        self.given = given

    def check(self) -> None:
        run, steps = self.run, {step.id: step for step in self.run.steps}
        order = {name: number for number, name in enumerate(backward_order(self.model))}
        for name in sorted(self.given, key=order.__getitem__):
            step, given = steps[name], self.given[name]
            like = step.outputs[0]
            ours = (
                run.gradient[step]
                if step in run.gradient
                else run.kept(step.grads, step.outputs)[0]
            )
            if given.shape == like.shape:
                cell = run.compare(like, run.brief(given), ours, self.tolerance, run.floor / 10)
            elif ours.shape == like.shape:
                cell = compare(given, ours, self.tolerance, run.floor / 10)
            else:
                cell = Comparison("fail", note=f"its shape is {given.shape}, not {like.shape}")
            if cell.status == "fail" and self.inherits(name):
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
