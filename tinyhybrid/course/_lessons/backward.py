"""Lesson 5: a stable operator, and its gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._exercise import call, compare, exercise, numbers, require


def _exact(x: Any, axis: int) -> Any:
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def _shifted_by(x: Any, shift: Any) -> Any:
    return x - shift - np.log(np.exp(x - shift).sum(1, keepdims=True))


def _forward(x: Any) -> Any:
    return _shifted_by(x, x.max(1, keepdims=True))


def _backward(dy: Any, y: Any) -> Any:
    return dy - np.exp(y) * dy.sum(1, keepdims=True)


@exercise
def log_softmax(forward: Any, backward: Any) -> str:
    x, dy = np.random.default_rng(0).normal(size=(2, 3, 5))
    y = _exact(x, 1)
    hints = {
        "That is softmax. Return its logarithm.": np.exp(y),
        "Sum over the classes, which are axis 1.": _exact(x, 0),
    }
    compare(call(forward, x.copy()), y, "the forward result", hints)
    for scores, advice in [
        (x + 1000, "With scores near 1000 it overflows. Shift them before `exp`."),
        (x + np.array([[0], [-1000], [0]]), "Shift each row by its own largest score."),
        (x * 1000, "A tiny probability rounds to 0, whose log is -inf. Take the log of the sum."),
    ]:
        with np.errstate(all="ignore"):
            result = numbers(call(forward, scores.copy()))
        require(np.isfinite(result).all(), advice)
        compare(result, _exact(scores, 1), "the result for large scores")

    nudges = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    slopes = (_exact(x + nudges, -1) - _exact(x - nudges, -1)) / 2e-6
    measured = (slopes * dy).sum((1, 2)).reshape(x.shape)
    hints = {"Each score affects its whole row: sum `dy` over the row.": dy * (1 - np.exp(y))}
    compare(call(backward, dy.copy(), y.copy()), measured, "the gradient", hints)
    return "It survives huge scores, and its gradient agrees with finite differences."
