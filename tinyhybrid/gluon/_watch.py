"""Letting a trace know that something it was made from has changed."""

from __future__ import annotations

import threading
import weakref
from typing import Any

from .._frontend.modes import modes

#: Held while tracing and while initialising, so that threads do each just once.
first_call_lock = threading.RLock()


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
