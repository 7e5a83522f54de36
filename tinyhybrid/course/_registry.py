"""Finding exercises and predictions by name: "arrays.standardise" is in `_lessons/arrays.py`."""

from __future__ import annotations

import difflib
import importlib
import pkgutil
from typing import TypeVar

from . import _lessons

Kind = TypeVar("Kind")


def names(kind: type) -> list[str]:
    return [name for lesson in _lesson_names() for name in _members(lesson, kind)]


def find(name: str, kind: type[Kind]) -> Kind:
    what = kind.__name__.lower()
    if not isinstance(name, str):
        raise TypeError(f"The {what}'s name comes first, not {type(name).__name__}.")
    lesson = name.partition(".")[0]
    if lesson in _lesson_names() and name in (found := _members(lesson, kind)):
        return found[name]
    nearest = difflib.get_close_matches(name, names(kind), n=1, cutoff=0)[0]
    raise ValueError(f"There is no {what} {name!r}. Did you mean {nearest!r}?")


def _lesson_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(_lessons.__path__)]


def _members(lesson: str, kind: type[Kind]) -> dict[str, Kind]:
    members = vars(importlib.import_module(f"{_lessons.__name__}.{lesson}"))
    return {f"{lesson}.{key}": each for key, each in members.items() if isinstance(each, kind)}
