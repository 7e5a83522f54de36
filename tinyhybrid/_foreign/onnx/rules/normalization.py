"""Rules for normalisation, and for the losses."""

from __future__ import annotations

import math
from typing import Any, Literal

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.ops.checks import normalize_axis
from ...._core.spec import BOOL, FLOAT32
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.normalization import lined_up
from ...._mxnet.operators.rules import as_index, choose, is_equal
from .table import rule

Reducing = Literal["none", "sum", "mean"]


def _standardized(x: Tensor, size: int, epsilon: float, *affine: Tensor) -> Any:
    """Each run of `size` elements with mean 0 and variance 1; and its old mean and variance."""
    rows = ops.reshaped(ops.upcast(x), (x.size // max(size, 1), size))
    plain = [ops.full(shape=(size,), value=value, dtype=rows.dtype) for value in (1, 0)]
    factors = [ops.astype(each, rows.dtype) for each in affine] + plain[len(affine) :]
    y, mean, var = ops.normalize(rows, *factors, axis=1, across=False, eps=epsilon)
    return ops.astype(ops.reshaped(y, x.shape), x.dtype), mean, var


@rule("LayerNormalization")
def _layer_norm(
    x: Tensor,
    *affine: Any,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
    outputs: int = 1,
) -> Any:
    axis, given = normalize_axis(axis, x.ndim), [each for each in affine if each is not None]
    size = math.prod(x.shape[axis:])
    if all(each.shape == x.shape[axis:] for each in given):
        y, mean, var = _standardized(x, size, epsilon, *[ops.reshaped(a, (size,)) for a in given])
    else:
        y, mean, var = _standardized(x, size, epsilon)
        y = sum(given[1:], y * given[0])
    if outputs == 1:
        return y
    shape = x.shape[:axis] + (1,) * (x.ndim - axis)
    statistics = mean, 1 / ops.sqrt(var + epsilon)
    return y, *[ops.astype(ops.reshaped(each, shape), FLOAT32) for each in statistics]


@rule("RMSNormalization")
def _rms_norm(
    x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: Literal[1] = 1
) -> Tensor:
    axes, wide = tuple(range(normalize_axis(axis, x.ndim), x.ndim)), ops.upcast(x)
    unit = wide / ops.sqrt(ops.mean(wide * wide, axes, keepdims=True) + epsilon)
    return ops.astype(unit, scale.dtype) * scale


@rule("GroupNormalization")
def _group_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> Tensor:
    """Opset 18 has a scale for each group, and later ones for each channel."""
    if x.shape[1] % num_groups or scale.shape not in ((num_groups,), x.shape[1:2]):
        raise ShapeError(f"{num_groups} groups and scales {scale.shape} do not suit {x.shape}")
    size = math.prod(x.shape[1:])
    y = _standardized(x, size // num_groups, epsilon)[0]
    y = ops.reshaped(y, (x.shape[0], scale.size, size // scale.size))
    return ops.reshaped(y * lined_up(scale, 1, 3) + lined_up(bias, 1, 3), x.shape)


@rule("InstanceNormalization")
def _instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return _group_norm(x, scale, bias, num_groups=x.shape[1], epsilon=epsilon)


@rule("BatchNormalization")
def _batch_norm(
    x: Tensor,
    *vectors: Tensor,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: Literal[1] = 1,
    training_mode: int = 0,
    outputs: int = 1,
) -> Any:
    """In training mode it also gives the next running statistics, but does not store them."""
    wide = ops.upcast(x)
    scale, bias, mean, var = (ops.astype(each, wide.dtype) for each in vectors)
    for each in vectors:
        ops.checks.has_shape("a vector of the channels", each.spec, x.shape[1:2])
    if not training_mode and outputs == 1:
        centre, factor = (lined_up(v, 1, x.ndim) for v in (mean, scale / ops.sqrt(var + epsilon)))
        return ops.astype((wide - centre) * factor + lined_up(bias, 1, x.ndim), x.dtype)
    y, *fresh = ops.normalize(wide, scale, bias, axis=1, across=True, eps=epsilon)
    moved = [a * momentum + b * (1 - momentum) for a, b in zip((mean, var), fresh, strict=True)]
    return ops.astype(y, x.dtype), *[ops.astype(each, vectors[2].dtype) for each in moved + fresh]


@rule("LpNormalization")
def _lp_normalize(x: Tensor, *, axis: int = -1, p: Literal[1, 2] = 2) -> Tensor:
    terms = ops.absolute(x) if p == 1 else x * x
    total = ops.sum_(terms, axes=(normalize_axis(axis, x.ndim),), keepdims=True)
    total = ops.where(is_equal(total, 0), ops.scalar_like(x, 1), total)
    return x / (total if p == 1 else ops.sqrt(total))


@rule("NegativeLogLikelihoodLoss")
def _likelihood_loss(
    x: Tensor,
    labels: Tensor,
    weights: Tensor | None = None,
    *,
    ignore_index: int | None = None,
    reduction: Reducing = "mean",
) -> Tensor:
    labels = as_index(labels)
    counts = ops.full(shape=labels.shape, value=True, dtype=BOOL)
    if ignore_index is not None:
        counts = ops.logical_not(is_equal(labels, ignore_index))
    labels = ops.checked_indices(choose(counts, labels, 0), x.shape[1], "the label")
    at = ops.reshaped(labels, (labels.shape[0], 1, *labels.shape[1:]))
    share = ops.astype(counts, x.dtype) * (1 if weights is None else ops.take(weights, labels))
    losses = ops.keep(counts, -ops.reshaped(ops.take_along(x, at, axis=1), labels.shape) * share)
    if reduction == "none":
        return losses
    total, weight = (ops.sum_(each, axes=tuple(range(labels.ndim))) for each in (losses, share))
    return total if reduction == "sum" else total / weight


@rule("SoftmaxCrossEntropyLoss")
def _cross_entropy(
    x: Tensor, *targets: Any, ignore_index: int | None = None, reduction: Reducing = "mean"
) -> tuple[Tensor, Tensor]:
    logs = ops.log_softmax(x, axis=1)
    return _likelihood_loss(logs, *targets, ignore_index=ignore_index, reduction=reduction), logs
