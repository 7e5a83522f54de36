"""The steps that Gluon's losses share. They are operators because they read shapes."""

from __future__ import annotations

import math

from .... import _ops as ops
from ...._core.errors import ShapeError
from ...._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator


@operator("_label_like")
def label_like(label: Tensor, pred: Tensor) -> Tensor:
    """`label`, with the shape and dtype of `pred`."""
    if label.size != pred.size:
        raise ShapeError(
            f"the predictions {pred.shape} hold {pred.size} numbers, "
            f"but the labels {label.shape} hold {label.size}",
            hint="This loss compares them one to one. For classes, use SoftmaxCrossEntropyLoss.",
        )
    return ops.reshaped(ops.astype(label, pred.dtype), pred.shape)


def _fitted(weights: Tensor, shape: Shape, batch_axis: int) -> Tensor:
    """Sample weights, shaped to broadcast against a loss without enlarging it."""
    if [n for n in weights.shape if n != 1] == [n for n in shape if n != 1]:
        return ops.reshaped(weights, shape)
    pairs = zip(weights.shape[::-1], shape[::-1], strict=False)
    if weights.ndim <= len(shape) and all(size in (1, wanted) for size, wanted in pairs):
        return weights
    if shape and weights.shape == (shape[batch_axis],):
        return ops.reshaped(weights, weights.shape + (1,) * (~batch_axis % len(shape)))
    raise ShapeError(f"sample_weight {weights.shape} does not fit losses of shape {shape}")


@operator("_weighted_loss")
def weighted_loss(
    loss: Tensor,
    sample_weight: Tensor | None = None,
    *,
    weight: float = 1.0,
    batch_axis: int = 0,
    average: bool = True,
) -> Tensor:
    """`loss * sample_weight * weight`, averaged over every axis but the batch's."""
    shape = loss.shape
    kept = ops.checks.normalize_axis(batch_axis, len(shape) or 1)
    if sample_weight is not None:
        loss = loss * ops.astype(_fitted(sample_weight, shape, kept), loss.dtype)
    if average and len(shape) > 1:
        others = tuple(axis for axis in range(len(shape)) if axis != kept)
        if loss.size == shape[kept]:
            loss = ops.reshape(loss, shape=(shape[kept],))
        else:
            loss = ops.mean(loss, others)
    return loss if weight == 1 else loss * weight


def class_positions(label: Tensor, shape: Shape, axis: int, hint: str = "") -> Tensor:
    """Labels, shaped to pick one of the scores from each line along `axis`."""
    lines = (*shape[:axis], 1, *shape[axis + 1 :])
    if label.size != math.prod(lines):
        wanted = shape[:axis] + shape[axis + 1 :]
        raise ShapeError(
            f"scores of shape {shape}, with classes on axis {axis}, need labels of shape "
            f"{wanted}, not {label.shape}",
            hint=hint if label.shape == shape else "",
        )
    return ops.reshaped(label, lines)


@operator("_class_loss")
def class_loss(
    log_probabilities: Tensor,
    label: Tensor,
    sample_weight: Tensor | None = None,
    *,
    axis: int = -1,
    weight: float = 1.0,
    batch_axis: int = 0,
) -> Tensor:
    """Minus the log-probability of each label's class, weighted and averaged for each example.

    A label whose sample weight is 0 may be anything, such as -1 for padding.
    """
    shape = log_probabilities.shape
    axis = ops.checks.normalize_axis(axis, len(shape))
    label = class_positions(label, shape, axis, "For one-hot labels, pass sparse_label=False.")
    if sample_weight is not None:
        weights = _fitted(sample_weight, label.shape, batch_axis)
        label = ops.keep(ops.not_equal(weights, ops.scalar_like(weights, 0)), label)
    classes = ops.checked_indices(label, shape[axis], "label")
    picked = ops.take_along(log_probabilities, classes, axis=axis)
    return weighted_loss.function(picked, sample_weight, weight=-weight, batch_axis=batch_axis)


@operator("softmax_cross_entropy")
def softmax_cross_entropy(data: Tensor, label: Tensor) -> Tensor:
    """The cross-entropy of scores (batch, classes) with class labels, summed over the batch."""
    if data.ndim != 2:
        raise ShapeError(f"the scores must be (batch, classes), not {data.shape}")
    losses = class_loss.function(ops.log_softmax(data, axis=1), label)
    return ops.sum_(losses, axes=(0,), keepdims=True)


softmax_cross_entropy.relate(lambda data, **_: {"label": data[:1]})
