"""Weights for single examples of a loss: how they fit its shape, and what a weight of 0 hides."""

from __future__ import annotations

import math

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from ...rules import is_nonzero


def fitted_weights(weights: Tensor, shape: Shape, batch_axis: int) -> Tensor:
    """Sample weights, shaped to broadcast against a loss without enlarging it.

    They may start at the batch axis, or end at the last axis as in broadcasting.
    """
    given, spare = weights.shape, len(shape) - weights.ndim
    if [n for n in given if n != 1] == [n for n in shape if n != 1]:
        return ops.reshaped(weights, shape)
    batch_axis %= len(shape) or 1
    starts = [batch_axis] if given[:1] == shape[batch_axis:][:1] and batch_axis <= spare else []
    readings = dict.fromkeys((1,) * n + given + (1,) * (spare - n) for n in [*starts, spare])
    fitting = [each for each in readings if stretches(each, shape)]
    if not fitting:
        raise ShapeError(f"sample_weight {given} does not fit losses of shape {shape}")
    if len(fitting) > 1:
        raise ArgumentError(
            f"sample_weight {given} fits losses of shape {shape} in two ways",
            hint=f"Reshape it to {fitting[0]} to weigh the examples, or else to {fitting[1]}.",
        )
    return ops.reshaped(weights, fitting[0])


def stretches(given: Shape, shape: Shape) -> bool:
    pairs = zip(given[::-1], shape[::-1], strict=False)
    return len(given) <= len(shape) and all(size in (1, wanted) for size, wanted in pairs)


@operator("_times_or_zero")
def times_or_zero(term: Tensor, factor: Tensor) -> Tensor:
    """`term * factor`, but 0 where the factor is 0 and the term is infinite or NaN."""
    if term.dtype.kind == "f":
        needed = is_nonzero(factor) | (ops.absolute(term) < math.inf)
        term = ops.keep(needed, term)
    return term * ops.astype(factor, term.dtype)
