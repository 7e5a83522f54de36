"""The tour: a smaller network."""

from __future__ import annotations

from typing import Any

from ... import autograd, datasets, gluon
from ... import ndarray as nd
from ...gluon import nn
from .._exercise import exercise, require
from .._networks import chain, parameter_count, scores_of


def _clothes(train: bool) -> tuple[Any, Any]:
    images, labels = (nd.array(each).astype("float32") for each in datasets.fashion_mnist(train)[:])
    return images.transpose((0, 3, 1, 2)) / 255, labels


def _trained() -> Any:
    net, (images, labels) = chain(nn.Dense(10), init="zeros"), _clothes(train=True)
    trainer = gluon.Trainer(net.collect_params(), "adam", {"learning_rate": 0.005})
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    for start in list(range(0, len(images), 100)) * 3:
        with autograd.record():
            batch_loss = loss(net(images[start : start + 100]), labels[start : start + 100])
        batch_loss.backward()
        trainer.step(100)
    return net


@exercise
def small_network(net: Any) -> str:
    images, labels = _clothes(train=False)
    accuracy = (scores_of(net, images).argmax(axis=1) == labels).mean().asscalar()
    count = parameter_count(net)
    require(count < 20_000, f"It has {count:,} parameters. `w.shapes` shows where they are.")
    require(accuracy >= 0.75, f"It is small, but gets {accuracy:.1%} right. Has it been trained?")
    return f"It gets {accuracy:.1%} right with {count:,} parameters."
