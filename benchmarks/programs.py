"""What the ordinary programs share between frameworks: their data, and how they are timed."""

import gzip
import json
import os
from pathlib import Path

import common
import numpy as np

FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
EPOCH_BATCH, PADDING = 128, 2
TOUR_EPOCHS, TOUR_BATCH, TOUR_TEST_BATCH, TOUR_LR = 5, 50, 250, 0.002
LAYERS, WIDTH, ADAM_LR = 16, 64, 1e-4  # of the network that leaves out layers at random


def fashion_mnist():
    """The 60,000 training images, as bytes of shape (28, 28, 1), and their labels."""

    def read(name, header):
        data = gzip.decompress((FASHION_MNIST / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, "uint8", offset=header).copy()

    return read("images-idx3", 16).reshape(-1, 28, 28, 1), read("labels-idx1", 8).astype("int64")


def tour_data(part):
    """The same, of the "train" or "test" images that come with tinyhybrid."""
    path = Path(__file__).parents[1] / "tinyhybrid" / "datasets" / f"fashion-mnist-{part}.gz"
    records = np.frombuffer(gzip.decompress(path.read_bytes()), "uint8").reshape(-1, 1 + 28 * 28)
    return records[:, 1:].reshape(-1, 28, 28, 1).copy(), records[:, 0].astype("int64")


def shuffled(count, epoch=0):
    """An order that is the same in both frameworks, so that their losses can be compared."""
    return np.random.default_rng(epoch).permutation(count).tolist()


def changing_layers():
    """Inputs, targets, and for each of 500 steps the layers that take part: about half."""
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 32, WIDTH), dtype="float32")
    return x, y, [np.flatnonzero(row).tolist() for row in rng.random((500, LAYERS)) < 0.5]


def measure(program, same_draws=True):
    """Time one run of `program`, first calls and all, and print JSON. It returns its losses.

    The check is the mean of the first ten, which `same_draws` of random numbers make alike, and
    the mean of all.
    """
    ms, losses = common.timed(program)
    check = [float(np.mean(losses[:10])) if same_draws else len(losses), float(np.mean(losses))]
    print(json.dumps({"median": ms, "min": ms, "rss": common.peak_rss_mb(), "check": check}))
