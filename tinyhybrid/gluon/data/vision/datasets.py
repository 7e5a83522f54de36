"""Datasets of images. A sample is (image, label), with a uint8 image (height, width, channels)."""

from __future__ import annotations

from ._downloaded import CIFAR10, CIFAR100, MNIST, FashionMNIST
from ._files import ImageFolderDataset, ImageListDataset, ImageRecordDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "FashionMNIST",
    "ImageFolderDataset",
    "ImageListDataset",
    "ImageRecordDataset",
]
__dir__ = __all__.copy
