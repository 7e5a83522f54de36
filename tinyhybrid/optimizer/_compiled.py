"""One program that updates every parameter in place.

An optimiser's rule is ordinary operator code. Traced and fused, it becomes one pass over each
parameter's memory. The learning rate and the like are read from a small input array, so they
can change at every step without compiling again.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core import ops
from .._core.assign import assign
from .._core.compiler.call import Executable
from .._core.compiler.pipeline import compiling
from .._core.device import Device
from .._core.node import tick
from .._core.spec import FLOAT32, FLOAT64, INT64, Spec
from .._core.state import state, using
from .._core.tensor import Tensor, fresh_tensor, from_numpy
from .._core.trace import trace_function
from .._cpu.launch import is_native
from .._mxnet.frontend.all_or_nothing import uninterrupted
from ._sparse import sparse_step

if TYPE_CHECKING:
    from ._base import Optimizer

#: A parameter's weight, its gradient, and then its state.
Slot = tuple[Tensor, ...]
Table = list[dict[str, float]]
#: Parts, each with the number of its row in a table.
Work = list[tuple[int, "Part"]]
_MOST_PROGRAMS = 256
#: If the set of parameters keeps changing, a program for each set would cost more to compile than
#: it ever saves. After a few, or at a step that skips some parameters, each parameter gets its
#: own, until a set has lasted for some steps.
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


class Part:
    """One parameter's share of a step. It stays the same, whichever others step beside it.

    `factors` are those on the learning rate and the weight decay.
    """

    def __init__(self, index: Any, slot: Slot, factors: tuple[float, float]) -> None:
        self.index, self.slot, self.factors = index, slot, factors
        self.device, self.specs = slot[0].device, tuple([tensor.spec for tensor in slot])
        self.is_dense = all([spec.stype == "default" for spec in self.specs])
        self.program: _Program | None = None  # for this parameter alone


class Update:
    """The step of some parameters, prepared once and taken many times: each wholly, or not at all.

    `leaves` are the places on the tape whose gradients a step uses up. `skips_some` says that
    other parameters got no gradient this time, so the next step may well have another set.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        parts: Sequence[Part],
        leaves: Sequence[Any] = (),
        skips_some: bool = False,
    ) -> None:
        self._optimizer, self._progress, self._leaves = optimizer, optimizer._progress, leaves
        counts, begin = self._progress.counts, optimizer.begin_num_update
        #: Parameters with equal counts and factors share one row of numbers.
        self._rows: list[tuple[list[Any], float, float]] = []
        self._dense: dict[Device, Work] = {}
        self._sparse: Work = []
        row_of: dict[Any, int] = {}
        for part in parts:
            row = row_of.setdefault((counts.get(part.index, begin), part.factors), len(row_of))
            if row == len(self._rows):
                self._rows.append(([], *part.factors))
            self._rows[row][0].append(part.index)
            work = self._dense.setdefault(part.device, []) if part.is_dense else self._sparse
            work.append((row, part))
        has_enough = len(optimizer._programs) >= _FREE_PROGRAMS * len(self._dense)
        self._choose_programs(may_compile=not (skips_some or has_enough))

    def _choose_programs(self, may_compile: bool) -> None:
        """One for each device, if that exists or may be made. Else one for each parameter."""
        optimizer = self._optimizer
        calls: list[tuple[_Program, Sequence[int]]] = []  # with the rows that each reads
        for work in self._dense.values():
            rows: dict[int, int] = {}
            whole = [(rows.setdefault(row, len(rows)), part) for row, part in work]
            if len(work) > 1 and (may_compile or _key(optimizer, whole) in optimizer._programs):
                calls.append((_Program(optimizer, whole), list(rows)))
                continue
            for row, part in work:
                part.program = part.program or _Program(optimizer, [(0, part)])
                calls.append((part.program, (row,)))
        only = calls[0][0] if len(calls) == 1 and not self._sparse else None
        single_call = only if only and only.is_one_short_call else None
        left = _STEPS_TO_SETTLE if len(calls) > len(self._dense) else math.inf
        self._calls, self._single_call, self._steps_to_settle = calls, single_call, left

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
            return self._step_in_several_calls(table, times, num_update, rate)
        runs = program.runs.item()
        try:
            program.run(table)
            return self._note_step(times, num_update, rate)
        except BaseException:  # Ctrl-C comes before the one call, or after it
            if program.runs.item() != runs:
                for tensor in program.changed:
                    tensor.written[0] = tick()
                self._note_step(times, num_update, rate)
            raise

    def _step_in_several_calls(self, table: Table, *note: Any) -> None:
        self._steps_to_settle -= 1
        if self._steps_to_settle <= 0:
            self._choose_programs(may_compile=True)
        optimizer = self._optimizer
        rule, lazy = partial(apply_rule, optimizer), getattr(optimizer, "lazy_update", False)
        writes = [sparse_step(rule, table[row], part.slot, lazy) for row, part in self._sparse]
        with uninterrupted():
            for program, rows in self._calls:
                program.run([table[row] for row in rows])
            for write in writes:
                write()
            self._note_step(*note)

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
    """Updates dense parts on one device, each with its row of a table. It counts its `runs`."""

    def __init__(self, optimizer: Optimizer, work: Work) -> None:
        slots = [part.slot for _, part in work]
        tensors = [tensor for slot in slots for tensor in slot]
        self.changed = [tensor for slot in slots for tensor in slot[:1] + slot[2:]]
        device, programs, key = tensors[0].device, optimizer._programs, _key(optimizer, work)
        counter = from_numpy(np.zeros(1, INT64), device)
        if key not in programs:
            compiled = _compile(optimizer, work)
            if len(programs) >= _MOST_PROGRAMS:
                del programs[next(iter(programs))]
            programs[key] = compiled
        self._executable, self._table_spec, captured = programs[key]
        self._device, self._tensors = device, (counter, *tensors, *captured)
        self._latest: tuple[Table, tuple[Tensor, ...]] = [], ()
        self.runs = counter.data
        small = sum(slot[0].size for slot in slots) <= _SMALL
        self.is_one_short_call = is_native(self._executable.forward_only()) and small

    def run(self, table: Table) -> None:
        if table != self._latest[0]:
            spec, device = self._table_spec, self._device
            cells: list[float] = []
            for row in table:
                cells += row.values()
            values = device.backend.upload(np.fromiter(cells, spec.dtype, len(cells)))
            self._latest = table, (fresh_tensor(spec, device, values), *self._tensors)
        self._executable.run(self._latest[1], False)


def _key(optimizer: Optimizer, work: Work) -> tuple[Any, ...]:
    """All that `_compile` depends on."""
    return optimizer._form(), work[0][1].device, *[(row, part.specs) for row, part in work]


def _compile(optimizer: Optimizer, work: Work) -> tuple[Executable, Spec, Sequence[Tensor]]:
    """Also returns the Spec of its table, which is flat, and the tensors that it captured."""
    device, names = work[0][1].device, list(optimizer._numbers(1, 1, 1))
    rows, specs = 1 + max(row for row, _ in work), [x for _, part in work for x in part.specs]
    wide = any(spec.dtype == FLOAT64 for spec in specs)
    table_spec = Spec((rows * len(names),), FLOAT64 if wide else FLOAT32)

    def update(table: Tensor, runs: Tensor, *symbols: Tensor) -> Sequence[Tensor]:
        numbers = [
            {name: _cell(table, at) for at, name in enumerate(names, row * len(names))}
            for row in range(rows)
        ]
        remaining = iter(symbols)
        for row, part in work:
            slot = tuple(next(remaining) for _ in part.slot)
            results = apply_rule(optimizer, numbers[row], slot)
            for target, value in zip(slot[:1] + slot[2:], results, strict=True):
                assign(target, value)
        if device.kind == "cpu":  # only there is a step ever a single call
            assign(runs, runs + 1)
        return ()

    with compiling(device):
        graph, captured = trace_function(update, [table_spec, Spec((1,), INT64), *specs])
    return Executable(graph, device, in_place=True), table_spec, captured


def _cell(table: Tensor, position: int) -> Tensor:
    return ops.reshape(ops.slice_(table, starts=(position,), steps=(1,), shape=(1,)), shape=())
