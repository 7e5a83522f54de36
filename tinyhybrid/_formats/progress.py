"""A progress bar for long work. It shows only in a terminal or a notebook, and then vanishes."""

from __future__ import annotations

import functools
import html
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

Item = TypeVar("Item")
_PATIENCE = 1.0  # seconds of work before a bar appears


def notebook() -> Any:
    """The IPython shell, if it has a page to draw on."""
    ipython = sys.modules.get("IPython")
    shell = ipython and ipython.get_ipython()
    return shell if hasattr(shell, "kernel") else None


@contextmanager
def progress(title: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Gives a function to call after each piece of the work, with its amount if that is not 1."""
    due, done, bar = time.monotonic() + _PATIENCE, 0, None

    def advance(amount: int = 1) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(amount)
        elif time.monotonic() >= due:
            bar = _bar(title, total, done)

    try:
        yield advance
    finally:
        due = math.inf  # a late call starts no bar
        if bar is not None:
            bar.close()


def tracked(items: Sequence[Item], title: str) -> Iterator[Item]:
    """The items, with a bar if going through them takes long."""
    with progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


def _bar(title: str, total: int | None, done: int) -> Any:
    shell = notebook()
    if shell is None:
        file, visible = sys.stderr, sys.stderr is not None and sys.stderr.isatty()
    else:  # a click on a view has no cell to draw in
        request = shell.get_parent().get("header", {})
        file, visible = _CellOutput(), request.get("msg_type") == "execute_request"
    visible &= threading.current_thread() is threading.main_thread()
    visible &= os.environ.get("TQDM_DISABLE", "") in ("", "0")
    layout = "{desc}: |{bar:20}| {n:,} of {total:,}" if total else "{desc}: {n:,} so far"
    options = {"bar_format": layout, "ascii": False if shell else None, "miniters": 1}
    return _tqdm()(
        desc=title,
        total=total,
        initial=done,
        file=file,
        leave=False,
        disable=not visible,
        **options,
    )


@functools.cache
def _tqdm() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        # The default lock would fix the start method of `multiprocessing` behind the user's back.
        _lock = threading.RLock()
        monitor_interval = 0  # nor does it leave a thread running

    return Bar


class _CellOutput:
    """A line below the cell. It has no plain text, so a notebook's text is the same on any run."""

    _handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        words = text.strip()
        content = {"text/html": f"<pre>{html.escape(words)}</pre>" if words else ""}
        if self._handle is None:
            self._handle = display(content, raw=True, display_id=True)
        else:
            self._handle.update(content, raw=True)

    def flush(self) -> None:
        pass
