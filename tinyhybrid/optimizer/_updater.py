"""An optimiser together with its states, as a function."""

from __future__ import annotations

from typing import Any

from .._core.state import using
from ._base import Optimizer


class Updater:
    """Calls an optimiser, and keeps its state for each index."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        if isinstance(index, (list, tuple)):
            for each in zip(index, grad, weight, strict=True):
                self(*each)
            return
        with using(recording=False):
            self.optimizer.update_multi_precision(index, weight, grad, self._state(index, weight))

    def _state(self, index: Any, weight: Any) -> Any:
        if index not in self.states:
            with using(recording=False):
                self.states[index] = self.optimizer.create_state_multi_precision(index, weight)
        return self.states[index]


def get_updater(optimizer: Optimizer) -> Updater:
    """A function `(index, grad, weight)` that steps `weight` in place."""
    return Updater(optimizer)
