"""Progress bars for long work."""

from __future__ import annotations

import functools
import os
import threading
from typing import Any

_DELAY = 1.0  # seconds of work before a bar appears


def progress_bar(items: Any = None, *, label: str, total: int | None = None, unit: str) -> Any:
    """A tqdm bar, which shows only in a terminal or a notebook, and not for short work.

    Iterate over it, if it has `items`, or else call `update(amount)` inside a `with` block.
    """
    scaled = unit == "B"  # as in 1.2MB
    off = is_switched_off() or None  # with None, tqdm looks for a terminal
    return _bar()(items, label, total, unit=unit, unit_scale=scaled, delay=_DELAY, disable=off)


def is_switched_off() -> bool:
    return os.environ.get("TQDM_DISABLE", "") not in ("", "0")


@functools.cache
def _bar() -> Any:
    from tqdm.auto import tqdm

    class Bar(tqdm):
        # The default lock would fix the start method of `multiprocessing` behind the user's back.
        _lock = threading.RLock()
        monitor_interval = 0  # nor does it leave a thread running

    return Bar
