"""Losses that draw some embeddings together and push others apart."""

from __future__ import annotations

from typing import Any

from ..._mxnet.frontend.numpy_array import ndarray
from ._base import TINY, Loss, MarginLoss, apply_weighting, label_like
from ._classification import KLDivLoss


class TripletLoss(MarginLoss):
    """`max(0, |pred - positive| ** 2 - |pred - negative| ** 2 + margin)` for each example."""

    def hybrid_forward(
        self, F: Any, pred: Any, positive: Any, negative: Any, sample_weight: Any = None
    ) -> Any:
        near, far = (F.square(pred - label_like(each, pred)) for each in (positive, negative))
        excess = F.sum(near - far, axis=self._batch_axis, exclude=True)
        return apply_weighting(F, F.relu(excess + self._margin), self._factor(), sample_weight)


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
            return F.L2Normalization(F.reshape(x, shape=(-1, 0), reverse=True), eps=TINY**2)

        product = direction(label_like(input1, input2)) * direction(input2)
        cosine = F.sum(product, axis=1, keepdims=True)
        alike = self._labels("pair", label, cosine, sample_weight) == 1
        loss = F.where(alike, 1 - cosine, F.relu(cosine - self._margin))
        if isinstance(input1, ndarray):
            return self._per_example(loss, sample_weight)
        return apply_weighting(F, loss, self._factor(), sample_weight)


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
        gaps = F.broadcast_sub(F.expand_dims(x1, axis=1), F.expand_dims(label_like(x2, x1), axis=0))
        log_p = F.log_softmax(-F.sum(F.square(gaps), axis=2), axis=1)
        same = F.diag(F.ones_like(F.sum(log_p, axis=1)))
        others = F.broadcast_div(1 - same, F.sum(1 - same, axis=1, keepdims=True) + TINY)
        target = same * (1 - self.smoothing_parameter) + others * self.smoothing_parameter
        return self.kl_loss(log_p, target) * self._factor()
