"""Lesson 10: a size that depends on the data."""

from __future__ import annotations

from typing import Any

import numpy

from ... import ndarray as nd
from .._compiled import Hybridized, value_and_gradients
from .._exercise import compare, exercise, numbers, require


@exercise
def hard_mean(function: Any) -> str:
    block = Hybridized(function)
    for losses in numpy.array([[0.1, 3, 0.2, 4, 1.1], [2, 0.1, 2.5, 3, 2.2]]):
        hard = losses > losses.mean()
        result, gradient = value_and_gradients(block, nd.array(losses))
        require(result.size == 1, f"Return one number, not an array of shape {result.shape}.")
        hints = {
            "You kept the easy examples.": losses[~hard].mean(),
            "You divided by the size of the whole batch.": (losses * hard).mean(),
            "That is their sum. Take their mean.": losses[hard].sum(),
        }
        compare(numbers(result).item(), losses[hard].mean(), "the result", hints)
        compare(gradient, hard / hard.sum(), "the gradient")
    return "One graph serves 2 hard examples or 4, and only they get a gradient."
