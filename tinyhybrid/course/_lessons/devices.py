"""Lesson 15: the gradient of a batch, from those of its parts."""

from __future__ import annotations

from typing import Any

import numpy

from ... import ndarray as nd
from ...gluon.utils import split_data
from .._exercise import call, compare, exercise, numbers, require


def _combined(weight: Any, gradient: Any, x: Any, y: Any, count: int) -> Any:
    xs, ys = (split_data(each, count, even_split=False) for each in (x, y))
    return sum(weight(len(a), len(x), count) * gradient(a, b) for a, b in zip(xs, ys, strict=True))


@exercise
def split(function: Any) -> str:
    random = numpy.random.default_rng(0)
    x, y = random.normal(size=(10, 3)), random.normal(size=(10, 1))
    parts: list[Any] = []

    def gradient(x: Any, y: Any) -> Any:
        """Of a linear model's mean squared error, where its weights are zero."""
        parts.append(-2 * (numbers(x) * numbers(y)).mean(axis=0))
        return nd.array(parts[-1])

    for count in (4, 3):
        parts.clear()
        result = call(function, gradient, nd.array(x), nd.array(y), count)
        require(len(parts) == count, f"Call `gradient` once for each of the {count} parts.")
        hints = {
            "The parts are not equally large. Weight each by its size.": sum(parts) / count,
            "You added up means. Weight each by its share of the batch.": sum(parts),
        }
        compare(result, -2 * (x * y).mean(axis=0), "the gradient", hints)
    return "Even with unequal parts, that is the gradient of the whole batch."
