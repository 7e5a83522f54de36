"""Random shapes and arrays for tests, and checks of random generators."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import ndarray
from .._core.errors import UnsupportedError
from .._mxnet.frontend.checks import one_of
from ._compare import to_numpy

Generator = Callable[[int], Any]  # gives that many samples


def rand_shape_nd(num_dim: int, dim: int = 10, allow_zero_size: bool = False) -> tuple[int, ...]:
    """A shape with `num_dim` sizes of at most `dim`."""
    return tuple(np.random.randint(0 if allow_zero_size else 1, dim + 1, num_dim).tolist())


def rand_shape_2d(dim0: int = 10, dim1: int = 10, allow_zero_size: bool = False) -> Any:
    """A shape of at most `(dim0, dim1)`."""
    return rand_shape_nd(1, dim0, allow_zero_size) + rand_shape_nd(1, dim1, allow_zero_size)


def rand_shape_3d(
    dim0: int = 10, dim1: int = 10, dim2: int = 10, allow_zero_size: bool = False
) -> Any:
    """A shape of at most `(dim0, dim1, dim2)`."""
    return rand_shape_2d(dim0, dim1, allow_zero_size) + rand_shape_nd(1, dim2, allow_zero_size)


def rand_coord_2d(x_low: int, x_high: int, y_low: int, y_high: int) -> tuple[int, int]:
    """A point with integer coordinates, each below its high bound."""
    return np.random.randint(x_low, x_high), np.random.randint(y_low, y_high)


def random_arrays(*shapes: Any) -> Any:
    """A normally distributed NumPy array for one shape, or a list for several."""
    arrays = [np.array(np.random.normal(size=shape), np.float32) for shape in shapes]
    return arrays[0] if len(arrays) == 1 else arrays


def random_uniform_arrays(*shapes: Any, low: float = 0, high: float = 1, dtype: Any = "f4") -> Any:
    """A list with a uniformly distributed NumPy array for each shape."""
    return [np.array(np.random.uniform(low, high, shape), dtype) for shape in shapes]


def random_sample(population: Sequence[Any], k: int) -> list[Any]:
    """`k` different members of `population`."""
    return random.sample(list(population), k)


def assign_each(the_input: Any, function: Callable[[Any], Any] | None) -> Any:
    """`function` of each element, as a NumPy array."""
    values = to_numpy(the_input)
    return values.copy() if function is None else np.vectorize(function, otypes=[float])(values)


def assign_each2(input1: Any, input2: Any, function: Callable[[Any, Any], Any] | None) -> Any:
    """`function` of each pair of elements, as a NumPy array."""
    if function is None:
        return to_numpy(input1).copy()
    return np.vectorize(function, otypes=[float])(to_numpy(input1), to_numpy(input2))


def rand_ndarray(
    shape: Any,
    stype: str = "default",
    density: float | None = None,
    dtype: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    distribution: str | None = None,
    ctx: Any = None,
) -> Any:
    """A random array. If it is sparse, `density` is the share of it that is stored."""
    if stype == "default":
        values = np.random.normal(size=shape)
        return ndarray.array(assign_each(values, modifier_func), ctx, dtype or np.float32)
    settings = density, dtype, distribution, None, None, modifier_func, shuffle_csr_indices, ctx
    return rand_sparse_ndarray(shape, stype, *settings)[0]


def rand_sparse_ndarray(
    shape: Any,
    stype: str,
    density: float | None = None,
    dtype: Any = None,
    distribution: str | None = None,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
    ctx: Any = None,
) -> tuple[Any, tuple[Any, ...]]:
    """A sparse array and its parts: (values, rows), or for "csr" (indptr, indices, values).

    A row's columns are always kept in order, so `shuffle_csr_indices` changes nothing.
    """
    one_of("stype", stype, "row_sparse", "csr")
    if distribution not in (None, "uniform", "powerlaw"):
        raise UnsupportedError(f"there is no distribution {distribution!r}")
    density = np.random.rand() if density is None else density
    chance = np.random.uniform(size=shape if stype == "csr" else shape[0])
    if distribution == "powerlaw":  # each row is twice as likely to be filled as the one before
        chance = (chance.T * 0.5 ** np.arange(shape[0])).T
        chance = chance.argsort(axis=None).argsort().reshape(chance.shape) / max(chance.size, 1)
    kept = chance < density if rsp_indices is None else np.isin(np.arange(shape[0]), rsp_indices)
    values = np.zeros(shape, dtype or np.float32)
    stored = np.random.uniform(size=values[kept].shape)
    stored = stored if data_init is None else np.full_like(stored, data_init)
    values[kept] = assign_each(stored, modifier_func)
    dense: Any = ndarray.array(values, ctx, values.dtype)
    array = dense.tostype(stype)
    if stype == "csr":
        return array, (array.indptr, array.indices, array.data)
    return array, (array.data.asnumpy(), array.indices.asnumpy())


def create_sparse_array(
    shape: Any,
    stype: str,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    dtype: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    density: float = 0.5,
    shuffle_csr_indices: bool = False,
) -> Any:
    """A random sparse array. `data_init` is the value of all that it stores."""
    settings = density, dtype, None, data_init, rsp_indices, modifier_func, shuffle_csr_indices
    return rand_sparse_ndarray(shape, stype, *settings)[0]


def create_sparse_array_zd(
    shape: Any,
    stype: str,
    density: float,
    data_init: float | None = None,
    rsp_indices: Sequence[int] | None = None,
    dtype: Any = None,
    modifier_func: Callable[[Any], Any] | None = None,
    shuffle_csr_indices: bool = False,
) -> Any:
    """As `create_sparse_array`, where a density of 0 always gives an empty one."""
    rows = None if density == 0 else rsp_indices
    return create_sparse_array(
        shape, stype, data_init, rows, dtype, modifier_func, density, shuffle_csr_indices
    )


def gen_buckets_probs_with_ppf(ppf: Callable[[float], float], nbuckets: int) -> tuple[Any, Any]:
    """Equally likely intervals of a distribution, from its quantiles, and their probabilities."""
    edges = [ppf(number / nbuckets) for number in range(nbuckets + 1)]
    return list(itertools.pairwise(edges)), [1 / nbuckets] * nbuckets


def mean_check(generator: Generator, mu: float, sigma: float, nsamples: int = 1000000) -> bool:
    """Is the mean of the samples within three standard errors of `mu`?"""
    return bool(abs(to_numpy(generator(nsamples)).mean() - mu) < 3 * sigma / nsamples**0.5)


def var_check(generator: Generator, sigma: float, nsamples: int = 1000000) -> bool:
    """Is the variance of normal samples within three standard errors of `sigma ** 2`?"""
    error = sigma**2 * (2 / (nsamples - 1)) ** 0.5
    return bool(abs(to_numpy(generator(nsamples)).var(ddof=1) - sigma**2) < 3 * error)


def chi_square_check(
    generator: Generator, buckets: Sequence[Any], probs: Sequence[float], nsamples: int = 1000000
) -> tuple[float, Any, Any]:
    """The p-value, and the observed and expected counts. A bucket is a value or an interval."""
    from scipy.stats import chi2

    samples = to_numpy(generator(nsamples)).astype(float)
    hits = [(b[0] <= samples) & (samples < b[1]) if np.ndim(b) else samples == b for b in buckets]
    observed, expected = np.array([hit.sum() for hit in hits]), nsamples * np.array(probs, float)
    statistic = ((observed - expected) ** 2 / expected).sum()
    return float(chi2.sf(statistic, len(buckets) - 1)), observed, expected


def verify_generator(
    generator: Generator,
    buckets: Sequence[Any],
    probs: Sequence[float],
    nsamples: int = 1000000,
    nrepeat: int = 5,
    success_rate: float = 0.2,
    alpha: float = 0.05,
) -> list[float]:
    """Raise an AssertionError unless enough chi-square tests pass. Returns their p-values."""
    values = [chi_square_check(generator, buckets, probs, nsamples)[0] for _ in range(nrepeat)]
    if sum(value > alpha for value in values) < success_rate * nrepeat:
        raise AssertionError(f"the samples do not follow the distribution: p-values {values}")
    return values
