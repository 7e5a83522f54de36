"""Data that comes with the package, so that it needs no network. See CREDITS.md."""

from __future__ import annotations

import csv
import gzip
from pathlib import Path

import numpy as np

from .._core.errors import ArgumentError
from ..gluon.data.vision import FashionMNIST

__all__ = [
    "FASHION_MNIST_CLASSES",
    "PENGUIN_MEASUREMENTS",
    "PENGUIN_SPECIES",
    "constitution",
    "digits",
    "fashion_mnist",
    "penguins",
    "photo",
    "sunspots",
]
__dir__ = __all__.copy

_FOLDER = Path(__file__).parent

#: The columns of `penguins`, and what its labels 0 to 2 stand for.
PENGUIN_MEASUREMENTS = ("bill length (mm)", "bill depth (mm)", "flipper length (mm)", "mass (g)")
PENGUIN_SPECIES = ("Adelie", "Chinstrap", "Gentoo")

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

    Each item is an image (28, 28, 1) of bytes, and its label.
    Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf, under the MIT licence.
    """
    if not isinstance(train, (int, np.bool_)) or train not in (True, False):
        raise ArgumentError(f"train must be True or False, not {train!r:.60}")
    path = _FOLDER / f"fashion-mnist-{'train' if train else 'test'}.gz"
    records = np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8).reshape(-1, 1 + 28 * 28)
    dataset = FashionMNIST.__new__(FashionMNIST)
    dataset._hold(records[:, 1:].reshape(-1, 28, 28, 1), records[:, 0], transform=None)
    return dataset


def penguins() -> tuple[np.ndarray, np.ndarray]:
    """Four measurements (342, 4) and the species (342,) of the Palmer penguins that were measured.

    The data is by Kristen Gorman and Palmer Station LTER, under CC0.
    """
    _, *rows = csv.reader((_FOLDER / "penguins.csv").read_text("utf-8").splitlines())
    rows = [row for row in rows if "NA" not in row[2:6]]
    species = [PENGUIN_SPECIES.index(row[0]) for row in rows]
    return np.array([row[2:6] for row in rows], np.float32), np.array(species, np.int32)


def digits() -> tuple[np.ndarray, np.ndarray]:
    """Handwritten digits: images (1797, 1, 8, 8) with values from 0 to 1, and labels (1797,).

    The data is by E. Alpaydin (1998), as scikit-learn ships it. See CREDITS.md.
    """
    table = np.loadtxt(_FOLDER / "digits.csv.gz", np.float32, delimiter=",")
    return table[:, :64].reshape(-1, 1, 8, 8) / 16, table[:, 64].astype(np.int32)


def sunspots() -> tuple[np.ndarray, np.ndarray]:
    """The years 1700 to 2008, and the sunspot number of each. The data is in the public domain."""
    table = np.loadtxt(_FOLDER / "sunspots.csv", np.float32, delimiter=",", skiprows=1)
    return table[:, 0].astype(np.int32), table[:, 1].copy()


def photo(name: str = "cat") -> np.ndarray:
    """The pixels, from 0 to 255, of "cat" (300, 451, 3) or of "camera" (512, 512, 1).

    The photos are by Stefan van der Walt and by Lav Varshney, under CC0.
    """
    from PIL import Image

    if name not in ("cat", "camera"):
        raise ArgumentError(f"there is no photo {name!r}", "Choose 'cat' or 'camera'.")
    with Image.open(_FOLDER / f"{name}.png") as image:
        return np.atleast_3d(np.array(image))


def constitution() -> str:
    """The Constitution of the United States, which is in the public domain."""
    return (_FOLDER / "constitution.txt").read_text("utf-8")
