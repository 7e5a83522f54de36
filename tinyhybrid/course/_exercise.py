"""What a lesson's checks are written with.

@exercise
def magnitude(function):
    compare(call(function, np.array([-1, 2])), [1, 2], "the result")
    return "What to say when it is right."
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.tracebacks import users_line


class Mistake(Exception):
    """Raised by a check, with a sentence that tells the student what is wrong."""


class NotTried(Exception):
    """Raised by a check that finds the exercise as it was handed out, or says why it cannot run."""


@dataclass(frozen=True)
class Exercise:
    """`judge` takes an attempt. It raises `Mistake`, or returns what to say if that is right."""

    judge: Callable[..., str | None]


def exercise(judge: Callable[..., str | None]) -> Exercise:
    """Make a function the check of an exercise, which is named `module.function`.

    It takes a student's attempt, and raises `Mistake` or returns what to say of a right one.
    """
    return Exercise(judge)


@dataclass(frozen=True)
class Prediction:
    """What a lesson's experiment returns, and `why`. A guess of a number may be off by `within`.

    The `answer` is a number, a truth value, one of `choices`, or a tuple of numbers.
    """

    answer: Any
    why: str
    within: float = 0
    choices: tuple[str, ...] = ()


def tried(value: Any) -> Any:
    """The value, unless it is a blank (`...` or None) or a collection with a blank in it."""
    if value is None or value is ...:
        raise NotTried
    if isinstance(value, list | tuple | dict):
        for each in value.values() if isinstance(value, dict) else value:
            tried(each)
    return value


def call(function: Any, *arguments: Any, **keywords: Any) -> Any:
    """What a student's function returns. One that returns a blank has not been written yet."""
    require(callable(function), f"Hand in a function, not {type(function).__name__}.")
    return tried(function(*arguments, **keywords))


@contextmanager
def trying(case: str) -> Iterator[None]:
    """If the student's code raises, say on which `case`, such as "For an empty list"."""
    try:
        yield
    except (Mistake, NotTried):
        raise
    except Exception as error:
        line, message = users_line(error), getattr(error, "message", error)
        where = f"your line `{line.code}`" if line and line.code else "your code"
        raise Mistake(f"{case}, {where} raised {type(error).__name__}: {message}") from None


def require(condition: Any, otherwise: str) -> None:
    if not condition:
        raise Mistake(otherwise)


def numbers(value: Any, what: str = "the result") -> np.ndarray:
    """Any kind of array or number, as NumPy's float64."""
    tried(value)
    try:
        return np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value, np.float64)
    except (TypeError, ValueError):
        raise Mistake(f"Expected numbers for {what}, but got {type(value).__name__}.") from None


def close(got: Any, expected: Any, rtol: float = 1e-4, atol: float = 1e-5) -> bool:
    """Whether both have the same shape and nearly the same values."""
    got, expected = numbers(got), numbers(expected)
    return got.shape == expected.shape and np.allclose(got, expected, rtol, atol)


def compare(
    got: Any,
    expected: Any,
    what: str,
    hints: Mapping[str, Any] | None = None,
    rtol: float = 1e-4,
    atol: float = 1e-5,
) -> None:
    """Say how `got` differs, if it does. `hints` maps a sentence to the wrong value it explains."""
    got, expected = numbers(got, what), numbers(expected)
    subject = what[0].upper() + what[1:] if what.startswith(("the ", "your ")) else what

    def matches(value: Any) -> bool:
        return close(got, value, rtol, atol)

    if matches(expected):
        return
    for sentence, value in (hints or {}).items():
        require(not matches(value), sentence)
    require(not matches(expected.T), f"{subject} is transposed.")
    require(
        got.shape == expected.shape,
        f"{subject} has shape {got.shape}, but should have shape {expected.shape}.",
    )
    require(np.isfinite(got[np.isfinite(expected)]).all(), f"{subject} holds NaN or infinity.")
    require(not matches(-expected), f"{subject} has the wrong sign.")
    require(got.any(), f"{subject} is zero, and should not be.")
    if expected.any() and np.isfinite(expected).all():
        ratio, shift = (got * expected).sum() / (expected**2).sum(), (got - expected).mean()
        require(
            not matches(ratio * expected) or (got.size == 1 and not matches(2 * expected)),
            f"{subject} is {ratio:.4g} times what it should be.",
        )
        require(
            got.size == 1 or not matches(expected + shift),
            f"{subject} is off by {shift:.4g} everywhere.",
        )
    require(got.size > 1, f"{subject} is not {got.flat[0]:.6g}.")  # the answer stays hidden
    worst = np.unravel_index(np.abs(got - expected).argmax(), got.shape)
    raise Mistake(
        f"{subject} is {got[worst]:.6g} at {list(map(int, worst))}, "
        f"where it should be {expected[worst]:.6g}."
    )


def compare_cases(
    attempt: Callable[[Any], Any],
    right: Callable[[Any], Any],
    cases: Mapping[str, Any],
    mistakes: Mapping[str, Callable[[Any], Any]],
    what: str = "the result",
    atol: float = 1e-5,
) -> None:
    """Show the first of the `cases`, which go by their words, on which `attempt` is not `right`.

    `mistakes` maps a hint to a function that makes that mistake. The hint is given only if the
    attempt agrees with that function, and with no other, on every case.
    """
    got = {words: numbers(attempt(case), what) for words, case in cases.items()}

    def agrees(function: Callable[[Any], Any], words: str) -> bool:
        expected, found = numbers(function(cases[words])), got[words]
        if expected.size == found.size == 1:  # `nd` gives one number the shape (1,)
            expected, found = expected.ravel(), found.ravel()
        if function is not right:  # one mistake may overflow to either infinity, or to NaN
            found, expected = (np.nan_to_num(x, True, 1e99, 1e99, 1e99) for x in (found, expected))
        return close(found, expected, atol=atol)

    if (failed := next((words for words in cases if not agrees(right, words)), None)) is None:
        return
    with np.errstate(all="ignore"):
        hints = [hint for hint, made in mistakes.items() if all(agrees(made, w) for w in cases)]
    found, expected = written(got[failed]), written(right(cases[failed]))
    sentence = f"For {failed}, {what} is `{found}`, and should be `{expected}`."
    raise Mistake(f"{hints[0]} {sentence}" if len(hints) == 1 else sentence)


@np.errstate(all="ignore")  # an overflow shows in the verdict
def compare_calls(
    function: Any,
    right: Callable[..., Any],
    cases: Sequence[Mapping[str, Any]],
    mistakes: Mapping[str, Callable[..., Any]],
    atol: float = 1e-5,
) -> None:
    """`compare_cases`, where a case holds the arguments by name. Axes of size 1 are dropped."""

    def on_a_copy(function: Any) -> Callable[[Any], Any]:
        return lambda case: numbers(call(function, *deepcopy(case).values())).squeeze()

    def words(case: Mapping[str, Any]) -> str:
        texts = {name: x.__name__ if callable(x) else written(x) for name, x in case.items()}
        return ", ".join(f"`{name} = {text}`" for name, text in texts.items())

    named = {words(case): case for case in cases}
    made = {hint: on_a_copy(each) for hint, each in mistakes.items()}
    compare_cases(on_a_copy(function), on_a_copy(right), named, made, atol=atol)


def written(value: Any) -> str:
    """A small array as a student would type it."""
    array = numbers(value)
    if array.size > 24:
        return f"an array of shape {array.shape}"
    return f"[{', '.join(map(written, array))}]" if array.ndim else f"{array + 0:.5g}"


def compare_number(
    got: Any, expected: float, what: str, hints: Mapping[str, float] | None = None
) -> None:
    """As `compare`, for one number, which may come in an array. It tells the right one."""
    got = numbers(got, what)
    subject = what[0].upper() + what[1:]
    require(got.size == 1, f"{subject} should be one number, but has shape {got.shape}.")
    if not close(got.item(), expected):
        for sentence, value in (hints or {}).items():
            require(not close(got.item(), value), sentence)
        raise Mistake(f"{subject} should be {expected:.6g}, and yours is {got.item():.6g}.")
