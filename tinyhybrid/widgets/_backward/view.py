"""The backward stepper: the chain rule, one operator at a time, in real numbers."""

from __future__ import annotations

import inspect
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import FrameType
from typing import Any, ClassVar

import numpy as np

from ..._core.autodiff.reverse import place_of
from ..._core.errors import ArgumentError
from ..._core.origin import _user_frame
from ..._mxnet.frontend.handle import Handle
from .._diagram.boxes import Diagram
from .._diagram.folding import Box, Tree
from .._drawing import svg
from .._drawing.arrays import Array, norm, summary
from .._drawing.text import counted, number_text, op_title, shape_text, shortened
from .._network.arguments import MADE_UP, fill_in_numbers, require_flags
from .._network.capture import capture
from .._network.failure import failure_of
from .._network.foreign import is_onnx, is_torch_tensor, module_behind, pytorch
from .._network.look import aside
from .._network.model import Model
from .._network.nodes import Nodes
from .._reports.report import Report, Selection
from .formula import scalar_text
from .quiz import answers, by_operand
from .tapes import NetworkTape, Tape
from .walk import BackwardStep, Part

_MANY, _LISTED, _PRINTED = 200, 24, 24  # steps before going by block; steps in text; numbers


@dataclass(repr=False, eq=False)
class BackwardTrace(Report):
    """What `backward` returns: the `steps` of a backward pass, and by name the `grads` it gives.

    `first_nan` is the number, from 0, of the first step to pass on a NaN or an infinity.
    With `quiz`, each result is hidden until it has been guessed.
    """

    steps: list[BackwardStep] = field(default_factory=list)
    grads: dict[str, Array] = field(default_factory=dict)
    first_nan: int | None = None
    quiz: bool = False
    notes: list[str] = field(default_factory=list)
    _nodes: Nodes = field(default_factory=Nodes, init=False)
    _shown_by: dict[str, str] = field(default_factory=dict, init=False)  # a node's id, by name
    _scalars: dict[str, str] = field(default_factory=dict, init=False)  # forward values, by id
    _head: str = field(default="L", init=False)
    _model: Model | None = field(default=None, init=False)
    #: For each leaf of a tape, when its storage was last written: now, and at the time.
    _written: list[tuple[list[int], int]] = field(default_factory=list, init=False)
    _script: ClassVar[str] = "backward"

    def _outdated(self) -> str:
        if self._model is not None:
            return self._model.outdated()
        changed = any(now[0] != then for now, then in self._written)
        return "the arrays that it was recorded from have changed" if changed else ""

    def _load(self, tape: Tape | NetworkTape) -> None:
        self.steps, self._nodes, self._shown_by = tape.walk.steps, tape.nodes, tape.names.nodes
        self._head, totals = tape.walk.head, tape.walk.totals
        for name, tensor in tape.values.items():
            is_number = tensor.size == 1 and tensor.data is not None
            if is_number and not any(f.role == "body" for f in tape.nodes[name]._frames):
                self._scalars[name] = scalar_text(tensor.numpy().item())
            if tape.nodes[name].op in ("input", "parameter") and place_of(tensor) in totals:
                self.grads[name] = totals[place_of(tensor)].numpy()
        bad = (i for i, step in enumerate(self.steps) if not _finite(*step.grad_in.values()))
        self.first_nan = next(bad, None)
        heads = [each for each in tape.heads if each.dtype.kind == "f"]
        if sum(each.size for each in heads) > 1:
            self.notes.append("The result has several values, so this differentiates their sum.")
        if len(self.steps) > _MANY:
            self.notes.append(f"With over {_MANY} steps, it goes block by block.")
        if any(node.op == "hybridized" for node in tape.nodes.values()):
            self.notes.append("A hybridized block is one step. To go inside: w.backward(net, x).")
        self.verdict = self._judge()

    def _judge(self) -> str:
        if self.first_nan is not None:
            node = self.steps[self.first_nan].node
            return f"The gradient stops being finite at step {self.first_nan + 1}, in {node}."
        start = f"{counted(len(self.steps), 'step')} back from {self._head}"
        if self.quiz:
            return f"{start}: work out each gradient before you see it."
        if 0 < len(self.grads) <= 4 and all(each.size == 1 for each in self.grads.values()):
            found = [f"{self._slope(name)} = {_brief(each)}" for name, each in self.grads.items()]
            return f"{start}: {', '.join(found)}."
        return f"{start}, giving {counted(len(self.grads), 'gradient')}."

    def _parts(self, step: BackwardStep) -> list[Part]:
        return by_operand(step._parts) if self.quiz else step._parts

    def _slope(self, name: str) -> str:
        return f"∂{self._head}/∂{name}"

    def _status(self) -> str:
        return "fail" if self.error or self.first_nan is not None else ""

    def _resolve(self, name: str) -> str:
        return self._nodes[name].id

    def _rows(self) -> list[tuple[str, str]]:
        """A step's heading or nothing, and a line of its rule."""
        rows = []
        for number, step in enumerate(self.steps[:_LISTED], 1):
            rules = step.rule.splitlines()
            for position, part in enumerate(self._parts(step)[:6]):
                words = f"{self._slope(part.name)} = ?" if self.quiz else rules[position]
                if part.before is not None and part.after.size == 1 and not self.quiz:
                    words += f", making {_brief(part.after)}"
                rows.append(("" if position else f"{number}. {step.node}", words))
            rows += [] if step._parts else [(f"{number}. {step.node}", step.rule)]
        more = len(self.steps) - _LISTED
        return rows + [("", f"and {counted(more, 'more step')}")] * (more > 0)

    def _lines(self) -> list[str]:
        lines = [line for head, rule in self._rows() for line in (head, f"     {rule}") if line]
        return lines + self.notes

    @cached_property
    def _diagram(self) -> Diagram:
        nodes = Nodes(self._nodes)  # a number needs no shape beside it
        nodes.update({name: replace(nodes[name], shapes=[]) for name in self._scalars})
        tree = Tree(nodes, self._head)
        return _Annotated(tree, tree.opening(), self)

    def _box_of(self, name: str) -> str | None:
        number = self._diagram.holder.get(name)
        return None if number is None else self._diagram.boxes[number].id

    def _draw(self) -> svg.Drawing:
        notes = svg.notes(self.notes)
        if not self.steps:
            return notes
        graph = self._diagram.draw()
        rows = [(shortened(head, 40), shortened(rule, 110)) for head, rule in self._rows()]
        table = svg.table([[[(head, "name")], [(rule, "")]] for head, rule in rows])
        beside = svg.element("g", table.markup, transform=f"translate({graph.width + 16:.0f} 6)")
        size = graph.width + 16 + table.width, max(graph.height, table.height + 6)
        return svg.stacked(notes, svg.Drawing(graph.markup + beside, *size))

    def _payload(self) -> dict[str, Any]:
        if not self.steps:
            return {"notes": self.notes}
        return {
            "notes": self.notes,
            "svg": self._diagram.draw().svg(),
            "quiz": self.quiz,
            "first_nan": self.first_nan,
            "by_block": len(self.steps) > _MANY,
            "steps": [self._outline(step) for step in self.steps],
            "cards": [self._on_card(number) for number in range(min(len(self.steps), _MANY))],
        }

    def _outline(self, step: BackwardStep) -> list[Any]:
        """Its node, its box, its block, and the gradients that it puts on the graph."""
        box, sums = self._box_of(step.node), {step._result: step.grad_out, **step.total}
        labels = {}
        for name, total in sums.items():
            node = self._shown_by.get(name, "")
            number = self._diagram.holder.get(node)
            if number is not None and self._diagram.boxes[number].nodes[-1].id == node:
                labels[self._diagram.boxes[number].id] = _label(total)
        frames = self._nodes[step.node]._frames
        block = next((f.id for f in frames[::-1] if f.role != "layer"), box)
        return [step.node, box, f"{block} {step.iteration}", labels]

    def _on_card(self, number: int) -> dict[str, Any]:
        step = self.steps[number]
        node, parts = self._nodes[step.node], self._parts(step)
        return {
            "forward": f"{step._result} = {op_title(node.op)}({step._operands})",
            "iteration": step.iteration,
            "source": node.source and [node.source.place, node.source.code],
            "incoming": [self._slope(step._result), _shown(step.grad_out)],
            "saved": [[name, _shown(value)] for name, value in list(step.saved.items())[:8]],
            "parts": [self._part(each, step) for each in parts[:8]],
            "more": max(len(parts) - 8, 0),
        }

    def _part(self, part: Part, step: BackwardStep) -> dict[str, Any]:
        found = {"slope": self._slope(part.name), "value": _shown(part.value)}
        found |= {"formula": part.formula, "arithmetic": part.arithmetic}
        if part.before is not None:
            found |= {"before": _shown(part.before), "after": _shown(part.after)}
        return found | (answers(part, step.grad_out) if self.quiz else {})

    def _on_array(self, number: int, kind: str, position: int = 0) -> dict[str, Any]:
        step = self.steps[number]
        if kind == "incoming":
            return summary(step.grad_out)
        if kind == "saved":
            return summary(list(step.saved.values())[position])
        part = self._parts(step)[position]
        return summary(part.after if kind == "after" else part.value)


class _Annotated(Diagram):
    """Each box also shows its value, if that is one number, and its gradient."""

    def __init__(self, tree: Tree, opened: set[str], trace: BackwardTrace) -> None:
        super().__init__(tree, opened)
        self._trace, self._totals = trace, {}
        for step in trace.steps:
            for name, total in {step._result: step.grad_out, **step.total}.items():
                self._totals[trace._shown_by.get(name)] = total

    def _chips(self, box: Box) -> list[str]:
        name, chips = box.nodes[-1].id, []
        if name in self._trace._scalars:
            chips.append(f"= {self._trace._scalars[name]}")
        if name in self._totals:
            label = "∂ ?" if self._trace.quiz else _label(self._totals[name])
            chips.append(label.center(11))  # with room for the running sums
        return chips


def _finite(*arrays: Array) -> bool:
    return all(np.isfinite(each).all() for each in arrays)


def _brief(array: Array) -> str:
    return scalar_text(array.item()) if array.size == 1 else number_text(norm(array))


def _label(array: Array) -> str:
    return f"{'∂' if array.size == 1 else '‖∂‖'} {_brief(array)}"


def _shown(array: Array) -> dict[str, Any]:
    """A number, a small grid of numbers, or a shape and a norm."""
    if array.size == 1:
        return {"text": _brief(array), "number": float(array.item())}
    found: dict[str, Any] = {"text": f"{shape_text(array.shape)}, norm {_brief(array)}"}
    if 0 < array.size <= _PRINTED and array.ndim <= 2 and array.shape[-1] <= 6:
        found["grid"] = [list(map(scalar_text, row)) for row in np.atleast_2d(array).tolist()]
    return {**found, "shape": array.shape}


def backward(
    subject: Any,
    *inputs: Any,
    y: Any = None,
    loss: Any = None,
    quiz: bool = False,
    training: bool | None = None,
    **keywords: Any,
) -> BackwardTrace:
    """Step through the backward pass of a recorded array, or of a network on an input.

    No `.grad` is written and the tape is kept, so `loss.backward()` still works afterwards.

    Parameters
    ----------
    subject
        An array that was computed inside `autograd.record()`, a PyTorch tensor with a history, or
        a network as for `graph`.
    inputs, y, loss
        For a network: it goes back from `loss(subject(x), y)`, or from the output's sum.
    quiz
        Hide each result until it has been guessed.
    training
        For a network, the mode of Dropout and BatchNorm. By default True, or a module's own.
    keywords
        The network's own keyword arguments.
    """
    require_flags(quiz=quiz)
    trace = BackwardTrace(quiz=bool(quiz))
    trace._selection = Selection.of(subject)
    if is_torch_tensor(subject) or (
        isinstance(subject, Handle) and subject._tensor.data is not None
    ):
        if inputs or keywords or any(each is not None for each in (y, loss, training)):
            raise ArgumentError(
                "a recorded array has been computed already, so it takes no input, loss or mode",
                hint="Write w.backward(loss), or w.backward(net, x, y, loss=...).",
            )
        _from_tape(trace, subject)
    elif callable(subject) or isinstance(subject, (Handle, str, os.PathLike)) or is_onnx(subject):
        mode = True if training is None and module_behind(subject) is None else training
        _from_network(
            trace, capture(subject, inputs, y=y, loss=loss, training=mode, keywords=keywords)
        )
    else:
        raise ArgumentError(f"expected a recorded array or a network, not {subject!r:.60}")
    return trace


def _from_tape(trace: BackwardTrace, subject: Any) -> None:
    frame, tape, is_torch = _user_frame(), None, is_torch_tensor(subject)
    head = subject if is_torch else subject._tensor
    try:
        with aside():
            tape = (pytorch().TorchTape if is_torch else Tape)(head, _variables_of(frame))
            tape.go_back()
    except Exception as error:
        trace.error = failure_of(error, tape.walk.current if tape else "")
        error.__traceback__ = None  # its frames hold the tape
        if tape is None and ("a second time" in str(error) if is_torch else head.node is not None):
            hint = "Call w.backward(loss) before loss.backward(), or pass it retain_graph=True."
            trace.error.hint = hint
    if tape is not None:
        trace._load(tape)
        leaves = [t for name, t in tape.values.items() if not tape.nodes[name].is_op]
        trace._written = [(each.written, each.written[0]) for each in leaves]
    if trace.error is not None:
        place = f"Backward stops at {trace.error.node}" if tape else "There is no tape to walk"
        trace.verdict = f"{place}: {trace.error.message.rstrip('.')}."
        trace.notes += trace.error._notes()


def _variables_of(frame: FrameType) -> dict[str, Any]:
    own = frame.f_locals
    found = {**frame.f_globals, **own}
    if frame.f_code.co_flags & inspect.CO_OPTIMIZED and type(own) is dict:
        own.clear()  # before Python 3.13 it is a copy, which would keep a deleted network alive
    return found


def _from_network(trace: BackwardTrace, model: Model) -> None:
    trace.error, trace.notes, trace._nodes = model.error, list(model.notes), model.nodes
    trace._model = model
    if model.error is None and model.lacks_input:
        trace.verdict = "No input seen yet: w.backward(net, x)."
    elif model.error is None and (failure := model.backward_failure()):
        trace.error = failure
    elif model.error is None:
        fill_in_numbers(model)
        trace.notes += [MADE_UP] * bool(model.no_values)
        run = NetworkTape(model)
        trace._load(run)
        trace.error = run.reported_failure()
    if trace.error is not None:
        trace.verdict = model.where_it_stops(trace.error)
        trace.notes += trace.error._notes()
