"""Zeroing elements at random."""

from __future__ import annotations

from typing import Literal

from ....._core import ops
from ....._core.errors import ArgumentError
from ....._core.state import state
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator


@operator("Dropout", "_npx_dropout")
def dropout(
    data: Tensor,
    *,
    p: float = 0.5,
    mode: Literal["training", "always"] = "training",
    axes: Shape = (),
) -> Tensor:
    """In training, zero each element with probability `p`, and scale the rest by `1 / (1 - p)`.

    One draw is shared along each of `axes`. With `mode="always"` it acts in prediction too.
    """
    if not 0 <= p <= 1:
        raise ArgumentError(f"p is a probability, from 0 to 1, not {p}")
    shared = ops.checks.normalize_axes(axes, data.ndim)
    if p == 0 or not (state.training or mode == "always"):
        return data
    ops.checks.floating(data.spec)
    survives = ops.random.uniform(ops.reduced_shape(data.shape, shared, keepdims=True)) >= p
    return ops.keep(survives, data * (1 / (1 - p) if p < 1 else 0))
