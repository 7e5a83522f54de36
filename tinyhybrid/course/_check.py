"""Judge an attempt at an exercise, and show the verdict."""

from __future__ import annotations

import inspect
import json
import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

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
_UNFINISHED = "did not finish"
STATUSES = (*_LOOKS, _UNFINISHED)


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
    `name` is one of `exercises()` or your instructor's. The lesson says what `attempt` should be.
    """
    judge = find(name, Exercise).judge
    try:
        inspect.signature(judge).bind(*attempt)
    except TypeError:
        wanted = ", ".join(inspect.signature(judge).parameters)
        raise TypeError(f"This check is called as check({name!r}, {wanted}).") from None
    _record(Result(name, _UNFINISHED, ""))  # which stands if the attempt never ends
    result = _judged(name, judge, attempt)
    _record(result)
    title, colour = _LOOKS[result.status]
    show(title, result.message, colour)
    return result


def exercises() -> list[str]:
    """The names of all the exercises."""
    return names(Exercise)


def _judged(name: str, judge: Any, attempt: tuple[Any, ...]) -> Result:
    try:
        said = judge(*tried(attempt))
    except NotTried as reason:
        blank = "Replace each `...`. A function must `return` its answer."
        return Result(name, "not tried", str(reason) or blank)
    except Mistake as mistake:
        return Result(name, "failed", str(mistake))
    except (Exception, SystemExit) as error:
        return Result(name, "failed", _describe(error, judge))
    if isinstance(said, bool | np.bool_):  # as from `return answer == 3`
        return Result(name, "passed" if said else "failed", "")
    if not isinstance(said, str | None):
        raise TypeError(
            f"The exercise {name!r} is at fault, not the attempt: it should raise Mistake, or "
            f"return text or a truth value, but it returned {type(said).__name__}."
        )
    return Result(name, "passed", said or "")


def _record(result: Result) -> None:
    if path := os.environ.get(RESULTS_VARIABLE):
        with open(path, "a", encoding="utf-8") as file:
            print(json.dumps(asdict(result) | {"message": result.message[:1000]}), file=file)


def _describe(error: BaseException, judge: Any) -> str:
    """The error, and the student's last line before it. An instructor's line is not theirs."""
    line, judges_file = users_line(error), getattr(judge, "__globals__", {}).get("__file__")
    if line and line.file == judges_file:
        where = "Checking your attempt"
    else:
        where = f"Your line `{line.code}`" if line and line.code else "Your attempt"
    return f"{where} raised {type(error).__name__}: {error}"
