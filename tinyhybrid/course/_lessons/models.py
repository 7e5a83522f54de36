"""Lesson 14: reading scores, comparing boxes, and a new head on frozen features."""

from __future__ import annotations

from typing import Any

import numpy

from ... import autograd, datasets, gluon
from ... import numpy as np
from ...gluon import nn
from .._exercise import Prediction, call, close, compare_calls, exercise, numbers, require

map_size = Prediction(
    (5, 7),
    "Five strides of 2 divide each side by 32. No weight depends on the picture's size, and the "
    "mean of a map is one number however large the map is. So the same head fits any picture.",
)
louder_score = Prediction(
    6,
    "Doubling the score doubles every gradient, and adding 100 changes none. Saliency shows where "
    "a score comes from, and not how sure the network is.",
    within=0.01,
)
crowded = Prediction(
    2,
    "The two small boxes have the same best anchor and the same cell. One prediction holds one "
    "box, so one of them is lost. The large box fits another anchor, and gets its own.",
)
frozen = Prediction(
    True,
    "None of its weights has moved. But in `autograd.record()`, BatchNorm updates its running mean "
    "and variance. To keep such features as they are, compute them outside it.",
)


@exercise
def best_classes(function: Any) -> str:
    def right(scores: Any, k: int) -> Any:
        return numpy.argsort(-scores)[:k]

    cases = [
        {"scores": numpy.array([0.5, 3, -4, 7, 1]), "k": 3},
        {"scores": numpy.array([-2, -0.5, -9, -1, -3, -7]), "k": 2},
        {"scores": numpy.array([2, 9.5, 4, 6]), "k": 4},
    ]
    mistakes = {
        "Those are the worst classes: `argsort` puts the lowest score first.": (
            lambda scores, k: right(-scores, k)
        ),
        "Those are the right classes. Put the best one first.": (
            lambda scores, k: right(scores, k)[::-1]
        ),
        "Those are the best scores. Return the numbers of their classes.": (
            lambda scores, k: scores[right(scores, k)]
        ),
        "That ranks all the classes. Keep only the first `k`.": (
            lambda scores, k: right(scores, len(scores))
        ),
        "Those are the right classes, in order of number. Order them by score.": (
            lambda scores, k: numpy.sort(right(scores, k))
        ),
    }
    compare_calls(function, right, cases, mistakes)
    return "With `k = 5`, those are the five guesses of top-5 accuracy."


def _area(box: Any) -> Any:
    return (box[2] - box[0]) * (box[3] - box[1])


def _shared_sides(a: Any, b: Any) -> Any:
    """The width and height that two boxes share. A gap is negative."""
    return numpy.minimum(a[2:], b[2:]) - numpy.maximum(a[:2], b[:2])


def _shared(a: Any, b: Any) -> Any:
    return _shared_sides(a, b).clip(0).prod()


@exercise
def overlap(function: Any) -> str:
    def over_union(shared: Any) -> Any:
        return lambda a, b: shared(a, b) / (_area(a) + _area(b) - shared(a, b))

    others = [[2, 1, 8, 5], [1, 1, 3, 2], [-3, -1, 1, 2], [0, 0, 4, 3], [6, 1, 9, 2], [5, 5, 9, 7]]
    cases = [{"a": numpy.array([0.0, 0, 4, 3]), "b": numpy.array(b, float)} for b in others]
    cases.append({"a": numpy.array([2, 3, 7, 5.5]), "b": numpy.array([1, 4, 3.5, 9])})
    mistakes = {
        "Boxes that do not touch should give 0. Their shared width or height comes out negative: "
        "raise each to 0.": over_union(lambda a, b: _shared_sides(a, b).prod()),
        "If boxes are apart both across and down, two negative sides make a positive area. "
        "Raise each side to 0 before you multiply.": (
            over_union(lambda a, b: max(0, _shared_sides(a, b).prod()))
        ),
        "The sum of the two areas counts the shared part twice. Subtract it once.": (
            lambda a, b: _shared(a, b) / (_area(a) + _area(b))
        ),
        "That is the shared area. Divide it by the area of the union.": _shared,
        "That divides by the area of `a`. The union is all that either box covers.": (
            lambda a, b: _shared(a, b) / _area(a)
        ),
        "That divides by the rectangle round both boxes. The union is only what they cover.": (
            lambda a, b: _shared(a, b) / _area([*numpy.minimum(a, b)[:2], *numpy.maximum(a, b)[2:]])
        ),
        "That treats the boxes as if they had the same centre. Use their edges.": (
            over_union(lambda a, b: numpy.minimum(a[2:] - a[:2], b[2:] - b[:2]).prod())
        ),
    }
    compare_calls(function, over_union(_shared), cases, mistakes)
    return "Detectors use this to match boxes, and to drop a second box round the same object."


class _Classifier(gluon.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.features, self.output = nn.Dense(64, activation="relu", in_units=64), nn.Dense(7)

    def forward(self, x: Any) -> Any:
        return self.output(self.features(x))


def _pretrained(x: Any, y: Any) -> Any:
    net, loss = _Classifier(), gluon.loss.SoftmaxCrossEntropyLoss()
    net.initialize("zeros")
    net.features.weight.set_data(np.array(numpy.random.default_rng(0).normal(0, 0.15, (64, 64))))
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.02})
    for _ in range(20):
        with autograd.record():
            losses = loss(net(x), y)
        losses.backward()
        trainer.step(len(x))
    return net


@exercise
def fine_tune(function: Any) -> str:
    images, labels = datasets.digits()
    old = labels < 7
    net = _pretrained(np.array(images[old][::4]), np.array(labels[old][::4]))
    x, y = images[~old], labels[~old] - 7
    before = numbers(net.features(np.array(x)))
    tuned = call(function, net, np.array(x[::2]), np.array(y[::2]))
    require(hasattr(tuned, "features"), "Return the network, with its `features` and new `output`.")
    scores = numbers(tuned(np.array(x)))
    require(
        scores.shape[-1] == 3,
        f"It gives {scores.shape[-1]} scores, for 3 classes. Make `net.output` a layer of 3 units.",
    )
    require(
        close(tuned.features(np.array(x)), before),
        "The features changed. Initialise only the head, and give the Trainer only its parameters.",
    )
    require(numpy.isfinite(scores).all(), "Its scores hold NaN or infinity: training diverged.")
    right = scores.argmax(axis=1) == y
    given, unseen = right[::2].mean(), right[1::2].mean()
    require(
        unseen >= 0.85 or given >= 0.85,
        f"It gets only {given:.0%} of the given images right, so the head has not learnt them. "
        "Train it on all of them, for more steps or at another learning rate.",
    )
    require(unseen >= 0.85, f"It gets {given:.0%} of the given images, but {unseen:.0%} of others.")
    return "The features are untouched, and the new head gets at least 85% right."
