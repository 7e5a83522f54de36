"""Steps of arrays and states that the caller keeps: `Optimizer.update` and its relatives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .._core.errors import ArgumentError, ShapeError
from .._core.tree import flatten
from .._mxnet.frontend.handle import Handle
from ._compiled import Part, Update, up_to_date

if TYPE_CHECKING:
    from ._base import Optimizer


class _AskingUpdate(Update):
    """Its factors are the whole rate and decay, from methods that a user's class may override."""

    def _rate_and_decay(self, num_update: int) -> tuple[float, float]:
        return 1, 1


def step_arrays(optimizer: Optimizer, indices: Any, weights: Any, grads: Any, states: Any) -> None:
    slots, needed = {}, optimizer._state_size()
    for index, weight, grad, state in zip(indices, weights, grads, states, strict=True):
        if grad.shape != weight.shape:
            raise ShapeError(f"the gradient has shape {grad.shape}, but the weight {weight.shape}")
        kept = flatten(state, Handle)[0]
        if len(kept) < needed:
            raise ArgumentError(
                f"with its present settings {type(optimizer).__name__} keeps {needed} array(s) "
                f"of state, but was given {len(kept)}",
                hint="After switching on momentum or the like, call create_state again.",
            )
        slots[index] = tuple(array._tensor for array in (weight, grad, *kept[:needed]))
    counts = [optimizer._progress.counts.get(i, optimizer.begin_num_update) + 1 for i in slots]
    optimizer.num_update = max([optimizer.num_update, *counts])
    parts = [Part(i, slots[i], (optimizer._get_lr(i), optimizer._get_wd(i))) for i in slots]
    rate = optimizer._progress.rate
    _AskingUpdate(optimizer, parts)(1, optimizer.num_update)
    optimizer._progress.rate = rate


def step_master_copy(optimizer: Optimizer, index: Any, weight: Any, grad: Any, state: Any) -> None:
    """Step the float32 copy of a float16 weight, and round it into the weight."""
    master, rest = state
    master._store(up_to_date(master._tensor, weight._tensor.detached()))
    optimizer.update(index, master, grad.astype("float32"), rest)
    weight[...] = master
