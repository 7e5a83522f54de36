"""One thread for each device, so that the devices can meet in the middle of a forward pass."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .._core.errors import Error
from .._core.origin import current_origin
from .._core.state import PerThread
from .._host import Condition, Thread

_SAME_PATH = "Every device must go through the same SyncBatchNorm layers, in the same order."


class Team:
    """Threads that wait for each other, but never for one that has already left."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._changed = Condition()
        self._arrived: dict[int, tuple[str, Any]] = {}
        self._results: dict[int, Any] = {}
        self._someone_left = False

    def meet(self, place: str, value: Any, combine: Callable[[list[Any]], Sequence[Any]]) -> Any:
        """Hand in a value. The last to arrive runs `combine`, which gives each its result."""
        member = current.member
        with self._changed:
            self._arrived[member] = place, value
            if len(self._arrived) == self.size:
                places, values = zip(*map(self._arrived.pop, range(self.size)), strict=True)
                if len(set(places)) > 1:
                    raise Error(f"the devices are at different layers: {places}", _SAME_PATH)
                self._results = dict(enumerate(combine(list(values))))
                self._changed.notify_all()
            self._changed.wait_for(lambda: member in self._results or self._someone_left)
            if member not in self._results:
                raise Error("another device finished without coming to this layer", _SAME_PATH)
            return self._results.pop(member)

    def leave(self) -> None:
        with self._changed:
            self._someone_left = True
            self._changed.notify_all()


class _Membership(PerThread):
    team: Team | None = None
    member = 0


current = _Membership()


def run_together(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Run each job in a thread of one team. Returns their results, or raises the first error."""
    team, caller = Team(len(jobs)), current_origin()
    results: list[Any] = [None] * len(jobs)
    errors: list[BaseException] = []

    def work(member: int) -> None:
        try:
            with current.using(team=team, member=member):
                results[member] = jobs[member]()
        except BaseException as error:
            if isinstance(error, Error) and error.origin.file == threading.__file__:
                error.origin = replace(error.origin, file=caller.file, line=caller.line)
            errors.append(error)  # before leaving, which makes the others fail too
        finally:
            team.leave()

    threads = [Thread(target=work, args=(i,), daemon=True) for i in range(len(jobs))]
    try:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        team.leave()  # after Ctrl-C, the threads stop at their next meeting
    if errors:
        raise errors[0]
    return results
