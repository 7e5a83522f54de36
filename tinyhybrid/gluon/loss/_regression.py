"""Losses for predicting numbers."""

from __future__ import annotations

import math
from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.numpy_array import ndarray
from ._base import Loss, label_like, times_or_zero


class L2Loss(Loss):
    """`(pred - label) ** 2 / 2`."""

    def __init__(self, weight: float | None = 1.0, batch_axis: int = 0, **kwargs: Any) -> None:
        super().__init__(weight, batch_axis, **kwargs)

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_example(F.square(pred - label_like(label, pred)), sample_weight, 0.5)


class L1Loss(Loss):
    """`abs(pred - label)`."""

    def hybrid_forward(self, F: Any, pred: Any, label: Any, sample_weight: Any = None) -> Any:
        return self._per_example(F.abs(pred - label_like(label, pred)), sample_weight)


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
        error, rho = F.abs(pred - label_like(label, pred)), self._rho
        loss = F.where(error > rho, error - rho / 2, F.square(error) / (2 * rho))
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
        target = self._labels("count", target, pred, sample_weight)
        if self._from_logits:
            loss = F.exp(pred) - times_or_zero(pred, target)
        else:
            loss = pred - times_or_zero(F.log(pred + epsilon), target)
        if self._compute_full:
            n = F.relu(target - 1) + 1  # log(0!) and log(1!) are 0
            stirling = n * F.log(n) - n + F.log(n * (2 * math.pi)) / 2
            loss = loss + F.where(target > 1, stirling, F.zeros_like(loss))
        loss = self._per_example(loss, sample_weight)
        return loss if isinstance(pred, ndarray) else F.mean(loss)
