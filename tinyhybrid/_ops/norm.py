"""Normalisation: `gamma * (x - mean) / sqrt(var + eps) + beta`, with statistics taken from `x`.

`gamma` and `beta` run along `axis`. Batch normalisation takes its statistics across all the
other axes; layer normalisation (`across=False`) takes them along `axis` itself.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._core.errors import ShapeError
from .._core.op import Grads, Tensors, primitive
from .._core.spec import Shape, Spec
from .._core.tensor import Tensor
from . import checks
from .broadcast import reduced_shape, sum_, unreduced
from .elementwise import sqrt
from .reduce import mean as mean_of
from .source import Array, zeros_like


def _other_axes(ndim: int, axis: int) -> Shape:
    return tuple(each for each in range(ndim) if each != axis)


def _statistics_axes(ndim: int, axis: int, across: bool) -> Shape:
    return _other_axes(ndim, axis) if across else (axis,)


@primitive
def normalize(
    x: Array, gamma: Array, beta: Array, *, axis: int, across: bool, eps: float
) -> tuple[Array, Array, Array]:
    """Returns the result, the mean and the biased variance."""
    axes, others = _statistics_axes(x.ndim, axis, across), _other_axes(x.ndim, axis)
    count = math.prod(x.shape[each] for each in axes)
    mean = x.sum(axes, np.float64, keepdims=True) / count
    var = np.square(x - mean).sum(axes, keepdims=True) / count
    unit = (x - mean) / np.sqrt(var + eps)
    y = np.expand_dims(gamma, others) * unit + np.expand_dims(beta, others)
    return y, mean.squeeze(axes), var.squeeze(axes)


@normalize.infer
def _normalize_spec(
    x: Spec, gamma: Spec, beta: Spec, *, axis: int, across: bool, eps: float
) -> tuple[Spec, Spec, Spec]:
    checks.floating(x, gamma, beta)
    checks.valid_axis(axis, x.ndim)
    if not gamma.shape == beta.shape == (x.shape[axis],):
        raise ShapeError(
            f"the input {x.shape} has {x.shape[axis]} channels on axis {axis}, "
            f"but gamma has shape {gamma.shape} and beta {beta.shape}"
        )
    statistic = x.with_shape(*reduced_shape(x.shape, _statistics_axes(x.ndim, axis, across), False))
    return x, statistic, statistic


@normalize.grad
def _(dys: Any, ys: Tensors, x: Tensor, gamma: Tensor, beta: Tensor, **attrs: Any) -> Grads:
    (dy, dmean, dvar), (_, mean, var) = dys, ys
    axes = _statistics_axes(x.ndim, attrs["axis"], attrs["across"])
    count = math.prod(x.shape[each] for each in axes)

    @functools.cache
    def through_y() -> Tensors:
        return normalize_grad(zeros_like(x) if dy is None else dy, x, gamma, mean, var, **attrs)

    def of_x() -> Tensor:
        dx = through_y()[0]
        if dmean is not None:
            dx = dx + unreduced(dmean, x, axes) / count
        if dvar is not None:
            dx = dx + unreduced(dvar, x, axes) * 2 / count * (x - unreduced(mean, x, axes))
        return dx

    return of_x, lambda: through_y()[1], lambda: through_y()[2]


@primitive
def normalize_grad(
    dy: Array,
    x: Array,
    gamma: Array,
    mean: Array,
    var: Array,
    *,
    axis: int,
    across: bool,
    eps: float,
) -> tuple[Array, Array, Array]:
    """The gradients of `x`, `gamma` and `beta`, as one kernel."""
    axes, others = _statistics_axes(x.ndim, axis, across), _other_axes(x.ndim, axis)
    count = math.prod(x.shape[each] for each in axes)
    std = np.sqrt(np.expand_dims(var, axes).astype(np.float64) + eps)
    unit = (x - np.expand_dims(mean, axes)) / std
    g = dy.astype(np.float64) * np.expand_dims(gamma, others)
    drift = g.sum(axes, keepdims=True) + unit * (g * unit).sum(axes, keepdims=True)
    return (g - drift / count) / std, (dy * unit).sum(others), dy.sum(others, np.float64)


@normalize_grad.infer
def _(dy: Spec, x: Spec, gamma: Spec, mean: Spec, var: Spec, **attrs: Any) -> tuple[Spec, ...]:
    checks.same_dtype(dy, x, mean, var)
    for given, expected in zip(
        (dy, mean, var), _normalize_spec(x, gamma, gamma, **attrs), strict=True
    ):
        checks.has_shape("an input", given, expected.shape)
    return x, gamma, gamma


@normalize_grad.expand
def _(
    dy: Tensor,
    x: Tensor,
    gamma: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    axis: int,
    across: bool,
    eps: float,
) -> Tensors:
    axes, others = _statistics_axes(x.ndim, axis, across), _other_axes(x.ndim, axis)
    std = sqrt(unreduced(var, x, axes) + eps)
    unit = (x - unreduced(mean, x, axes)) / std
    g = dy * unreduced(gamma, x, others)
    dx = (g - mean_of(g, axes, True) - unit * mean_of(g * unit, axes, True)) / std
    return dx, sum_(dy * unit, axes=others), sum_(dy, axes=others)
