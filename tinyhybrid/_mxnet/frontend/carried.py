"""What samplers carry from one epoch into the next. It is part of `mx.random.get_state()`.

A resumed program makes its samplers anew, before or after `set_state`. Each takes over from the
saved one with the same settings when it is first used; those that are alike do so in order.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any
from weakref import WeakValueDictionary

_in_use: WeakValueDictionary[tuple[int, Carried], Any] = WeakValueDictionary()
_waiting: list[list[Any]] = []  # the settings and the value of each that has not been taken over


class Carried:
    """Such an attribute: a count or a list of indices. `settings(owner)` tells owners apart."""

    def __init__(self, first: Any, settings: Callable[[Any], Iterable[Any]]) -> None:
        self._first, self._settings = first, settings

    def __set_name__(self, kind: type, name: str) -> None:
        self._name = name

    def __get__(self, owner: Any, kind: type | None = None) -> Any:
        if owner is None:
            return self
        if (id(owner), self) not in _in_use:
            _in_use[id(owner), self], label = owner, self.label(owner)
            if saved := next((each for each in _waiting if each[0] == label), None):
                _waiting.remove(saved)
                vars(owner)[self._name] = saved[1]
        return vars(owner).get(self._name, self._first)

    def __set__(self, owner: Any, value: Any) -> None:
        self.__get__(owner)  # or the saved value would later replace this one
        vars(owner)[self._name] = value

    def label(self, owner: Any) -> str:
        return " ".join(map(str, [type(owner).__name__, *self._settings(owner)]))


def get_carried() -> list[list[Any]]:
    found = [
        [attribute.label(owner), attribute.__get__(owner)]
        for (_, attribute), owner in list(_in_use.items())
    ]
    return [[label, _plain(value)] for label, value in found + _waiting]


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.item() if hasattr(value, "item") else value


def set_carried(saved: list[list[Any]]) -> None:
    _in_use.clear()
    _waiting[:] = saved
