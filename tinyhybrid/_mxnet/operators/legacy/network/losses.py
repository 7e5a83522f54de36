"""The steps that Gluon's losses share. They are operators because they read shapes."""

from __future__ import annotations

import itertools
import math
from operator import mul

from ....._core import ops
from ....._core.errors import DTypeError, ShapeError
from ....._core.spec import BOOL, INT64
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from ...rules import choose, is_nonzero
from .sample_weights import fitted_weights, times_or_zero


@operator("_label_like")
def label_like(label: Tensor, pred: Tensor) -> Tensor:
    """`label`, with the shape and dtype of `pred`."""
    if label.size != pred.size:
        raise ShapeError(
            f"the predictions {pred.shape} hold {pred.size} numbers, "
            f"but the labels {label.shape} hold {label.size}",
            hint="This loss compares them one to one. For classes, use SoftmaxCrossEntropyLoss.",
        )
    if label.dtype.kind == "f" and pred.dtype.kind != "f":
        raise DTypeError(
            f"the predictions are {pred.dtype}, which would cut off the labels' fractions",
            hint="A loss takes the predictions first, and as floats.",
        )
    _check_order(label, pred.shape)
    return ops.reshaped(ops.astype(label, pred.dtype), pred.shape)


def _check_order(label: Tensor, shape: Shape) -> None:
    if not same_order(label.shape, shape):
        raise ShapeError(
            f"labels of shape {label.shape} would be paired with the wrong predictions, which "
            f"call for {shape}",
            hint="If the axes are in another order, transpose the labels. Otherwise reshape them.",
        )


def same_order(a: Shape, b: Shape) -> bool:
    """Is one shape the other with neighbouring axes merged? (2, 5) and (10,) are; (5, 2) is not."""
    cuts = [{1, *itertools.accumulate(shape, mul)} for shape in (a, b)]
    return a == b or 0 in a or cuts[0] <= cuts[1] or cuts[1] <= cuts[0]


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
        loss = times_or_zero.function(loss, fitted_weights(sample_weight, shape, kept))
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
    wanted = shape[:axis] + shape[axis + 1 :]
    if label.size != math.prod(lines):
        raise ShapeError(
            f"scores of shape {shape}, with classes on axis {axis}, need labels of shape "
            f"{wanted}, not {label.shape}",
            hint=hint if label.shape == shape else "",
        )
    _check_order(label, wanted)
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
        weights = fitted_weights(sample_weight, label.shape, batch_axis)
        label = ops.keep(is_nonzero(weights), label)
    classes = ops.checked_indices(label, shape[axis], "label", whole=True)
    picked = ops.take_along(log_probabilities, classes, axis=axis)
    return weighted_loss.function(picked, sample_weight, weight=-weight, batch_axis=batch_axis)


@operator("_token_loss")
def token_loss(
    log_probabilities: Tensor,
    label: Tensor,
    sample_weight: Tensor | None = None,
    *,
    axis: int = -1,
    weight: float = 1.0,
    batch_axis: int = 0,
    ignore_index: int | None = None,
    smoothing: float = 0.0,
) -> Tensor:
    """As `_class_loss`, where a share of each label is spread over all the classes.

    Labels that equal `ignore_index` count neither in an example's sum, nor in its length.
    """
    shape = log_probabilities.shape
    axis = ops.checks.normalize_axis(axis, len(shape))
    label = class_positions(label, shape, axis, "For one-hot labels, pass sparse_label=False.")
    label = label if label.dtype.kind == "f" else ops.astype(label, INT64)
    counts = ops.full(shape=label.shape, value=True, dtype=BOOL)
    if ignore_index is not None:
        counts = ops.not_equal(label, ops.scalar_like(label, ignore_index))
    used = counts
    if sample_weight is not None:
        weights = fitted_weights(sample_weight, label.shape, batch_axis)
        used = counts & is_nonzero(weights)
    classes = ops.checked_indices(ops.keep(used, label), shape[axis], "label", whole=True)
    picked = ops.take_along(log_probabilities, classes, axis=axis)
    if smoothing:
        spread = ops.mean(log_probabilities, (axis,), keepdims=True)
        picked = picked * (1 - smoothing) + spread * smoothing
    batch = ops.checks.normalize_axis(batch_axis, len(shape))
    others = tuple(each for each in range(len(shape)) if each != batch)
    share = ops.mean(ops.astype(counts, picked.dtype), others, keepdims=True)
    picked = ops.keep(counts, picked) / choose(share > 0, share, 1)
    return weighted_loss.function(picked, sample_weight, weight=-weight, batch_axis=batch_axis)


@operator("softmax_cross_entropy")
def softmax_cross_entropy(data: Tensor, label: Tensor) -> Tensor:
    """The cross-entropy of scores (batch, classes) with class labels, summed over the batch."""
    if data.ndim != 2:
        raise ShapeError(f"the scores must be (batch, classes), not {data.shape}")
    losses = class_loss.function(ops.log_softmax(data, axis=1), label)
    return ops.sum_(losses, axes=(0,), keepdims=True)


softmax_cross_entropy.relate(lambda data, **_: {"label": data[:1]})
