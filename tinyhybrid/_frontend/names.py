"""Automatic names, such as `dense0` and `fullyconnected3`."""

from __future__ import annotations

from collections import Counter

from .modes import modes


class NameManager:
    """Numbers unnamed things by their kind. In `with NameManager():` counting starts afresh."""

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
    return modes.names or _outermost
