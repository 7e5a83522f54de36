"""Metrics for predicting numbers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.errors import ShapeError
from .._mxnet.frontend.checks import one_of
from ._base import Averaged, Names, Pooled
from ._registry import registry


def _matched(label: Any, pred: Any) -> tuple[Any, Any]:
    """Both in float64 and one shape. Broadcasting (n,) with (n, 1) would compare all pairs."""
    if label.squeeze().shape != pred.squeeze().shape:
        raise ShapeError(f"labels of shape {label.shape} do not fit predictions of {pred.shape}")
    label = np.atleast_1d(label).astype(np.float64)
    return label, pred.reshape(label.shape).astype(np.float64)


class _MeanError(Averaged):
    _power = 1
    _per_batch = True  # MXNet 1 gives each batch the same weight, and MXNet 2 each sample

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        label, pred = _matched(label, pred)
        if not label.size:
            return 0.0, 0
        mean = (np.abs(label - pred) ** self._power).mean()
        weight = 1 if self._per_batch else len(label)
        return mean * weight, weight


@registry.register
class MAE(_MeanError):
    """The mean absolute error, averaged over batches."""

    def __init__(
        self, name: str = "mae", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@registry.register
class MSE(_MeanError):
    """The mean squared error, averaged over batches."""

    _power = 2

    def __init__(
        self, name: str = "mse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@registry.register
class RMSE(MSE):
    """The root of each batch's mean squared error, averaged over batches."""

    def __init__(
        self, name: str = "rmse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        total, count = super()._measure(label, pred)
        return math.sqrt(total), count


@registry.alias("pearsonr")
class PearsonCorrelation(Pooled):
    """Pearson's correlation: averaged over batches ("macro"), or of all samples ("micro")."""

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        self.average = one_of("average", average, "macro", "micro")
        self._per_batch = average == "macro"
        super().__init__(name, output_names, label_names, average=average)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        both = np.stack([each.ravel() for each in _matched(label, pred)])
        means = both.sum(1) / max(label.size, 1)
        centred = both - means[:, None]
        return (label.size, means, centred @ centred.T), min(label.size, 1)

    def _merge(self, first: Any, second: Any) -> Any:
        """Chan's update, which stays accurate where sums of raw squares would cancel."""
        (m, first_means, first_moments), (n, second_means, second_moments) = first, second
        step = second_means - first_means
        moments = first_moments + second_moments + np.outer(step, step) * (m * n / (m + n))
        return m + n, first_means + step * (n / (m + n)), moments

    def _score(self, statistics: Any) -> float:
        (xx, xy), (_, yy) = statistics[2].tolist()
        return xy / math.sqrt(xx * yy) if xx * yy else math.nan


@registry.alias("mpd")
class MeanPairwiseDistance(Averaged):
    """The mean distance, in the `p`-norm, between each sample's label and prediction."""

    def __init__(
        self, name: str = "mpd", output_names: Names = None, label_names: Names = None, p: float = 2
    ) -> None:
        super().__init__(name, output_names, label_names, p=p)
        self.p = p

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        gaps = np.subtract(*_matched(label, pred))
        rows = gaps.reshape(len(gaps), math.prod(gaps.shape[1:]))
        return np.linalg.norm(rows, self.p, axis=1).sum(), len(rows)


@registry.alias("cos_sim")
class MeanCosineSimilarity(Averaged):
    """The mean cosine of the angle between labels and predictions, along the last axis."""

    def __init__(
        self,
        name: str = "cos_sim",
        output_names: Names = None,
        label_names: Names = None,
        eps: float = 1e-8,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        label, pred = _matched(label, pred)
        lengths = np.linalg.norm(label, axis=-1) * np.linalg.norm(pred, axis=-1)
        cosines = (label * pred).sum(-1) / np.maximum(lengths, self.eps)
        return cosines.sum(), cosines.size
