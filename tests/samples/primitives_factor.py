"""Samples for inverses, determinants and factorisations."""

import numpy as np

from . import Sample, values

SQUARE = values(2, 3, 3, low=-1, high=1) + np.diag([3, 5, 7]).astype("float32")
TALL, WIDE = values(2, 4, 3), values(2, 4)
SINGULAR = np.array([[1, 2], [2, 4]], "float32")
SAMPLES = {
    "inv": [Sample(SQUARE)],
    "solve": [Sample(SQUARE, values(2, 3, 2))],
    "det": [Sample(SQUARE), Sample(SINGULAR, orders=1)],
    "cofactors": [Sample(SQUARE)],
    "slogdet": [Sample(-SQUARE)],
    "cholesky": [Sample(SQUARE)],
    "eigh": [Sample(SQUARE)],
    "qr": [Sample(SQUARE), Sample(TALL)],
    "complement": [Sample(TALL)],
    "svd": [Sample(SQUARE), Sample(TALL), Sample(WIDE)],
    "pinv": [Sample(SQUARE), Sample(TALL), Sample(WIDE)],
}
