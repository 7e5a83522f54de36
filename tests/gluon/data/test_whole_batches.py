"""Random transforms on whole batches give the images, and leave the generators, as singly."""

import random

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid.gluon.data import ArrayDataset, DataLoader
from tinyhybrid.gluon.data.vision import transforms as T

PIXELS = np.random.default_rng(0).integers(0, 256, (23, 9, 12, 3)).astype("uint8")
WHOLE = {
    "flip": lambda: T.RandomFlipTopBottom(0.3),
    "padded crop": lambda: T.RandomCrop((7, 5), pad=2, pad_value=9),
    "enlarging crop": lambda: T.RandomCrop(10),
    "crop and flip": lambda: T.Compose([T.RandomCrop(8), T.RandomFlipLeftRight(), T.ToTensor()]),
    "nested": lambda: T.Compose([T.Compose([T.RandomFlipLeftRight()]), T.RandomResizedCrop(6)]),
}
SINGLY = {
    "two flips": lambda: T.Compose([T.RandomFlipLeftRight(), T.RandomFlipTopBottom()]),
    "two crops": lambda: T.Compose([T.RandomCrop(8), T.Compose([T.RandomCrop(6)])]),
    "random method": lambda: T.RandomCrop(10, interpolation=10),
}


def images():
    return ArrayDataset(mx.nd.array(PIXELS, dtype="uint8"), np.arange(len(PIXELS)))


def epoch(dataset, **options):
    """The batches, and then a draw from each generator."""
    for seed in (mx.random.seed, np.random.seed, random.seed):
        seed(3)
    batches = [[part.asnumpy() for part in each] for each in DataLoader(dataset, 10, **options)]
    return batches, mx.nd.random.uniform().asscalar(), random.random()


def one_by_one(transform):
    return lambda image: transform(image)  # the loader cannot see through a function


@pytest.mark.parametrize("name", [*WHOLE, *SINGLY])
def test_a_batch_is_what_its_samples_would_be(name):
    transform = (WHOLE | SINGLY)[name]()
    got = epoch(images().transform_first(transform).take(22), shuffle=True)
    expected = epoch(images().transform_first(one_by_one(transform)).take(22), shuffle=True)
    np.testing.assert_equal(got, expected)
    assert got[0][0][0].dtype == expected[0][0][0].dtype


@pytest.mark.parametrize("name", WHOLE)
def test_the_samples_are_not_read_one_by_one(name, monkeypatch):
    read, item = [], ArrayDataset.__getitem__
    monkeypatch.setattr(ArrayDataset, "__getitem__", lambda *a: read.append(a[1]) or item(*a))
    epoch(images().transform_first(WHOLE[name]()))
    assert set(read) == {0}


def test_workers_keep_their_own_random_numbers():
    transform = WHOLE["crop and flip"]()
    got = epoch(images().transform_first(transform), num_workers=2)
    expected = epoch(images().transform_first(one_by_one(transform)), num_workers=2)
    np.testing.assert_equal(got, expected)


def test_random_transforms_of_random_transforms_take_turns():
    first, second = T.RandomFlipLeftRight(), T.RandomFlipTopBottom()
    got = epoch(images().transform_first(first).transform_first(second))
    np.testing.assert_equal(got, epoch(images().transform_first(lambda x: second(first(x)))))
