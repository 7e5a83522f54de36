"""Lesson 11: attention that cannot see the future."""

from __future__ import annotations

from typing import Any

import numpy

from ... import numpy as np
from .._compiled import value_and_gradients
from .._exercise import call, compare, exercise, numbers, require


def _mask(q: Any, k: int = 1) -> Any:
    return np.triu(np.full((len(q), len(q)), -1e9), k=k)


def _scores(q: Any, k: Any) -> Any:
    return q @ k.T / q.shape[1] ** 0.5


def _expected(scores: Any, v: Any) -> Any:
    weights = numpy.tril(numpy.exp(scores))
    return weights / weights.sum(axis=1, keepdims=True) @ v


@exercise
def causal(function: Any) -> str:
    q, k, v = given = numpy.random.default_rng(0).normal(size=(3, 5, 4)).astype("float32")
    result = numbers(call(function, *map(np.array, given)))
    require(result.shape == v.shape, f"The result has shape {result.shape}, not {v.shape}.")
    for position in range(4):
        row = np.array(numpy.eye(5, dtype="float32")[:, [position]])
        gradients = value_and_gradients(function, *map(np.array, given), weights=row)[1:]
        _, keys, values = (numbers(each)[position + 1 :].any() for each in gradients)
        require(not values, f"Position {position} sees the future: later values get a gradient.")
        require(not keys, "Later keys get a gradient. Mask the scores before the softmax.")
    hints = {
        "Divide the scores by the square root of d.": _expected(q @ k.T, v),
        "Queries and keys are swapped.": _expected(k @ q.T / 2, v),
    }
    compare(result, _expected(q @ k.T / 2, v), "the result", hints)
    return "The values are right, and no gradient reaches a later position."
