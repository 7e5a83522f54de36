"""Finding exercises and predictions by name: "arrays.standardise" is in `_lessons/arrays.py`.

An instructor's "week3.softplus" is in their own module `week3`, once that has been imported.
"""

from __future__ import annotations

import difflib
import importlib
import pkgutil
import sys
from typing import Any, TypeVar

from . import _lessons

Kind = TypeVar("Kind")


def names(kind: type) -> list[str]:
    """Those of the course itself."""
    return [name for lesson in _lesson_names() for name in _of_lesson(lesson, kind)]


def imported(module: str, kind: type[Kind]) -> dict[str, Kind]:
    return _members(sys.modules.get(module), module, kind)


def find(name: str, kind: type[Kind]) -> Kind:
    what = kind.__name__.lower()
    if not isinstance(name, str):
        raise TypeError(f"The {what}'s name comes first, not {type(name).__name__}.")
    module = name.partition(".")[0]
    own, is_lesson = imported(module, kind), module in _lesson_names()
    found = (_of_lesson(module, kind) if is_lesson else {}) | own
    if name in found:
        return found[name]
    nearest = difflib.get_close_matches(name, list(found) or names(kind), n=1, cutoff=0)[0]
    advice = f"Did you mean {nearest!r}?"
    if "." in name and module.isidentifier() and not is_lesson and module not in sys.modules:
        advice += f" If it is from your instructor's {module}.py, run `import {module}` first."
    raise ValueError(f"There is no {what} {name!r}. {advice}")


def _lesson_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(_lessons.__path__)]


def _of_lesson(lesson: str, kind: type[Kind]) -> dict[str, Kind]:
    return _members(importlib.import_module(f"{_lessons.__name__}.{lesson}"), lesson, kind)


def _members(module: Any, prefix: str, kind: type[Kind]) -> dict[str, Kind]:
    members = getattr(module, "__dict__", {})
    return {f"{prefix}.{key}": each for key, each in members.items() if isinstance(each, kind)}
