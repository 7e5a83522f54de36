"""A compiled graph: a flat list of kernel calls whose operands already have their addresses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from .device import Launch
from .node import GraphNode
from .spec import Spec


class Operand(NamedTuple):
    """`offset` bytes into a base. The bases are the inputs, the outputs, and last the arena."""

    base: int
    offset: int
    spec: Spec


class Instruction(NamedTuple):
    """One launch. If it has a `scratch` size, it may use that many bytes of the arena."""

    launch: Launch
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    scratch: Operand | None
    node: GraphNode


@dataclass(frozen=True, eq=False)
class Program:
    """Running one only means allocating the outputs and the arena, and going down the list."""

    inputs: tuple[Spec, ...]
    outputs: tuple[Spec, ...]
    arena_bytes: int
    instructions: tuple[Instruction, ...]
    inputs_may_overlap: bool = True
