"""The record of what was added, so that it can be replaced or taken out."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._core.errors import ArgumentError
from .._core.jit import forget_traces
from .._core.plan import forget_plans

Function = Callable[..., Any]
#: For each (name, kind) that was added here, a function to install it and one to take it out.
ADDED: dict[tuple[str, str], tuple[Function, Function]] = {}


def remove(name: Any) -> None:
    """Take out whatever you added under a name: an operator and its parts, a pass or a walk."""
    name = getattr(name, "__name__", name)
    if not (kinds := [kind for each, kind in ADDED if each == name]):
        known = ", ".join(sorted({each for each, _ in ADDED})) or "nothing"
        raise ArgumentError(f"nothing was added as {name!r}; you have added {known}")
    drop(name, *kinds)


@contextmanager
def temporarily() -> Iterator[None]:
    """Undo, at the end of a `with` block, all that it added, replaced or removed."""
    before = dict(ADDED)
    try:
        yield
    finally:
        for key in list(ADDED):
            drop(*key)
        for key, actions in before.items():
            add(*key, *actions)


def add(name: str, kind: str, install: Function, uninstall: Function) -> None:
    drop(name, kind)
    install()
    ADDED[name, kind] = install, uninstall


def drop(name: str, *kinds: str) -> None:
    for kind in kinds:
        if (name, kind) in ADDED:
            ADDED.pop((name, kind))[1]()
    forget_plans()
    forget_traces()


def name_of(function: Any) -> str:
    if not (inspect.isfunction(function) and function.__name__.isidentifier()):
        raise ArgumentError(f"this needs a function made with def, not {function!r:.80}")
    return function.__name__


def require_callable(function: Any) -> None:
    if not callable(function):
        raise ArgumentError(f"this needs a function, not {type(function).__name__}")
