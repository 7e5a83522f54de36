"""The variables through which a step function reaches its network and its trainer.

A function looks its variables up anew at each call. Once a cell has made another `net`, the `step`
of an old run would train that one, so the run must notice, and stop.
"""

from __future__ import annotations

import ast
import functools
import inspect
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from .._network.functions import content_of, name_uses

_GONE = object()
_ASSIGNMENTS = ("STORE_NAME", "DELETE_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
Reader = Callable[[], Any]


class Bindings:
    def __init__(self, step: Callable[[], Any], parts: list[Any]) -> None:
        """`parts` are the blocks of the network, and the trainer."""
        wanted = {id(each) for each in parts if each is not None}
        self._watched = [
            (name, read, read())
            for name, read in _variables(step, set())
            if not wanted.isdisjoint(map(id, [read(), *_members(read())]))
        ]

    def changed(self) -> str | None:
        """The name of a variable that now means something else, or nothing."""
        for name, read, value in self._watched:
            if read() is not value:
                return name
        return None

    def clear(self) -> None:
        self._watched = []

    def may_change_in(self, code: str) -> bool:
        try:
            with warnings.catch_warnings():  # the cell itself is about to give them
                warnings.simplefilter("ignore")
                cell = compile(code, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        except (SyntaxError, ValueError):
            return False
        assigned = {name for kind, name in name_uses(cell) if kind in _ASSIGNMENTS}
        return any(name in assigned for name, _, _ in self._watched)


def _members(holder: Any) -> list[Any]:
    if isinstance(holder, (list, tuple)):
        return list(holder)
    return list((holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})).values())


def _variables(step: Any, seen: set[Any]) -> Iterator[tuple[str, Reader]]:
    """Those that `step` reads from outside itself, or that its helpers in the notebook do."""
    while isinstance(step, functools.partial):
        step = step.func
    function = getattr(step if inspect.isroutine(step) else step.__call__, "__func__", step)
    if not inspect.isfunction(function) or function in seen:
        return
    seen.add(function)
    uses = set(name_uses(function.__code__))
    readers: dict[str, Reader] = {
        name: functools.partial(function.__globals__.get, name, _GONE)
        for kind, name in sorted(uses)
        if kind == "LOAD_GLOBAL"
    }
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        readers[name] = functools.partial(content_of, cell, _GONE)
    for name, read in readers.items():
        if uses.isdisjoint([("STORE_GLOBAL", name), ("STORE_DEREF", name)]):  # else it is its own
            yield name, read
            called = read()
            if inspect.isfunction(called) and called.__globals__ is function.__globals__:
                yield from _variables(called, seen)
