"""Metrics for predicting classes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, BoundsError, ShapeError
from .._mxnet.frontend.checks import count, one_of
from .._mxnet.operators.legacy.network.losses import same_order
from ._base import Averaged, Names, Pooled
from ._registry import registry


def class_numbers(label: Any, classes: float = 2**24) -> Any:
    """Labels as a vector of integers, each of which must be a class."""
    flat = label.ravel().astype(np.float64)
    wrong = ~((flat >= 0) & (flat < classes) & (flat == np.floor(flat)))
    if wrong.any():
        raise BoundsError(f"{flat[wrong][0]:g} is not a class, a whole number below {classes}")
    return flat.astype(np.int64)


def same_size(label: Any, chosen: Any, pred: Any) -> None:
    if label.size != chosen.size or not same_order(label.shape, chosen.shape):
        raise ShapeError(
            f"labels of shape {label.shape} do not fit predictions of {pred.shape}",
            hint="Transpose one, or give the axis of the classes." * (label.size == chosen.size),
        )


def _check_probabilities(scores: Any, needed_by: str, remedy: str) -> None:
    wrong = scores[(scores < 0) | (scores > 1.001)]
    if wrong.size:
        raise ArgumentError(f"{needed_by} needs probabilities, but got {wrong[0]:g}", remedy)


def _rows(label: Any, pred: Any, axis: int = -1) -> Any:
    """The scores as a matrix, with one row for each label."""
    scores = np.moveaxis(np.atleast_1d(pred), axis, -1)
    same_size(label, scores[..., 0], pred)
    return scores.reshape(label.size, scores.shape[-1])


def _are_classes(label: Any, pred: Any) -> bool:
    """With one number for each label, predictions are the classes themselves, not their scores."""
    if pred.size != label.size:
        return False
    same_size(label, pred, pred)
    if (fractions := pred[pred != np.floor(pred)]).size:
        raise ArgumentError(
            f"there is one prediction for each label, so it must be a class, not {fractions[0]:g}",
            hint="For yes-or-no scores use BinaryAccuracy, which has a threshold. Turn one-hot "
            "labels into classes with argmax.",
        )
    return True


def _true_and_predicted(label: Any, pred: Any, axis: int) -> tuple[Any, Any]:
    """Vectors of the labels, and of the classes with the top scores."""
    if _are_classes(label, pred):
        if (fractions := label[label != np.floor(label)]).size:
            raise BoundsError(f"the label {fractions[0]:g} is not a class, a whole number")
        return label.ravel(), pred.ravel()
    if not -pred.ndim <= axis < pred.ndim:
        same_size(label, pred, pred)
    chosen = pred.argmax(axis)
    same_size(label, chosen, pred)
    return class_numbers(label, pred.shape[axis]), chosen.ravel()


def _above(scores: Any, threshold: Any) -> Any:
    """Compared in the scores' own precision, in which 0.3 is not above 0.3."""
    if np.ndim(threshold) == 0 and threshold == 0.5:
        _check_probabilities(scores, "a threshold of 0.5", "Apply sigmoid or softmax first.")
    return scores > np.asarray(threshold, scores.dtype if scores.dtype.kind == "f" else None)


@registry.alias("acc")
class Accuracy(Averaged):
    """The share of samples whose top score, along `axis`, is for their label."""

    def __init__(
        self,
        axis: int = 1,
        name: str = "accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, axis=axis)
        self.axis = axis

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        true, said = _true_and_predicted(label, pred, self.axis)
        return np.count_nonzero(true == said), label.size


@registry.alias("top_k_accuracy", "top_k_acc")
class TopKAccuracy(Averaged):
    """The share of samples whose label is among their `top_k` highest scores."""

    def __init__(
        self,
        top_k: int = 1,
        name: str = "top_k_accuracy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        top_k = count("top_k", top_k)
        name = f"{name.removesuffix(f'_{top_k}')}_{top_k}"
        super().__init__(name, output_names, label_names, top_k=top_k)
        self.top_k = top_k

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        if _are_classes(label, pred):
            return np.count_nonzero(np.equal(*_true_and_predicted(label, pred, -1))), label.size
        scores = _rows(label, pred)
        k = min(self.top_k, scores.shape[1])
        best = np.argpartition(scores, -k)[:, -k:]
        return np.count_nonzero(best == class_numbers(label, scores.shape[1])[:, None]), label.size


@registry.alias("binary_accuracy")
class BinaryAccuracy(Averaged):
    """The share of yes-or-no answers that are right, where a score above `threshold` is yes."""

    def __init__(
        self,
        name: str = "binary_accuracy",
        output_names: Names = None,
        label_names: Names = None,
        threshold: Any = 0.5,
    ) -> None:
        super().__init__(name, output_names, label_names, threshold=threshold)
        self.threshold = threshold

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        same_size(label, pred, pred)
        answers = _above(pred, self.threshold).ravel()
        return np.count_nonzero(answers == class_numbers(label, 2)), label.size


class _Counted(Pooled):
    """Keeps three counts for each class: how often it was true, predicted, and both."""

    _class_type = "multiclass"
    _threshold: Any = None  # with None, the higher of two scores wins, and a lone one needs 0.5

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        if self._class_type == "multilabel":
            return self._count_multilabel(label, pred)
        read = self._read_binary if self._class_type == "binary" else self._read_multiclass
        true, said, classes = read(label, pred)
        groups = (true, said, true[true == said])
        return np.stack([np.bincount(each, minlength=classes) for each in groups]), len(true)

    def _count_multilabel(self, label: Any, pred: Any) -> tuple[Any, int]:
        if label.shape != pred.shape or pred.ndim < 2:
            raise ShapeError(f"multilabel needs equal matrices, not {label.shape}, {pred.shape}")
        said = _above(pred, self._threshold).reshape(-1, pred.shape[-1])
        true = class_numbers(label, 2).reshape(said.shape)
        return np.stack([true.sum(0), said.sum(0), (true & said).sum(0)]), len(true)

    def _read_binary(self, label: Any, pred: Any) -> tuple[Any, Any, int]:
        """The true classes, the predicted ones, and how many there are."""
        scores = _rows(label, pred[..., None] if pred.size == label.size else pred)
        if scores.shape[1] > 2:
            raise ShapeError(f"{self.name} is for two classes, but the scores are {pred.shape}")
        threshold = self._threshold
        if threshold is None:
            threshold = scores[:, 0] if scores.shape[1] == 2 else 0.5
        return class_numbers(label, 2), _above(scores[:, -1], threshold).astype(np.int64), 2

    def _read_multiclass(self, label: Any, pred: Any) -> tuple[Any, Any, int]:
        true, said = map(class_numbers, _true_and_predicted(label, pred, -1))
        if pred.size != label.size:  # a score for each class
            return true, said, pred.shape[-1]
        return true, said, max(true.max(initial=0), said.max(initial=0)) + 1

    def _merge(self, first: Any, second: Any) -> Any:
        narrow, wide = sorted((first, second), key=np.size)
        total = wide.copy()
        total[:, : narrow.shape[1]] += narrow
        return total


class FScore(_Counted):
    """The weighted harmonic mean of precision and recall, in which recall counts `_beta` times."""

    _beta: float = 1
    average: str | None

    def _score(self, statistics: Any) -> Any:
        if self._class_type == "binary":
            statistics = statistics[:, 1]
        elif self.average == "micro":
            statistics = statistics.sum(1)
        true, said, hits = statistics
        scores = (1 + self._beta**2) * hits / np.maximum(self._beta**2 * true + said, 1e-12)
        return scores if self.average is None and scores.ndim else float(scores.mean())


@registry.register
class F1(FScore):
    """The harmonic mean of precision and recall, for two classes.

    `average="macro"` averages the scores of the batches; "micro" scores all samples together.
    """

    _class_type = "binary"

    def __init__(
        self,
        name: str = "f1",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        self.average = one_of("average", average, "macro", "micro")
        self._per_batch = average == "macro"
        super().__init__(name, output_names, label_names, average=average)


@registry.register
class PCC(_Counted):
    """The correlation of true and predicted classes, from -1 to 1: `MCC` for many classes."""

    def __init__(
        self,
        name: str = "pcc",
        output_names: Names = None,
        label_names: Names = None,
        has_global_stats: bool = True,
    ) -> None:
        super().__init__(name, output_names, label_names)
        self._has_global_stats = has_global_stats

    def _score(self, statistics: Any) -> float:
        true, said, hits = statistics.astype(object)  # Python's integers cannot overflow
        total = true.sum()
        spread = (total**2 - true @ true) * (total**2 - said @ said)
        if not spread:  # all in one class
            return 0.0 if self._class_type == "binary" else math.nan
        return (hits.sum() * total - true @ said) / math.sqrt(spread)


@registry.register
class MCC(PCC):
    """Matthews' correlation of two true and predicted classes. `average` is as for `F1`."""

    _class_type = "binary"

    def __init__(
        self,
        name: str = "mcc",
        output_names: Names = None,
        label_names: Names = None,
        average: str = "macro",
    ) -> None:
        self.average = one_of("average", average, "macro", "micro")
        self._per_batch = average == "macro"
        Averaged.__init__(self, name, output_names, label_names, average=average)


def surprise(
    name: str,
    label: Any,
    pred: Any,
    eps: float,
    ignore_label: int | None = None,
    axis: int = -1,
    from_logits: bool = False,
) -> tuple[float, int]:
    """The sum of `-log(p)`, where `p` is the probability given to the label, and the count."""
    scores, label = _rows(label, pred, axis), label.ravel()
    if scores.shape[1] == 1:
        raise ShapeError(
            f"{name} needs a score for each class, but the predictions {pred.shape} have only one",
            hint="For the probability p of class 1, pass 1 - p and p side by side.",
        )
    kept = np.flatnonzero(label != ignore_label)
    chosen = scores[kept, class_numbers(label[kept], scores.shape[1])].astype(np.float64)
    if from_logits:
        return (np.logaddexp.reduce(scores[kept], 1, np.float64) - chosen).sum(), len(kept)
    _check_probabilities(scores[kept], name, "Apply softmax first.")
    return -np.log(np.maximum(chosen, eps)).sum(), len(kept)


@registry.alias("ce", "cross-entropy")
class CrossEntropy(Averaged):
    """The mean of `-log(p)`, where `p` is the probability of the label, and at least `eps`."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "cross-entropy",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, eps=eps)
        self.eps = eps

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        return surprise(self.name, label, pred, self.eps)


@registry.alias("nll_loss", "nll-loss")
class NegativeLogLikelihood(CrossEntropy):
    """`CrossEntropy`, under another name."""

    def __init__(
        self,
        eps: float = 1e-12,
        name: str = "nll-loss",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(eps, name, output_names, label_names)


@registry.register
class Perplexity(Averaged):
    """`exp` of the cross-entropy, leaving out the samples that are labelled `ignore_label`."""

    def __init__(
        self,
        ignore_label: int | None = None,
        axis: int = -1,
        name: str = "perplexity",
        output_names: Names = None,
        label_names: Names = None,
    ) -> None:
        super().__init__(name, output_names, label_names, ignore_label=ignore_label, axis=axis)
        self.ignore_label, self.axis = ignore_label, axis

    def _measure(self, label: Any, pred: Any) -> tuple[Any, ...]:
        return surprise(self.name, label, pred, 1e-10, self.ignore_label, self.axis)

    def _value(self, total: Any, count: int) -> float:
        with np.errstate(over="ignore"):
            return float(np.exp(total / count) if count else math.nan)
