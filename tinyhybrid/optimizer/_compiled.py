"""One program that updates every parameter in place.

An optimiser's rule is ordinary operator code. Traced and fused, it becomes one pass over each
parameter's memory. The learning rate and the like are read from a small input array, so they
can change at every step without compiling again.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import ops
from .._core.assign import assign
from .._core.compiler.call import Executable
from .._core.compiler.pipeline import compiling
from .._core.node import tick
from .._core.spec import FLOAT32, FLOAT64, INT64, Spec
from .._core.state import state, using
from .._core.tensor import Tensor, from_numpy
from .._core.trace import trace_function
from .._cpu.launch import is_native
from .._mxnet.frontend.all_or_nothing import uninterrupted
from ._sparse import sparse_step

if TYPE_CHECKING:
    from ._base import Optimizer

#: A parameter's weight, its gradient, and then its state.
Slot = tuple[Tensor, ...]
Table = list[dict[str, float]]
_MOST_PROGRAMS = 256
#: If the set of parameters keeps changing, a program for each set would cost more to compile than
#: it ever saves. After a few, each parameter gets its own, until a set has lasted for some steps.
_FREE_PROGRAMS, _STEPS_TO_SETTLE = 2, 64
_SMALL = 1 << 15  # numbers. Up to here, holding back Ctrl-C would be much of a step's time.


def apply_rule(optimizer: Optimizer, numbers: dict[str, Tensor], slot: Slot) -> list[Tensor]:
    """The new weight and state. Half precision is widened for the arithmetic."""
    dtype = FLOAT64 if slot[0].dtype == FLOAT64 else FLOAT32
    n = SimpleNamespace(**{name: ops.astype(each, dtype) for name, each in numbers.items()})
    weight, grad, *kept = [ops.astype(tensor, dtype) for tensor in slot]
    if len(kept) > optimizer._state_size():  # the first is the weight's float32 copy
        results = optimizer._rule(n, up_to_date(kept[0], slot[0]), grad, *kept[1:])
        results = [results[0], *results]
    else:
        results = optimizer._rule(n, weight, grad, *kept)
    return [
        ops.astype(new, old.dtype) for new, old in zip(results, slot[:1] + slot[2:], strict=True)
    ]


def up_to_date(master: Tensor, weight: Tensor) -> Tensor:
    """A weight's float32 copy, but the weight itself wherever that was set or loaded since."""
    follows = ops.equal(ops.astype(master, weight.dtype), weight)
    return ops.where(follows, master, ops.astype(weight, master.dtype))


class Update:
    """The step of some parameters, prepared once and taken many times: each wholly, or not at all.

    `leaves` are the places on the tape whose gradients a step uses up.
    """

    def __init__(self, optimizer: Optimizer, slots: dict[Any, Slot], leaves: Sequence[Any]) -> None:
        self._optimizer, self._progress, self._leaves = optimizer, optimizer._progress, leaves
        alike: dict[tuple[int, float, float], list[Any]] = {}
        for index in slots:
            count = self._progress.counts.get(index, optimizer.begin_num_update)
            alike.setdefault((count, *self._factors(index)), []).append(index)
        #: Parameters with equal counts and factors share one row of numbers.
        self._rows = [(indices, *kind[1:]) for kind, indices in alike.items()]
        row_of = {index: row for row, indices in enumerate(alike.values()) for index in indices}

        self._sparse: list[tuple[int, Slot]] = []
        by_device: dict[Any, list[tuple[int, Slot]]] = {}
        for index, slot in slots.items():
            dense = all(tensor.spec.stype == "default" for tensor in slot)
            work = by_device.setdefault(slot[0].device, []) if dense else self._sparse
            work.append((row_of[index], slot))
        self._work, self._steps_apart = list(by_device.values()), 0
        self._choose_programs(
            apart=len(optimizer._programs) >= _FREE_PROGRAMS * max(len(by_device), 1)
        )

    def _choose_programs(self, apart: bool) -> None:
        works = [[each] for work in self._work for each in work] if apart else self._work
        self._programs = [_Program(self._optimizer, work) for work in works]
        only = self._programs[0] if len(self._programs) == 1 and not self._sparse else None
        self._single_call = only if only and only.is_one_short_call else None

    def __call__(self, batch_size: float, num_update: int) -> None:
        """Take the step whose number, for the schedule, is `num_update`."""
        if state.recording:
            with using(recording=False):
                return self(batch_size, num_update)
        optimizer, counts, times, table = self._optimizer, self._progress.counts, [], []
        rate, decay = self._rate_and_decay(num_update)
        for indices, lr_mult, wd_mult in self._rows:
            t = counts.get(indices[0], optimizer.begin_num_update) + 1
            numbers = optimizer._numbers(t, rate * lr_mult, decay * wd_mult)
            numbers["rescale"] /= batch_size
            times.append((indices, t))
            table.append(numbers)

        program = self._single_call
        if program is None or state.observers:
            self._steps_apart += 1
            if self._steps_apart == _STEPS_TO_SETTLE:
                self._choose_programs(apart=False)
            rule, lazy = partial(apply_rule, optimizer), getattr(optimizer, "lazy_update", False)
            writes = [sparse_step(rule, table[row], slot, lazy) for row, slot in self._sparse]
            with uninterrupted():
                for each in self._programs:
                    each(table)
                for write in writes:
                    write()
                return self._note_step(times, num_update, rate)
        runs = program.runs.item()
        try:
            program(table)
            return self._note_step(times, num_update, rate)
        except BaseException:  # Ctrl-C comes before the one call, or after it
            if program.runs.item() != runs:
                for tensor in program.changed:
                    tensor.written[0] = tick()
                self._note_step(times, num_update, rate)
            raise

    def _factors(self, index: Any) -> tuple[float, float]:
        return self._optimizer._factors(index)

    def _rate_and_decay(self, num_update: int) -> tuple[float, float]:
        optimizer, schedule = self._optimizer, self._optimizer.lr_scheduler
        return optimizer.lr if schedule is None else schedule(num_update), optimizer.wd

    def _note_step(self, times: list[tuple[list[Any], int]], num_update: int, rate: float) -> None:
        progress = self._progress
        progress.num_update, progress.rate = num_update, rate
        vars(self._optimizer)["_progress"] = progress  # its `__setattr__` would slow every step
        counts = progress.counts
        for indices, t in times:
            for index in indices:
                counts[index] = t
        for leaf in self._leaves:
            leaf.fresh = False


class _Program:
    """Updates dense slots of one device, each with its row of a table. It counts its `runs`."""

    def __init__(self, optimizer: Optimizer, work: list[tuple[int, Slot]]) -> None:
        self._rows = list(dict.fromkeys(row for row, _ in work))  # the only ones that it reads
        rows, work = len(self._rows), [(self._rows.index(row), slot) for row, slot in work]
        tensors = [tensor for _, slot in work for tensor in slot]
        self.changed = [tensor for _, slot in work for tensor in slot[:1] + slot[2:]]
        device, names = tensors[0].device, list(optimizer._numbers(1, 1, 1))
        wide = any(tensor.dtype == FLOAT64 for tensor in tensors)
        self._table_spec = Spec((rows, len(names)), FLOAT64 if wide else FLOAT32)
        counter = from_numpy(np.zeros(1, INT64), device)

        def update(table: Tensor, runs: Tensor, *symbols: Tensor) -> Sequence[Tensor]:
            numbers = [
                {name: _cell(table, row, column) for column, name in enumerate(names)}
                for row in range(rows)
            ]
            remaining = iter(symbols)
            for row, real in work:
                slot = tuple(next(remaining) for _ in real)
                results = apply_rule(optimizer, numbers[row], slot)
                for target, value in zip(slot[:1] + slot[2:], results, strict=True):
                    assign(target, value)
            if device.kind == "cpu":  # only there is a step ever a single call
                assign(runs, runs + 1)
            return ()

        specs = [self._table_spec, counter.spec, *[tensor.spec for tensor in tensors]]
        key = optimizer._form(), device, *specs, *[(row, len(slot)) for row, slot in work]
        if key not in optimizer._programs:
            with compiling(device):
                graph, captured = trace_function(update, specs)
            if len(optimizer._programs) >= _MOST_PROGRAMS:
                del optimizer._programs[next(iter(optimizer._programs))]
            optimizer._programs[key] = Executable(graph, device, in_place=True), captured
        self._executable, captured = optimizer._programs[key]
        self._device, self._tensors = device, (counter, *tensors, *captured)
        self._latest: tuple[Table, tuple[Tensor, ...]] = [], ()
        self.runs = counter.data
        small = sum(slot[0].size for _, slot in work) <= _SMALL
        self.is_one_short_call = is_native(self._executable.forward_only()) and small

    def __call__(self, table: Table) -> None:
        if table != self._latest[0]:
            values = np.array(
                [list(table[row].values()) for row in self._rows], self._table_spec.dtype
            )
            numbers = Tensor(self._table_spec, self._device, self._device.backend.upload(values))
            self._latest = table, (numbers, *self._tensors)
        self._executable.run(self._latest[1], False)


def _cell(table: Tensor, row: int, column: int) -> Tensor:
    return ops.reshape(
        ops.slice_(table, starts=(row, column), steps=(1, 1), shape=(1, 1)), shape=()
    )
