"""What a lesson's checks are written with.

@exercise
def magnitude(function):
    compare(call(function, np.array([-1, 2])), [1, 2], "the result")
    return "What to say when it is right."
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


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
