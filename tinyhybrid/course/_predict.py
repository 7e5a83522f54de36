"""Predictions: an experiment runs only once the student has committed to a guess."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ._exercise import Prediction
from ._notice import BLUE, GREEN, GREY, show
from ._registry import find


def predict(name: str, experiment: Callable[[], Any], guess: Any = ...) -> None:
    """Run `experiment`, and compare what it returns with your `guess`. With no guess, do nothing.

    Predictions get no marks, and a wrong one teaches the most.
    """
    expected = find(name, Prediction)
    if not callable(experiment):
        raise TypeError(f"predict is called as predict({name!r}, experiment, guess=...).")
    if (answer := _read(expected.answer, expected)) is None:
        raise TypeError(
            f"The prediction {name!r} is at fault: its answer should be a number, a truth value, "
            "a tuple of numbers, or one of its `choices`."
        )
    if guess is ... or guess is None:
        return show("○ Predict first.", f"Replace `...` with {_wanted(expected)}.", GREY)
    said = _read(guess, expected)
    if said is None:
        return show("○ Predict first.", f"Your guess should be {_wanted(expected)}.", GREY)
    returned = experiment()
    found = _read(returned, expected)
    if found is None:
        raise TypeError(f"The experiment should return {_wanted(expected)}, not {returned!r:.60}.")
    why = expected.why
    if not _agree(found, answer, expected.within):
        why = "That is not what the lesson's own experiment gives, so something has been changed."
    if _agree(said, found, expected.within):
        return show("✓ Well predicted.", f"It is {_text(found)}. {why}", GREEN)
    return show("A surprise.", f"You said {_text(said)}, and it is {_text(found)}. {why}", BLUE)


def _wanted(expected: Prediction) -> str:
    if expected.choices:
        *others, last = (f'`"{each}"`' for each in expected.choices)
        return f"{', '.join(others)} or {last}"
    if isinstance(expected.answer, bool):
        return "`True` or `False`"
    return "numbers in brackets, with commas" if isinstance(expected.answer, tuple) else "a number"


def _read(value: Any, expected: Prediction) -> Any:
    """As a value of the answer's kind, however it is spelt. None if it is of another kind."""
    if expected.choices:
        spelt = {each.casefold(): each for each in expected.choices}
        return spelt.get(value.strip().casefold()) if isinstance(value, str) else None
    try:
        array = np.asarray(value.asnumpy() if hasattr(value, "asnumpy") else value).ravel()
    except ValueError:
        return None
    if isinstance(expected.answer, bool):
        return bool(array[0]) if array.size == 1 and array[0] in (0, 1) else None
    if array.dtype.kind not in "iuf":
        return None
    numbers = tuple(map(float, array))
    return (
        numbers if isinstance(expected.answer, tuple) else numbers[0] if array.size == 1 else None
    )


def _agree(a: Any, b: Any, within: float) -> bool:
    if isinstance(a, tuple):
        return len(a) == len(b) and all(_agree(x, y, within) for x, y in zip(a, b, strict=True))
    if isinstance(a, float):
        both_nan = math.isnan(a) and math.isnan(b)
        return both_nan or math.isclose(a, b, rel_tol=1e-6, abs_tol=within)
    return bool(a == b)


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_text, value))}{',' * (len(value) == 1)})"
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:.4g}"
    return f'"{value}"' if isinstance(value, str) else str(value)
