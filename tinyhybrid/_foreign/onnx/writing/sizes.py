"""Sizes as formulas in a model's free sizes, such as `batch * tokens` or `tokens + 1`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any


@dataclass(frozen=True)
class Size:
    """A sum of products. Bit `v` of a factor's position is set if free size `v` is in its term."""

    factors: tuple[int, ...]

    def terms(self) -> Iterator[tuple[int, list[int]]]:
        """Each factor that is not 0, and the free sizes that it multiplies."""
        for bits, factor in enumerate(self.factors):
            if factor:
                yield factor, [v for v in range(bits.bit_length()) if bits >> v & 1]

    def at(self, free: Sequence[int]) -> int:
        return sum(factor * math.prod(free[v] for v in used) for factor, used in self.terms())

    def __add__(self, other: Size | int) -> Any:
        others = other.factors if isinstance(other, Size) else (other,)
        return _simplest(list(map(sum, itertools.zip_longest(self.factors, others, fillvalue=0))))

    def __mul__(self, number: int) -> Any:
        return _simplest([factor * number for factor in self.factors])

    def __sub__(self, other: Size | int) -> Any:
        return self + other * -1

    def __rsub__(self, other: int) -> Any:
        return self * -1 + other

    __radd__, __rmul__ = __add__, __mul__


def _simplest(factors: Sequence[int]) -> Size | int:
    return Size(tuple(factors)) if any(factors[1:]) else factors[0]


def corners(probes: Sequence[tuple[int, int]]) -> list[tuple[int, ...]]:
    """Every way to give each free size one of its two probes, in the order of `Size.factors`."""
    return [point[::-1] for point in itertools.product(*reversed(probes))]


def interpolate(numbers: Sequence[float], probes: Sequence[tuple[int, int]]) -> Size | int | None:
    """The formula that gives `numbers` at the `corners`, if its factors are whole."""
    if not all(map(math.isfinite, numbers)):
        return None
    factors = list(map(Fraction, numbers))
    for v, (low, high) in enumerate(probes):
        for bits in range(len(factors)):
            if not bits >> v & 1:
                with_v = bits | 1 << v
                factors[with_v] = (factors[with_v] - factors[bits]) / (high - low)
                factors[bits] -= factors[with_v] * low
    whole = all(factor.denominator == 1 for factor in factors)
    return _simplest(list(map(int, factors))) if whole else None
