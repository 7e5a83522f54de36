"""Refusing labels for which a loss has no meaning, in eager and compiled code alike."""

from __future__ import annotations

import math

import numpy as np

from ....._core import ops
from ....._core.errors import ArgumentError, BoundsError, ShapeError
from ....._core.spec import FLOAT32
from ....._core.tensor import Tensor
from ...registry import operator
from ...rules import is_equal, is_nonzero
from .sample_weights import fitted_weights, stretches

_ROUNDING = 1e-3  # by which labels that were mixed or smoothed, even in float16, may overshoot
#: For each kind of value: its least and greatest, the rule in words, and the remedy.
_RANGES = {
    "probability": (0, 1, "labels must be from 0 to 1", "Turn -1 and 1 into 0 and 1, or pixels"
                    " into shares. To weigh or skip an entry, use sample_weight."),
    "sigmoid": (0, 1, "with from_sigmoid, predictions must be from 0 to 1", "Leave out"
                " from_sigmoid to pass raw scores."),
    "sign": (-1, 1, "labels must be -1 or 1", "Turn 0 and 1 into those with 2 * label - 1. To skip"
             " an entry, give it a sample_weight of 0."),
    "pair": (-1, 1, "labels must be 1 for a like pair, and -1 or 0 for an unlike one", ""),
    "count": (0, math.inf, "targets are counts, which cannot be negative", ""),
    "pos_weight": (0, math.inf, "pos_weight cannot be negative", ""),
}  # fmt: skip


@operator("_in_range")
def in_range(
    values: Tensor,
    pred: Tensor,
    sample_weight: Tensor | None = None,
    *,
    kind: str = "probability",
    batch_axis: int = 0,
) -> Tensor:
    """`values`, if they suit their `kind` and `pred`. One whose weight is 0 may be anything."""
    low, high, rule, remedy = _RANGES[kind]
    is_weight = kind == "pos_weight"
    whole_rows = is_weight or values.shape[-1:] == pred.shape[-1:]
    if not (stretches(values.shape, pred.shape) and whole_rows):
        what = kind if is_weight else "a label array"
        raise ShapeError(f"{what} of shape {values.shape} does not fit predictions of {pred.shape}")
    values = ops.astype(values, pred.dtype)
    x = ops.astype(ops.stop_gradient(values), FLOAT32)
    wrong = (x < low - _ROUNDING) | (x > high + _ROUNDING)
    if kind == "sign":
        wrong = wrong | is_equal(x, 0)
    elif kind == "pair":
        wrong = wrong | (x > ops.floor(x))
    if sample_weight is not None:
        wrong = wrong & is_nonzero(fitted_weights(sample_weight, pred.shape, batch_axis))
    total = ops.sum_(ops.astype(wrong, FLOAT32), axes=tuple(range(wrong.ndim)))
    try:  # kernels can refuse an index with no help from Python, and only 0 is one of range(1)
        zero = ops.checked_indices(total, 1, f"{rule}: the count of others")
    except BoundsError:
        found = np.broadcast_to(x.numpy(), wrong.shape)[wrong.numpy()][0]
        raise ArgumentError(f"{rule}, but one is {found:g}", remedy) from None
    return values + ops.astype(zero, values.dtype)
