"""Automatic names, such as `dense0` and `fullyconnected3`."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from ..._core.errors import ArgumentError
from ..symbol_format.nodes import note_key
from .modes import modes


class _Current:
    """A class attribute that is worked out at each reading, since each thread has its own."""

    def __init__(self, read: Callable[[], Any]) -> None:
        self._read = read

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._read()


class NameManager:
    """Numbers unnamed things by their kind. In `with NameManager():` counting starts afresh.

    `NameManager.current` is the one in force.
    """

    current = _Current(lambda: current_names())

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._outer: list[NameManager | None] = []

    def get(self, name: str | None, hint: str) -> str:
        """`name` if there is one, else `hint` with the next free number."""
        if name:
            return name
        self._counts[hint] += 1
        return f"{hint}{self._counts[hint] - 1}"

    def __enter__(self) -> NameManager:
        self._outer.append(modes.names)
        modes.names = self
        return self

    def __exit__(self, *exception: object) -> None:
        modes.names = self._outer.pop()


class Prefix(NameManager):
    """In `with Prefix("encoder_"):`, every name begins with that text."""

    def __init__(self, prefix: str) -> None:
        super().__init__()
        self._prefix = prefix

    def get(self, name: str | None, hint: str) -> str:
        return self._prefix + super().get(name, hint)


_outermost = NameManager()


def current_names() -> NameManager:
    """The `NameManager` that is in force in this thread."""
    return modes.names or _outermost


class AttrScope:
    """In `with AttrScope(ctx_group="a"):`, every new symbol carries these text attributes.

    `AttrScope.current` is the one in force.
    """

    current = _Current(lambda: current_attributes())
    #: How often each name has been given to the body of a loop or a branch.
    _subgraph_names: ClassVar[defaultdict[str, int]] = defaultdict(int)

    def __init__(self, **kwargs: str) -> None:
        self._own = checked_notes(kwargs)
        self._notes = self._own
        self._outer: list[AttrScope | None] = []

    def get(self, attr: Mapping[str, str] | None = None) -> dict[str, str]:
        """The scope's attributes, with those of `attr` on top."""
        return {**self._notes, **(attr or {})}

    def __enter__(self) -> AttrScope:
        self._outer.append(modes.attributes)
        self._notes = {**current_attributes().get(), **self._own}
        modes.attributes = self
        return self

    def __exit__(self, *exception: object) -> None:
        modes.attributes = self._outer.pop()


def checked_notes(notes: Mapping[str, str]) -> dict[str, str]:
    for key, value in notes.items():
        if not isinstance(key, str) or not isinstance(value, str):
            raise ArgumentError(f"attributes must be strings, but {key!r} is {value!r}")
    return dict(notes)


def current_attributes() -> AttrScope:
    """The `AttrScope` that is in force in this thread."""
    return modes.attributes or AttrScope()


def current_notes() -> dict[str, str]:
    """What a new node is to carry."""
    return {note_key(key): value for key, value in current_attributes().get().items()}
