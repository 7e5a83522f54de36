"""The main job, on all of Fashion-MNIST."""

from pathlib import Path

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid.gluon import nn
from tinyhybrid.gluon.data import vision

DEBIAN_COPY = Path("/usr/share/datasets/fashion-mnist")


def accuracy_after_training(train, test, epochs):
    def batches(dataset, shuffle):
        tensors = dataset.transform_first(vision.transforms.ToTensor())
        return gluon.data.DataLoader(tensors, batch_size=64, shuffle=shuffle)

    mx.random.seed(0)
    np.random.seed(0)
    net = nn.HybridSequential()
    net.add(nn.Conv2D(6, 5, padding=2, activation="relu"), nn.MaxPool2D(2))
    net.add(nn.Conv2D(16, 5, activation="relu"), nn.MaxPool2D(2))
    net.add(nn.Dense(120, activation="relu"), nn.Dense(84, activation="relu"), nn.Dense(10))
    net.initialize(mx.init.Xavier())
    net.hybridize()
    loss_fn, trainer = (
        gluon.loss.SoftmaxCrossEntropyLoss(),
        gluon.Trainer(net.collect_params(), "adam"),
    )
    for _ in range(epochs):
        for x, y in batches(train, shuffle=True):
            with autograd.record():
                loss = loss_fn(net(x), y)
            loss.backward()
            trainer.step(len(x))
    hits = sum((net(x).asnumpy().argmax(1) == y.asnumpy()).sum() for x, y in batches(test, False))
    return hits / len(test)


@pytest.mark.skipif(not DEBIAN_COPY.exists(), reason="needs Debian's dataset-fashion-mnist")
def test_lenet_reaches_80_percent_in_one_epoch():
    train, test = vision.FashionMNIST(train=True), vision.FashionMNIST(train=False)
    assert (len(train), len(test)) == (60_000, 10_000)
    accuracy = accuracy_after_training(train, test, epochs=1)
    print(f"test accuracy {accuracy:.1%}")
    assert accuracy >= 0.8
