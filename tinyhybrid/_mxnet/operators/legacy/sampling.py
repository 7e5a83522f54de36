"""Random numbers. `_random_x` takes numbers as parameters, and `_sample_x` arrays of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, DTypeError
from ...._core.spec import FLOAT32, FLOAT64
from ...._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from ..registry import Operator, operator
from ..rules import as_index, at_least_1d, clamp, largest_exact, numbered

INT32 = np.dtype("int32")
#: `draw(*parameters, shape=, dtype=)`. The parameters are all numbers or all tensors.
Draw = Callable[..., Tensor]


def _uniform(low: Any, high: Any, *, shape: Shape, dtype: DType) -> Tensor:
    return ops.random.uniform(shape, dtype) * (high - low) + low


def _normal(loc: Any, scale: Any, *, shape: Shape, dtype: DType) -> Tensor:
    if not isinstance(scale, Tensor) and scale < 0:
        raise ArgumentError(f"the standard deviation cannot be negative, but scale is {scale}")
    return ops.random.normal(shape, dtype) * scale + loc


def _exponential(lam: Any, *, shape: Shape, dtype: DType) -> Tensor:
    if not isinstance(lam, Tensor) and not lam > 0:
        raise ArgumentError(f"the rate lam must be above 0, not {lam}")
    return -ops.log1p(-ops.random.uniform(shape, dtype)) / lam


def _by_numpy(method: str) -> Draw:
    return lambda *parameters, **form: ops.random.sample(method, *parameters, **form)


_gamma, _poisson, _failures = map(_by_numpy, ("gamma", "poisson", "negative_binomial"))


def _overdispersed(mu: Any, alpha: Any, *, shape: Shape, dtype: DType) -> Tensor:
    """Poisson counts whose rate is itself drawn, from a gamma distribution unless `alpha` is 0."""
    spread = ops.astype(alpha, FLOAT64) + 1e-30 if isinstance(alpha, Tensor) else alpha + 1e-30
    factor = _gamma(1 / spread, spread, shape=shape, dtype=FLOAT64)
    rate = factor * (ops.astype(mu, FLOAT64) if isinstance(mu, Tensor) else mu)
    return _poisson(rate, shape=shape, dtype=dtype)


def _floats(dtype: DType | None, default: DType = FLOAT32) -> DType:
    if dtype is not None and dtype.kind != "f":
        raise DTypeError(f"draws floats, not {dtype}", hint="randint draws integers.")
    return default if dtype is None else dtype


def _with_numbers(draw: Draw, shape: Shape | None, dtype: DType | None, *numbers: float) -> Tensor:
    return draw(*numbers, shape=shape or (1,), dtype=_floats(dtype))


def _with_arrays(draw: Draw, shape: Shape, dtype: DType | None, *arrays: Tensor) -> Tensor:
    first = arrays[0]
    dtype = _floats(dtype, first.dtype if first.dtype.kind == "f" else FLOAT32)
    ops.checks.has_shape("the second parameter", arrays[-1].spec, first.shape)
    wide = FLOAT64 if FLOAT64 in (dtype, first.dtype) else FLOAT32
    spread = [ops.reshaped(ops.astype(x, wide), x.shape + (1,) * len(shape)) for x in arrays]
    drawn = draw(*map(ops.stop_gradient, spread), shape=first.shape + shape, dtype=wide)
    return ops.astype(drawn, dtype)


def _named(name: str, *aliases: str) -> Callable[[Callable[..., Any]], Operator]:
    """Each is public without its underscore too."""
    return operator(name, name.lstrip("_"), *aliases)


@_named("_random_uniform", "uniform")
def random_uniform(
    *, low: float = 0, high: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw evenly from `low` up to `high`."""
    return _with_numbers(_uniform, shape, dtype, low, high)


@_named("_random_normal", "normal")
def random_normal(
    *, loc: float = 0, scale: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw with mean `loc` and standard deviation `scale`."""
    return _with_numbers(_normal, shape, dtype, loc, scale)


@_named("_random_gamma")
def random_gamma(
    *, alpha: float = 1, beta: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw from the gamma distribution with shape `alpha` and scale `beta`."""
    return _with_numbers(_gamma, shape, dtype, alpha, beta)


@_named("_random_exponential")
def random_exponential(
    *, lam: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw waiting times for events that come at the rate `lam`."""
    return _with_numbers(_exponential, shape, dtype, lam)


@_named("_random_poisson")
def random_poisson(
    *, lam: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw counts of events whose mean is `lam`."""
    return _with_numbers(_poisson, shape, dtype, lam)


@_named("_random_negative_binomial")
def random_negative_binomial(
    *, k: Number = 1, p: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Count the failures before `k` successes, each of chance `p`."""
    return _with_numbers(_failures, shape, dtype, k, p)


@_named("_random_generalized_negative_binomial")
def random_generalized_negative_binomial(
    *, mu: float = 1, alpha: float = 1, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw counts with mean `mu` and variance `mu + alpha * mu**2`."""
    return _with_numbers(_overdispersed, shape, dtype, mu, alpha)


@_named("_sample_uniform")
def sample_uniform(
    low: Tensor, high: Tensor, *, shape: Shape = (), dtype: DType | None = None
) -> Tensor:
    """`random_uniform` for each element of the parameters."""
    return _with_arrays(_uniform, shape, dtype, low, high)


@_named("_sample_normal")
def sample_normal(
    mu: Tensor, sigma: Tensor, *, shape: Shape = (), dtype: DType | None = None
) -> Tensor:
    """`random_normal` for each element of the parameters."""
    return _with_arrays(_normal, shape, dtype, mu, sigma)


@_named("_sample_gamma")
def sample_gamma(
    alpha: Tensor, beta: Tensor, *, shape: Shape = (), dtype: DType | None = None
) -> Tensor:
    """`random_gamma` for each element of the parameters."""
    return _with_arrays(_gamma, shape, dtype, alpha, beta)


@_named("_sample_exponential")
def sample_exponential(lam: Tensor, *, shape: Shape = (), dtype: DType | None = None) -> Tensor:
    """`random_exponential` for each element of `lam`."""
    return _with_arrays(_exponential, shape, dtype, lam)


@_named("_sample_poisson")
def sample_poisson(lam: Tensor, *, shape: Shape = (), dtype: DType | None = None) -> Tensor:
    """`random_poisson` for each element of `lam`."""
    return _with_arrays(_poisson, shape, dtype, lam)


@_named("_sample_negative_binomial")
def sample_negative_binomial(
    k: Tensor, p: Tensor, *, shape: Shape = (), dtype: DType | None = None
) -> Tensor:
    """`random_negative_binomial` for each element of the parameters."""
    return _with_arrays(_failures, shape, dtype, k, p)


@_named("_sample_generalized_negative_binomial")
def sample_generalized_negative_binomial(
    mu: Tensor, alpha: Tensor, *, shape: Shape = (), dtype: DType | None = None
) -> Tensor:
    """`random_generalized_negative_binomial` for each element of the parameters."""
    return _with_arrays(_overdispersed, shape, dtype, mu, alpha)


@_named("_random_randint")
def randint(
    *, low: int, high: int, shape: Shape | None = None, dtype: DType | None = None
) -> Tensor:
    """Draw integers (int32 by default) from `low` up to but not including `high`."""
    dtype = INT32 if dtype is None else dtype
    if dtype.kind not in "iu":
        raise DTypeError(f"draws integers, not {dtype}")
    if not np.iinfo(dtype).min <= low < high <= np.iinfo(dtype).max + 1:
        raise ArgumentError(f"{low} up to {high} is not a range of {dtype} numbers")
    return ops.random.sample("integers", low, high, shape=shape or (1,), dtype=dtype)


@operator(
    "_sample_multinomial",
    "sample_multinomial",
    outputs=lambda attrs: ("output0", "output1") if attrs["get_prob"] else ("output",),
)
def multinomial(
    data: Tensor, *, shape: Shape = (), get_prob: bool = False, dtype: DType = INT32
) -> Tensor | tuple[Tensor, Tensor]:
    """Draw `shape` classes from each distribution along the last axis of `data`.

    With `get_prob`, the logarithms of their probabilities come too, and have a gradient.
    """
    *batch, classes = at_least_1d(data).shape
    if not 0 < classes <= largest_exact(dtype) + 1:
        raise ArgumentError(f"cannot draw one of {classes} classes as {dtype}")
    rows = ops.reshaped(data, (math.prod(batch), classes))
    drawn = ops.random.categorical(rows, math.prod(shape))
    result_shape = (*batch, *shape) or (1,)
    result = ops.reshaped(ops.astype(drawn, dtype), result_shape)
    if not get_prob:
        return result
    return result, ops.reshaped(ops.log(ops.take_along(rows, drawn, axis=1)), result_shape)


@operator("_contrib_rand_zipfian", outputs=numbered(3))
def rand_zipfian(true_classes: Tensor, *, num_sampled: int, range_max: int) -> tuple[Tensor, ...]:
    """Draw classes below `range_max`, with chances that fall off roughly as `1 / (class + 1)`.

    Also gives how often each true class, and each drawn one, is expected to be drawn.
    """
    if range_max < 1:
        raise ArgumentError(f"range_max must be at least 1, not {range_max}")
    span = math.log(range_max + 1)
    drawn = ops.floor(ops.expm1(ops.random.uniform((num_sampled,), FLOAT64) * span))
    drawn = clamp(drawn, 0, range_max - 1)
    classes = ops.astype(ops.stop_gradient(true_classes), FLOAT64), drawn
    return as_index(drawn), *[ops.log1p(1 / (c + 1)) * (num_sampled / span) for c in classes]


@_named("_shuffle")
def shuffle(data: Tensor) -> Tensor:
    """The rows of `data` in a random order."""
    return ops.take(data, ops.argsort(ops.random.uniform(data.shape[:1], FLOAT64), axis=0))
