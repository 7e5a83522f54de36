"""Losses. Their `reduction` is 0 for none, 1 for the mean, and 2 for the sum."""

from __future__ import annotations

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.spec import Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.normalization import lined_up
from ...._mxnet.operators.rules import as_index, is_equal
from ..table import rule
from .common import promoted, where
from .reductions import mean, sum_
from .shape import squeeze, unsqueeze

_SMALLEST_LOG = -100  # of a probability, as in PyTorch's binary cross-entropy


def _reduced(losses: Tensor, reduction: int) -> Tensor:
    return mean(losses) if reduction == 1 else sum_(losses) if reduction else losses


def _check_target(x: Tensor, target: Tensor, shape: Shape) -> None:
    if target.shape != shape:
        raise ShapeError(f"an input of {x.shape} needs a target of {shape}, not {target.shape}")


@rule()
def mse_loss(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    gaps = ops.subtract(*promoted(x, target))
    return _reduced(gaps * gaps, reduction)


@rule()
def l1_loss(x: Tensor, target: Tensor, reduction: int) -> Tensor:
    return _reduced(ops.absolute(ops.subtract(*promoted(x, target))), reduction)


@rule()
def huber_loss(x: Tensor, target: Tensor, reduction: int, delta: float) -> Tensor:
    gaps = l1_loss(x, target, 0)
    return _reduced(ops.where(gaps < delta, gaps * gaps / 2, (gaps - delta / 2) * delta), reduction)


@rule()
def smooth_l1_loss(x: Tensor, target: Tensor, reduction: int, beta: float) -> Tensor:
    return huber_loss(x, target, reduction, beta) / beta if beta else l1_loss(x, target, reduction)


@rule()
def binary_cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None, reduction: int
) -> Tensor:
    _check_target(x, target, x.shape)
    p = ops.stop_gradient(x)
    floor = ops.scalar_like(x, _SMALLEST_LOG)
    yes, no = ops.maximum(ops.log(p), floor), ops.maximum(ops.log1p(-p), floor)
    # Even at 0 and 1 a gradient passes, and it is finite.
    slope = ops.stop_gradient((p - target) / ops.maximum(p * (1 - p), ops.scalar_like(x, 1e-12)))
    losses = (x - p) * slope - target * yes - (1 - target) * no
    return _reduced(losses if weight is None else losses * weight, reduction)


@rule()
def binary_cross_entropy_with_logits(
    x: Tensor, target: Tensor, weight: Tensor | None, pos_weight: Tensor | None, reduction: int
) -> Tensor:
    _check_target(x, target, x.shape)
    yes = target if pos_weight is None else target * pos_weight
    losses = yes * ops.softplus(-x) + (1 - target) * ops.softplus(x)
    return _reduced(losses if weight is None else losses * weight, reduction)


@rule()
def kl_div(x: Tensor, target: Tensor, reduction: int, log_target: bool) -> Tensor:
    if log_target:
        return _reduced(ops.exp(target) * (target - x), reduction)
    return _reduced(target * (ops.log(where(is_equal(target, 0), 1, target)) - x), reduction)


def _weighted(x: Tensor, weight: Tensor | None, axis: int) -> Tensor:
    if weight is not None and weight.shape != (x.shape[axis],):
        raise ShapeError(f"there are {x.shape[axis]} classes, but the weight is {weight.shape}")
    return x if weight is None else x * lined_up(weight, axis, x.ndim)


@rule("nll_loss_nd", "nll_loss")
def nll_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    smoothing: float = 0,
) -> Tensor:
    axis = int(x.ndim > 1)
    _check_target(x, target, x.shape[:axis] + x.shape[axis + 1 :])
    counts = ops.logical_not(is_equal(as_index(target), ignore_index))
    classes = ops.checked_indices(ops.keep(counts, target), x.shape[axis], "target")
    scores = _weighted(x, weight, axis)
    chosen = squeeze(ops.take_along(scores, unsqueeze(classes, axis), axis=axis), axis)
    if smoothing:
        chosen = chosen * (1 - smoothing) + mean(scores, axis) * smoothing
    losses = ops.keep(counts, -chosen)
    if reduction != 1:
        return _reduced(losses, reduction)
    shares = ops.astype(counts, x.dtype)
    return sum_(losses) / sum_(shares if weight is None else shares * ops.take(weight, classes))


@rule()
def cross_entropy_loss(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignore_index: int,
    label_smoothing: float,
) -> Tensor:
    axis = int(x.ndim > 1)
    logs = ops.log_softmax(x, axis=axis)
    if target.shape != x.shape:
        return nll_loss(logs, target, weight, reduction, ignore_index, label_smoothing)
    if label_smoothing:
        target = target * (1 - label_smoothing) + label_smoothing / x.shape[axis]
    return _reduced(
        -sum_(ops.multiply(*promoted(_weighted(logs, weight, axis), target)), axis), reduction
    )
