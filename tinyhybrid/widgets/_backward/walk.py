"""Following the engine's reverse walk over a tape, and writing each step down."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import Any

from ..._core.autodiff.reverse import Place, gradients, place_of, vjp
from ..._core.observe import observing
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._files.progress import progress
from .._drawing.arrays import Array
from .._drawing.text import shortened
from .formula import SILENT, Scribe, Term, scalar_text


@dataclass(eq=False)
class BackwardStep:
    """One operator passes a gradient back: `grad_out` arrives at `node`, and `rule` applies.

    `saved`, `grad_in` and `total` have NumPy arrays by name: the forward values that it read,
    what it passes to each input, and what each has received so far. `iteration` has that of each
    loop around it.
    """

    node: str
    rule: str  # a line for each gradient passed on: `∂L/∂a = ∂L/∂c · b = 2 · 3 = 6`
    grad_out: Array
    saved: dict[str, Array]
    grad_in: dict[str, Array]
    total: dict[str, Array]
    iteration: tuple[int, ...] = ()
    _result: str = field(default="", repr=False)
    _operands: str = field(default="", repr=False)
    _parts: list[Part] = field(default_factory=list, repr=False)


@dataclass(eq=False)
class Part:
    """What one step passes to one operand."""

    name: str
    formula: str
    arithmetic: str  # the formula in numbers, if they are all scalars
    value: Array
    before: Array | None  # the running sum, if it is not the first to arrive
    after: Array


@dataclass(eq=False)
class Group:
    """The tape's nodes that the user knows as one operator."""

    node: str
    title: str
    iteration: tuple[int, ...] = ()


@dataclass(eq=False)
class _Passage:
    """The walk's way through one group, so far."""

    group: Group
    nodes: list[Any]
    scribe: Scribe
    result: str
    incoming: Tensor
    leaving: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # operand, and gradient


class Walk:
    """`groups` says which operator each node of the tape is part of; `name` names its values."""

    def __init__(self, groups: Mapping[Any, Group], name: Callable[[Tensor], str], head: str):
        self.groups, self.name, self.head = groups, name, head
        self.totals: dict[Place, Tensor] = {}  # the running sums, to be shown
        self.steps: list[BackwardStep] = []
        self.current = ""
        self._copies: dict[Any, Array] = {}
        self._passage: _Passage | None = None

    def run(self, nodes: Sequence[Any], heads: Sequence[Tensor], seeds: Sequence[Any]) -> None:
        ran = [node for node in reversed(nodes) if node.inputs]
        runs = [list(own) for _, own in groupby(ran, self.groups.__getitem__)]
        members = {node: own for own in runs for node in own}
        sources = [(node, index) for node in nodes for index in range(len(node.specs))]
        seeds = [seed if head.on_tape else None for head, seed in zip(heads, seeds, strict=True)]

        def step(node: Any, wanted: Sequence[bool], dys: Sequence[Any]) -> Sequence[Any]:
            if self._passage is None or self._passage.nodes is not members[node]:
                self._leave()
                self._enter(members[node])
                advance()
            return self._step(node, wanted, dys)

        with using(recording=False), progress("going back") as advance:
            for head, seed in zip(heads, seeds, strict=True):
                if seed is not None:
                    self._receive(head, seed)
            gradients(nodes, heads, seeds, sources, step=step)
            self._leave()

    def add_step(self, result: Tensor, dy: Tensor, leaving: Any, scribe: Scribe) -> None:
        """For a walk that another engine has made. `leaving` has each operand and its gradient."""
        node: Any = result.node
        self._write(self.groups[node], self.name(result), dy, leaving, scribe)
        self.steps[-1]._operands = shortened(
            ", ".join(filter(None, map(self.name, node.inputs))), 120
        )

    def slope(self, name: str) -> str:
        return f"∂{self.head}/∂{name}"

    def _receive(self, tensor: Tensor, grad: Tensor) -> Tensor | None:
        """Add to the running sum. Returns the sum as it was."""
        before = self.totals.get(place_of(tensor))
        self.totals[place_of(tensor)] = grad if before is None else before + grad
        return before

    def _enter(self, nodes: list[Any]) -> None:
        group, scribe = self.groups[nodes[0]], self._scribe(nodes)
        self.current = group.node
        arrived = [t for node in nodes for t in node.outputs if place_of(t) in self.totals]
        for tensor in arrived:  # a tensor of its own, since `add` hands one gradient to two
            own = self.totals[place_of(tensor)] = self.totals[place_of(tensor)].detached()
            scribe.note(own, Term(self.slope(self.name(tensor)), value=own))
        incoming = self.totals[place_of(arrived[0])]
        self._passage = _Passage(group, nodes, scribe, self.name(arrived[0]), incoming)

    def _step(self, node: Any, wanted: Sequence[bool], dys: Sequence[Any]) -> Sequence[Any]:
        """`vjp`, while a scribe notes what it computes."""
        assert self._passage is not None
        scribe, inside = self._passage.scribe, self._passage.nodes
        dys = [dy if dy is None else dy.detached() for dy in dys]
        for index, dy in enumerate(dys):
            if dy is not None:
                scribe.note(dy, scribe.term(self.totals.pop((node, index))))
        with observing(scribe):
            if node.op.joint_grad_rule is None:
                grads = vjp(node, wanted, dys)
            else:  # compiled, or the user's own code: it may read any of its inputs
                with using(observers=()):
                    grads = vjp(node, wanted, dys)
                read = Term("", list(map(scribe.term, node.inputs)), size=10**6)
                grads = [grad if grad is None else grad.detached() for grad in grads]
                for grad in grads:
                    scribe.note(grad, read)
            for tensor, grad in zip(node.inputs, grads, strict=False):
                if grad is not None and tensor.node in inside:
                    self._receive(tensor, grad)
                elif grad is not None:
                    self._passage.leaving.append((tensor, grad))
        return grads

    def _leave(self) -> None:
        passage, self._passage = self._passage, None
        if passage is None:
            return
        nodes, inside, scribe = passage.nodes, set(passage.nodes), passage.scribe
        self._write(passage.group, passage.result, passage.incoming, passage.leaving, scribe)
        given = [t for node in nodes[::-1] for t in node.inputs if t.node not in inside]
        names = [scribe.term(tensor).text for tensor in given]
        if len(nodes) > 1:  # the constants within a composite operator are its own business
            names = list(dict.fromkeys(filter(None, map(self.name, given))))
        self.steps[-1]._operands = shortened(", ".join(names), 120)

    def _scribe(self, nodes: list[Any]) -> Scribe:
        """One that knows the forward values. Those within an operator are t1, t2 and so on."""
        scribe, inside, inner = Scribe(), set(nodes), count(1)
        for node in reversed(nodes):
            for tensor in node.inputs:
                if tensor.node not in inside and (self.name(tensor) or tensor.size > 1):
                    name = self.name(tensor) or f"t{next(inner)}"
                    scribe.note(tensor, Term(name, value=tensor, is_saved=True))
            for tensor in node.outputs:
                if node.op.name in SILENT and not self.name(tensor):
                    term = scribe.term(node.inputs[0])
                else:
                    name = self.name(tensor) or f"t{next(inner)}"
                    term = Term(name, value=tensor, is_saved=True)
                scribe.note(place_of(tensor), term)
        return scribe

    def _write(self, group: Group, result: str, dy: Tensor, leaving: Any, scribe: Scribe) -> None:
        step = BackwardStep(group.node, "", dy.numpy(), {}, {}, {}, group.iteration, result)
        lines, uses = [], Counter[str]()
        for tensor, grad in leaving:
            term, name, value = scribe.term(grad), self.name(tensor), grad.numpy()
            saved = {each.text: self.kept(each.value) for each in term.saved()}
            formula, arithmetic = f"{group.title}_backward({self.slope(result)}", ""
            formula += "".join(f", {each}" for each in list(saved)[:4])
            formula += ", …)" if len(saved) > 4 else ")"
            if term.readable:
                formula = term.written()
                if all(each.size == 1 for each in (value, step.grad_out, *saved.values())):
                    arithmetic = term.written(numbers=True)
            before = self._receive(tensor, grad)
            after = step.total[name] = self.totals[place_of(tensor)].numpy()
            earlier = None if before is None else before.numpy()
            step._parts.append(Part(name, formula, arithmetic, value, earlier, after))
            step.saved |= saved
            step.grad_in[name] = step.grad_in[name] + value if uses[name] else value
            uses[name] += 1
            answer = scalar_text(value.item()) if value.size == 1 else ""
            sides = " = ".join(dict.fromkeys(filter(None, [formula, arithmetic, answer])))
            lines.append(f"{self.slope(name)} {'=' if before is None else '+='} {sides}")
        step.rule = "\n".join(lines) or "No gradient passes through it."
        self.steps.append(step)

    def kept(self, tensor: Any) -> Array:
        """A forward value. One that training could later overwrite is copied."""
        if tensor.node is not None and tensor.node.inputs:
            return tensor.numpy()
        if tensor not in self._copies:
            self._copies[tensor] = tensor.numpy().copy()
        return self._copies[tensor]
