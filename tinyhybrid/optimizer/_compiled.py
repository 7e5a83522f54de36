"""One program that updates every parameter in place.

An optimiser's rule is ordinary operator code. Traced and fused, it becomes one pass over each
parameter's memory. The learning rate and the like are read from a small input array, so they
can change at every step without compiling again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _ops as ops
from .._compiler.call import Executable, compiling
from .._core.assign import assign
from .._core.spec import FLOAT32, FLOAT64, Spec
from .._core.state import using
from .._core.tensor import Tensor
from .._core.trace import trace_function

#: `rule(numbers, weight, grad, *state)` gives `(weight, *state)` after the step.
Rule = Callable[..., Sequence[Tensor]]
#: A parameter's weight, its gradient, and then its state.
Slot = tuple[Tensor, ...]


def apply_rule(rule: Rule, numbers: dict[str, Tensor], slot: Slot) -> list[Tensor]:
    """The new weight and state. Half precision is widened for the arithmetic."""
    dtype = FLOAT64 if slot[0].dtype == FLOAT64 else FLOAT32
    wide = SimpleNamespace(**{name: ops.astype(each, dtype) for name, each in numbers.items()})
    results = rule(wide, *[ops.astype(tensor, dtype) for tensor in slot])
    return [
        ops.astype(new, old.dtype) for new, old in zip(results, slot[:1] + slot[2:], strict=True)
    ]


class CompiledUpdate:
    """Each slot is updated with its row of a table, whose columns are `names`."""

    def __init__(
        self, rule: Rule, work: Sequence[tuple[int, Slot]], row_count: int, names: Sequence[str]
    ) -> None:
        slots = [slot for _, slot in work]
        self._device = slots[0][0].device
        self._dtype = FLOAT64 if any(slot[0].dtype == FLOAT64 for slot in slots) else FLOAT32
        self._table_spec = Spec((row_count, len(names)), self._dtype)

        def update(table: Tensor, *symbols: Tensor) -> Sequence[Tensor]:
            numbers = [
                {name: _cell(table, row, column) for column, name in enumerate(names)}
                for row in range(table.shape[0])
            ]
            remaining = iter(symbols)
            for row, real in work:
                slot = tuple(next(remaining) for _ in real)
                results = apply_rule(rule, numbers[row], slot)
                for target, value in zip(slot[:1] + slot[2:], results, strict=True):
                    assign(target, value)
            return ()

        with compiling(self._device):
            specs = [self._table_spec, *[tensor.spec for slot in slots for tensor in slot]]
            graph, self._captured = trace_function(update, specs)
        self._executable = Executable(graph, self._device, in_place=True)
        self._table: Any = None
        self.shortcut: Any = None
        self.steady = False  # were the latest numbers those of the call before?

    def __call__(self, table: list[dict[str, float]], tensors: Slot) -> None:
        self.steady = table == self._table
        if not self.steady:
            rows = [list(row.values()) for row in table]
            numbers = self._device.backend.upload(np.array(rows, self._dtype))
            self._numbers, self._table = (Tensor(self._table_spec, self._device, numbers),), table
        inputs = self.inputs = self._numbers + tensors
        if self.shortcut is None or self.shortcut.unrecorded(inputs) is None:
            with using(recording=False):
                self._executable(inputs + self._captured)
                self.shortcut = self._executable.shortcut(inputs, self._captured)


def _cell(table: Tensor, row: int, column: int) -> Tensor:
    return ops.reshape(
        ops.slice_(table, starts=(row, column), steps=(1, 1), shape=(1, 1)), shape=()
    )
