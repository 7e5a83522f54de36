"""Running a program on the CPU: as one native call, unless some instruction needs Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from .._core.device import Launch
from .._core.errors import BoundsError, Error
from .._core.ops.source import Array
from .._core.program import Instruction, Operand, Program
from .._core.spec import Spec
from . import machine
from .registry import Call, native_launch

#: Runs part of a program, given its bases.
Step = Callable[[list[Array]], Any]


def is_native(launch: Launch) -> bool:
    return machine.native is not None and isinstance(launch, machine.native.Launch)


def load_program(program: Program, allocate: Callable[[Spec], Array]) -> Launch:
    if machine.native and all(is_native(each.launch) for each in program.instructions):
        may_stop = program.inputs_may_overlap  # else it updates them in place, all or none
        return _replay(
            program.instructions, program.inputs, program.outputs, program.arena_bytes, may_stop
        )

    runs = itertools.groupby(program.instructions, lambda each: is_native(each.launch) or id(each))
    return launch_steps(program, steps_of(program, [list(run) for _, run in runs]), allocate)


def _made(program: Program) -> tuple[Spec, ...]:
    return (*program.outputs, Spec((program.arena_bytes,), np.dtype("uint8")))


def steps_of(program: Program, runs: Sequence[Sequence[Instruction]]) -> list[Step]:
    """Each run is some native instructions, or one that needs Python."""
    return [
        _replay(run, program.inputs, _made(program), 0).run
        if is_native(run[0].launch)
        else partial(_run_in_python, run[0])
        for run in runs
    ]


def launch_steps(
    program: Program, steps: Sequence[Step], allocate: Callable[[Spec], Array]
) -> Launch:
    made = _made(program)

    def launch(inputs: Sequence[Array]) -> tuple[Array, ...]:
        bases = [*inputs, *map(allocate, made)]
        for step in steps:
            step(bases)
        return tuple(bases[len(inputs) : -1])

    return launch


def _replay(
    instructions: Sequence[Instruction],
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    arena: int,
    may_stop: bool = True,
) -> Any:
    """Encode the instructions for `replay.pxi`. The arena is that kernel's scratch memory."""
    code = [len(instructions), int(may_stop)]
    launches: list[Any] = [instruction.launch for instruction in instructions]
    for each, launch in zip(instructions, launches, strict=True):
        operands = each.inputs + each.outputs + ((each.scratch,) if each.scratch else ())
        code += [launch.kernel, launch.params_address, len(operands)]
        code += [number for operand in operands for number in operand[:2]]
    whole = native_launch(Call(machine.native.REPLAY, code, arena, launches), inputs, outputs)
    whole.explain = _bad_index
    return whole


def _bad_index(inputs: Sequence[Array]) -> NoReturn:
    raise BoundsError("an index is out of range")


def _run_in_python(instruction: Instruction, bases: list[Array]) -> None:
    def view(operand: Operand) -> Array:
        spec, offset = operand.spec, operand.offset if operand.spec.size else 0
        return np.ndarray(spec.shape, spec.dtype, bases[operand.base], offset)

    try:
        results = instruction.launch([view(operand) for operand in instruction.inputs])
    except Error as error:
        if not error.op and instruction.node.origin is not None:
            error.origin = instruction.node.origin
        raise
    for operand, result in zip(instruction.outputs, results, strict=True):
        view(operand)[...] = result
