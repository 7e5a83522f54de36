"""The densities of the distributions in `sampling`, with gradients for their parameters.

`sample` has one axis more than the parameters: each of their elements judges a row of samples.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...._core import ops
from ...._core.ops.special import gammaln
from ...._core.tensor import Tensor
from ..registry import Operator, operator
from ..rules import choose, is_nonzero


def _density(function: Callable[..., Any]) -> Operator:
    name = function.__name__
    function.__doc__ = f"The {name.replace('_', ' ')} density at `sample`, or its logarithm."
    return operator(f"_random_pdf_{name}", f"random_pdf_{name}")(function)


def _columns(sample: Tensor, *parameters: Tensor) -> list[Tensor]:
    for each in parameters:
        ops.checks.has_shape("a parameter", each.spec, sample.shape[:-1] or (1,))
    return [ops.reshaped(each, (*sample.shape[:-1], 1)) for each in parameters]


def _from_log(log_density: Tensor, is_log: bool) -> Tensor:
    return log_density if is_log else ops.exp(log_density)


def _log_power(base: Tensor, exponent: Tensor) -> Tensor:
    """`log(base ** exponent)`, which is 0 where both are 0."""
    return exponent * ops.log(choose(is_nonzero(base) | is_nonzero(exponent), base, 1))


def _log_failures(x: Tensor, k: Tensor, p: Tensor) -> Tensor:
    return gammaln(x + k) - gammaln(x + 1) - gammaln(k) + k * ops.log(p) + _log_power(1 - p, x)


@_density
def uniform(sample: Tensor, low: Tensor, high: Tensor, *, is_log: bool = False) -> Tensor:
    low, high = _columns(sample, low, high)
    inside = (low <= sample) & (sample <= high)
    return _from_log(choose(inside, -ops.log(high - low), -math.inf), is_log)


@_density
def normal(sample: Tensor, mu: Tensor, sigma: Tensor, *, is_log: bool = False) -> Tensor:
    mu, sigma = _columns(sample, mu, sigma)
    z = (sample - mu) / sigma
    return _from_log(-0.5 * z * z - ops.log(sigma * math.sqrt(2 * math.pi)), is_log)


@_density
def gamma(sample: Tensor, alpha: Tensor, beta: Tensor, *, is_log: bool = False) -> Tensor:
    alpha, rate = _columns(sample, alpha, beta)  # in MXNet, a rate here but a scale when drawing
    shaped = _log_power(sample, alpha - 1) - rate * sample
    return _from_log(shaped + alpha * ops.log(rate) - gammaln(alpha), is_log)


@_density
def exponential(sample: Tensor, lam: Tensor, *, is_log: bool = False) -> Tensor:
    (lam,) = _columns(sample, lam)
    return _from_log(ops.log(lam) - lam * sample, is_log)


@_density
def poisson(sample: Tensor, lam: Tensor, *, is_log: bool = False) -> Tensor:
    (lam,) = _columns(sample, lam)
    return _from_log(_log_power(lam, sample) - lam - gammaln(sample + 1), is_log)


@_density
def negative_binomial(sample: Tensor, k: Tensor, p: Tensor, *, is_log: bool = False) -> Tensor:
    return _from_log(_log_failures(sample, *_columns(sample, k, p)), is_log)


@_density
def generalized_negative_binomial(
    sample: Tensor, mu: Tensor, alpha: Tensor, *, is_log: bool = False
) -> Tensor:
    mu, alpha = _columns(sample, mu, alpha)
    return _from_log(_log_failures(sample, 1 / alpha, 1 / (mu * alpha + 1)), is_log)


@_density
def dirichlet(sample: Tensor, alpha: Tensor, *, is_log: bool = False) -> Tensor:
    ops.checks.valid_axis(1, sample.ndim)
    ops.checks.has_shape("alpha", alpha.spec, sample.shape[:-2] + sample.shape[-1:])
    alpha = ops.reshape(alpha, shape=(*sample.shape[:-2], 1, sample.shape[-1]))
    last = (sample.ndim - 1,)
    terms = ops.sum_(_log_power(sample, alpha - 1) - gammaln(alpha), axes=last)
    return _from_log(terms + gammaln(ops.sum_(alpha, axes=last)), is_log)
