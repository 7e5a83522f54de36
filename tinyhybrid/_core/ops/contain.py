"""Keeping an infinity or a NaN in a gradient out of a product whose zeros would spread it."""

from __future__ import annotations

import math
from typing import Literal

from ..op import Grads, primitive
from ..tensor import Tensor
from .elementwise import absolute, astype, keep, logical_not
from .source import Array, scalar_like

Part = Literal["finite", "marks", "nan"]


@primitive
def filter_grad(x: Array, *, part: Part) -> Array:
    """`x`, but only a part of the gradient flows back.

    That is its "finite" elements; or "marks", which are 1 where it is not finite; or, from a sum
    of such marks, "nan" wherever there is one.
    """
    return x


filter_grad.view(lambda x, part: 0)


@filter_grad.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, part: Part) -> Grads:
    if part == "nan":
        return [lambda: keep(dy > 0, scalar_like(dy, math.nan))]
    finite = absolute(dy) < math.inf
    return [lambda: keep(finite, dy) if part == "finite" else astype(logical_not(finite), dy.dtype)]
