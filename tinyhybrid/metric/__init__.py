"""Measures of how good predictions are, as in MXNet 1. `gluon.metric` has those of MXNet 2."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .. import ndarray  # GluonTS takes it from here
from ._base import CustomMetric, EvalMetric, check_label_shapes
from ._classification import (
    F1,
    MCC,
    PCC,
    Accuracy,
    BinaryAccuracy,
    CrossEntropy,
    NegativeLogLikelihood,
    Perplexity,
    TopKAccuracy,
)
from ._losses import Caffe, Loss, Torch
from ._registry import CompositeEvalMetric
from ._registry import registry as _known
from ._regression import (
    MAE,
    MSE,
    RMSE,
    MeanCosineSimilarity,
    MeanPairwiseDistance,
    PearsonCorrelation,
)

__all__ = [
    "F1",
    "MAE",
    "MCC",
    "MSE",
    "PCC",
    "RMSE",
    "Accuracy",
    "BinaryAccuracy",
    "Caffe",
    "CompositeEvalMetric",
    "CrossEntropy",
    "CustomMetric",
    "EvalMetric",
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

alias, create, register = _known.alias, _known.create, _known.register


def np(
    numpy_feval: Callable[[Any, Any], Any],
    name: str | None = None,
    allow_extra_outputs: bool = False,
) -> CustomMetric:
    """A metric from a function of two NumPy arrays, `(label, pred)`."""
    return CustomMetric(numpy_feval, name, allow_extra_outputs)
