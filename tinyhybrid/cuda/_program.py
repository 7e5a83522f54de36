"""Running a compiled program on a card: as one CUDA graph, unless some instruction needs Python."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from .._core.device import Launch
from .._core.errors import Error
from .._core.program import Instruction, Operand, Program
from .._core.spec import Spec
from ._binders.merge import merged
from ._card import Card
from ._launch import BYTE, Call, Kernels, Step, moved
from ._memory import DeviceArray


def load_program(card: Card, program: Program) -> Launch:
    if all(map(_is_kernels, program.instructions)):
        return _WholeProgram(card, program)

    made = (*program.outputs, Spec((program.arena_bytes,), BYTE))
    parts: list[Kernels | Instruction] = []
    for kernels, run in itertools.groupby(program.instructions, _is_kernels):
        instructions = list(run)
        if kernels:
            parts.append(Kernels(card, _merged(program, instructions), as_graph=True))
        else:
            parts += instructions

    def launch(inputs: Sequence[DeviceArray]) -> tuple[DeviceArray, ...]:
        bases = [*inputs, *map(card.empty, made)]
        for part in parts:
            if isinstance(part, Kernels):
                with card:
                    part.run([base.address for base in bases])
            else:
                _run_in_python(card, part, bases)
        return tuple(bases[len(inputs) : -1])

    return launch


class _WholeProgram(Kernels):
    def __init__(self, card: Card, program: Program) -> None:
        steps = _merged(program, program.instructions)
        super().__init__(card, steps, program.outputs, program.arena_bytes, as_graph=True)
        self._written = {out.base for each in program.instructions for out in each.outputs}

    def __call__(self, inputs: Sequence[DeviceArray]) -> tuple[DeviceArray, ...]:
        """A batch such as `data[i : i + 32]` has a new address each time, which no graph would
        match. A copy of it gets one of the pool's few."""
        inputs = list(inputs)
        for base, array in enumerate(inputs) if self._as_graph else ():
            if array.block and array.address != array.block.address and base not in self._written:
                inputs[base] = self.card.copy(array)
        return super().__call__(inputs)


def _is_kernels(instruction: Instruction) -> bool:
    return isinstance(instruction.launch, Kernels)


def _merged(program: Program, instructions: Sequence[Instruction]) -> Iterator[Step | Call]:
    return merged(_steps(instructions), len(program.inputs) if program.inputs_may_overlap else 0)


def _steps(instructions: Sequence[Instruction]) -> Iterator[Step | Call]:
    for each in instructions:
        launch: Any = each.launch
        homes: Any = [*each.inputs, *each.outputs, each.scratch or Operand(0, 0, Spec((0,), BYTE))]
        yield from moved(launch.steps, homes, each.node.origin)


def _run_in_python(card: Card, instruction: Instruction, bases: Sequence[DeviceArray]) -> None:
    def view(operand: Operand) -> DeviceArray:
        base, spec = bases[operand.base], operand.spec
        return DeviceArray(base.block, base.address + operand.offset, spec.shape, spec.dtype)

    try:
        results = instruction.launch(list(map(view, instruction.inputs)))
    except Error as error:
        if not error.op and not isinstance(error, IndexError):  # which knows its own origin
            error.origin = instruction.node.origin or error.origin
        raise
    for operand, result in zip(instruction.outputs, results, strict=True):
        card.write(view(operand), result)
