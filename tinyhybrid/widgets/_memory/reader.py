"""Reading buffers off the programs that the compiler makes."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from ..._core.compiler.call import Executable
from ..._core.compiler.schedule import _rounded
from ..._core.jit.stages import Stages
from ..._core.observe import Observer, observing
from ..._core.ops import with_epilogue
from ..._core.program import Instruction, Program
from .._drawing.text import op_title
from .._network import programs
from .._network.model import Model

if TYPE_CHECKING:
    from .view import MemoryPlan


@dataclass(eq=False)
class Buffer:
    """A value of a `shape` that step `first` writes, and that is needed until step `last`.

    It takes `nbytes` from `offset` on. `kind` says why it is there, and `node` whose it is.
    """

    node: str
    offset: int
    nbytes: int
    first: int
    last: int
    kind: str  # "temporary", "scratch", "saved", "gradient" or "output"
    shape: tuple[int, ...] = ()


class Reader(Observer):
    """Fills in a plan from the programs that the compiler makes."""

    def __init__(self, plan: MemoryPlan, model: Model) -> None:
        self.plan, self.model, self._nodes = plan, model, programs.by_origin(model)

    def program(self, program: Program) -> None:
        self._latest = program  # those of loop bodies come before that of the whole

    def read(self) -> None:
        plan, model = self.plan, self.model
        executable = programs.compiled(model.graph, model.graph.inputs, model)
        if isinstance(executable, Stages):
            name = op_title(executable.node.op.name)
            plan.notes.append(f"From {name} on, memory is sized at run time, and is not shown.")
            executable = executable.before
        if not isinstance(executable, Executable):
            plan.notes.append("Sparse arrays are sized at run time, so nothing is planned.")
            return
        with observing(self):
            call = model.training and programs.recorded(executable, programs.learning(model))
            if not call:
                executable.forward_only()
            outputs = len(executable.specs)
            kinds = ["output"] * outputs + ["saved"] * (len(self._latest.outputs) - outputs)
            held, floor = self._add(kinds, 0)
            if call:
                plan.backward_from = len(plan.steps)
                call.prepare(programs.flowing(executable))
                seeds = self._seeds(executable, floor)
                floor += sum(_rounded(each.nbytes) for each in seeds)
                held += seeds + self._add(["gradient"] * len(self._latest.outputs), floor)[0]
        for each in held:  # the tape keeps what it saved until the whole backward pass is done
            each.last = len(plan.steps) - 1

    def _seeds(self, executable: Executable, floor: int) -> list[Buffer]:
        """The gradients of the outputs, which the backward pass starts from."""
        seeds, step = [], len(self.plan.steps) - (not self._latest.instructions)
        for spec in [each for each in executable.specs if each.dtype.kind == "f" and step >= 0]:
            seeds.append(Buffer("output", floor, spec.nbytes, step, step, "gradient", spec.shape))
            floor += _rounded(spec.nbytes)
        self.plan.buffers += seeds
        return seeds

    def _add(self, kinds: list[str], floor: int) -> tuple[list[Buffer], int]:
        """Lay the latest program out above `floor`. Returns its outputs, and where they end."""
        plan, program = self.plan, self._latest
        sizes = [_rounded(spec.nbytes) for spec in program.outputs]
        starts = list(accumulate(sizes, initial=floor))  # of each output, and then of the arena
        reserved = starts[-1] + program.arena_bytes
        owners: dict[Any, Buffer] = {}
        before = len(plan.buffers)
        for step, each in enumerate(program.instructions, len(plan.steps)):
            kernels_node, values_node = self._add_step(each)
            for tensor in each.node.inputs:
                while (
                    tensor not in owners
                    and tensor.node
                    and tensor.node.inputs
                    and programs.is_view(tensor.node)
                ):
                    tensor = tensor.node.inputs[0]
                if tensor in owners:
                    owners[tensor].last = step
            written = [*zip(each.node.outputs, each.outputs, strict=True), (None, each.scratch)]
            for result, operand in written:
                if operand is not None and (base := operand.base - len(program.inputs)) >= 0:
                    kind = [*kinds, "scratch" if result is None else "temporary"][base]
                    spec, offset = operand.spec, starts[base] + operand.offset
                    name = kernels_node if result is None else values_node
                    owners[result] = Buffer(name, offset, spec.nbytes, step, step, kind, spec.shape)
                    plan.buffers.append(owners[result])
        if reserved > plan.peak:
            plan.peak, plan.totals = reserved, {}
            for held in [b for b in plan.buffers if b.kind not in ("temporary", "scratch")]:
                plan.totals[held.kind] = plan.totals.get(held.kind, 0) + _rounded(held.nbytes)
            plan.totals["temporary"] = reserved - sum(plan.totals.values())
        return [each for each in plan.buffers[before:] if each.kind in kinds], starts[-1]

    def _add_step(self, instruction: Instruction) -> tuple[str, str]:
        """Returns the node whose kernel it is, and the node whose value it writes.

        They differ for an epilogue: the product's own result is never stored.
        """
        node = instruction.node
        last = node.attrs["body"].nodes[-1] if node.op is with_epilogue else node
        owner, source = (self._nodes.get(each.origin) for each in (node, last))
        self.plan.steps.append(f"{owner.id}: {node.op.name}" if owner else node.op.name)
        name = owner.id if owner else node.op.name
        return name, source.id if source else name
