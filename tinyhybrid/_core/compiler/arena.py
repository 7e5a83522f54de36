"""One block of memory, shared out among values that are never alive at the same time."""

from __future__ import annotations

import bisect

_ALIGNMENT = 64  # bytes: a cache line, and the widest vector


class Arena:
    """Hands out offsets, and grows only when no gap is large enough."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (start, end), in order and never touching

    def take(self, nbytes: int) -> int:
        """Use the tightest gap that fits."""
        nbytes = _rounded(nbytes)
        fitting = [
            (end - start, i) for i, (start, end) in enumerate(self._gaps) if end - start >= nbytes
        ]
        if fitting:
            index = min(fitting)[1]
            start, end = self._gaps[index]
            self._gaps[index : index + 1] = [(start + nbytes, end)] if start + nbytes < end else []
            return start
        at_the_top = self._gaps and self._gaps[-1][1] == self.size
        start = self._gaps.pop()[0] if at_the_top else self.size
        self.size = start + nbytes
        return start

    def give_back(self, start: int, nbytes: int) -> None:
        """Open a gap, and join it to its neighbours."""
        end = start + _rounded(nbytes)
        index = bisect.bisect(self._gaps, (start, end))
        if index < len(self._gaps) and self._gaps[index][0] == end:
            end = self._gaps.pop(index)[1]
        if index and self._gaps[index - 1][1] == start:
            index -= 1
            start = self._gaps.pop(index)[0]
        self._gaps.insert(index, (start, end))


def _rounded(nbytes: int) -> int:
    return max(1, -(-nbytes // _ALIGNMENT)) * _ALIGNMENT
