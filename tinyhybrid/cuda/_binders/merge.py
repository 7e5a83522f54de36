"""Joining neighbouring kernels that go element by element, such as slice, fused and concat.

Even an empty kernel takes a microsecond or two, which is most of what a step of a recurrent layer
or an optimiser costs. The compiler's fusion stops at anything that moves numbers, and at a change
of shape; this goes on from there.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from ..._core.program import Operand
from ..._core.spec import FLOAT16
from .._launch import Call, Step
from .elementwise import Access, Work, Writer, definition, kernel_source, step_for
from .plan import step as new_step

# A kernel's arguments must fit in 4,096 bytes.
_MOST_ACCESSES, _MOST_LAYOUTS, _MOST_SIDE_BY_SIDE = 128, 16, 32
_SMALL = 2**18  # elements. Beside more work than this, starting a kernel costs little.


class _Use(NamedTuple):
    operand: Operand
    access: Access
    writes: bool

    @property
    def place(self) -> tuple[Any, ...] | None:
        """Equal for two uses in which every thread has the same element, which is its alone."""
        base, offset, spec = self.operand
        return (base, offset, spec.dtype) if self.access.position == "i" else None

    def overlaps(self, other: _Use, inputs: int) -> bool:
        if self.operand.base != other.operand.base:  # a caller may pass one array twice
            return self.operand.base < inputs and other.operand.base < inputs
        (start, end), (other_start, other_end) = self._bytes(), other._bytes()
        return start < other_end and other_start < end

    def _bytes(self) -> tuple[int, int]:
        offset, size = self.operand.offset, self.operand.spec.dtype.itemsize
        return offset + self.access.first * size, offset + (self.access.last + 1) * size


def merged(steps: Iterable[Step | Call], inputs: int) -> Iterator[Step | Call]:
    """The same work in fewer steps. The first `inputs` bases may share memory with each other."""
    steps = _grouped(steps, partial(_may_follow, inputs), _one_after_another)
    return _grouped(steps, partial(_is_independent, inputs), _side_by_side)


def _grouped(
    steps: Iterable[Any], may_join: Callable[..., bool], join: Callable[..., Step]
) -> Iterator[Step | Call]:
    group: list[Any] = []
    for step in steps:
        if group and not (
            _is_mergeable(group[0]) and _is_mergeable(step) and may_join(group, step)
        ):
            yield join(group) if len(group) > 1 else group[0]
            group = []
        group.append(step)
    if group:
        yield join(group) if len(group) > 1 else group[0]


def _uses(step: Any) -> list[_Use]:
    reads, writes = step.work.reads, step.work.writes
    flags = [False] * len(reads) + [True] * len(writes)
    return list(map(_Use, step.arguments, reads + writes, flags))


def _is_mergeable(step: Step | Call) -> bool:
    """A float16 is rounded as it is stored, so it cannot be handed on in a register."""
    return (
        isinstance(step, Step)
        and step.work is not None
        and all(
            isinstance(use.operand, Operand) and use.operand.spec.dtype != FLOAT16
            for use in _uses(step)
        )
    )


def _clashes(inputs: int, group: list[Step], step: Step) -> Iterator[tuple[_Use, _Use]]:
    """The pairs of uses whose order matters."""
    new = _uses(step)
    for a in (use for member in group for use in _uses(member)):
        yield from ((a, b) for b in new if (a.writes or b.writes) and a.overlaps(b, inputs))


def _fit(steps: list[Step]) -> bool:
    accesses = [each for step in steps for each in step.work.reads + step.work.writes]
    layouts = sum(isinstance(each.position, bytes) for each in accesses)
    return len(accesses) <= _MOST_ACCESSES and layouts <= _MOST_LAYOUTS


def _may_follow(inputs: int, group: list[Step], step: Step) -> bool:
    """Threads cannot wait for each other, so none may touch what another writes."""
    return (
        step.work.count == group[0].work.count
        and _fit([*group, step])
        and all(a.place and a.place == b.place for a, b in _clashes(inputs, group, step))
    )


def _is_independent(inputs: int, group: list[Step], step: Step) -> bool:
    return (
        max(step.work.count, group[0].work.count) <= _SMALL
        and len(group) < _MOST_SIDE_BY_SIDE
        and _fit([*group, step])
        and not any(_clashes(inputs, group, step))
    )


def _side_by_side(group: list[Step]) -> Step:
    """One kernel whose first threads do the first step, the next threads the second, and so on."""
    functions: dict[str, None] = {}
    parts: dict[tuple[str, ...], str] = {}  # the name for each different text
    parameters, arguments, threads = [], [], 0
    body = ["int i = thread_number();"]
    for n, step in enumerate(group):
        operands = [use.operand for use in _uses(step)]
        writer = Writer(step.work, [operand.spec.dtype for operand in operands])
        name = parts.setdefault((*writer.parameters, *writer.lines), f"part{len(parts)}")
        part = definition(
            f"__device__ inline void {name}", [*writer.parameters, "int i"], writer.lines
        )
        functions |= writer.functions | {part: None}
        own = [f"{parameter}_{n}" for parameter in writer.parameters]
        passed = ", ".join(parameter.split()[-1].lstrip("*") for parameter in own)
        body.append(f"if (0 <= i && i < count_{n}) return {name}({passed}, i);")
        body.append(f"i -= (count_{n} + 31) & ~31;")  # whole warps
        threads += step.work.count + 31 & ~31
        parameters += own
        arguments += [*operands, *writer.layouts, step.work.count]
    source = kernel_source("side_by_side", functions, parameters, body)
    return new_step(source, "side_by_side", threads, *arguments)


def _one_after_another(group: list[Step]) -> Step:
    """One kernel that loads, does each step's work in registers, and then stores."""
    keyed = [[(use.place or use, use) for use in _uses(step)] for step in group]
    loads: dict[Any, _Use] = {}
    stores: dict[Any, _Use] = {}
    for key, use in (each for uses in keyed for each in uses):
        if use.writes:
            stores[key] = use
        elif key not in stores:
            loads[key] = use

    def compute(writer: Any, loaded: Any) -> list[Any]:
        values = dict(zip(loads, loaded, strict=True))
        for step, uses in zip(group, keyed, strict=True):
            results = step.work.compute(writer, [values[k] for k, use in uses if not use.writes])
            values.update(zip([k for k, use in uses if use.writes], results, strict=True))
        return [values[key] for key in stores]

    reads, writes = (tuple(use.access for use in each.values()) for each in (loads, stores))
    operands = [use.operand for use in (*loads.values(), *stores.values())]
    return step_for(Work(group[0].work.count, reads, writes, compute), "merged", operands)
