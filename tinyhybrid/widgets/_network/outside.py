"""What the user's code can reach outside its blocks: globals, closures and class attributes.

A twin has no copy of these. So they are surveyed before a view runs the code, as `jit` does before
a trace, and whatever it wrote is put back afterwards.
"""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import FunctionType
from typing import Any

from ..._core.jit.names import library_of, names_in
from ..._core.jit.places import Place, store
from ..._core.jit.survey import MOST_VALUES, Survey
from ..._core.origin import is_ours
from ..._core.tracebacks import _is_library
from .chance import diverted
from .functions import with_inner
from .versions import is_users


class Outside:
    """`cover` the code before it runs, and `restore` what it changed once it has."""

    def __init__(self) -> None:
        self._survey = Survey((), {}, strict=False)
        self._opened: set[int] = set()
        self._put_back: list[Callable[[], bool]] = []
        self._lengths: dict[int, tuple[list[Any], int]] = {}  # of lists too long to be surveyed
        self._was_alone = _is_alone()

    def cover(self, code: Iterable[Any]) -> None:
        """These functions and classes, and all of the user's that they mention."""
        survey, new = self._survey, [each for each in code if id(each) not in self._opened]
        if not new:
            return
        while new:
            for each in new:
                self._open(each)
            reached = [place.value for place in survey.places.values()]
            reached = [each for each in reached if isinstance(each, (type, FunctionType))]
            new = [each for each in reached if id(each) not in self._opened and is_users(each)]
        for place in list(survey.places.values()):
            for value, write in _held_by(place):
                if (stand_in := diverted(value)) is not None and write(value, stand_in):
                    self._put_back.append(partial(write, stand_in, value))
                elif type(value) is list and len(value) > MOST_VALUES // 10:
                    self._lengths.setdefault(id(value), (value, len(value)))

    def _open(self, code: Any) -> None:
        self._opened.add(id(code))
        self._survey.add_root(code, code.__name__)
        if isinstance(code, type):
            for method in list(vars(code).values()):
                if type(method) is FunctionType and is_users(method):
                    self._survey.add_root(method, method.__name__)
        elif not library_of(code.__code__.co_filename):
            for each in with_inner(code.__code__):
                self._survey.enter(each, names_in(each), "", code.__globals__)

    def restore(self) -> None:
        """Beside another thread of the user's, a write may be that thread's, and so it stays."""
        for put_back in self._put_back:
            put_back()
        if self._was_alone and _is_alone():
            self._survey.undo()
            for items, length in self._lengths.values():
                del items[length:]


def _held_by(place: Place) -> Iterator[tuple[Any, Callable[[Any, Any], bool]]]:
    """Each value that the code can get from there, and a way to exchange it for another."""
    owner = place.value
    if not isinstance(owner, type) or is_users(owner):
        entries = owner if isinstance(owner, (dict, type)) else getattr(owner, "__dict__", {})
        for name in place.names & place.entries.keys():
            yield place.entries[name], partial(_exchange, entries, name)
    if "cell_contents" in place.attributes:
        yield place.attributes["cell_contents"], partial(_exchange, owner, "cell_contents")
    if place.contents is not None and isinstance(owner, (list, dict)):
        for key, item in list(owner.items() if isinstance(owner, dict) else enumerate(owner)):
            yield item, partial(_exchange, owner, key)


def _exchange(owner: Any, key: Any, old: Any, new: Any) -> bool:
    """Only if `old` is still there."""
    is_container = isinstance(owner, (list, dict))
    try:
        if (owner[key] if is_container else getattr(owner, key)) is not old:
            return False
    except (LookupError, AttributeError, ValueError):
        return False
    if is_container:
        owner[key] = new
    else:
        store(owner, "attribute", key, new)
    return True


def _is_alone() -> bool:
    """Is no other thread in the middle of the user's code?"""
    others = [f for thread, f in sys._current_frames().items() if thread != threading.get_ident()]
    files = {frame.f_code.co_filename for top in others for frame, _ in traceback.walk_stack(top)}
    return all(is_ours(file) or _is_library(file) or file in ("", "<string>") for file in files)
