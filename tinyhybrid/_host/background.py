"""Work that goes on while the notebook does other things.

It is written as a generator that yields whenever it has to wait. So it can have a thread, as here,
or take turns with the notebook where there are none.
"""

from __future__ import annotations

import contextvars
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple


class Wait(NamedTuple):
    """Go on once `until()` is true, or after `seconds`."""

    until: Callable[[], Any] = lambda: False
    seconds: float | None = None


#: It yields None where it need not wait, but others may have a turn.
Work = Iterator[Wait | None]


class Background:
    """Whoever makes an `until` true must hold `news`, and notify it."""

    def __init__(self, work: Work) -> None:
        self.news = threading.Condition()
        self._thread = threading.Thread(
            target=contextvars.copy_context().run, args=(self._run, work), daemon=True
        )

    def start(self) -> None:
        self._thread.start()

    def is_current(self) -> bool:
        """Is this called by the work itself?"""
        return threading.current_thread() is self._thread

    def wait_for(self, until: Callable[[], Any], seconds: float | None = None) -> bool:
        with self.news:
            return bool(self.news.wait_for(until, seconds))

    def join(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _run(self, work: Work) -> None:
        for wait in work:
            if wait is not None:
                self.wait_for(*wait)
