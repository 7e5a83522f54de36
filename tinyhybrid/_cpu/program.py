"""Running a program in several steps, as is needed if some instruction runs in Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .._core.device import Launch
from .._core.errors import Error
from .._core.ops.source import Array
from .._core.program import Instruction, Operand, Program
from .._core.spec import Spec
from .launch import is_native, replay_launch

#: Runs part of a program, given its bases.
Step = Callable[[list[Array]], Any]


def load_in_steps(program: Program, allocate: Callable[[Spec], Array]) -> Launch:
    runs = itertools.groupby(program.instructions, lambda each: is_native(each.launch) or id(each))
    return launch_steps(program, steps_of(program, [list(run) for _, run in runs]), allocate)


def _made(program: Program) -> tuple[Spec, ...]:
    return (*program.outputs, Spec((program.arena_bytes,), np.dtype("uint8")))


def steps_of(program: Program, runs: Sequence[Sequence[Instruction]]) -> list[Step]:
    """Each run is some native instructions, or one that needs Python."""
    return [
        replay_launch(run, program.inputs, _made(program), 0).run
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
