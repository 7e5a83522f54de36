"""Find an exercise by its name, judge an attempt, and show the verdict."""

from __future__ import annotations

import difflib
import html
import importlib
import inspect
import json
import os
import pkgutil
import sys
from dataclasses import asdict, dataclass
from typing import Any

from .._core.tracebacks import users_line
from . import _lessons
from ._exercise import Exercise, Mistake, NotTried, tried

#: If this environment variable names a file, each result is added to it as a line of JSON.
RESULTS_VARIABLE = "TINYHYBRID_COURSE_RESULTS"
_LOOKS = {
    "passed": ("✓ Correct.", "#009E73"),
    "failed": ("✗ Not yet.", "#D55E00"),
    "not tried": ("○ Not tried yet.", "#888888"),
}


@dataclass(frozen=True)
class Result:
    """The verdict on one attempt at an `exercise`, and a `message` that explains it.

    `status` is "passed", "failed" or "not tried". A result is true if it passed.
    """

    exercise: str
    status: str
    message: str

    def __bool__(self) -> bool:
        return self.status == "passed"

    def __str__(self) -> str:
        return f"{_LOOKS[self.status][0]} {self.message}".strip()

    def _ipython_display_(self) -> None:
        """Nothing: `check` has shown it already, wherever in the cell it stood."""


def check(name: str, *attempt: Any) -> Result:
    """Say whether an attempt at an exercise is right and, if it is not, what is wrong with it.

    An attempt that is blank (`...` or None), wrong or broken never raises, so later cells run.
    `name` is one of `exercises()`, and the lesson says what `attempt` should be.
    """
    judge = find(name).judge
    try:
        inspect.signature(judge).bind(*attempt)
    except TypeError:
        wanted = ", ".join(inspect.signature(judge).parameters)
        raise TypeError(f"This check is called as check({name!r}, {wanted}).") from None
    try:
        result = Result(name, "passed", judge(*tried(attempt)) or "")
    except NotTried:
        result = Result(
            name, "not tried", "Replace each `...`. A function must `return` its answer."
        )
    except Mistake as mistake:
        result = Result(name, "failed", str(mistake))
    except Exception as error:
        result = Result(name, "failed", _describe(error))
    if path := os.environ.get(RESULTS_VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            print(json.dumps(asdict(result)), file=file)
    _show(result)
    return result


def exercises() -> list[str]:
    """The names of all the exercises."""
    return [name for lesson in _lesson_names() for name in _exercises_of(lesson)]


def find(name: str) -> Exercise:
    if not isinstance(name, str):
        raise TypeError(f"check takes the exercise's name first, not {type(name).__name__}.")
    lesson = name.partition(".")[0]
    if lesson in _lesson_names() and name in (found := _exercises_of(lesson)):
        return found[name]
    nearest = difflib.get_close_matches(name, exercises(), n=1, cutoff=0)[0]
    raise ValueError(f"There is no exercise {name!r}. Did you mean {nearest!r}?")


def _lesson_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(_lessons.__path__)]


def _exercises_of(lesson: str) -> dict[str, Exercise]:
    members = vars(importlib.import_module(f"{_lessons.__name__}.{lesson}"))
    return {f"{lesson}.{key}": each for key, each in members.items() if isinstance(each, Exercise)}


def _describe(error: Exception) -> str:
    """The error, and the student's last line before it."""
    line = users_line(error)
    where = f"Your line `{line.code}`" if line and line.code else "Your attempt"
    return f"{where} raised {type(error).__name__}: {error}"


def _show(result: Result) -> None:
    ipython = sys.modules.get("IPython")
    if ipython is None or ipython.get_ipython() is None:
        print(result)
        return
    title, colour = _LOOKS[result.status]
    parts = html.escape(result.message).split("`")
    message = "".join(f"<code>{part}</code>" if i % 2 else part for i, part in enumerate(parts))
    style = f"border-left:4px solid {colour};background:{colour}18;padding:.5em .8em"
    box = f'<div style="{style};white-space:pre-wrap"><b>{title}</b> {message}</div>'
    ipython.display.display({"text/plain": str(result), "text/html": box}, raw=True)
