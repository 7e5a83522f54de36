"""Normalisation: `gamma * (x - mean) / sqrt(var + eps) + beta`, with statistics taken from `x`.

`gamma` and `beta` run along `axis`. Batch normalisation takes its statistics across all the
other axes; layer normalisation (`across=False`) takes them along `axis` itself.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from ..errors import ArgumentError, ShapeError
from ..op import Grads, Tensors, primitive
from ..spec import Shape, Spec
from ..tensor import Tensor
from . import checks
from .broadcast import reduced_shape, sum_, unreduced
from .reduce import mean as mean_of
from .source import Array, zeros_like
from .spread import standardized


def _other_axes(ndim: int, axis: int) -> Shape:
    return tuple(each for each in range(ndim) if each != axis)


def _statistics_axes(ndim: int, axis: int, across: bool) -> Shape:
    return _other_axes(ndim, axis) if across else (axis,)


def _standardize(x: Array, axes: Shape, eps: float) -> tuple[Array, Array, Array, Array]:
    """`(x - mean) / std`, the mean, the variance, and `std = sqrt(var + eps)`, in float64."""
    count, scale = math.prod(x.shape[each] for each in axes), np.float64(1)
    if x.dtype == np.float64:  # nothing wider holds its squares. A power of two rounds nothing
        largest = np.abs(x).max(axes, keepdims=True, initial=math.sqrt(eps))
        scale = np.ldexp(0.5, np.frexp(largest)[1])
    gaps = x / scale
    mean = gaps.sum(axes, keepdims=True) / count
    gaps -= mean
    error = np.nan_to_num(gaps.sum(axes, keepdims=True) / count)
    gaps -= error
    var = np.square(gaps).sum(axes, keepdims=True) / count
    std = np.hypot(np.sqrt(var), math.sqrt(eps) / scale)
    return gaps / std, (mean + error) * scale, var * scale * scale, std * scale


@primitive
def normalize(
    x: Array, gamma: Array, beta: Array, *, axis: int, across: bool, eps: float
) -> tuple[Array, Array, Array]:
    """Returns the result, the mean and the biased variance."""
    axes, others = _statistics_axes(x.ndim, axis, across), _other_axes(x.ndim, axis)
    unit, mean, var, _ = _standardize(x, axes, eps)
    y = np.expand_dims(gamma, others) * unit + np.expand_dims(beta, others)
    return y, mean.squeeze(axes), var.squeeze(axes)


@normalize.infer
def _normalize_spec(
    x: Spec, gamma: Spec, beta: Spec, *, axis: int, across: bool, eps: float
) -> tuple[Spec, Spec, Spec]:
    checks.floating(x, gamma, beta)
    checks.valid_axis(axis, x.ndim)
    if not eps >= 0:
        raise ArgumentError(f"eps must be 0 or more, not {eps}")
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
    """The gradients of `x`, `gamma` and `beta`, as one kernel.

    `mean` and `var` must be those of `x`. They save a kernel some work, unless they have overflowed
    or lost too many digits, and then it goes back to `x`.
    """
    axes, others = _statistics_axes(x.ndim, axis, across), _other_axes(x.ndim, axis)
    count = math.prod(x.shape[each] for each in axes)
    unit, _, _, std = _standardize(x, axes, eps)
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
    unit, std = standardized(x, mean, axes, eps)
    g = dy * unreduced(gamma, x, others)
    dx = (g - mean_of(g, axes, True) - unit * mean_of(g * unit, axes, True)) / std
    return dx, sum_(dy * unit, axes=others), sum_(dy, axes=others)
