"""Lesson 5: finite differences, a vector-Jacobian product, and a stable operator."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._exercise import Mistake, NotTried, Prediction, compare_calls, exercise

spoilt_layers = Prediction(
    2,
    "The gradient meets the last layer first, before any mistake. Then it passes a faulty swish, "
    "so the middle layer gets a wrong one, and so does the first.",
)
best_nudge = Prediction(
    -2,
    "With 7 digits, the rounding error is about 1e-7 / h. That meets h² at h = 0.005. "
    "The best error is about a million times that of `float64`.",
    within=0.5,
)
very_low_scores = Prediction(
    "inf",
    "Each `exp` is too small for `float32`, and becomes 0. That is called underflow. The log of "
    "their sum is then `-inf`, and subtracting that gives `inf`.",
    choices=("right", "inf", "-inf", "nan"),
)


@exercise
def slope(function: Any) -> str:
    def cube(x: Any) -> Any:
        return x**3

    cases = [
        {"f": cube, "x": 2.0, "h": 0.5},
        {"f": np.exp, "x": -1.0, "h": 0.3},
        {"f": np.sin, "x": 0.5, "h": 0.1},
    ]
    mistakes = {
        "The two points are `2 * h` apart, not `h`.": lambda f, x, h: (f(x + h) - f(x - h)) / h,
        "`/ 2 * h` multiplies by `h`. Write `/ (2 * h)`.": (
            lambda f, x, h: (f(x + h) - f(x - h)) / 2 * h
        ),
        "That nudges only upward. Use `x - h` as well.": lambda f, x, h: (f(x + h) - f(x)) / h,
        "That nudges only downward. Use `x + h` as well.": lambda f, x, h: (f(x) - f(x - h)) / h,
        "The sign is wrong: take `f(x - h)` from `f(x + h)`.": (
            lambda f, x, h: (f(x - h) - f(x + h)) / (2 * h)
        ),
        "Only `f(x - h)` is divided. Put brackets round the difference.": (
            lambda f, x, h: f(x + h) - f(x - h) / (2 * h)
        ),
        "That is the rise. Divide it by the distance between the points.": (
            lambda f, x, h: f(x + h) - f(x - h)
        ),
    }
    compare_calls(function, lambda f, x, h: (f(x + h) - f(x - h)) / (2 * h), cases, mistakes)
    return "That measures a slope with the forward pass alone."


@exercise
def running_total(backward: Any) -> str:
    def right(dy: Any) -> Any:
        return dy[::-1].cumsum()[::-1]

    cases = [{"dy": np.array(dy)} for dy in ([1.0, 10, 100], [2, -3, 0.5, 7, -1], [4.0])]
    mistakes = {
        "That is the forward pass again. `x[j]` goes into `y[j]` and the totals after it, "
        "not those before.": lambda dy: dy.cumsum(),
        "That passes `dy` on as it is. But `x[j]` goes into the later totals too.": lambda dy: dy,
        "These are the right sums in reverse order.": lambda dy: right(dy)[::-1],
        "`x[j]` is part of `y[j]` too, so include `dy[j]`.": lambda dy: right(dy) - dy,
        "That only counts the totals that use `x[j]`. Add up their `dy`.": (
            lambda dy: right(np.ones_like(dy))
        ),
        "That counts `dy[j]` once for each total that uses `x[j]`. Each total has its own `dy`.": (
            lambda dy: dy * right(np.ones_like(dy))
        ),
    }
    compare_calls(backward, right, cases, mistakes)
    return "The backward pass of a running total is a running total from the other end."


def _log_softmax(x: Any, axis: Any = 1) -> Any:
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def _shifted(x: Any, shift: Any) -> Any:
    return x - shift - np.log(np.exp(x - shift).sum(1, keepdims=True))


_FORWARD_MISTAKES = {
    "`forward` gives softmax. Return its logarithm.": lambda x: np.exp(_log_softmax(x)),
    "`forward` has the wrong sign: a log-probability is never above 0.": lambda x: -_log_softmax(x),
    "`forward` sums down the batch. The classes are axis 1.": lambda x: _log_softmax(x, 0),
    "`forward` sums over all the rows at once. Give `axis=1`.": lambda x: _log_softmax(x, (0, 1)),
    "`forward` is right for small scores, but `exp(1000)` overflows. Shift the scores first.": (
        lambda x: _shifted(x, 0)
    ),
    "`forward` is right for small scores, but `exp(1000)` overflows. Shift the scores first, "
    "and take the log of the sum alone.": lambda x: np.log(np.exp(_shifted(x, 0))),
    "`forward` shifts every row alike, so a low row's sum rounds to 0. "
    "Shift each row by its own largest score.": lambda x: _shifted(x, x.max()),
    "`forward` shifts by the row's mean, so its largest score can still overflow.": (
        lambda x: _shifted(x, x.mean(1, keepdims=True))
    ),
    "`forward` shifts by the row's smallest score, so its largest can still overflow.": (
        lambda x: _shifted(x, x.min(1, keepdims=True))
    ),
    "`forward` shifts the scores inside `exp`, but not the `x` in front.": (
        lambda x: _log_softmax(x) + x.max(1, keepdims=True)
    ),
    "In `forward` a tiny probability rounds to 0, whose log is `-inf`. Do not form the "
    "probabilities: subtract the log of the sum.": lambda x: np.log(np.exp(_log_softmax(x))),
}


def _backward(dy: Any, y: Any, axis: Any = 1) -> Any:
    return dy - np.exp(y) * dy.sum(axis, keepdims=True)


_BACKWARD_MISTAKES = {
    "`backward` uses only the Jacobian's diagonal. Each score affects its whole row.": (
        lambda dy, y: dy * (1 - np.exp(y))
    ),
    "`backward` has the wrong sign.": lambda dy, y: -_backward(dy, y),
    "`backward` sums `dy` down the batch. The classes are axis 1.": (
        lambda dy, y: _backward(dy, y, 0)
    ),
    "`backward` sums `dy` over all the rows at once. Give `axis=1`.": (
        lambda dy, y: _backward(dy, y, None)
    ),
    "`y` holds logarithms. `backward` needs the probabilities, `exp(y)`.": (
        lambda dy, y: dy - y * dy.sum(1, keepdims=True)
    ),
    "`backward` has the Jacobian transposed. The sum runs over i, so `exp(y[j])` stays outside "
    "it.": lambda dy, y: dy - (np.exp(y) * dy).sum(1, keepdims=True),
    "In `backward`, `exp(y)` must be multiplied by the sum of `dy` over the row.": (
        lambda dy, y: dy - np.exp(y)
    ),
}


@exercise
def log_softmax(forward: Any, backward: Any) -> str:
    scores = [  # all exact in float32, which an answer may use
        np.array(rows, float)
        for rows in (
            [[1, 2, 3], [0, -1, 0.5]],
            [[1000, 1001, 1002], [1000, 999, 1000.5]],
            [[1, 2], [-1000, -1001], [0, 3]],
            [[0, -900, 1]],
            [[0, 3000, -3000, 1]],
        )
    ]
    compare_calls(forward, _log_softmax, [{"x": x} for x in scores], _FORWARD_MISTAKES, atol=2e-4)
    random = np.random.default_rng(0)
    cases = [{"dy": random.integers(-5, 9, x.shape) / 2, "y": _log_softmax(x)} for x in scores]
    try:
        compare_calls(backward, _backward, cases, _BACKWARD_MISTAKES)
    except NotTried:
        raise Mistake("`forward` is right. Now make `backward` return the gradient.") from None
    return "It survives huge scores, and its gradient is right."
