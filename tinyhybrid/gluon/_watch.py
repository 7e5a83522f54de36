"""Letting a trace know that something it was made from has changed."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from .._core.errors import TraceError
from .._core.state import state
from .._core.tree import flatten
from .._frontend.handle import Handle
from .._frontend.modes import modes

#: Held while tracing and while initialising, so that threads do each just once.
first_call_lock = threading.RLock()


def refuse_carried_state(name: str, old: Any) -> None:
    """After `self.h = f(self.h)`, a graph would go on reading the first `h` for ever."""
    if modes.hybridizing is not None and state.trace is not None:
        read = state.trace.captured
        if any(array._tensor in read for array in flatten(old, Handle)[0]):
            raise TraceError(f"it replaces {name}, which it also reads")


class Watchers:
    """The cached traces that used one block or parameter. A copy starts with none."""

    def __init__(self) -> None:
        self._traces: weakref.WeakSet[Any] | None = None

    def note_use(self) -> None:
        if modes.hybridizing is not None:
            if self._traces is None:
                self._traces = weakref.WeakSet()
            self._traces.add(modes.hybridizing)

    def note_change(self, reason: str) -> None:
        for trace in list(self._traces or ()):
            if trace is not modes.hybridizing:  # a block may set attributes in its own forward
                trace.stale = reason

    def __reduce__(self) -> tuple[Any, ...]:
        return Watchers, ()
