"""Pieces of variances and lengths, arranged so that no step overflows before the result does."""

from __future__ import annotations

import math
from collections.abc import Callable

from ..spec import Shape
from ..tensor import Tensor
from .broadcast import reduced_shape, sum_, unreduced
from .elementwise import absolute, maximum, trunc, where
from .reduce import max_, mean
from .source import full, scalar_like, stop_gradient
from .transcendental import log, sqrt


def magnitude(x: Tensor, axes: Shape, at_least: float = 0) -> Tensor:
    """A constant to divide by, after which powers of `x` neither overflow nor vanish."""
    if x.size == 0:
        return full(shape=reduced_shape(x.shape, axes, keepdims=True), value=1, dtype=x.dtype)
    largest = stop_gradient(max_(absolute(x), axes=axes, keepdims=True))
    largest = maximum(largest, scalar_like(x, at_least)) if at_least else largest
    return where((largest > 0) & (largest < math.inf), largest, scalar_like(x, 1))


def exact_scale(x: Tensor, axes: Shape, at_least: float = 0) -> Tensor:
    """A `magnitude` for squares, that rounds nothing: a power of two, and 1 for ordinary data."""
    return 2 ** (30 * trunc(log(magnitude(x, axes, at_least)) / (30 * math.log(2))))


def deviations(x: Tensor, scale: Tensor, average: Callable[[Tensor], Tensor]) -> Tensor:
    """`x - average(x)`, with no overflow in the sum, and without the average's rounding error."""
    gaps = x - stop_gradient(average(x / scale) * scale)
    return gaps - average(gaps)


def mean_square(gaps: Tensor, scale: Tensor, axes: Shape, count: Tensor | float) -> Tensor:
    """`sum(gaps**2) / count`. Where the `scale` is large, each term shrinks before it is added."""
    terms = math.prod(gaps.shape[axis] for axis in axes)
    share = where(scale > 1, scalar_like(gaps, 0.5 ** terms.bit_length()), scalar_like(gaps, 1))
    return sum_(gaps * (gaps * share), axes=axes, keepdims=True) / (share * count)


def standardized(x: Tensor, rough_mean: Tensor, axes: Shape, eps: float) -> tuple[Tensor, Tensor]:
    """`(x - mean) / std`, and that `std = sqrt(var + eps)`."""
    gaps = x - stop_gradient(unreduced(rough_mean, x, axes))
    scale = exact_scale(gaps, axes, at_least=math.sqrt(eps))
    gaps = gaps / scale
    gaps = gaps - mean(gaps, axes, keepdims=True)
    std = sqrt(mean(gaps * gaps, axes, keepdims=True) + eps / scale / scale)
    return gaps / std, std * scale
