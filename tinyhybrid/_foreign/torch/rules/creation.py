"""New tensors, constant or random. The random numbers are ours, so a graph can repeat them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.spec import FLOAT64, DType, Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import positions
from ..table import rule
from .common import Operand, as_tensor, common_dtype, default_float


def _like(x: Tensor | None, size: Shape | None, dtype: DType | None, usual: DType) -> Any:
    """The shape and the dtype: as given, or else those of `x`."""
    shape = x.shape if size is None and x is not None else size
    return shape, dtype if dtype is not None else usual if x is None else x.dtype


@rule("full", "full_like", "new_full")
def full(fill_value: float, x: Any = None, size: Any = None, dtype: Any = None) -> Tensor:
    shape, dtype = _like(x, size, dtype, common_dtype(fill_value))
    return ops.full(shape=shape, value=dtype.type(fill_value).item(), dtype=dtype)


@rule("zeros", "zeros_like", "new_zeros", "zero", "empty", "empty_like", "new_empty")
def zeros(x: Any = None, size: Any = None, dtype: Any = None) -> Tensor:
    return full(0.0, x, size, dtype)


@rule("ones", "ones_like", "new_ones")
def ones(x: Any = None, size: Any = None, dtype: Any = None) -> Tensor:
    return full(1.0, x, size, dtype)


@rule()
def arange(end: float, start: float = 0, step: float = 1, dtype: Any = None) -> Tensor:
    dtype = common_dtype(start, end, step) if dtype is None else dtype
    counts = ops.iota(size=max(math.ceil((end - start) / step), 0))
    if (start, step) != (0, 1):
        counts = ops.astype(counts, FLOAT64) * step + start
    return ops.astype(counts, dtype)


@rule()
def eye(n: int, dtype: Any, m: int | None = None) -> Tensor:
    is_diagonal = ops.equal(positions(n, 0, 2), positions(n if m is None else m, 1, 2))
    return ops.astype(is_diagonal, default_float() if dtype is None else dtype)


@rule("fill", "copy")
def fill(x: Tensor, value: Any = None, src: Any = None) -> Tensor:
    new = as_tensor(src if value is None else value, x.dtype)
    return ops.broadcasted(new, x.shape)


@rule("rand", "rand_like", "uniform")
def rand(x: Any = None, size: Any = None, dtype: Any = None, low: Any = 0, high: Any = 1) -> Tensor:
    drawn = ops.random.uniform(*_like(x, size, dtype, default_float()))
    return drawn if (low, high) == (0, 1) else drawn * (high - low) + low


@rule("randn", "randn_like", "normal")
def randn(
    x: Any = None, size: Any = None, dtype: Any = None, mean: Any = 0, std: Any = 1
) -> Tensor:
    if given := [each for each in (mean, std) if isinstance(each, Tensor)]:
        size, dtype = ops.checks.broadcast_shapes(*[each.shape for each in given]), given[0].dtype
        mean, std = (ops.stop_gradient(as_tensor(each, dtype)) for each in (mean, std))
    return ops.random.normal(*_like(x, size, dtype, default_float())) * std + mean


@rule("randint", "randint_like")
def randint(high: int, x: Any = None, low: int = 0, size: Any = None, dtype: Any = None) -> Tensor:
    shape, dtype = _like(x, size, dtype, np.dtype("int64"))
    return ops.astype(ops.floor(ops.random.uniform(shape, FLOAT64) * (high - low)) + low, dtype)


@rule()
def randperm(n: int, dtype: DType) -> Tensor:
    return ops.astype(ops.argsort(ops.random.uniform((n,), FLOAT64), axis=0), dtype)


@rule()
def exponential(x: Tensor, lambd: float) -> Tensor:
    above_zero = ops.random.uniform(x.shape, FLOAT64) + 2.0**-54
    return ops.astype(-ops.log1p(-above_zero) / lambd, x.dtype)


@rule()
def bernoulli(x: Tensor, p: Operand | None = None) -> Tensor:
    drawn = ops.random.uniform(x.shape)
    return ops.astype(drawn < as_tensor(x if p is None else p, drawn.dtype), x.dtype)


@rule()
def dropout(x: Tensor, p: float, train: bool, shared_from: int | None = None) -> Tensor:
    if not train or not p:
        return x
    shape = x.shape[:shared_from]
    survives = ops.random.uniform(shape + (1,) * (x.ndim - len(shape))) >= p
    return x * (ops.astype(survives, x.dtype) * (1 / (1 - p) if p < 1 else 0))


@rule()
def feature_dropout(x: Tensor, p: float, train: bool) -> Tensor:
    """Whole channels are dropped."""
    return dropout(x, p, train, shared_from=2)
