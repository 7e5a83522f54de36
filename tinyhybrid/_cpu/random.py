"""The kernel for random numbers."""

from __future__ import annotations

import math

from .._core.ops.random import uniform_from
from .._core.spec import FLOAT32, FLOAT64, DType, Shape, Spec
from .launch import Call
from .registry import kernel
from .source import TYPE_NAMES


@kernel(uniform_from)
def _(key: Spec, *, shape: Shape, dtype: DType) -> Call | None:
    if dtype not in (FLOAT32, FLOAT64):
        return None
    return Call(f"uniform_{TYPE_NAMES[dtype]}", [math.prod(shape)])
