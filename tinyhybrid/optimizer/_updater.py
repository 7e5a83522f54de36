"""Calling an optimiser for one parameter at a time, as MXNet does."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._core.state import using
from .._mxnet.frontend.all_or_nothing import undone_on_error
from ._base import Optimizer
from ._states import refitted


class Updater:
    """Calls an optimiser, and keeps its state for each index."""

    def __init__(self, optimizer: Optimizer) -> None:
        self.optimizer = optimizer
        self.states: dict[Any, Any] = {}
        self._has_copy: dict[Any, bool] = {}

    def __call__(self, index: Any, grad: Any, weight: Any) -> None:
        if isinstance(index, (list, tuple)):
            for each in zip(index, grad, weight, strict=True):
                self(*each)
            return
        optimizer, has_copy = self.optimizer, self.optimizer._keeps_copy(weight._tensor)
        with using(recording=False):
            if index in self.states:
                had_copy = self._has_copy.get(index, has_copy)
                state = refitted(optimizer, index, weight, self.states[index], had_copy)
            else:
                state = optimizer.create_state_multi_precision(index, weight)
            self.states[index], self._has_copy[index] = state, has_copy
            optimizer.update_multi_precision(index, weight, grad, state)


def get_updater(optimizer: Optimizer) -> Updater:
    """A function `(index, grad, weight)` that steps `weight` in place."""
    return Updater(optimizer)


def step_each(
    optimizer: Optimizer,
    work: dict[int, tuple[Any, Any, Any]],
    leaves: Sequence[Any],
    batch_size: float,
    num_update: int,
) -> None:
    """A Trainer's step with a user's optimiser, given each index's weight, gradient and state.

    It may fail at any parameter, so everything that it can reach is copied first.
    """
    scale, progress = optimizer.rescale_grad, optimizer._progress
    states = [vars(state) for *_, state in work.values() if hasattr(state, "__dict__")]
    attributes = [vars(optimizer), vars(progress), getattr(optimizer.lr_scheduler, "__dict__", ())]
    unspend = [partial(setattr, leaf, "fresh", leaf.fresh) for leaf in leaves]
    with undone_on_error([work, states, attributes], also=unspend), using(recording=False):
        optimizer.rescale_grad, progress.num_update = scale / batch_size, num_update
        progress.rate = optimizer.lr if optimizer.lr_scheduler is None else None
        for index, arrays in work.items():
            optimizer.update_multi_precision(index, *arrays)
        optimizer.rescale_grad = scale
        for leaf in leaves:
            leaf.fresh = False
