"""The usual loss for predicting one of several classes."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.checks import probability
from ._base import Loss, class_loss, times_or_zero, token_loss


class SoftmaxCrossEntropyLoss(Loss):
    """`-log(softmax(pred)[label])`, with the classes along `axis`.

    Parameters
    ----------
    sparse_label : bool
        If True, a label is the number of a class. If False, it is a probability for each class.
    from_logits : bool
        If True, `pred` has been through `log_softmax` already.
    ignore_index : int, optional
        A label that stands for padding. An example's loss is the mean over its other labels, or 0
        if it has none. So keep each sequence as one example: `pred` is (batch, tokens, classes).
    label_smoothing : float
        The share of each label that is spread evenly over all the classes.
    """

    def __init__(
        self,
        axis: int = -1,
        sparse_label: bool = True,
        from_logits: bool = False,
        weight: float | None = None,
        batch_axis: int = 0,
        *,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(weight, batch_axis, **kwargs)
        self._axis, self._sparse_label, self._from_logits = axis, sparse_label, from_logits
        if ignore_index is not None and not sparse_label:
            raise ArgumentError("ignore_index is a class's number, so it needs sparse_label=True")
        self._ignore_index = ignore_index
        self._smoothing = probability("label_smoothing", label_smoothing)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        axis = self._axis
        log_p = pred if self._from_logits else F.log_softmax(pred, axis=axis)
        if not self._sparse_label:
            label = self._labels("probability", label, pred, sample_weight)
            total = F.sum(times_or_zero(log_p, label), axis=axis, keepdims=True)
            if self._smoothing:
                spread = F.mean(log_p, axis=axis, keepdims=True)
                total = total * (1 - self._smoothing) + spread * self._smoothing
            return self._per_example(total, sample_weight, -1)
        settings: dict[str, Any] = {
            "axis": axis,
            "weight": self._factor(),
            "batch_axis": self._batch_axis,
        }
        if self._ignore_index is None and not self._smoothing:
            return class_loss(log_p, label, sample_weight, **settings)
        settings.update(ignore_index=self._ignore_index, smoothing=self._smoothing)
        return token_loss(log_p, label, sample_weight, **settings)
