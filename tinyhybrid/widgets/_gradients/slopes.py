"""Finite differences that never accuse a correct gradient.

They run in float64. A kink between the two probes shows in the second difference, which is
allowed for; and a disagreement only counts if a second step size gives the same answer.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._drawing.arrays import Array, norm

#: From the value of one input to the values of the outputs.
Function = Callable[[Array], Sequence[Array]]

#: Step sizes, each with the relative error that it may show. The smallest fits between kinks.
#: The larger ones are for code that computes in float32 whatever it is given.
STEPS = ((1e-6, 1e-4), (1e-8, 1e-4), (1e-4, 1e-4), (2e-3, 1e-2), (8e-3, 1e-2))
_DIRECTIONS, _MOST_ELEMENTS = 2, 144


class Finding(NamedTuple):
    status: str  # "ok", "fail", "flat" or "inconclusive"
    claimed: list[float]  # the slope along each direction, according to the gradient
    measured: list[float]
    relative: float
    step: float = STEPS[0][0]


class Probe:
    """Measures slopes of `sum(weights * function(x))`."""

    def __init__(
        self,
        function: Function,
        x: Array,
        outputs: Sequence[Array],
        weights: Sequence[Array | None],
    ) -> None:
        self.function, self.x, self.outputs, self.weights = function, x, outputs, weights

    def slope(self, direction: Array, step: float) -> tuple[float, float]:
        """The central difference, and how far kinks and rounding may have moved it."""
        try:
            above, below = (self.function(self.x + sign * step * direction) for sign in (1, -1))
        except Exception:  # as when the input is an index, which has left its range
            return math.nan, math.nan
        slope = doubt = 0.0
        for high, low, middle, weight in zip(above, below, self.outputs, self.weights, strict=True):
            if weight is None:
                continue
            if not high.shape == low.shape == middle.shape:
                return math.nan, math.nan
            used = weight != 0  # an infinite output that nothing reads is harmless
            bend = np.where(used, weight * (high + low - 2 * middle), 0) / step
            slope += float(np.where(used, weight * (high - low), 0).sum()) / (2 * step)
            doubt += max(abs(float(bend.sum())), norm(bend))
            doubt += 1e-14 * norm(np.where(used, weight * middle, 0)) / step
        return slope, doubt

    def judge(self, gradient: Array, floor: float, steps: int | None = None) -> Finding:
        """Is `gradient` right? Differences below `floor` are rounding."""
        generator = np.random.default_rng(1)
        directions = [generator.standard_normal(self.x.shape) for _ in range(_DIRECTIONS)]
        claimed = np.array([float((gradient * each).sum()) for each in directions])
        earlier, first = None, None
        for step, tolerance in STEPS[:steps]:
            measured, doubt = np.array([self.slope(each, step) for each in directions]).T
            finite = np.isfinite(gradient).all()
            scale = max(
                norm(gradient) if finite else 0, float(np.abs(measured).max()), floor, 1e-300
            )
            gap = np.abs(claimed - measured) if finite else np.full(_DIRECTIONS, np.inf)
            found = Finding("inconclusive", list(claimed), list(measured), gap.max() / scale, step)
            if (gap <= tolerance * scale).all():
                return found._replace(status="ok")
            if earlier is not None and measured.any():
                spread = np.abs(measured - earlier)
                certain = np.minimum(gap, scale) > tolerance * scale + 3 * doubt + 10 * spread
                if certain.any():
                    return found._replace(status="fail", step=STEPS[0][0] if step < 1e-3 else step)
            earlier, first = measured, first or found
        assert first is not None
        return first._replace(status="flat") if not measured.any() and finite else first

    def elements(self, gradient: Array, step: float) -> tuple[Array, Array]:
        """Flat positions, and the slope at each: all of a small array, or some of a large one."""
        places = np.arange(self.x.size)
        if self.x.size > _MOST_ELEMENTS:
            count = _MOST_ELEMENTS // 4 if self.x.size < 100_000 else 4
            largest = np.argsort(-np.abs(gradient.reshape(-1)))[:count]
            places = np.union1d(largest, np.random.default_rng(2).choice(places, count))
        slopes = []
        for place in places:
            direction = np.zeros(self.x.size)
            direction[place] = 1
            slopes.append(self.slope(direction.reshape(self.x.shape), step)[0])
        return places, np.array(slopes)


def nudged(x: Array, seed: int) -> Array:
    """A point nearby that is off any kink or tie. It moves up, so indices and roots stay valid."""
    scale = min(float(np.abs(x).max(initial=0)), 1) or 0.1
    return x + np.random.default_rng(seed).uniform(1e-3, 1e-2, x.shape) * scale
