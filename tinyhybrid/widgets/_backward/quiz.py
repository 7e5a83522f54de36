"""What the quiz asks, and which answers are right. `guess.js` reads what is typed."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._drawing.arrays import Array
from .walk import Part

_MOST_TYPED = 144  # numbers. Of a larger array with unequal ones, the shape is asked.


def by_operand(parts: list[Part]) -> list[Part]:
    """One question for each operand: in `x * x`, the gradient of `x` is both parts together."""
    merged: dict[str, Part] = {}
    for part in parts:
        if (first := merged.get(part.name)) is not None:
            part = replace(
                part,
                formula=f"{first.formula} + {part.formula}",
                arithmetic=part.arithmetic and f"{first.arithmetic} + {part.arithmetic}",
                value=first.value + part.value,
                before=first.before,
            )
        merged[part.name] = part
    return list(merged.values())


def answers(part: Part, incoming: Array) -> dict[str, Any]:
    """What this step passes on is right, and so is the sum with what arrived earlier."""
    found = []
    for array in (part.value, *[part.after] * (part.before is not None)):
        numbers = array.reshape(-1)
        numbers = numbers[:1] if (numbers == numbers[:1]).all() else numbers
        if 0 < numbers.size <= _MOST_TYPED:  # as text, since JSON has no NaN or infinity
            found.append([f"{n:.6g}".replace("inf", "Infinity") for n in numbers.tolist()])
    finite = np.abs(incoming[np.isfinite(incoming)])
    return {"answers": found, "noise": 1e-6 * float(finite.max(initial=0))}
