"""Finite differences that neither accuse a right gradient nor pass a wrong one.

No single step size suits every function: code may compute in float32 whatever it is given, and
a kink may lie between the probes. So several are tried, outputs that are not smooth between the
probes are left out, and a disagreement counts only if it is far larger than what is left in doubt.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._drawing.arrays import Array, norm
from .projection import Direction

#: Step sizes, as shares of a typical element, each with the relative error that it may show.
_FINE = (1e-6, 1e-4), (3e-5, 1e-4)
_COARSE = (5e-3, 1e-3), (1e-3, 1e-3), (3e-2, 1e-3), (2e-4, 1e-3)
_TELLING_FIRST = "differs", "unsure", "agrees", "flat", "still", "hidden"
_DRAWS = 24  # calls among which to look for the same random choice again
_MOST_ELEMENTS = 144

Weights = Sequence[Array | None]


class Operand(Protocol):
    """An operator, as a function of one of its inputs."""

    x: Array

    def values(self, x: Array) -> list[Array]:
        """The outputs, for another value of this input."""

    def record(self) -> tuple[list[Array], Callable[[Weights], Array]]:
        """The outputs, and the backward pass of this very call."""

    def release(self) -> None:
        """Give back the memory of a gradient that has been dropped."""


class Trial(NamedTuple):
    """One direction and one step size.

    It "agrees", "differs" beyond doubt, or is "unsure". If no output moves smoothly it is "still"
    where the gradient is zero too, "flat" where it clearly is not, and else "hidden".
    """

    outcome: str
    claimed: float = math.nan  # the slope according to the gradient
    measured: float = math.nan
    relative: float = math.nan
    whole: bool = False  # no output was left out


class Finding(NamedTuple):
    status: str  # "ok", "fail", "flat" or "inconclusive"
    trials: list[Trial]
    step: float


class Probe:
    """Measures slopes of `sum(weights * outputs)`, and holds the gradient to them."""

    def __init__(self, operand: Operand, weights: Weights, directions: int, random: bool) -> None:
        self.operand, self.x, self.weights, self.random = operand, operand.x, weights, random
        self._weights = _joined([each for each in weights if each is not None])
        self._used = self._weights != 0  # an infinite output that nothing reads is harmless
        self._directions = [Direction(self.x, seed) for seed in range(directions)]
        outputs, pull = operand.record()
        gradient = pull(weights)
        self._middle, self._size = self._flat(outputs), norm(gradient)
        self._claims = [each.dot(gradient) for each in self._directions]
        del gradient
        operand.release()

    def judge(self, unit: float) -> Finding:
        """`unit` is the size of a typical element of the input."""
        wide = self.x.dtype == np.float64
        floor = 1e-5 * norm(self._weights) * min(typical(self._middle) / unit, 1)
        rungs: list[Finding] = []
        for share, tolerance in (*_FINE, *_COARSE, (1e-8, 1e-4)) if wide else _COARSE:
            trials = []
            for number in range(len(self._directions)):
                trials.append(self._trial(number, share * unit, tolerance, floor))
                narrowly = tolerance < trials[-1].relative < 10 * tolerance  # another may show more
                if trials[-1].outcome != "agrees" and not narrowly:
                    break
            outcomes = {each.outcome for each in trials}
            refuted = sum(each.status == "differs" for each in rungs) > 1
            if outcomes == {"agrees"} and (not refuted or all(each.whole for each in trials)):
                return Finding("ok", trials, share * unit)
            outcome = next(each for each in _TELLING_FIRST if each in outcomes)
            rungs.append(Finding(outcome, trials, share * unit))
        # A fine step can be too small for float32 inside the operator, so it needs a second.
        against = [each for each in rungs if each.status == "differs"]
        if len(against) > 1 or (against and against[0].step > 1e-4 * unit):
            return against[min(len(against) - 1, wide)]._replace(status="fail")
        first = min(rungs, key=lambda each: _TELLING_FIRST.index(each.status))
        return first._replace(
            status={"flat": "flat", "still": "ok"}.get(first.status, "inconclusive")
        )

    def _trial(self, number: int, step: float, tolerance: float, floor: float) -> Trial:
        direction, claimed = self._directions[number], self._claims[number]
        middle, pull = self._middle, None
        if self.random:
            outputs, pull = self.operand.record()
            middle = self._flat(outputs)
        high, low = (self._near(middle, direction, each) for each in (step, -step))
        slopes = (high - low) / (2 * step)
        if not self.random and slopes.any():
            terms = self._weights * slopes
            measured, scale = float(terms.sum(dtype=float)), max(self._size, norm(terms), floor)
            if abs(claimed - measured) <= tolerance * min(scale, 10 * max(self._size, floor)):
                return Trial("agrees", claimed, measured, abs(claimed - measured) / scale, True)

        # Where a function is smooth, a quarter of the step gives the same slope and curvature.
        above, below = (self._near(middle, direction, each / 4) for each in (step, -step))
        finer = (above - below) * (2 / step)
        bend = (high - middle) + (low - middle) - 16 * ((above - middle) + (below - middle))
        rough = np.abs(finer - slopes) + np.abs(bend) / (4 * step)
        moving = (high != middle) | (low != middle)
        # Given float64, code may still round to float32, in which a small change can vanish.
        rounded = ~moving | np.array_equal(high, high.astype(np.float32), equal_nan=True)
        eps = np.maximum(np.finfo(self.x.dtype).eps, rounded * np.finfo(np.float32).eps)
        noise = 8 * eps * np.abs(middle) / step
        smooth = rough <= 0.02 * (np.abs(finer) + 0.1 * _median(finer)) + noise
        kept = np.where(smooth, self._weights, 0)
        gradient = (pull or self.operand.record()[1])(self._parted(kept))
        terms = np.where(smooth, kept * slopes, 0)
        claimed, measured = direction.dot(gradient), float(terms.sum(dtype=float))
        scale = max(norm(gradient), norm(terms), floor, 1e-300)
        gap = abs(claimed - measured)
        if not math.isfinite(gap):
            gap, scale = (max(norm(terms), floor, 1e-300),) * 2
        found = Trial("unsure", claimed, measured, gap / scale, bool(smooth.all()))
        if not (smooth & moving).any():
            if 2 * np.count_nonzero(kept) < np.count_nonzero(self._used):
                return found._replace(outcome="hidden")
            if max(self._size, norm(gradient)) <= tolerance * floor:
                return found._replace(outcome="still")
            # A saturated sigmoid is flat in float32, though its slope is not quite zero.
            unseen = 1e-6 * norm(np.where(smooth, kept * middle, 0)) / step
            return found._replace(outcome="flat" if gap > tolerance * scale + unseen else "hidden")
        share = np.count_nonzero(smooth & moving) / np.count_nonzero(moving)
        if gap <= tolerance * scale:
            return found._replace(outcome="agrees" if share >= 0.8 else "unsure")
        doubt = norm(np.where(smooth, kept * (rough + noise / 4), 0))
        doubt += abs(float(np.where(smooth, kept * (finer - slopes), 0).sum(dtype=float)))
        certain = gap > _COARSE[0][1] * scale + 4 * doubt and share >= 0.3
        return found._replace(outcome="differs" if certain else "unsure")

    def _near(self, middle: Array, direction: Direction, step: float) -> Array:
        """The outputs a step away.

        An operator with random numbers of its own may choose otherwise in each call, as dropout
        does. Of many calls, the output nearest to `middle` made the same choice as that did.
        """
        found = self._values(direction.moved(self.x, step))
        for _ in range(_DRAWS if self.random else 0):
            again = self._values(direction.moved(self.x, step))
            found = np.where(np.abs(again - middle) < np.abs(found - middle), again, found)
        return found

    def _values(self, x: Array) -> Array:
        try:
            return self._flat(self.operand.values(x))
        except Exception:  # as when the input is an index, which has left its range
            return np.full_like(self._weights, np.nan)

    def _flat(self, outputs: Sequence[Array]) -> Array:
        pairs = zip(outputs, self.weights, strict=True)
        return np.where(self._used, _joined([y for y, each in pairs if each is not None]), 0)

    def _parted(self, flat: Array) -> Weights:
        parts: list[Array | None] = []
        for each in self.weights:
            parts.append(None if each is None else flat[: each.size].reshape(each.shape))
            flat = flat[0 if each is None else each.size :]
        return parts

    def elements(self, gradient: Array, step: float) -> tuple[Array, Array]:
        """Flat positions, and the slope at each: all of a small array, or some of a large one."""
        places = np.arange(min(self.x.size, _MOST_ELEMENTS))
        if self.x.size > _MOST_ELEMENTS:
            count = _MOST_ELEMENTS // 2 if self.x.size < 100_000 else 8
            places = np.random.default_rng(2).integers(self.x.size, size=count)
            places = np.union1d(places, [gradient.argmax(), gradient.argmin()])
        slopes = []
        for place in places:
            sides = []
            for change in (step, -step):
                moved = self.x.copy()
                moved.flat[place] += change
                sides.append(self._values(moved))
            slopes.append(float(self._weights @ (sides[0] - sides[1])) / (2 * step))
        return places, np.array(slopes)


def _joined(arrays: Sequence[Array]) -> Array:
    flat = [each.reshape(-1) for each in arrays]
    joined = flat[0] if len(flat) == 1 else np.concatenate(flat)
    return joined.astype(np.promote_types(joined.dtype, np.float32), copy=False)


def _sizes(x: Array) -> Array:
    """The magnitudes of some elements that are finite and not zero."""
    flat = x.reshape(-1)
    if flat.size > 4096:
        flat = flat[np.random.default_rng(0).integers(flat.size, size=4096)]
    return np.sort(np.abs(flat[np.isfinite(flat) & (flat != 0)]))


def _median(x: Array) -> float:
    sizes = _sizes(x)
    return float(sizes[len(sizes) // 2]) if sizes.size else 0.0


def typical(x: Array) -> float:
    """About 1 for standard normal numbers, even if an attention mask has made most of them -1e9."""
    sizes = _sizes(x)
    return 3 * float(sizes[len(sizes) // 4]) if sizes.size else 1.0


def nudged(x: Array, seed: int) -> Array:
    """A point nearby that is off any kink or tie. It moves up, so indices and roots stay valid."""
    change = np.random.default_rng(seed).uniform(0.02, 0.3, x.shape) * min(typical(x), 1)
    return np.asarray(x + change, x.dtype)
