"""Lesson 8: a trace cannot follow a branch on a value."""

from __future__ import annotations

from typing import Any

import numpy

from ... import numpy as np
from .._compiled import Hybridized, value_and_gradients
from .._exercise import compare, exercise


def _norm(x: Any) -> Any:
    return np.sqrt((x * x).sum())


@exercise
def no_branch(function: Any) -> str:
    block, direction = Hybridized(function), numpy.array([[0.2, -0.4], [0.8, 0.4]])  # of norm 1
    for name, norm in {"a large input": 3, "a small input": 0.5}.items():
        x = norm * direction
        y, dx = value_and_gradients(block, np.array(x, dtype="float32"))
        hints = {
            "A small input should stay as it is.": direction,
            "You divided by the sum of squares. Take its square root.": x / norm**2,
        }
        compare(y, x / max(norm, 1), f"the result for {name}", hints)
        slope = (1 - direction * direction.sum()) / norm if norm > 1 else numpy.ones_like(x)
        hints = {"Your gradient treats the norm as a constant.": numpy.ones_like(x) / norm}
        compare(dx, slope, f"the gradient for {name}", hints)
    return "It compiles, with the same values and gradients on both sides of the branch."
