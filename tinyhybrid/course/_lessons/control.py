"""Lesson 9: clipping the gradients of a recurrent network."""

from __future__ import annotations

from typing import Any

import numpy

from ... import datasets
from ... import numpy as np
from ... import numpy_extension as npx
from .._compiled import Hybridized, value_and_gradients
from .._exercise import call, compare, exercise, require


def _norm(arrays: Any) -> float:
    return sum(float((each**2).sum()) for each in arrays) ** 0.5


def _squared_error(x: Any, y: Any, read: Any, recall: Any, bias: Any, answer: Any) -> Any:
    def step(year: Any, state: Any) -> Any:
        return [], np.tanh(year * read + state @ recall + bias)

    _, last = npx.foreach(step, x, np.zeros((x.shape[1], 8)))
    return ((last @ answer - y) ** 2).mean()


def _error_after_training(function: Any) -> float:
    """The forecaster's squared error on its training years, as a share of persistence's."""
    windows = numpy.lib.stride_tricks.sliding_window_view(datasets.sunspots()[1] / 100, 9)
    x, y = np.array(windows[:, :8].T[:, :, None]), np.array(windows[:, 8:])
    random, shapes = numpy.random.default_rng(0), [(1, 8), (8, 8), (8,), (8, 1)]
    weights = [np.array(random.normal(0, 0.3, shape), dtype="float32") for shape in shapes]
    loss = Hybridized(lambda *weights: _squared_error(x, y, *weights))
    for _ in range(150):
        steps = function(value_and_gradients(loss, *weights)[1:], 0.05)
        weights = [weight - 1.0 * step for weight, step in zip(weights, steps, strict=True)]
    return float(loss(*weights) / ((x[-1] - y) ** 2).mean())


@exercise
def clip(function: Any) -> str:
    a, b = numpy.array([3.0, -4.0]), numpy.array([[12.0]])  # together of norm 13
    for limit in (2, 20):
        result = call(function, [np.array(a), np.array(b)], limit)
        require(
            isinstance(result, list | tuple) and len(result) == 2,
            "For 2 gradients, return a list of 2 arrays.",
        )
        hints = {
            "You clipped each element, which turns the gradient.": a.clip(-limit, limit),
            "You clipped each array alone. Use one norm for all.": a * min(1, limit / 5),
            "Leave a gradient alone if it is already short enough.": a * limit / 13,
        }
        compare(result[0], a * min(1, limit / 13), "the first array", hints)
        compare(result[1], b * min(1, limit / 13), "the second array")
    require(_error_after_training(function) < 1, "Trained with it, the forecaster does not learn.")
    return "Trained with your clipping, the forecaster beats persistence."
