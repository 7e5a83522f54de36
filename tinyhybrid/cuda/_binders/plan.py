"""How kernels attach to a primitive."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ..._core.device import Launch
from ..._core.op import Primitive
from ..._core.program import Operand
from ..._core.spec import DType, Spec
from .._card import Card
from .._compile import KERNELS, Source
from .._launch import Call, Step, aligned

BLOCK = 256  # as in `common.cuh`
_MOST_ARGUMENT_BYTES = 4096

C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "int16": "short",
    "int32": "int",
    "int64": "long long",
    "uint8": "unsigned char",
    "uint16": "unsigned short",
    "uint32": "unsigned",
    "uint64": "unsigned long long",
    "float16": "Half",
    "float32": "float",
    "float64": "double",
}


class NoKernel(Exception):
    """The host has to do it. The message, if any, continues "has no CUDA kernel"."""


class Plan:
    """Collects the launches for one primitive with one set of Specs."""

    def __init__(self, card: Card, scratch_base: int) -> None:
        self.card, self._scratch_base = card, scratch_base
        self.steps: list[Step | Call] = []
        self.scratch = 0

    def temporary(self, spec: Spec) -> Operand:
        offset, self.scratch = self.scratch, self.scratch + aligned(spec.nbytes)
        return Operand(self._scratch_base, offset, spec)

    def launch(self, *launch: Any, parts: int = 1, work: Any = None) -> None:
        """Add a step. The arguments are those of `step`."""
        self.steps.append(step(*launch, parts=parts, work=work))


def step(
    source: Source, name: str, threads: int, *arguments: Any, parts: int = 1, work: Any = None
) -> Step:
    """Start at least `threads` threads, `parts` times. A Python integer becomes an `int`."""
    packed = tuple(map(_packed, arguments))
    size = sum(len(each) + 7 & ~7 if isinstance(each, bytes) else 8 for each in packed)
    if size > _MOST_ARGUMENT_BYTES:
        raise NoKernel(" for so many operands")
    return Step(source, name, (-(-threads // BLOCK), parts, 1), (BLOCK, 1, 1), packed, work=work)


def ints(*numbers: int) -> bytes:
    if any(abs(number) >= 2**31 for number in numbers):
        raise NoKernel(" for sizes beyond 32 bits")
    return struct.pack(f"{len(numbers)}i", *numbers)


def _packed(argument: Any) -> Any:
    if isinstance(argument, np.generic):
        return argument.tobytes()
    return ints(argument) if isinstance(argument, int) else argument


@functools.cache
def kernel_file(name: str, dtype: DType, **constants: int) -> Source:
    """A file of `kernels/` for one element type. The types and constants share its first line."""
    element = C_TYPES[dtype.name]
    front = f"typedef {element} T; typedef {'double' if dtype.kind == 'f' else element} Total; "
    front += "".join(f"constexpr int {key} = {value}; " for key, value in constants.items())
    return Source(name, front + (KERNELS / name).read_text("utf-8"))


#: `binder(plan, *inputs, *outputs, **attrs)` adds launches to the plan, or raises `NoKernel`.
Binder = TypeVar("Binder", bound=Callable[..., None])
BINDERS: dict[Primitive, tuple[Callable[..., None], bool]] = {}
#: Primitives that must wait for the card in the middle. `bind(card, *input_specs)` is a `Launch`.
WAITING: dict[Primitive, Callable[..., Launch]] = {}


def kernel(*ops: Primitive, takes_half: bool = False) -> Callable[[Binder], Binder]:
    """Offer kernels for `ops`. Unless it `takes_half`, the binder gets float16 as float32.

    It sees no empty arrays, except among the parts of a concatenation.
    """

    def register(binder: Binder) -> Binder:
        BINDERS.update(dict.fromkeys(ops, (binder, takes_half)))
        return binder

    return register
