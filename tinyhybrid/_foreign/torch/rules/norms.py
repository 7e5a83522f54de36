"""Normalisation layers."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.spec import Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.normalization import lined_up, move_averages
from ...._mxnet.operators.rules import flat
from ..table import rule

Vector = Tensor | None


def _check_channels(x: Tensor, setting: str, *vectors: Vector) -> int:
    if x.ndim < 2:
        raise ShapeError(f"needs a batch and channels, but got {x.shape}")
    for vector in vectors:
        if vector is not None and vector.shape != x.shape[1:2]:
            raise ShapeError(f"got {x.shape[1]} channels, but {setting}={vector.size}")
    return x.shape[1]


def _affine(x: Tensor, size: int, weight: Vector, bias: Vector) -> list[Tensor]:
    """Ones and zeros stand for what a layer lacks."""
    return [
        ops.full(shape=(size,), value=value, dtype=x.dtype) if given is None else flat(given)
        for given, value in ((weight, 1), (bias, 0))
    ]


def _scaled(x: Tensor, weight: Vector, bias: Vector) -> Tensor:
    x = x if weight is None else x * lined_up(weight, 1, x.ndim)
    return x if bias is None else x + lined_up(bias, 1, x.ndim)


def _track(running: tuple[Any, Any], mean: Tensor, var: Tensor, count: int, share: float) -> None:
    """PyTorch keeps the unbiased variance, and its momentum is the share of the new."""
    if running[0] is not None:
        mean, var = ops.stop_gradient(mean), ops.stop_gradient(var)
        move_averages(running, (mean, var * (count / max(count - 1, 1))), 1 - share)


@rule()
def batch_norm(
    x: Tensor,
    weight: Vector,
    bias: Vector,
    running_mean: Any,
    running_var: Any,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    channels = _check_channels(x, "num_features", weight, bias, running_mean, running_var)
    if not training:
        along = partial(lined_up, axis=1, ndim=x.ndim)
        scale = (1 if weight is None else weight) / ops.sqrt(running_var + eps)
        return _scaled(x - along(running_mean), scale, bias)
    affine = _affine(x, channels, weight, bias)
    y, mean, var = ops.normalize(x, *affine, axis=1, across=True, eps=eps)
    _track((running_mean, running_var), mean, var, x.size // channels, momentum)
    return y


def _in_groups(x: Tensor, groups: int, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """Each group of each example with a mean of 0 and a variance of 1, and what those were."""
    count = x.shape[0] * groups
    rows = ops.reshape(x, shape=(1, count, math.prod(x.shape[1:]) // groups))
    y, *found = ops.normalize(rows, *_affine(x, count, None, None), axis=1, across=True, eps=eps)
    mean, var = (ops.reshape(each, shape=(x.shape[0], groups)) for each in found)
    return ops.reshape(y, shape=x.shape), mean, var


@rule()
def instance_norm(
    x: Tensor,
    weight: Vector,
    bias: Vector,
    running_mean: Vector,
    running_var: Vector,
    use_input_stats: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    if not use_input_stats:
        return batch_norm(x, weight, bias, running_mean, running_var, False, momentum, eps)
    channels = _check_channels(x, "num_features", weight, bias, running_mean, running_var)
    y, mean, var = _in_groups(x, channels, eps)
    averages = ops.mean(mean, (0,)), ops.mean(var, (0,))
    _track((running_mean, running_var), *averages, math.prod(x.shape[2:]), momentum)
    return _scaled(y, weight, bias)


@rule()
def group_norm(x: Tensor, weight: Vector, bias: Vector, num_groups: int, eps: float) -> Tensor:
    if (channels := _check_channels(x, "num_channels", weight, bias)) % num_groups:
        raise ShapeError(f"{channels} channels do not split into num_groups={num_groups}")
    return _scaled(_in_groups(x, num_groups, eps)[0], weight, bias)


def _last_axes(x: Tensor, shape: Shape) -> Shape:
    if x.shape[-len(shape) :] != shape:
        raise ShapeError(f"got {x.shape}, which does not end in normalized_shape={shape}")
    return tuple(range(x.ndim - len(shape), x.ndim))


@rule()
def layer_norm(x: Tensor, weight: Vector, bias: Vector, normalized_shape: Shape, eps: float) -> Any:
    axis, size = _last_axes(x, normalized_shape)[0], math.prod(normalized_shape)
    rows = ops.reshaped(x, (*x.shape[:axis], size))
    y = ops.normalize(rows, *_affine(x, size, weight, bias), axis=axis, across=False, eps=eps)[0]
    return ops.reshaped(y, x.shape)


@rule()
def rms_norm(x: Tensor, weight: Vector, normalized_shape: Shape, eps: float | None) -> Tensor:
    wide = ops.upcast(x)
    eps = float(np.finfo(wide.dtype).eps) if eps is None else eps
    y = wide / ops.sqrt(ops.mean(wide * wide, _last_axes(x, normalized_shape), True) + eps)
    return ops.astype(y if weight is None else y * ops.astype(weight, y.dtype), x.dtype)


@rule("_weight_norm")
def weight_norm(v: Tensor, g: Tensor, dim: int) -> Tensor:
    others = tuple(axis for axis in range(v.ndim) if axis != dim)
    return v * (g / ops.sqrt(ops.sum_(v * v, axes=others, keepdims=True)))
