"""Losses. Each gives one number for each example: its mean over all the other axes.

Most take `(pred, label, sample_weight=None)`. `sample_weight` multiplies the losses before they
are averaged: give it shape (batch, 1) to weigh whole examples.
"""

from __future__ import annotations

import math
import numbers
from typing import Any

from .._core.errors import ArgumentError
from .._frontend.binder import bind
from .._frontend.checks import one_of
from .._frontend.legacy import kind_of_first
from .._frontend.numpy_array import ndarray
from .._mxops import OPERATORS
from .block import HybridBlock

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "HingeLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "L2Loss",
    "LogisticLoss",
    "Loss",
    "PoissonNLLLoss",
    "SDMLLoss",
    "SigmoidBCELoss",
    "SigmoidBinaryCrossEntropyLoss",
    "SoftmaxCELoss",
    "SoftmaxCrossEntropyLoss",
    "SquaredHingeLoss",
    "TripletLoss",
]

_label_like, _weighted_loss, _class_loss = (
    bind(OPERATORS[name], name, kind_of_first)
    for name in ("_label_like", "_weighted_loss", "_class_loss")
)
_TINY = 1e-12  # keeps logarithms and quotients finite


def _reshape_like(F: Any, x: Any, y: Any) -> Any:
    """Losses written for MXNet import this function and the next."""
    return _label_like(x, y)


def _apply_weighting(F: Any, loss: Any, weight: Any = None, sample_weight: Any = None) -> Any:
    weight = 1 if weight is None else weight
    return _weighted_loss(loss, sample_weight, weight=weight, average=False)


def _softplus(F: Any, x: Any) -> Any:
    return F.Activation(x, act_type="softrelu")


class Loss(HybridBlock):
    """The base class of losses.

    Parameters
    ----------
    weight : float or None
        A factor on the whole loss.
    batch_axis : int
        The axis that runs over the examples.
    """

    def __init__(self, weight: float | None = None, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._weight, self._batch_axis = weight, batch_axis

    def _factor(self) -> float:
        if not isinstance(self._weight, (numbers.Real, type(None))):
            raise ArgumentError(
                f"the weight of a loss is one number, not a {type(self._weight).__name__}",
                hint="Pass an array of weights with each call, as sample_weight.",
            )
        return 1.0 if self._weight is None else self._weight

    def _per_example(self, loss: Any, sample_weight: Any, factor: float = 1) -> Any:
        weight = factor * self._factor()
        return _weighted_loss(loss, sample_weight, weight=weight, batch_axis=self._batch_axis)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_axis={self._batch_axis}, w={self._weight})"


class L2Loss(Loss):
    """`(pred - label) ** 2 / 2`."""

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_example(F.square(pred - _label_like(label, pred)), sample_weight, 0.5)


class L1Loss(Loss):
    """`abs(pred - label)`."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_example(F.abs(pred - _label_like(label, pred)), sample_weight)


class HuberLoss(Loss):
    """With `e = abs(pred - label)`: `e ** 2 / (2 * rho)` up to `rho`, then `e - rho / 2`."""

    def __init__(
        self, rho: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        if not rho > 0:
            raise ArgumentError(f"rho must be positive, not {rho}")
        super().__init__(weight, batch_axis, **kwargs)
        self._rho = rho

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        error, rho = F.abs(pred - _label_like(label, pred)), self._rho
        loss = F.where(error > rho, error - rho / 2, F.square(error) / (2 * rho))
        return self._per_example(loss, sample_weight)


class SigmoidBinaryCrossEntropyLoss(Loss):
    """`-(pos_weight * label * log(p) + (1 - label) * log(1 - p))`, where `p = sigmoid(pred)`.

    With `from_sigmoid`, `pred` is `p` itself, which is less accurate near 0 and 1.
    """

    def __init__(
        self,
        from_sigmoid: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_sigmoid = from_sigmoid

    def hybrid_forward(
        self, F: Any, pred: Any, label: Any, sample_weight: Any = None, pos_weight: Any = None
    ) -> Any:
        label = _label_like(label, pred)
        if self._from_sigmoid:
            if_one, if_zero = -F.log(pred + _TINY), -F.log(1 - pred + _TINY)
        else:
            if_one, if_zero = _softplus(F, -pred), _softplus(F, pred)
        if pos_weight is not None:
            if_one = F.broadcast_mul(if_one, pos_weight)
        return self._per_example(label * if_one + (1 - label) * if_zero, sample_weight)


class SoftmaxCrossEntropyLoss(Loss):
    """`-log(softmax(pred)[label])`, with the classes along `axis`.

    Parameters
    ----------
    sparse_label : bool
        If True, a label is the number of a class. If False, it is a probability for each class.
    from_logits : bool
        If True, `pred` has been through `log_softmax` already.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        axis = self._axis
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=axis)
        if not self._sparse_label:
            total = F.sum(log_p * _label_like(label, pred), axis=axis, keepdims=True)
            return self._per_example(total, sample_weight, -1)
        weight, batch = self._factor(), self._batch_axis
        return _class_loss(log_p, label, sample_weight, axis=axis, weight=weight, batch_axis=batch)


SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss


class KLDivLoss(Loss):
    """`label * (log(label) - pred)`, where `label` holds probabilities and `pred` their logarithms.

    Without `from_logits`, `pred` holds scores, and `log_softmax` along `axis` comes first. As in
    MXNet 2, `mx.np` arrays give each example's mean; as in MXNet 1.9, others give its sum.
    """

    def __init__(
        self,
        from_logits: bool = True,
        axis: int = -1,
        weight: float | None = None,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._axis = from_logits, axis

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=self._axis)
        loss = label * (F.log(label + _TINY) - log_p)
        if isinstance(pred, ndarray):
            return self._per_example(loss, sample_weight)
        loss = _apply_weighting(F, loss, self._factor(), sample_weight)
        return F.sum(loss, axis=self._batch_axis, exclude=True)


class CTCLoss(Loss):
    """Connectionist temporal classification: for sequences whose alignment is not known.

    The last class of `pred` is the blank. Labels are padded with -1, unless lengths are given.
    In the layouts N is the batch, T the time and C the classes.
    """

    def __init__(
        self,
        layout: str = "NTC",
        label_layout: str = "NT",
        weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        self._layout = one_of("layout", layout, "NTC", "TNC")
        self._label_layout = one_of("label_layout", label_layout, "NT", "TN")
        super().__init__(weight, label_layout.index("N"), **kwargs)

    def hybrid_forward(
        self,
        F: Any,
        pred: Any,
        label: Any,
        pred_lengths: Any = None,
        label_lengths: Any = None,
        sample_weight: Any = None,
    ) -> Any:
        loss = F.CTCLoss(
            pred if self._layout == "TNC" else F.swapaxes(pred, dim1=0, dim2=1),
            label if self._label_layout == "NT" else F.swapaxes(label, dim1=0, dim2=1),
            pred_lengths,
            label_lengths,
            use_data_lengths=pred_lengths is not None,
            use_label_lengths=label_lengths is not None,
            blank_label="last",
        )
        return _apply_weighting(F, loss, self._factor(), sample_weight)


class _MarginLoss(Loss):
    def __init__(
        self, margin: float = 1, weight: float | None = None, batch_axis: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin


class HingeLoss(_MarginLoss):
    """`max(0, margin - pred * label)`, for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        shortfall = F.relu(self._margin - pred * _label_like(label, pred))
        return self._per_example(shortfall, sample_weight)


class SquaredHingeLoss(_MarginLoss):
    """`max(0, margin - pred * label) ** 2`, for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        shortfall = F.relu(self._margin - pred * _label_like(label, pred))
        return self._per_example(F.square(shortfall), sample_weight)


class TripletLoss(_MarginLoss):
    """`max(0, |pred - positive| ** 2 - |pred - negative| ** 2 + margin)` for each example."""

    def hybrid_forward(
        self, F: Any, pred: Any, positive: Any, negative: Any, sample_weight: Any = None
    ) -> Any:
        near, far = (F.square(pred - _label_like(each, pred)) for each in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return _apply_weighting(F, F.relu(excess + self._margin), self._factor(), sample_weight)


class LogisticLoss(Loss):
    """`log(1 + exp(-pred * label))` for "signed" labels, -1 and 1. "binary" ones are 0 and 1."""

    def __init__(
        self,
        weight: float | None = None,
        batch_axis: int = 0,
        label_format: str = "signed",
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._label_format = one_of("label_format", label_format, "signed", "binary")

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        label = _label_like(label, pred)
        if self._label_format == "signed":
            label = (label + 1) / 2
        loss = label * _softplus(F, -pred) + (1 - label) * _softplus(F, pred)
        return self._per_example(loss, sample_weight)


class PoissonNLLLoss(Loss):
    """`rate - target * log(rate)`, for counts. `pred` is `log(rate)` if `from_logits`, else `rate`.

    `compute_full` adds Stirling's estimate of `log(target!)`. As in MXNet 2, `mx.np` arrays give a
    loss for each example; as in MXNet 1, other arrays give the mean of them all.
    """

    def __init__(
        self,
        weight: float | None = None,
        from_logits: bool = True,
        batch_axis: int = 0,
        compute_full: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._from_logits, self._compute_full = from_logits, compute_full

    def hybrid_forward(
        self, F: Any, pred: Any, target: Any, sample_weight: Any = None, epsilon: float = 1e-8
    ) -> Any:
        target = _label_like(target, pred)
        if self._from_logits:
            loss = F.exp(pred) - target * pred
        else:
            loss = pred - target * F.log(pred + epsilon)
        if self._compute_full:
            n = F.relu(target - 1) + 1  # log(0!) and log(1!) are 0
            stirling = n * F.log(n) - n + F.log(n * (2 * math.pi)) / 2
            loss = loss + F.where(target > 1, stirling, F.zeros_like(loss))
        loss = self._per_example(loss, sample_weight)
        return loss if isinstance(pred, ndarray) else F.mean(loss)


class CosineEmbeddingLoss(Loss):
    """`1 - cos(input1, input2)` where the label is 1, and `max(0, cos - margin)` where it is -1.

    As in MXNet 2, `mx.np` arrays give shape (batch,); as in MXNet 1, others give (batch, 1).
    """

    def __init__(
        self, weight: float | None = None, batch_axis: int = 0, margin: float = 0, **kwargs: Any
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._margin = margin

    def hybrid_forward(
        self, F: Any, input1: Any, input2: Any, label: Any, sample_weight: Any = None
    ) -> Any:
        def direction(x: Any) -> Any:
            return F.L2Normalization(F.reshape(x, shape=(-1, 0), reverse=True), eps=_TINY**2)

        product = direction(_label_like(input1, input2)) * direction(input2)
        cosine = F.sum(product, axis=1, keepdims=True)
        alike = _label_like(label, cosine) == 1
        loss = F.where(alike, 1 - cosine, F.relu(cosine - self._margin))
        if isinstance(input1, ndarray):
            return self._per_example(loss, sample_weight)
        return _apply_weighting(F, loss, self._factor(), sample_weight)


class SDMLLoss(Loss):
    """Smoothed deep metric learning: row `i` of `x1` should be nearest to row `i` of `x2`.

    It is the `KLDivLoss` of `softmax(-squared distances)` from a target that gives that row
    `1 - smoothing_parameter`, and shares the rest among the other rows of the batch.
    """

    def __init__(
        self,
        smoothing_parameter: float = 0.3,
        weight: float | None = 1.0,
        batch_axis: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self.smoothing_parameter, self.kl_loss = smoothing_parameter, KLDivLoss()

    def hybrid_forward(self, F: Any, x1: Any, x2: Any) -> Any:
        if self._batch_axis != 0:
            x1, x2 = (F.swapaxes(x, dim1=0, dim2=self._batch_axis) for x in (x1, x2))
        gaps = F.broadcast_sub(
            F.expand_dims(x1, axis=1), F.expand_dims(_label_like(x2, x1), axis=0)
        )
        log_p = F.log_softmax(-F.sum(F.square(gaps), axis=2), axis=1)
        same = F.diag(F.ones_like(F.sum(log_p, axis=1)))
        others = F.broadcast_div(1 - same, F.sum(1 - same, axis=1, keepdims=True) + _TINY)
        target = same * (1 - self.smoothing_parameter) + others * self.smoothing_parameter
        return self.kl_loss(log_p, target) * self._factor()
