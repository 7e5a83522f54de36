"""Stand-ins for threads. They take turns on the one thread that a browser gives Python."""

from __future__ import annotations

import asyncio
import contextvars
import functools
import gc
import math
import threading
import time
from collections.abc import Callable
from typing import Any

from pyodide.ffi import can_run_sync, run_sync

from ..._core.errors import Error
from ..._core.state import PerThread
from ..background import Wait, Work

_TURN = 0.02  # seconds of work before clicks are heard, and between looks while it waits


class _Settings:
    """What a thread would have of its own, such as whether it records."""

    def __init__(self) -> None:
        self._aside: dict[int, dict[str, Any]] = {}

    def swap(self) -> None:
        """Exchange them with those in force."""
        for each in _instances(len(PerThread.__subclasses__())):
            aside, self._aside[id(each)] = self._aside.get(id(each)), dict(vars(each))
            vars(each).clear()
            PerThread.__init__(each)
            vars(each).update(aside or {})


@functools.cache
def _instances(kinds: int) -> list[PerThread]:
    """The search is slow, so it is repeated only when there are more `kinds` of them."""
    found = gc.get_referrers(*PerThread.__subclasses__())
    return [each for each in found if isinstance(each, PerThread)]


class Background:
    """As in `background.py`. The work goes on when the notebook is idle, or waits for it."""

    def __init__(self, work: Work) -> None:
        self.news = threading.Condition()
        self._work: Work | None = work
        self._context, self._settings = contextvars.copy_context(), _Settings()
        self._wait, self._deadline, self._is_running = Wait(), 0.0, False

    def start(self) -> None:
        asyncio.get_event_loop().call_soon(self._take_turn)

    def is_current(self) -> bool:
        return self._is_running

    def wait_for(self, until: Callable[[], Any], seconds: float | None = None) -> bool:
        end = time.perf_counter() + (math.inf if seconds is None else seconds)
        while not until() and self._work is not None and time.perf_counter() < end:
            if not self._advance():
                time.sleep(0.001)
        return bool(until())

    def join(self, seconds: float | None = None) -> None:
        self.wait_for(lambda: False, seconds)

    def _take_turn(self) -> None:
        end = time.perf_counter() + _TURN
        while (has_advanced := self._advance()) and time.perf_counter() < end:
            pass
        if self._work is not None:
            pause = 0 if has_advanced else min(_TURN, self._deadline - time.perf_counter())
            asyncio.get_event_loop().call_later(max(pause, 0), self._take_turn)

    def _advance(self) -> bool:
        """Run the work up to its next `yield`, unless it still waits."""
        if self._is_running or self._work is None:
            return False
        if time.perf_counter() < self._deadline and not self._wait.until():
            return False
        self._is_running = True
        self._settings.swap()
        try:
            self._wait = self._context.run(next, self._work) or Wait(seconds=0)
        except StopIteration:
            self._work, self._wait = None, Wait()
        finally:
            self._settings.swap()
            self._is_running = False
        seconds = self._wait.seconds
        self._deadline = time.perf_counter() + (math.inf if seconds is None else seconds)
        return True


class Thread:
    """For work that waits in the middle of a call. The browser sets its stack aside meanwhile."""

    current: Thread | None = None

    def __init__(self, *, target: Callable[..., Any], args: tuple[Any, ...], daemon: bool) -> None:
        self._job = functools.partial(target, *args)
        self._settings, self._is_done = _Settings(), False

    def start(self) -> None:
        if can_run_sync() and Thread.current is None:
            asyncio.get_event_loop().call_soon(self._run)
        else:
            self._run()

    def join(self) -> None:
        _let_others_run(until=lambda: self._is_done)

    def _run(self) -> None:
        outer, Thread.current = Thread.current, self
        self._settings.swap()
        try:
            self._job()
        finally:
            self._settings.swap()
            Thread.current, self._is_done = outer, True


class Condition(threading.Condition):
    def wait_for(self, predicate: Callable[[], Any], timeout: float | None = None) -> Any:
        _let_others_run(until=predicate)
        return True


def _let_others_run(until: Callable[[], Any]) -> None:
    while not until():
        if not can_run_sync():
            raise Error(
                "this browser cannot hold one device back while the others catch up",
                hint="Use one with WebAssembly's JSPI, such as a recent Chrome, or use BatchNorm.",
            )
        if waiting := Thread.current:
            waiting._settings.swap()
        Thread.current = None
        run_sync(asyncio.sleep(0))
        if waiting:
            waiting._settings.swap()
        Thread.current = waiting
