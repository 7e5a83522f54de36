"""Judge an attempt at an exercise, and show the verdict."""

from __future__ import annotations

import inspect
import json
import os
from dataclasses import asdict, dataclass
from typing import Any

from .._core.tracebacks import users_line
from ._exercise import Exercise, Mistake, NotTried, tried
from ._notice import GREEN, GREY, ORANGE, show
from ._registry import find, names

#: If this environment variable names a file, each result is added to it as a line of JSON.
RESULTS_VARIABLE = "TINYHYBRID_COURSE_RESULTS"
_LOOKS = {
    "passed": ("✓ Correct.", GREEN),
    "failed": ("✗ Not yet.", ORANGE),
    "not tried": ("○ Not tried yet.", GREY),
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
    judge = find(name, Exercise).judge
    try:
        inspect.signature(judge).bind(*attempt)
    except TypeError:
        wanted = ", ".join(inspect.signature(judge).parameters)
        raise TypeError(f"This check is called as check({name!r}, {wanted}).") from None
    try:
        result = Result(name, "passed", judge(*tried(attempt)) or "")
    except NotTried as reason:
        blank = "Replace each `...`. A function must `return` its answer."
        result = Result(name, "not tried", str(reason) or blank)
    except Mistake as mistake:
        result = Result(name, "failed", str(mistake))
    except Exception as error:
        result = Result(name, "failed", _describe(error))
    if path := os.environ.get(RESULTS_VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            print(json.dumps(asdict(result)), file=file)
    title, colour = _LOOKS[result.status]
    show(title, result.message, colour)
    return result


def exercises() -> list[str]:
    """The names of all the exercises."""
    return names(Exercise)


def _describe(error: Exception) -> str:
    """The error, and the student's last line before it."""
    line = users_line(error)
    where = f"Your line `{line.code}`" if line and line.code else "Your attempt"
    return f"{where} raised {type(error).__name__}: {error}"
