"""MXNet's profiler: the time of each operator between `set_state("run")` and "stop".

It times the thread that started it. Meanwhile compiled code runs operator by operator, so the
times are those of eager code. `widgets.profile` times the fused kernels.
"""

from __future__ import annotations

import atexit
import json
import os
import threading
import time
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakKeyDictionary

from ._core.errors import ArgumentError, Error, UnsupportedError, warn
from ._core.origin import Origin, current_origin
from ._core.state import state as _thread
from ._core.state import using
from ._files.atomic import atomic_write
from ._mxnet.frontend.checks import one_of
from ._mxnet.frontend.listening import Listener
from ._mxnet.operators import Operator

__all__ = [
    "Counter",
    "Domain",
    "Event",
    "Frame",
    "Marker",
    "Task",
    "dump",
    "dump_profile",
    "dumps",
    "pause",
    "profiler_set_config",
    "profiler_set_state",
    "resume",
    "set_config",
    "set_state",
]
__dir__ = __all__.copy

_MOST_EVENTS = 1_000_000  # in the timeline; the statistics go on


@dataclass(eq=False)
class _Profile(Listener):
    filename: Any = "profile.json"
    times_operators: bool = True
    dumps_at_stop: bool = True
    is_running: bool = False
    events: list[list[Any]] = field(default_factory=list)  # as `note` lists them
    #: By category and name: the count, and the total, least and most seconds.
    totals: dict[tuple[str, str], list[Any]] = field(default_factory=dict)
    makers: WeakKeyDictionary[Origin, str] = field(default_factory=WeakKeyDictionary)
    is_saved: bool = True
    zero: float = field(default_factory=time.perf_counter)

    def __post_init__(self) -> None:
        self._going_back: list[Any] = []  # the latest operator's origin, start and time so far

    def around(self, op: Any) -> Any:
        """The tape keeps this origin, so the backward pass shows whose gradient it computes."""
        if isinstance(op, Operator) and all(isinstance(x, Listener) for x in _thread.observers):
            return using(origin=replace(current_origin()))
        return using()  # a view that is watching knows its nodes by their origins

    def ran(self, op: Any, inputs: Any, attrs: Any, outputs: Any, *times: float) -> None:
        origin: Any = _thread.origin
        began, ended = times
        if origin is not None and isinstance(op, Operator):
            self.makers[origin] = op.name
        elif origin is not None and origin in self.makers:
            if self._going_back and self._going_back[0] is origin:
                self._going_back[2] += ended - began
            else:
                self.settle()
                self._going_back = [origin, began, ended - began]
            return
        self.settle()
        self.span("operator", op.name, began, ended - began)

    def settle(self) -> None:
        """The primitives of one operator's gradient count as one call."""
        if self._going_back:
            (origin, *times), self._going_back = self._going_back, []
            self.span("operator", f"_backward_{self.makers[origin].lstrip('_')}", *times)

    def span(self, category: str, name: str, began: float, seconds: float) -> None:
        count, total, least, most = self.totals.get((category, name), (0, 0, seconds, seconds))
        totals = [count + 1, total + seconds, min(least, seconds), max(most, seconds)]
        self.totals[category, name] = totals
        self.note(category, name, "X", began, {"dur": seconds * 1e6})

    def note(self, category: str, name: str, phase: str, when: float, more: Any) -> None:
        self.is_saved = False
        if len(self.events) < _MOST_EVENTS:
            self.events.append([category, name, phase, when, threading.get_ident(), more])
            if len(self.events) == _MOST_EVENTS:
                warn(
                    f"The profiler's timeline is full, at {_MOST_EVENTS:,} events. dumps() goes on."
                )

    def switch(self, on: bool) -> None:
        self.settle()
        self.is_running = on
        self.start() if on and self.times_operators else self.stop()


_profile = _Profile()


def set_config(
    *,
    filename: Any = "profile.json",
    profile_all: bool = False,
    profile_symbolic: bool = True,
    profile_imperative: bool = True,
    profile_memory: bool = False,
    profile_api: bool = False,
    continuous_dump: bool = True,
    dump_period: float = 1.0,
    aggregate_stats: bool = False,
    profile_process: str = "worker",
) -> None:
    """Choose the file for `dump`. With `continuous_dump`, stopping writes it too, but no timer.

    Operators are timed unless both `profile_symbolic` and `profile_imperative` are off. Statistics
    are always kept. Memory is not recorded, and there is no C API to time.
    """
    _only_workers(profile_process)
    if profile_memory or profile_api:
        warn("The profiler records only time in operators. For memory, use widgets.memory.")
    _profile.filename, _profile.dumps_at_stop = filename, continuous_dump
    _profile.times_operators = profile_all or profile_symbolic or profile_imperative
    _profile.switch(_profile.is_running)


def set_state(state: str = "stop", profile_process: str = "worker") -> None:
    """Begin recording with "run", and end with "stop"."""
    _only_workers(profile_process)
    _profile.switch(one_of("state", state, "run", "stop") == "run")
    if state == "stop":
        _save_if_due()


def pause(profile_process: str = "worker") -> None:
    """Record nothing until `resume`."""
    _only_workers(profile_process)
    _profile.switch(False)


def resume(profile_process: str = "worker") -> None:
    """Go on recording after `pause`."""
    set_state("run", profile_process)


def dump(finished: bool = True, profile_process: str = "worker") -> None:
    """Write the timeline so far, for chrome://tracing or Perfetto.

    With `finished`, recording stops, and the next run begins a new timeline.
    """
    _only_workers(profile_process)
    _profile.switch(_profile.is_running and not finished)
    if not _profile.events:
        if _profile.totals:  # the file has it all already
            return
        raise Error("the profiler has recorded nothing", 'First call set_state("run").')
    events = [
        {"cat": category, "name": name, "ph": phase, "ts": (when - _profile.zero) * 1e6}
        | {"pid": os.getpid(), "tid": thread, **more}
        for category, name, phase, when, thread, more in _profile.events
    ]
    with atomic_write(_profile.filename) as file:
        file.write(json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}).encode())
    _profile.is_saved = True
    if finished:
        _profile.events.clear()


@atexit.register
def _save_if_due() -> None:
    if _profile.dumps_at_stop and not _profile.is_saved and os.getpid() == _PROCESS:
        dump(finished=False)


_PROCESS = os.getpid()  # a forked child leaves the file to its parent


def dumps(
    reset: bool = False, format: str = "table", sort_by: str = "total", ascending: bool = False
) -> str:
    """The count and the milliseconds of each operator, task and event, as a "table" or "json".

    `sort_by` is "total", "avg", "min", "max" or "count". `reset` starts the statistics afresh.
    """
    one_of("format", format, "table", "json")
    column = one_of("sort_by", sort_by, "total", "avg", "min", "max", "count").title()
    _profile.settle()
    rows = []
    for key, (count, *seconds) in _profile.totals.items():
        total, least, most = (1e3 * each for each in seconds)
        row = {"Count": count, "Total": total, "Min": least, "Max": most, "Avg": total / count}
        rows.append((*key, row))
    groups: dict[str, dict[str, Any]] = {}
    for category, name, row in sorted(rows, key=lambda x: x[2][column], reverse=not ascending):
        groups.setdefault(category, {})[name] = row
    if reset:
        _profile.totals.clear()
    if format == "json":
        return json.dumps({"Time": groups, "Memory": {}, "Unit": {"Time": "ms", "Memory": "kB"}})
    titles = "Total Count", "Time (ms)", "Min Time (ms)", "Max Time (ms)", "Avg Time (ms)"
    lines = ["Profile Statistics:"]
    for category, group in sorted(groups.items()):
        width = max(24, *map(len, group))
        lines += ["", category, "=" * 17, "Name".ljust(width) + "".join(f"{x:>15}" for x in titles)]
        for name, row in group.items():
            count, *times = row.values()
            lines.append(f"{name:<{width}}{count:>15}" + "".join(f"{x:15.4f}" for x in times))
    return "\n".join(lines) + "\n"


def profiler_set_config(mode: str = "symbolic", filename: Any = "profile.json") -> None:
    """The older form of `set_config`. Either mode times all operators."""
    one_of("mode", mode, "symbolic", "all")
    set_config(filename=filename)


profiler_set_state, dump_profile = set_state, dump


def _only_workers(process: str) -> None:
    if process != "worker":
        raise UnsupportedError("there are no parameter servers to profile")


class Domain:
    """A heading for tasks, frames, counters and markers of your own."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __str__(self) -> str:
        return self.name

    def new_task(self, name: str) -> Task:
        """A `Task` of this domain."""
        return Task(self, name)

    def new_frame(self, name: str) -> Frame:
        """A `Frame` of this domain."""
        return Frame(self, name)

    def new_counter(self, name: str, value: int | None = None) -> Counter:
        """A `Counter` of this domain."""
        return Counter(self, name, value)

    def new_marker(self, name: str) -> Marker:
        """A `Marker` of this domain."""
        return Marker(self, name)


class _Named:
    def __init__(self, domain: Domain, name: str) -> None:
        self.domain, self.name = domain, name

    def __str__(self) -> str:
        return self.name

    def _note(self, phase: str, **more: Any) -> None:
        if _profile.is_running:
            _profile.note(str(self.domain), self.name, phase, time.perf_counter(), more)


class Task(_Named):
    """A stretch of your own code, from `start` to `stop`."""

    _began: float | None = None

    def start(self) -> None:
        """Begin it."""
        self._began = time.perf_counter()

    def stop(self) -> None:
        """End it."""
        began, self._began = self._began, None
        if began is None:
            raise ArgumentError(f"{self.name!r} cannot stop, because it was not started")
        if _profile.is_running:
            _profile.span(str(self.domain), self.name, began, time.perf_counter() - began)


class Frame(Task):
    """A `Task` that comes again and again."""


class Event(Task):
    """A `Task` that needs no domain."""

    def __init__(self, name: str) -> None:
        super().__init__(Domain("event"), name)


class Counter(_Named):
    """A whole number whose changes are drawn in the timeline. `+=` and `-=` work too."""

    def __init__(self, domain: Domain, name: str, value: int | None = None) -> None:
        super().__init__(domain, name)
        self.set_value(value or 0)

    def set_value(self, value: int) -> None:
        """Set it."""
        self._value = int(value)
        self._note("C", args={self.name: self._value})

    def increment(self, delta: int = 1) -> None:
        """Add to it."""
        self.set_value(self._value + delta)

    def decrement(self, delta: int = 1) -> None:
        """Take from it."""
        self.set_value(self._value - delta)

    def __iadd__(self, delta: int) -> Counter:
        self.increment(delta)
        return self

    def __isub__(self, delta: int) -> Counter:
        self.decrement(delta)
        return self


class Marker(_Named):
    """An instant in the timeline."""

    def mark(self, scope: str = "process") -> None:
        """Draw it now, across the "global" timeline, the "process" or just this "thread"."""
        one_of("scope", scope, "global", "process", "thread", "task", "marker")
        self._note("i", s=scope[0] if scope in ("global", "process") else "t")
