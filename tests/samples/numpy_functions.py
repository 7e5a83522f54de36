"""Samples for the operators of `mx.np`: the first call that `numpy_cases` makes of each."""

import numpy_cases

from tinyhybrid import np
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid._mxnet.operators import OPERATORS

from . import Sample, indices, positive, values

X = values(3, 4)
SYMMETRIC = X @ X.T
SAMPLES = {
    # These read one triangle, yet their gradients are symmetric by design.
    "_npi_cholesky": [Sample(SYMMETRIC, orders=0)],
    "_npi_eigh": [Sample(SYMMETRIC, orders=0)],
    "_npi_eigvalsh": [Sample(SYMMETRIC, orders=0)],
    "_np_histogram": [Sample(X, bins=3, range=(-1, 1))],
    "_npi_number_beside": [Sample(indices(1, 2), number=0.5)],
    "_npx_reshape": [Sample(values(2, 1, 6), newshape=(-2, -3, -6, 2, -1))],
    "_npx_constraint_check": [Sample(X < 9)],
    "_npi_sample": [Sample(positive(3), positive(3), method="gamma", size=(2, 3), orders=0)],
    "_npi_sample_vectors": [Sample(positive(3), method="dirichlet", size=2, orders=0)],
    "_npi_choice": [Sample(X, a=None, size=5), Sample(a=4, size=2, replace=False)],
    "_npi_multivariate_normal": [Sample(values(3), SYMMETRIC, size=2)],
    "_npi_uniform": [Sample(X, low=None, high=3, dtype="float64"), Sample(size=3)],
}
for name in "normal", "logistic", "gumbel", "laplace", "exponential", "rayleigh":
    SAMPLES[f"_npi_{name}"] = [Sample(positive(3), scale=None, size=(2, 3), dtype="float64")]
for name in "weibull", "pareto", "powerd":
    SAMPLES[f"_npi_{name}"] = [Sample(positive(3) + 1, a=None, dtype="float64")]


class Sampler(Observer):
    def op(self, op, inputs, attrs, outputs):
        if OPERATORS.get(op.name) is op and op.name.startswith("_np") and op.name not in SAMPLES:
            SAMPLES[op.name] = [Sample(*[tensor.numpy().copy() for tensor in inputs], **attrs)]


with observing(Sampler()):
    given = {name: np.array(array) for name, array in numpy_cases.arrays(0).items()}
    for case in numpy_cases.CASES:
        numpy_cases.evaluate(case, np, given)
