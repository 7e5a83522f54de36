"""Joining neighbouring kernels that go element by element, such as slice, fused and concat.

Even an empty kernel takes a microsecond or two, which is most of what a step of a recurrent layer
costs. The compiler's fusion stops at anything that moves numbers; this goes on from there.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..._core.program import Operand
from ..._core.spec import FLOAT16
from .._launch import Call, Step
from .elementwise import Access, Work, step_for

_MOST_ACCESSES, _MOST_LAYOUTS = 64, 16  # a kernel's arguments must fit in 4,096 bytes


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
    """The same work in fewer steps. The first `inputs` bases are the caller's arrays."""
    group: list[Step] = []
    for step in steps:
        mergeable = isinstance(step, Step) and _is_mergeable(step)
        if group and not (mergeable and _may_join(group, step, inputs)):
            yield _joined(group)
            group = []
        if mergeable:
            group.append(step)  # type: ignore[arg-type]
        else:
            yield step
    if group:
        yield _joined(group)


def _uses(step: Any) -> list[_Use]:
    reads, writes = step.work.reads, step.work.writes
    flags = [False] * len(reads) + [True] * len(writes)
    return list(map(_Use, step.arguments, reads + writes, flags))


def _is_mergeable(step: Step) -> bool:
    """A float16 is rounded as it is stored, so it cannot be handed on in a register."""
    return step.work is not None and all(
        isinstance(use.operand, Operand) and use.operand.spec.dtype != FLOAT16
        for use in _uses(step)
    )


def _may_join(group: list[Any], step: Any, inputs: int) -> bool:
    """Threads cannot wait for each other, so none may touch what another writes."""
    if step.work.count != group[0].work.count:
        return False
    earlier, new = [use for member in group for use in _uses(member)], _uses(step)
    layouts = {use.access.position for use in earlier + new}
    if len(earlier + new) > _MOST_ACCESSES or len(layouts) > _MOST_LAYOUTS:
        return False
    return not any(
        (a.writes or b.writes) and not (a.place and a.place == b.place) and a.overlaps(b, inputs)
        for a in earlier
        for b in new
    )


def _joined(group: list[Any]) -> Step:
    """One kernel that loads, does each step's work in registers, and then stores."""
    if len(group) == 1:
        return group[0]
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
