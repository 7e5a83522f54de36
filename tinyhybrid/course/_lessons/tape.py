"""Lesson 2: the chain rule, and gradient descent."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import ndarray as nd
from .._exercise import (
    Prediction,
    call,
    close,
    compare,
    compare_number,
    exercise,
    numbers,
    require,
)

two_inputs = Prediction(
    (25, 30),
    "With b held at 5, the function is 25a, whose slope is 25. With a held at 3, it is 3b², whose "
    "slope is 6b = 30.",
)
shared_offset = Prediction(
    342,
    "`b` was used once for each penguin, and each use sent back a gradient of 1. What is "
    "stretched on the way forward is summed on the way back.",
)
doublings = Prediction(
    16, "From 10 it doubles four times, to 160. The tape holds 2 · 2 · 2 · 2 · u, and no loop."
)


@exercise
def slope(function: Any) -> str:
    def cubic(u: Any) -> Any:
        return u * u * u + u

    for at in (2.0, -3.0):
        hints = {
            "That is the value of `f`. Its slope is in the input's `.grad`.": cubic(at),
            "That is the input itself. The slope is in its `.grad`.": at,
            "The result is 0, as `.grad` is until `backward` has filled it. Call that first.": 0,
        }
        what = f"the slope of u³ + u at {at:g}"
        compare_number(call(function, cubic, at), 3 * at**2 + 1, what, hints)
    compare_number(call(function, lambda u: 1 / u, 0.5), -4, "the slope of 1 / u at 0.5")
    return "The same lines find the slope of any function."


_GRADIENTS = {"d": 6, "c": 15, "b": 45, "a": 36}
#: A number cannot show how it was reached, so each hint says only what is true of that number.
_HINTS = {
    "d": {
        9: "is the value of d. In L = cd, the slope for one factor is the other factor.",
        54: "is the value of L. Ask how much L = cd grows when d grows by 1.",
        1: "is the gradient of L itself. Multiply it by the slope of L = cd with respect to d.",
    },
    "c": {
        9: "is what arrives from L = cd. But c is used twice: add what arrives through d.",
        6: "is what arrives through d. But c is used twice: add what arrives from L = cd.",
        10: "is 9 + 1. The sum's slope is 1, but it must be multiplied by the gradient of d.",
        54: "is 9 · 6. The gradients from two uses are added, not multiplied.",
    },
    "b": {
        3: "is the slope of c = ab alone. Multiply it by the gradient of c.",
        15: "is the gradient of c. Multiply it by the slope of c = ab with respect to b.",
        30: "is 15 · b. In c = ab, the slope for b is the other factor.",
        27: "is 9 · 3, and 9 is only part of the gradient of c. Use all of it.",
        18: "is 6 · 3, and 6 is only part of the gradient of c. Use all of it.",
    },
    "a": {
        30: "is what arrives from c = ab. But a is used twice: add what arrives from d = c + a.",
        6: "is what arrives from d = c + a. But a is used twice: add what arrives from c = ab.",
        31: "is 30 + 1. The sum's slope is 1, but it must be multiplied by the gradient of d.",
        51: "is 15 · a + 6. In c = ab, the slope for a is the other factor.",
        24: "is 9 · 2 + 6, and 9 is only part of the gradient of c. Use all of it.",
    },
}
_USES = {"d": "L = cd", "c": "L = cd and d = c + a", "b": "c = ab", "a": "c = ab and d = c + a"}


@exercise
def diamond(gradients: Any) -> str:
    require(
        isinstance(gradients, dict) and set(gradients) == set(_GRADIENTS),
        'Hand in a dict with the keys "a", "b", "c" and "d".',
    )
    for name, expected in _GRADIENTS.items():
        got = numbers(gradients[name], f"the gradient of {name}")
        require(got.size == 1, f"The gradient of {name} should be one number.")
        otherwise = (
            f"is not the gradient. It is used in {_USES[name]}. Each use sends back its own "
            f"slope with respect to {name}, times the gradient of its result."
        )
        hint = _HINTS[name].get(got.item(), otherwise)
        require(close(got.item(), expected), f"For {name}, {got.item():g} {hint}")
    return "That is the walk that `backward` makes."


@exercise
def descend(function: Any) -> str:
    def bowl(u: Any) -> Any:
        return (u * u * nd.array([1, 3])).sum()

    start, steepness = np.array([4.0, -1]), np.array([2, 6])  # the gradient is steepness * u
    for rate, steps in ((0.1, 4), (0.05, 7)):
        shrink = 1 - rate * steepness
        hints = {
            "You went uphill. Subtract the gradient.": start * (2 - shrink) ** steps,
            "That is the starting point. Return the point that has moved.": start,
            "That is the point after one step. Is `return` inside the loop, or does each step "
            "begin from `start` again?": start * shrink,
            "That is one step too few.": start * shrink ** (steps - 1),
            "That is one step too many.": start * shrink ** (steps + 1),
            "Every step used the gradient at the start. Record and go backward again in each "
            "step.": start - steps * rate * steepness * start,
            "You stepped by the whole gradient. Multiply it by `rate`.": (
                start * (1 - steepness) ** steps
            ),
            "That is the lowest value reached. Return the point, not `f` of it.": [
                (steepness / 2 * (start * shrink**steps) ** 2).sum()
            ],
        }
        result = call(function, bowl, nd.array(start), rate, steps)
        what = f"the point after {steps} steps of rate {rate} down a² + 3b², from [4, -1],"
        compare(result, start * shrink**steps, what, hints)
    return "Nothing in it depends on how many numbers there are. It would train a network."
