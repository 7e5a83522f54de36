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
from .._core.state import state
from .._core.tensor import Tensor, from_numpy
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
    """Slot `i` is updated with the row `rows[i]` of a table whose columns are `names`."""

    def __init__(
        self, rule: Rule, slots: Sequence[Slot], rows: Sequence[int], names: Sequence[str]
    ) -> None:
        self._device = slots[0][0].device
        self._dtype = FLOAT64 if any(slot[0].dtype == FLOAT64 for slot in slots) else FLOAT32
        table_spec = Spec((max(rows) + 1, len(names)), self._dtype)

        def update(table: Tensor, *symbols: Tensor) -> Sequence[Tensor]:
            numbers = [
                {name: _cell(table, row, column) for column, name in enumerate(names)}
                for row in range(table.shape[0])
            ]
            remaining = iter(symbols)
            for real, row in zip(slots, rows, strict=True):
                slot = tuple(next(remaining) for _ in real)
                results = apply_rule(rule, numbers[row], slot)
                for target, value in zip(slot[:1] + slot[2:], results, strict=True):
                    assign(target, value)
            return ()

        with compiling(self._device):
            specs = [table_spec, *[tensor.spec for slot in slots for tensor in slot]]
            graph, self._captured = trace_function(update, specs)
        self._executable = Executable(graph, self._device, in_place=True)
        self._table: Any = None

    def __call__(self, table: list[dict[str, float]], tensors: list[Tensor]) -> None:
        if table != self._table:
            rows = [list(row.values()) for row in table]
            self._numbers = from_numpy(np.array(rows, self._dtype), self._device)
            self._table = table
        recording = state.recording
        try:
            state.recording = False
            self._executable((self._numbers, *tensors, *self._captured))
        finally:
            state.recording = recording


def _cell(table: Tensor, row: int, column: int) -> Tensor:
    return ops.reshape(
        ops.slice_(table, starts=(row, column), steps=(1, 1), shape=(1, 1)), shape=()
    )
