"""Make the part of Fashion-MNIST that the package ships: the first images of each class.

Run `python -m tools.make_fashion_subset`. Each record is a label byte and then 28 x 28 pixels.
"""

import gzip
from pathlib import Path

import numpy as np

from tinyhybrid.gluon.data.vision import FashionMNIST

FOLDER = Path(__file__).resolve().parents[1] / "tinyhybrid" / "datasets"


def main() -> None:
    for part, per_class in (("train", 600), ("test", 100)):
        images, labels = map(np.asarray, FashionMNIST(train=part == "train")[:])
        chosen = np.sort(
            np.concatenate([np.flatnonzero(labels == k)[:per_class] for k in range(10)])
        )
        records = np.column_stack([labels[chosen], images[chosen].reshape(len(chosen), -1)])
        packed = gzip.compress(records.astype(np.uint8).tobytes(), mtime=0)
        (FOLDER / f"fashion-mnist-{part}.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
