"""The usual loss for predicting one of several classes."""

from __future__ import annotations

from typing import Any

from ._base import (
    Loss,
    class_loss,
    times_or_zero,
)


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
            label = self._labels("probability", label, pred, sample_weight)
            total = F.sum(times_or_zero(log_p, label), axis=axis, keepdims=True)
            return self._per_example(total, sample_weight, -1)
        weight, batch = self._factor(), self._batch_axis
        return class_loss(log_p, label, sample_weight, axis=axis, weight=weight, batch_axis=batch)
