"""Keeping the state of a parameter in line with the optimiser's settings, and with the weight."""

from __future__ import annotations

from operator import is_
from typing import Any

from .._core.spec import FLOAT16
from .._core.state import using
from .._core.tensor import Tensor, from_numpy
from .._core.tree import flatten, unflatten
from .._mxnet.frontend.handle import Handle
from ._base import Optimizer


def refitted(optimizer: Optimizer, index: Any, weight: Any, state: Any, had_copy: bool) -> Any:
    """The state after a setting has changed, or the weight's device or dtype. What it still
    needs is kept, and what is new, such as the velocity of a new momentum, starts afresh.

    `had_copy` says whether `state` begins with a float32 copy of the weight.
    """
    if type(optimizer).create_state_multi_precision is not Optimizer.create_state_multi_precision:
        return _moved_beside(state, weight._tensor)  # only its author knows its parts
    master, state = state if had_copy else (None, state)
    with using(recording=False):
        if optimizer._keeps_copy(weight._tensor):
            master = weight.detach().astype("float32") if master is None else master
            master = _moved_beside(master, weight._tensor)
            return master, _resized(optimizer, index, master, state)
        return _resized(optimizer, index, weight, state)


def _resized(optimizer: Optimizer, index: Any, weight: Any, state: Any) -> Any:
    state = _moved_beside(state, weight._tensor)
    kept = flatten(state, Handle)[0]
    ours = type(optimizer).create_state.__module__.startswith(__package__)
    if state is not None and not (ours and len(kept) != optimizer._state_size()):
        return state
    fresh, structure = flatten(optimizer.create_state(index, weight), Handle)
    return unflatten(structure, kept[: len(fresh)] + fresh[len(kept) :])


def _moved_beside(state: Any, weight: Tensor) -> Any:
    arrays, structure = flatten(state, Handle)
    moved = list(arrays)
    for position, array in enumerate(arrays):
        old = array._tensor
        dtype = old.dtype if weight.dtype == FLOAT16 or old.dtype.kind != "f" else weight.dtype
        if (old.device, old.dtype) != (weight.device, dtype):
            moved[position] = array._wrap(from_numpy(old.numpy().astype(dtype), weight.device))
    return state if all(map(is_, moved, arrays)) else unflatten(structure, moved)
