"""Operators that rescale activations. The norms differ only in what they take statistics over."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal

import numpy as np

from ....._core import ops
from ....._core.assign import assign
from ....._core.errors import ArgumentError, ShapeError
from ....._core.op import Attrs, Tensors
from ....._core.spec import FLOAT16, FLOAT32
from ....._core.state import state, using
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from .layout import check_axes

MOVING = ("moving_mean", "moving_var")


def with_statistics(spread: str) -> Any:
    """The names of the outputs, which `output_mean_var` makes three."""

    def names(attrs: Attrs) -> tuple[str, ...]:
        return ("output", "mean", spread) if attrs["output_mean_var"] else ("output",)

    return names


def channels_of(shape: Shape, axis: int) -> int:
    if not -len(shape) <= axis < len(shape):
        raise ShapeError(f"the channels should be on axis {axis}, but the input has shape {shape}")
    return shape[axis]


def check_channels(data: Tensor, axis: int, **vectors: Tensor) -> None:
    channels = channels_of(data.shape, axis)
    for name, vector in vectors.items():
        if vector.shape != (channels,):
            raise ShapeError(
                f"got {channels} channels on axis {axis}, but its {name} has shape {vector.shape}",
                hint=f"The input has shape {data.shape}. "
                f"Set in_channels={channels}, or leave it out to have it inferred.",
            )


def widened(*tensors: Tensor) -> Tensors:
    """Half precision is too coarse for statistics, so those layers may keep float32 parameters."""
    if tensors[0].dtype != FLOAT16:
        return tensors
    return tuple(ops.astype(each, FLOAT32) for each in tensors)


def lined_up(vector: Tensor, axis: int, ndim: int) -> Tensor:
    return ops.reshaped(vector, vector.shape + (1,) * (ndim - 1 - axis))


def move_averages(averages: Tensors, statistics: Tensors, momentum: float) -> None:
    with using(recording=False):
        for moving, fresh in zip(averages, statistics, strict=True):
            fresh = ops.astype(fresh, moving.dtype)
            assign(moving, moving * momentum + fresh * (1 - momentum))


@operator(
    "BatchNorm", "BatchNorm_v1", "_npx_batch_norm", auxiliary=MOVING, outputs=with_statistics("var")
)
def batch_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    moving_mean: Tensor,
    moving_var: Tensor,
    *,
    eps: float = 1e-3,
    momentum: float = 0.9,
    fix_gamma: bool = True,
    use_global_stats: bool = False,
    output_mean_var: bool = False,
    axis: int = 1,
    min_calib_range: float | None = None,
    max_calib_range: float | None = None,
) -> Tensor | Tensors:
    """`gamma * (data - mean) / sqrt(var + eps) + beta`, for each channel along `axis`.

    In training the statistics are the batch's, and the moving ones keep `momentum` of their old
    value. In prediction, or with `use_global_stats`, the moving ones are used. `fix_gamma` takes
    gamma as 1. `output_mean_var` also returns the mean and `1 / sqrt(var + eps)`.
    """
    if (min_calib_range, max_calib_range) != (None, None):
        raise ArgumentError("calibration ranges are for quantised networks, which are unsupported")
    check_channels(
        data, axis, gamma=gamma, beta=beta, moving_mean=moving_mean, moving_var=moving_var
    )
    axis %= data.ndim
    x, gamma, beta, mean, var = widened(data, gamma, beta, moving_mean, moving_var)
    gamma = ops.full_like(gamma, 1) if fix_gamma else gamma
    along = partial(lined_up, axis=axis, ndim=x.ndim)
    measures = state.training and not use_global_stats
    if measures:
        y, mean, var = ops.normalize(x, gamma, beta, axis=axis, across=True, eps=eps)
        if data.size:  # an empty batch has no statistics
            move_averages((moving_mean, moving_var), (mean, var), momentum)
    else:
        ops.checks.floating(x.spec, gamma.spec)
        scale = gamma / ops.sqrt(var + eps)
        y = (x - along(mean)) * along(scale) + along(beta)
    y = ops.astype(y, data.dtype)
    if not output_mean_var:
        return y
    others = tuple(each for each in range(x.ndim) if each != axis)
    std = ops.standardized(x, mean, others, eps)[1] if measures else ops.sqrt(var + eps)
    # As in MXNet, no gradient flows back from the statistics.
    return y, ops.stop_gradient(mean), ops.stop_gradient(1 / ops.reshaped(std, mean.shape))


@batch_norm.relate
def _(data: Shape, *, axis: int = 1, **_: Any) -> dict[str, Shape]:
    return dict.fromkeys(("gamma", "beta", *MOVING), (channels_of(data, axis),))


@operator("LayerNorm", "_npx_layer_norm", outputs=with_statistics("std"))
def layer_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    axis: int = -1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Tensor | Tensors:
    """`gamma * (data - mean) / sqrt(var + eps) + beta`, with statistics taken along `axis`.

    `output_mean_var` also returns the mean and `sqrt(var + eps)`.
    """
    check_channels(data, axis, gamma=gamma, beta=beta)
    axis %= data.ndim
    x, gamma, beta = widened(data, gamma, beta)
    y, mean, _ = ops.normalize(x, gamma, beta, axis=axis, across=False, eps=eps)
    y = ops.astype(y, data.dtype)
    if not output_mean_var:
        return y
    statistics = ops.unreduced(mean, x, (axis,)), ops.standardized(x, mean, (axis,), eps)[1]
    return y, *[ops.astype(each, data.dtype) for each in statistics]


def _normalize_groups(
    data: Tensor, gamma: Tensor, beta: Tensor, groups: int, eps: float
) -> Tensors:
    """Each group of each example becomes one channel of a batch of one.

    Returns the result, the means, and that batch.
    """
    x, gamma, beta = widened(data, gamma, beta)
    batch, members = data.shape[0], math.prod(data.shape[1:]) // groups
    rows = ops.reshape(x, shape=(1, batch * groups, members))
    one, zero = (ops.full(shape=(batch * groups,), value=n, dtype=x.dtype) for n in (1, 0))
    unit, mean, _ = ops.normalize(rows, one, zero, axis=1, across=True, eps=eps)
    scaled = gamma.size  # channels, or whole groups
    unit = ops.reshape(unit, shape=(batch, scaled, groups * members // scaled))
    y = ops.reshape(unit * lined_up(gamma, 1, 3) + lined_up(beta, 1, 3), shape=data.shape)
    return ops.astype(y, data.dtype), mean, rows


@operator("InstanceNorm", "_npx_instance_norm")
def instance_norm(data: Tensor, gamma: Tensor, beta: Tensor, *, eps: float = 1e-3) -> Tensor:
    """Normalise each channel of each example over its spatial axes, then scale and shift it."""
    if data.ndim < 3:
        raise ShapeError(f"needs (batch, channels, spatial axes), but the input is {data.shape}")
    check_channels(data, 1, gamma=gamma, beta=beta)
    return _normalize_groups(data, gamma, beta, data.shape[1], eps)[0]


@operator("GroupNorm", "_npx_group_norm", outputs=with_statistics("std"))
def group_norm(
    data: Tensor,
    gamma: Tensor,
    beta: Tensor,
    *,
    num_groups: int = 1,
    eps: float = 1e-5,
    output_mean_var: bool = False,
) -> Tensor | Tensors:
    """Normalise each group of channels of each example, then scale and shift.

    `gamma` and `beta` have a number for each channel (as in MXNet 2) or each group (MXNet 1).
    `output_mean_var` also returns the mean and `sqrt(var + eps)`, each (batch, groups).
    """
    channels = channels_of(data.shape, 1)
    if num_groups < 1 or channels % num_groups:
        raise ShapeError(f"{channels} channels do not split into {num_groups} equal groups")
    if not gamma.shape == beta.shape == (num_groups,):
        check_channels(data, 1, gamma=gamma, beta=beta)
    y, mean, rows = _normalize_groups(data, gamma, beta, num_groups, eps)
    if not output_mean_var:
        return y
    std = ops.standardized(rows, mean, (0, 2), eps)[1]
    statistics = [ops.reshape(each, shape=(data.shape[0], num_groups)) for each in (mean, std)]
    return y, *[ops.astype(each, data.dtype) for each in statistics]


@layer_norm.relate
@instance_norm.relate
@group_norm.relate
def _(data: Shape, *, axis: int = 1, **_: Any) -> dict[str, Shape]:
    return dict.fromkeys(("gamma", "beta"), (channels_of(data, axis),))


@operator("L2Normalization")
def l2_normalization(
    data: Tensor,
    *,
    eps: float = 1e-10,
    mode: Literal["instance", "channel", "spatial"] = "instance",
) -> Tensor:
    """`data / sqrt(sum(data ** 2) + eps)`.

    The sum is over each example ("instance"), over axis 1 ("channel"), or over the axes after it.
    """
    axes = tuple(range(data.ndim))
    axes = {"instance": axes[1:], "channel": axes[1:2], "spatial": axes[2:]}[mode]
    if not axes and mode != "instance":
        raise ShapeError(f"the input {data.shape} has no {mode} axis to normalise over")
    (x,) = widened(data)
    ops.checks.floating(x.spec)
    scale = ops.magnitude(x, axes, at_least=math.sqrt(max(eps, 0)))
    x = x / scale
    squares = ops.sum_(x * x, axes=axes, keepdims=True) + eps / scale / scale
    return ops.astype(x / ops.sqrt(squares), data.dtype)


@operator("LRN")
def local_response_norm(
    data: Tensor, *, alpha: float = 1e-4, beta: float = 0.75, knorm: float = 2.0, nsize: int
) -> Tensor:
    """`data / (knorm + alpha * m) ** beta`: `m` is the mean square of `nsize` nearby channels."""
    check_axes(data.shape, None, 2)
    if nsize < 1 or nsize % 2 == 0:
        raise ArgumentError(f"nsize must be odd and positive, not {nsize}")
    batch, channels, height, width = data.shape
    x, pad = ops.upcast(data), (nsize // 2, 0)
    window = ops.Window((nsize, 1), (1, 1), pad, pad, (1, 1))

    def denominator(x: Tensor, constant: float) -> Tensor:
        squares = ops.reshape(x * x, shape=(batch, 1, channels, height * width))
        nearby = ops.reshape(ops.sum_pool(squares, window=window), shape=x.shape)
        return nearby * (alpha / nsize) + constant

    # Where squares overflow, it is worked out again on a smaller scale. Small values do not count.
    ops.checks.floating(x.spec)
    shrink = 0.5 ** (4 + np.finfo(x.dtype).maxexp // 2)
    plain = denominator(x, knorm)
    shrunk = denominator(ops.keep(ops.absolute(x) > shrink**-0.5, x) * shrink, knorm * shrink**2)
    fits = plain < math.inf
    undo = ops.where(fits, ops.scalar_like(x, 1), ops.scalar_like(x, shrink**beta))
    return ops.astype(x * undo * ops.where(fits, plain, shrunk) ** -beta * undo, data.dtype)
