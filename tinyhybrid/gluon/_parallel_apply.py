"""Calling a network on all devices at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._core.errors import ArgumentError, TraceError
from .._core.state import state, using
from .._core.tree import flatten
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.modes import modes
from .._parallel.team import run_together


def parallel_apply(function: Callable[..., Any], *parts: Sequence[Any]) -> list[Any]:
    """`[function(x, y) for x, y in zip(xs, ys)]`, with each call in a thread of its own.

    Each of `parts` is a list with one item for each device, as from `split_and_load`. The threads
    record and train if the caller does, and meet at every `SyncBatchNorm`. That ties their
    results together, so differentiate them in one pass: `autograd.backward(losses)`.
    """
    if not callable(function):
        raise ArgumentError(f"the first argument must be a block or a function: {function!r:.80}")
    if not parts or not all(isinstance(each, (list, tuple)) and each for each in parts):
        raise ArgumentError(
            "parallel_apply needs lists with one item for each device",
            hint="Make them with gluon.utils.split_and_load(batch, devices).",
        )
    if len(set(map(len, parts))) > 1:
        raise ArgumentError(f"the lists have different lengths: {list(map(len, parts))}")
    if state.trace is not None:
        raise TraceError("parallel_apply cannot be part of a traced graph")
    callers_state, callers_modes = dict(vars(state)), dict(vars(modes))

    def call(*arguments: Any) -> Any:
        with using(**callers_state), modes.using(**callers_modes):
            if arrays := flatten(arguments, NDArray)[0]:
                state.device = arrays[0]._tensor.device
            return function(*arguments)

    return run_together([partial(call, *arguments) for arguments in zip(*parts, strict=True)])
