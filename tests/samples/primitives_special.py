"""Samples for special functions, sampling, and the loops of detection."""

import numpy as np

from . import Fixed, Sample, indices, positive, values
from .legacy import boxes

SAMPLES = {
    "gamma": [Sample(positive(5))],
    "gammaln": [Sample(positive(5))],
    "polygamma": [Sample(positive(5), order=1)],
    "erfinv": [Sample(values(5, low=-0.9, high=0.9))],
    "sample_from": [
        Sample(indices(7), Fixed([1, 5]), method="poisson", shape=(3, 2), dtype=np.dtype("int32"))
    ],
    "find_quantile": [Sample(Fixed(positive(2, 3)), Fixed(values(2, 5, low=0, high=1)))],
    "suppress": [Sample(Fixed(boxes(1, 4)), indices([0, 1, 0, 0]), [[True] * 4], threshold=0.2)],
    "match_greedily": [Sample(Fixed(values(2, 3, 4)), threshold=0)],
    "region_argmax": [Sample(Fixed(values(1, 2, 4, 4)), indices([0, 1, 0, 5, 3]), grid=(2, 2))],
    "cell_weights": [Sample(Fixed([0.5, 2]), Fixed([3, 9]), cells=2, size=5, samples=-1)],
}
