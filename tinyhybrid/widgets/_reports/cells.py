"""The life of a notebook's cells: which one runs, when it runs again, and when any has ended."""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._files.progress import notebook
from ..._host import Background
from ..._host.background import Wait, Work
from .._turns import between_steps, is_taken


class Cell(NamedTuple):
    """One run of a cell."""

    id: str | None  # not every front end gives one
    code: str
    request: str  # differs from run to run

    def is_rerun_of(self, earlier: Cell) -> bool:
        same = self.id == earlier.id and (self.id is not None or self.code == earlier.code)
        return same and self.request != earlier.request


#: Reports. They have the methods that are called here.
_followers: weakref.WeakSet[Any] = weakref.WeakSet()
_followers_lock = threading.Lock()
_LOOK_EVERY = 1.0  # seconds


def follow(follower: Any) -> None:
    """Tell `follower` of each cell, for as long as it lives."""
    with _followers_lock:
        _followers.add(follower)
    if notebook() is not None or "marimo" in sys.modules:
        _start_watching()
    if (shell := notebook()) is not None:
        for event, handler in (("pre_run_cell", _starts), ("post_run_cell", _ended)):
            if handler not in shell.events.callbacks[event]:
                shell.events.register(event, handler)


def this_cell() -> Cell | None:
    request = _request()
    if request.get("header", {}).get("msg_type") != "execute_request":
        return None
    about = request.get("metadata", {})
    id = about.get("cellId") or about.get("colab", {}).get("cell_id")
    return Cell(id, request["content"]["code"], request["header"]["msg_id"])


def check_views() -> None:
    """For work that may have changed a network."""
    with between_steps():
        _tell(lambda follower: follower._mark_outdated())


def _request() -> dict[str, Any]:
    return {} if (shell := notebook()) is None else shell.get_parent()


def _starts(_: Any) -> None:
    if (cell := this_cell()) is not None:
        deleted = _request().get("metadata", {}).get("deletedCells", [])
        _tell(lambda follower: follower._cell_starts(cell, deleted))


@functools.cache
def _start_watching() -> None:
    """A cell that trains may take an hour, and views are out of date from its first step."""

    def watch() -> Work:
        while True:
            yield Wait(seconds=_LOOK_EVERY)
            check_views()

    Background(watch()).start()


def _ended(_: Any) -> None:
    _tell(lambda follower: follower._cell_ended())
    if not is_taken():  # no cell should wait for a long step, after which its run will check
        check_views()


def _tell(news: Callable[[Any], None]) -> None:
    with _followers_lock:
        followers = list(_followers)
    for follower in followers:
        news(follower)
