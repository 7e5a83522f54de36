"""How much of a run's time the monitor may take for itself."""

from __future__ import annotations

import time

#: Steps that are quicker than this many seconds get a smaller share, down to a part of the most,
#: since merely listing their losses takes a share.
_QUICK_STEP, _LEAST_PART = 300e-6, 0.3
_ADVANCE = 0.5  # seconds of the run, so that a short one is measured at every step


class Allowance:
    """Training earns credit, and measuring spends it, at a `share` of the time."""

    def __init__(self, most: float) -> None:
        self.share = self._most = most
        self.steps_are_quick = True
        self.next_at = 0.0  # on the clock. There is no credit before then
        self._credit = _ADVANCE
        self._restart(0)

    def _restart(self, step: int) -> None:
        self._since = step, time.perf_counter(), time.process_time()

    def has_credit(self, step: int) -> bool:
        earlier_step, then, had_worked = self._since
        self._restart(step)
        _, now, worked = self._since
        step_time = (now - then) / (step - earlier_step)
        self.steps_are_quick = step_time < _QUICK_STEP
        self.share = self._most * min(max(step_time / _QUICK_STEP, _LEAST_PART), 1)
        # A busy machine does less work than the clock says, and many threads do more.
        self._credit = min(self._credit + min(now - then, worked - had_worked), _ADVANCE)
        self.next_at = now - self._credit
        return self._credit >= 0

    def spend(self, seconds: float, step: int) -> None:
        self._credit -= seconds / self.share
        self._restart(step)
