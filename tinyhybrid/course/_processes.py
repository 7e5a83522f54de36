"""The processes that a notebook starts: how much memory they hold, and ending them all."""

from __future__ import annotations

import contextlib
import ctypes
import sys

import psutil

_SET_CHILD_SUBREAPER = 36  # from linux/prctl.h


class Offspring:
    """All that this process starts from now on, and all that those start."""

    def __init__(self) -> None:
        self._older = set(psutil.Process().children())
        self._seen: set[psutil.Process] = set()
        _adopt_orphans(True)

    def find(self) -> set[psutil.Process]:
        """One that has lost its parent stays known, if it was seen before."""
        self._seen = set(filter(psutil.Process.is_running, self._seen))
        for child in set(psutil.Process().children()) - self._older:
            with contextlib.suppress(psutil.Error):
                self._seen |= {child, *child.children(recursive=True)}
        return self._seen

    def hold_more_than(self, size: float) -> bool:
        """Only memory in use counts. Address space that is reserved and untouched costs nothing."""
        processes = self.find()
        # The quick measure counts a page once for each process that shares it.
        return all(sum(_held(p, exact) for p in processes) > size for exact in (False, True))

    def kill(self) -> None:
        for process in self.find():
            with contextlib.suppress(psutil.Error):
                process.kill()

    def end(self) -> None:
        for _ in range(10):  # one may start another just as it is killed
            self.kill()
            if not self._seen:
                break
            psutil.wait_procs(list(self._seen), timeout=0.5)
        _adopt_orphans(False)


def _held(process: psutil.Process, exact: bool) -> int:
    with contextlib.suppress(psutil.Error):
        if exact and sys.platform == "linux":
            return process.memory_full_info().pss
    with contextlib.suppress(psutil.Error):
        return process.memory_info().rss
    return 0  # it has just ended


def _adopt_orphans(adopt: bool) -> None:
    """Linux can make a process whose parent ends our child, so that none gets out of sight."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (adopt, 0, 0, 0)))
