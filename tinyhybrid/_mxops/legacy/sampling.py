"""Random numbers."""

from __future__ import annotations

from ... import _ops as ops
from ..._core.spec import FLOAT32
from ..._core.tensor import Tensor
from ..attrs import DType, Shape
from ..registry import operator


@operator("_random_uniform", "random_uniform", "uniform")
def uniform(
    *, low: float = 0, high: float = 1, shape: Shape = (1,), dtype: DType = FLOAT32
) -> Tensor:
    """Draw evenly from `low` up to `high`."""
    return ops.random.uniform(shape, dtype) * (high - low) + low


@operator("_random_normal", "random_normal", "normal")
def normal(
    *, loc: float = 0, scale: float = 1, shape: Shape = (1,), dtype: DType = FLOAT32
) -> Tensor:
    """Draw from a normal distribution."""
    return ops.random.normal(shape, dtype) * scale + loc
