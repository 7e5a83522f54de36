"""Losses for yes-or-no answers, for distributions, and for sequences of classes."""

from __future__ import annotations

from typing import Any

from ..._mxnet.frontend.checks import one_of
from ..._mxnet.frontend.numpy_array import ndarray
from ._base import (
    TINY,
    Loss,
    MarginLoss,
    apply_weighting,
    in_range,
    softplus,
    times_or_zero,
    weighted_loss,
)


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
        label = self._labels("probability", label, pred, sample_weight)
        if self._from_sigmoid:
            pred = self._labels("sigmoid", pred, pred, sample_weight)
            if_one, if_zero = -F.log(pred + TINY), -F.log(1 - pred + TINY)
        else:
            if_one, if_zero = softplus(F, -pred), softplus(F, pred)
        if pos_weight is not None:
            if_one = times_or_zero(if_one, in_range(pos_weight, pred, kind="pos_weight"))
        loss = times_or_zero(if_one, label) + times_or_zero(if_zero, 1 - label)
        return self._per_example(loss, sample_weight)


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
        label = in_range(label, pred, sample_weight, batch_axis=self._batch_axis)
        loss = times_or_zero(F.log(label + TINY) - log_p, label)
        if isinstance(pred, ndarray):
            return self._per_example(loss, sample_weight)
        weight, batch = self._factor(), self._batch_axis
        loss = weighted_loss(loss, sample_weight, weight=weight, batch_axis=batch, average=False)
        return F.sum(loss, axis=batch, exclude=True)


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
        return apply_weighting(F, loss, self._factor(), sample_weight)


class HingeLoss(MarginLoss):
    """`max(0, margin - pred * label)`, for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        shortfall = F.relu(self._margin - pred * self._labels("sign", label, pred, sample_weight))
        return self._per_example(shortfall, sample_weight)


class SquaredHingeLoss(MarginLoss):
    """`max(0, margin - pred * label) ** 2`, for labels of -1 and 1."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        shortfall = F.relu(self._margin - pred * self._labels("sign", label, pred, sample_weight))
        return self._per_example(F.square(shortfall), sample_weight)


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
        if self._label_format == "signed":
            label = (self._labels("sign", label, pred, sample_weight) + 1) / 2
        else:
            label = self._labels("probability", label, pred, sample_weight)
        loss = times_or_zero(softplus(F, -pred), label)
        loss = loss + times_or_zero(softplus(F, pred), 1 - label)
        return self._per_example(loss, sample_weight)
