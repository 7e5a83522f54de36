"""tqdm's bar for long work. It shows only in a terminal or a notebook, and then vanishes."""

from __future__ import annotations

import functools
import html
import sys
import threading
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
def progress(title: str, total: int | None = None) -> Iterator[Callable[..., Any]]:
    """Gives a function to call after each piece of the work, with its amount if that is not 1."""
    options: dict[str, Any] = {"desc": title, "total": total}
    if shell := notebook():
        options |= {"file": _CellOutput(), "ascii": False, "position": 0}
        # A click on a view has no cell to draw in.
        visible = shell.get_parent().get("header", {}).get("msg_type") == "execute_request"
    else:
        visible = sys.stderr is not None and sys.stderr.isatty()
    if not visible or threading.current_thread() is not threading.main_thread():
        options["disable"] = True  # and otherwise TQDM_DISABLE decides
    layout = "{desc}: |{bar:20}| {n:,} of {total:,}" if total else "{desc}: {n:,} so far"
    with _tqdm()(bar_format=layout, delay=_PATIENCE, leave=False, miniters=1, **options) as bar:
        yield bar.update


def tracked(items: Sequence[Item], title: str) -> Iterator[Item]:
    """The items, with a bar if going through them takes long."""
    with progress(title, len(items)) as advance:
        for item in items:
            yield item
            advance()


@functools.cache
def _tqdm() -> Any:
    from tqdm import tqdm

    class Bar(tqdm):
        # The default lock would fix the start method of `multiprocessing` behind the user's back.
        _lock = threading.RLock()
        monitor_interval = 0  # nor does it leave a thread running

    return Bar


class _CellOutput:
    """Where tqdm writes in a notebook. Its own widget would stay behind in the saved file."""

    _handle: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        words = text.strip()
        content = {"text/html": f"<pre>{html.escape(words)}</pre>" if words else ""}
        if self._handle is not None:
            self._handle.update(content, raw=True)
        elif words:
            self._handle = display(content, raw=True, display_id=True)
