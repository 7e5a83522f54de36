"""Data that comes with the package, so that it needs no network."""

from __future__ import annotations

import gzip
from pathlib import Path

import numpy as np

from ..gluon.data.vision import FashionMNIST

__all__ = ["FASHION_MNIST_CLASSES", "fashion_mnist"]

#: What the labels 0 to 9 stand for.
FASHION_MNIST_CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)


def fashion_mnist(train: bool = True) -> FashionMNIST:
    """A tenth of Fashion-MNIST: 6,000 training or 1,000 test images, equally many of each class.

    Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf, under the MIT licence.
    """
    path = Path(__file__).with_name(f"fashion-mnist-{'train' if train else 'test'}.gz")
    records = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8).reshape(-1, 1 + 28 * 28)
    dataset = FashionMNIST.__new__(FashionMNIST)
    dataset._hold(records[:, 1:].reshape(-1, 28, 28, 1), records[:, 0], transform=None)
    return dataset
