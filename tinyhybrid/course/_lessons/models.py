"""Lesson 14: a new head on frozen features."""

from __future__ import annotations

from typing import Any

import numpy

from ... import autograd, datasets, gluon
from ... import numpy as np
from ...gluon import nn
from .._exercise import call, close, exercise, require


class _Classifier(gluon.HybridBlock):
    def __init__(self) -> None:
        super().__init__()
        self.features, self.output = nn.Dense(64, activation="relu", in_units=64), nn.Dense(7)

    def forward(self, x: Any) -> Any:
        return self.output(self.features(x))


def _train(net: Any, part: Any, x: Any, y: Any, steps: int) -> None:
    trainer = gluon.Trainer(part.collect_params(), "adam", {"learning_rate": 0.02})
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    for _ in range(steps):
        with autograd.record():
            losses = loss(net(x), y)
        losses.backward()
        trainer.step(len(x))


def _tuned(net: Any, x: Any, y: Any, steps: int = 100, everything: bool = False) -> Any:
    net.output = nn.Dense(3)
    net.output.initialize("zeros")
    _train(net, net if everything else net.output, x, y, steps)
    return net


@exercise
def fine_tune(function: Any) -> str:
    images, labels = datasets.digits()
    net, old = _Classifier(), labels < 7
    net.initialize("zeros")
    net.features.weight.set_data(np.array(numpy.random.default_rng(0).normal(0, 0.15, (64, 64))))
    _train(net, net, np.array(images[old][::4]), np.array(labels[old][::4]), steps=20)

    x, y = np.array(images[~old]), np.array(labels[~old] - 7)
    before = net.features(x)
    tuned = call(function, net, x[::2], y[::2])
    require(hasattr(tuned, "features"), "Return the network, with its `features` and new `output`.")
    scores = tuned(x[1::2]).asnumpy()
    require(scores.shape[1] == 3, f"It gives {scores.shape[1]} scores, for 3 classes.")
    require(
        close(tuned.features(x), before),
        "The features changed. Give the Trainer only the head's parameters.",
    )
    accuracy = (scores.argmax(axis=1) == y[1::2].asnumpy()).mean()
    require(accuracy >= 0.85, f"It gets {accuracy:.0%} right. Train for longer, or faster.")
    return "The features are untouched, and the new head gets at least 85% right."
