"""The metrics of MXNet 2. Unlike those of `mx.metric`, none depends on how data was batched."""

from __future__ import annotations

import math
from typing import Any

from .. import metric as _first
from .._mxnet.frontend.checks import one_of
from ..metric import (
    PCC,
    Accuracy,
    BinaryAccuracy,
    CustomMetric,
    EvalMetric,
    Loss,
    MeanCosineSimilarity,
    MeanPairwiseDistance,
    NegativeLogLikelihood,
    TopKAccuracy,
    Torch,
    _classification,
    check_label_shapes,
    np,
)
from ..metric._base import Averaged, Names
from ..metric._registry import Registry, registry

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "BinaryAccuracy",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
    "Fbeta",
    "Loss",
    "MeanCosineSimilarity",
    "MeanPairwiseDistance",
    "NegativeLogLikelihood",
    "PearsonCorrelation",
    "Perplexity",
    "TopKAccuracy",
    "Torch",
    "alias",
    "check_label_shapes",
    "create",
    "np",
    "register",
]
__dir__ = __all__.copy

_registry = Registry(fallback=registry)
alias, create, register = _registry.alias, _registry.create, _registry.register


@alias("composite")
class CompositeEvalMetric(_first.CompositeEvalMetric):
    """Several metrics that are updated together. `get` gives a list of names and one of values."""

    _registry = _registry


@register
class Fbeta(_classification.FScore):
    """The weighted harmonic mean of precision and recall, in which recall counts `beta` times.

    `class_type` is "binary", "multiclass" or "multilabel"; a score above `threshold` means yes.
    `average` pools the classes ("micro"), averages their scores ("macro"), or gives all (None).
    """

    def __init__(
        self,
        name: str = "fbeta",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        beta: float = 1,
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        one_of("class_type", class_type, "binary", "multiclass", "multilabel")
        one_of("average", average, "micro", "macro", None)
        self._class_type, self._beta, self._threshold = class_type, beta, threshold
        self.average = average
        settings = {"class_type": class_type, "threshold": threshold, "average": average}
        super().__init__(name, output_names, label_names, beta=beta, **settings)


@register
class F1(Fbeta):
    """`Fbeta` with precision and recall counting equally."""

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        class_type: str = "binary",
        threshold: Any = 0.5,
        average: str | None = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, class_type, 1, threshold, average)
        del self._kwargs["beta"]


@register
class MCC(_first.MCC):
    """Matthews' correlation of two true and predicted classes, from -1 to 1."""

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)


@alias("pearsonr")
class PearsonCorrelation(_first.PearsonCorrelation):
    """Pearson's correlation of all labels and predictions."""

    def __init__(
        self,
        name: str = "pearsonr",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "micro",
    ) -> None:
        super().__init__(name, output_names, label_names, average)


@register
class MAE(_first.MAE):
    """The mean absolute error."""

    _per_batch = False


@register
class MSE(_first.MSE):
    """The mean squared error."""

    _per_batch = False


@register
class RMSE(MSE):
    """The root of the mean squared error."""

    def __init__(
        self, name: str = "rmse", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def _value(self, total: Any, count: int) -> float:
        return math.sqrt(super()._value(total, count))


@alias("ce", "cross-entropy")
class CrossEntropy(Averaged):
    """The mean of `-log(p)`, where `p` is the probability of the label, and at least `eps`.

    Samples labelled `ignore_label` are left out. With `from_logits`, softmax is applied first.
    """

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        self.eps, self.ignore_label = eps, ignore_label
        self.axis, self.from_logits = axis, from_logits
        settings = {"ignore_label": ignore_label, "axis": axis, "from_logits": from_logits}
        super().__init__(name, output_names, label_names, eps=eps, **settings)

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        settings = self.eps, self.ignore_label, self.axis, self.from_logits
        return _classification.surprise(self.name, label, pred, *settings)


@register
class Perplexity(CrossEntropy):
    """`exp` of the cross-entropy."""

    _value = _first.Perplexity._value

    def __init__(
        self,
        eps: float = 1e-12,
        ignore_label: int | None = None,
        axis: int = -1,
        from_logits: bool = False,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, ignore_label, axis, from_logits, name, output_names, label_names)
