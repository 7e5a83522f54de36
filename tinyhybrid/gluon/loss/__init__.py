"""Losses. Each gives one number for each example: its mean over all the other axes.

Most take `(pred, label, sample_weight=None)`. `sample_weight` multiplies the losses before they
are averaged: give it shape (batch, 1) to weigh whole examples. An entry whose weight is 0 adds
nothing, and its label may be anything. Other labels must be in the range that the loss is for.
"""

from . import _base
from ._base import Loss
from ._classification import (
    CTCLoss,
    HingeLoss,
    KLDivLoss,
    LogisticLoss,
    SigmoidBinaryCrossEntropyLoss,
    SquaredHingeLoss,
)
from ._regression import HuberLoss, L1Loss, L2Loss, PoissonNLLLoss
from ._similarity import CosineEmbeddingLoss, SDMLLoss, TripletLoss
from ._softmax import SoftmaxCrossEntropyLoss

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

SigmoidBCELoss = SigmoidBinaryCrossEntropyLoss
SoftmaxCELoss = SoftmaxCrossEntropyLoss

# Losses that were written for MXNet import these two.
_apply_weighting, _reshape_like = _base.apply_weighting, _base.reshape_like
