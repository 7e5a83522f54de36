"""Statistics of the values inside a module or an executor. For blocks, see `widgets.monitor`."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from ._mxnet.frontend.checks import count

__all__ = ["Monitor"]
__dir__ = __all__.copy


class Monitor:
    """Every `interval` batches, takes `stat_func(array)` of the values whose names match `pattern`.

    Those are the operators' outputs, with `monitor_all` their inputs too, and the bound arrays.
    The default statistic is the root mean square.
    """

    def __init__(
        self,
        interval: int,
        stat_func: Callable[[Any], Any] | None = None,
        pattern: str = ".*",
        sort: bool = False,
        monitor_all: bool = False,
    ) -> None:
        self.interval, self.sort, self.monitor_all = count("interval", interval), sort, monitor_all
        self.stat_func = stat_func or (lambda x: x.norm() / x.size**0.5)
        self.step, self.activated, self._matches = 0, False, re.compile(pattern).match
        self._found: list[tuple[str, Any]] = []
        self._has_run: WeakKeyDictionary[Any, bool] = WeakKeyDictionary()  # since `tic`

    def install(self, exe: Any) -> None:
        """Watch an executor."""

        def see(name: str, array: Any) -> None:
            self._has_run[exe] = True
            self._note(name, array)

        exe.set_monitor_callback(see, self.monitor_all)

    def _note(self, name: str, array: Any) -> None:
        if self.activated and self._matches(name):
            self._found.append((name, self.stat_func(array.detach())))

    def tic(self) -> None:
        """Call this before each batch."""
        self.activated, self._found = self.step % self.interval == 0, []
        self.step += 1
        self._has_run.clear()

    def toc(self) -> list[tuple[int, str, str]]:
        """Call this after each batch. Returns `(batch, name, text)` for each statistic."""
        for executor in list(self._has_run) if self.activated else ():
            for name, array in {**executor.arg_dict, **executor.aux_dict}.items():
                self._note(name, array)
        found, self._found, self.activated = self._found, [], False
        ordered = sorted(found, key=lambda pair: pair[0]) if self.sort else found
        return [(self.step, name, _text(statistics)) for name, statistics in ordered]

    def toc_print(self) -> None:
        """`toc`, written to the log at the level INFO."""
        for step, name, text in self.toc():
            logging.info("Batch: %7d %-30s %s", step, name, text)


def _text(statistics: Any) -> str:
    listed = statistics if isinstance(statistics, list) else [statistics]
    arrays = [x.asnumpy() if hasattr(x, "asnumpy") else x for x in listed]
    return "".join(f"{x[0] if getattr(x, 'shape', ()) == (1,) else x!s}\t" for x in arrays)
