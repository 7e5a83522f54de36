"""Views and background training take turns, so that no view sees half a step."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_turn = threading.Lock()
_next_in_line = threading.Lock()  # or a thread that trains would take every turn itself
_this_thread = threading.local()


@contextmanager
def between_steps() -> Iterator[None]:
    """Wait for the present step of `w.train` to end, and hold back the next. It may be nested."""
    if getattr(_this_thread, "has_turn", False):
        yield
        return
    with _next_in_line:
        _turn.acquire()
    try:
        _this_thread.has_turn = True
        yield
    finally:
        _this_thread.has_turn = False
        _turn.release()


def is_taken() -> bool:
    return _turn.locked()


def in_turn(function: Function) -> Function:
    """`function`, called between steps."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        with between_steps():
            return function(*args, **kwargs)

    return cast(Function, call)
