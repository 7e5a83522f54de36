"""Lesson 3b: softmax, cross-entropy and generalisation."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import ndarray as nd
from .._exercise import Prediction, call, compare, compare_number, exercise, numbers, require

shifted = Prediction(
    0.665,
    "Each exponential grows by the same factor, e to the 10th, which cancels in the division. "
    "Only the differences between scores count.",
    within=0.02,
)
no_idea = Prediction(
    2.303,
    "Each class gets 1/10, and -log(1/10) = log 10. So expect an untrained network with ten "
    "classes to start near this loss.",
    within=0.06,
)
random_labels = Prediction(
    (100, 10),
    "With 100,000 parameters it can learn 300 labels by heart, whatever they are. On new images "
    "it can only guess. So accuracy on the training set proves nothing.",
    within=8,
)

_SCORES = np.array([[2.0, 1, -1], [0, 3, 1], [-2, 0, 4], [1, 1, 2]])


def _softmax(scores: np.ndarray, axis: int | None = 1) -> np.ndarray:
    return np.exp(scores) / np.exp(scores).sum(axis, keepdims=True)


@exercise
def softmax(function: Any) -> str:
    # A square table comes first, since a missing `keepdims` then gives numbers and no error.
    for scores in (_SCORES[:3], _SCORES, _SCORES.T):
        powers = np.exp(scores)
        hints = {
            "Your columns add up to 1, but each row should.": _softmax(scores, 0),
            "Your whole table adds up to 1, but each row should.": _softmax(scores, None),
            "Those are the exponentials. Divide each row by its sum.": powers,
            "You divided the scores by their sum. Take `nd.exp` of them first.": (
                scores / scores.sum(1, keepdims=True)
            ),
            "Divide by the sum of the exponentials, not of the scores.": (
                powers / scores.sum(1, keepdims=True)
            ),
        }
        if len(scores) == scores.shape[1]:
            sentence = "The rows' sums were lined up with the columns. Sum with `keepdims=True`."
            hints[sentence] = powers / powers.sum(1)
        what = f"the result for {scores.astype(int).tolist()}"
        compare(call(function, nd.array(scores)), _softmax(scores), what, hints)
    return "Each row is positive, and adds up to 1."


@exercise
def cross_entropy(function: Any) -> str:
    for scores, labels in ((_SCORES, [0, 2, 2, 1]), (_SCORES.T, [3, 1, 2])):
        rows, p = range(len(labels)), _softmax(scores)
        losses = -np.log(p[rows, labels])
        hints = {
            "That has the wrong sign. The loss is minus the logarithm.": -losses.mean(),
            "That is the sum over the examples. Take the mean.": losses.sum(),
            "That is the mean probability. Take minus its logarithm first.": np.exp(-losses).mean(),
            "That is minus the mean probability. Take the logarithm.": -np.exp(-losses).mean(),
            "Take each logarithm before the mean, not after.": -np.log(np.exp(-losses).mean()),
            "You used each row's largest probability. Use that of its label.": (
                -np.log(p.max(1)).mean()
            ),
            "You averaged over all the classes. Use only each row's label.": -np.log(p).mean(),
            "You also divided by the number of classes.": losses.mean() / p.shape[1],
            "You used the labels' scores. Turn the scores into probabilities first.": (
                -scores[rows, labels].mean()
            ),
            "You took the softmax twice.": -np.log(_softmax(p)[rows, labels]).mean(),
            "Your softmax runs down the columns. Each row should add up to 1.": (
                -np.log(_softmax(scores, 0)[rows, labels]).mean()
            ),
            "Use the natural logarithm, not base 2.": losses.mean() / np.log(2),
            "Use the natural logarithm, not base 10.": losses.mean() / np.log(10),
        }
        what = f"the loss for the scores {scores.astype(int).tolist()} and the labels {labels}"
        result = call(function, nd.array(scores), nd.array(labels))
        compare_number(result, losses.mean(), what, hints)
    return "That is the mean of what `SoftmaxCrossEntropyLoss` gives."


def _stop(losses: list[int], patience: int, ties: bool = False, forgive: bool = True) -> list[int]:
    """The best epoch and the last. With other settings it makes a common mistake."""
    best, waited = 0, 0
    for epoch in range(1, len(losses)):
        if losses[epoch] < losses[best] or (ties and losses[epoch] == losses[best]):
            best, waited = epoch, 0 if forgive else waited
        elif (waited := waited + 1) == patience:
            return [best, epoch]
    return [best, len(losses) - 1]


_RUNS = [
    ([9, 6, 7, 8, 9, 9], 2),
    ([9, 5, 6, 4, 6, 3, 7, 8, 9, 9], 2),
    ([9, 5, 8, 7, 6, 2, 3], 3),
    ([9, 5, 5, 6, 7, 8], 2),
    ([4, 5, 3], 1),
    ([900, 800, 700], 2),
    ([9, 4, 5], 3),
]


@exercise
def early_stop(function: Any) -> str:
    got: list[list[float]] = []
    for losses, patience in _RUNS:
        result = function(list(losses), patience)
        require(
            result is not None or not got,
            f"For {losses} and a patience of {patience}, it returns nothing. If the patience "
            "never runs out, training stops at the last epoch.",
        )
        pair = numbers(result)
        require(pair.size == 2, "Return two numbers: the best epoch, and the last.")
        got.append(pair.ravel().tolist())
    right = [_stop(*run) for run in _RUNS]
    faults = {
        "You wait one epoch too long.": [_stop(losses, n + 1) for losses, n in _RUNS],
        "A loss that equals the best is no new best.": [_stop(*run, ties=True) for run in _RUNS],
        "After a new best, start to count the epochs from 0 again.": [
            _stop(*run, forgive=False) for run in _RUNS
        ],
        "Count the epochs from 0.": [[best + 1, last + 1] for best, last in right],
        "Return the best epoch first.": [pair[::-1] for pair in right],
        "Your best epoch may come after training has stopped.": [
            [losses.index(min(losses)), last]
            for (losses, _), (_, last) in zip(_RUNS, right, strict=True)
        ],
    }
    hint = next((f" {sentence}" for sentence, pairs in faults.items() if pairs == got), "")
    for (losses, patience), mine, theirs in zip(_RUNS, right, got, strict=True):
        require(
            mine == theirs,
            f"For {losses} and a patience of {patience}, the result should be {tuple(mine)}, and "
            f"yours is ({theirs[0]:g}, {theirs[1]:g}).{hint}",
        )
    return "In a real run, save the parameters at each new best, and go back to them at the end."
