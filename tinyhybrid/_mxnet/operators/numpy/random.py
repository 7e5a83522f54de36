"""Random draws. A distribution's parameters may be numbers or arrays, which are broadcast.

Where a draw is a formula in its parameters and plain noise, gradients reach the parameters.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.integer import checked
from ...._core.spec import FLOAT32, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import DType, Number, Shape
from ..registry import operator
from ..rules import as_float
from .arithmetic import promote
from .creation import eye, parameters
from .define import numpy_op
from .order import searchsorted

Noise = Callable[[Shape, DType], Tensor]


def _shape(size: Shape | None, *given: Tensor) -> Shape:
    shape = ops.checks.broadcast_shapes(size or (), *[each.shape for each in given])
    if size is not None and shape != size:
        raise ShapeError(f"parameters that broadcast to {shape} do not fit size={size}")
    return shape


@numpy_op(public="random.uniform", signature="low high size dtype ctx out", flexible="low high")
def uniform(
    *arrays: Tensor,
    low: Number | None = 0.0,
    high: Number | None = 1.0,
    size: Shape | None = None,
    dtype: DType = FLOAT32,
) -> Tensor:
    """Draw evenly from [`low`, `high`)."""
    a, b = parameters(arrays, dtype, low, high)
    return a + (b - a) * ops.random.uniform(_shape(size, a, b), dtype)


def _not_negative(name: str, value: Tensor, number: Number | None) -> Tensor:
    """A number is checked at once; an array has to be checked when its values are there."""
    if number is not None and number < 0:
        raise ArgumentError(f"{name} cannot be negative, but it is {number}")
    if number is not None:
        return value
    return checked(value, ops.logical_not(value < 0), message=f"{name} cannot be negative")


def _open_uniform(shape: Shape, dtype: DType) -> Tensor:
    """Never 0, so that its logarithm is finite."""
    u = ops.random.uniform(shape, dtype)
    return ops.maximum(u, ops.scalar_like(u, float(np.finfo(dtype).eps) / 4))


def _exponential(shape: Shape, dtype: DType) -> Tensor:
    return -ops.log(_open_uniform(shape, dtype))


def _logistic(shape: Shape, dtype: DType) -> Tensor:
    u = _open_uniform(shape, dtype)
    return ops.log(u) - ops.log1p(-u)


def _gumbel(shape: Shape, dtype: DType) -> Tensor:
    return -ops.log(_exponential(shape, dtype))


def _define_shifted(name: str, noise: Noise, doc: str) -> None:
    def draw(
        *arrays: Tensor,
        loc: Number | None = 0.0,
        scale: Number | None = 1.0,
        size: Shape | None = None,
        dtype: DType = FLOAT32,
    ) -> Tensor:
        centre, spread = parameters(arrays, dtype, loc, scale)
        shape = _shape(size, centre, spread)
        return centre + _not_negative("scale", spread, scale) * noise(shape, dtype)

    _register(name, "loc scale", draw, doc)


def _define_scaled(name: str, noise: Noise, doc: str) -> None:
    def draw(
        *arrays: Tensor,
        scale: Number | None = 1.0,
        size: Shape | None = None,
        dtype: DType = FLOAT32,
    ) -> Tensor:
        spread = _not_negative("scale", parameters(arrays, dtype, scale)[0], scale)
        return spread * noise(_shape(size, spread), dtype)

    _register(name, "scale", draw, doc)


def _define_shaped(name: str, formula: Callable[[Tensor, Tensor], Tensor], doc: str) -> None:
    def draw(
        *arrays: Tensor, a: Number | None, size: Shape | None = None, dtype: DType = FLOAT32
    ) -> Tensor:
        shape = _not_negative("a", parameters(arrays, dtype, a)[0], a)
        return formula(_exponential(_shape(size, shape), dtype), shape)

    _register(name, "a", draw, doc)


def _register(name: str, given: str, draw: Callable[..., Tensor], doc: str) -> None:
    draw.__doc__ = f"Draw from the {doc}."
    names = f"_npi_{name}" + "d" * (name == "power")  # `_npi_power` is `**`
    signature = f"{given} size dtype ctx out"
    numpy_op(names, public=f"random.{name}", signature=signature, flexible=given)(draw)


_define_shifted("normal", ops.random.normal, "normal distribution: mean `loc`, deviation `scale`")
_define_shifted("logistic", _logistic, "logistic distribution around `loc`")
_define_shifted("gumbel", _gumbel, "Gumbel distribution, which has its peak at `loc`")
_define_shifted(
    "laplace",
    lambda shape, dtype: _exponential(shape, dtype) - _exponential(shape, dtype),
    "Laplace distribution around `loc`",
)
_define_scaled("exponential", _exponential, "exponential distribution with mean `scale`")
_define_scaled(
    "rayleigh",
    lambda shape, dtype: ops.sqrt(2 * _exponential(shape, dtype)),
    "Rayleigh distribution, which has its peak at `scale`",
)
_define_shaped("weibull", lambda e, a: e ** (1 / a), "Weibull distribution with shape `a`")
_define_shaped("pareto", lambda e, a: ops.expm1(e / a), "Lomax, or Pareto II, distribution")
_define_shaped("power", lambda e, a: ops.exp(-e / a), "density `a * x ** (a - 1)` on [0, 1]")


@operator("_npi_sample")
def sample(
    *arrays: Tensor, method: str, size: Shape | None = None, dtype: DType = FLOAT32
) -> Tensor:
    """Draw from a distribution of NumPy's, given its parameters. There is no gradient."""
    if method == "integers" and dtype.kind in "iu" and dtype != INT64:
        low, high = (ops.astype(each, FLOAT64) for each in arrays)
        fits = (low >= float(np.iinfo(dtype).min)) & (high - 1 <= float(np.iinfo(dtype).max))
        arrays = checked(arrays[0], fits, message=f"the range does not fit in {dtype}"), arrays[1]
    return ops.random.sample(method, *arrays, shape=_shape(size, *arrays), dtype=dtype)


@operator("_npi_sample_vectors")
def sample_vectors(
    *arrays: Tensor, method: str, size: Shape | None = None, dtype: DType = FLOAT32
) -> Tensor:
    """As `sample`, where a draw is a vector that is as long as the last parameter."""
    *others, last = arrays
    if last.ndim == 0:
        raise ShapeError(f"{method} needs a vector with a number for each outcome")
    last, count = ops.astype(last, FLOAT64), last.shape[-1]
    if method == "multinomial":  # chances that added up to 1 in float32 may now be a little over
        total = ops.sum_(last, axes=(last.ndim - 1,), keepdims=True)
        last = ops.where((total > 1) & (total < 1 + 1e-5), last / total, last)
    batch = ops.checks.broadcast_shapes(last.shape[:-1], *[each.shape for each in others])
    shape = (*(batch if size is None else size), count)
    return ops.random.sample(method, *others, last, shape=shape, dtype=dtype, event_axes=1)


@numpy_op(public="random.multivariate_normal", signature="mean cov size check_valid tol")
def multivariate_normal(
    mean: Tensor,
    cov: Tensor,
    *,
    size: Shape | None = None,
    check_valid: Literal["raise", "warn", "ignore"] | None = None,
    tol: float | None = None,
) -> Tensor:
    """Draw normal vectors. A `cov` with a negative variance in any direction is refused."""
    mean, cov = promote(as_float(mean), cov)
    if mean.ndim == 0 or cov.shape[-2:] != mean.shape[-1:] * 2:
        raise ShapeError(f"a mean of shape {mean.shape} and a cov of {cov.shape} do not fit")
    batch = (*(size or ()), *ops.checks.broadcast_shapes(mean.shape[:-1], cov.shape[:-2]))
    # A tiny ridge lets the factorisation through where `cov` is singular, or rounded to below it.
    wide, count = ops.astype(cov, FLOAT64), mean.shape[-1]
    slack = 4 * float(np.finfo(cov.dtype).eps) if tol is None else tol
    ridge = eye.function(N=count, dtype=FLOAT64) * (ops.absolute(wide) * slack + 1e-300)
    factor = ops.astype(ops.cholesky(wide + ridge), cov.dtype)
    noise = ops.random.normal((*batch, 1, count), cov.dtype)
    return mean + ops.sum_(factor * noise, axes=(len(batch) + 1,))


@numpy_op(
    public="random.choice", signature="a size replace p ctx out", flexible="a p", optional="p"
)
def choice(
    *arrays: Tensor,
    a: int | None,
    size: Shape | None = None,
    replace: bool = True,
    p: Literal["equal"] | None = "equal",
) -> Tensor:
    """Draw from the rows of `a`, or from `range(a)`, with the chances `p`."""
    if a is None and not (arrays and arrays[0].ndim):
        raise ArgumentError("a must be a whole number, or an array with at least one axis")
    count, shape = arrays[0].shape[0] if a is None else a, size or ()
    wanted = math.prod(shape)
    if count < (min(wanted, 1) if replace else wanted):
        raise ArgumentError(f"cannot draw {wanted} from only {count}")
    chances = None if p else _chances(arrays[-1], count, 0 if replace else wanted)
    if not replace:  # the first to finish a race in which each runs at the rate of its chance
        times = _exponential((count,), FLOAT64)
        ranking = ops.argsort(times if chances is None else times / chances, axis=0)
        picks = ops.reshaped(ops.narrow(ranking, 0, 0, wanted), shape)
    elif chances is None:
        picks = ops.astype(ops.random.uniform(shape, FLOAT64) * count, INT64)
    else:
        totals = ops.cumsum(chances, axis=0)
        totals = totals / ops.narrow(totals, 0, count - 1, 1)
        picks = searchsorted.function(totals, ops.random.uniform(shape, FLOAT64), side="right")
    return ops.take(arrays[0], picks) if a is None else picks


def _chances(p: Tensor, count: int, least_possible: int) -> Tensor:
    ops.checks.has_shape("p", p.spec, (count,))
    p = ops.astype(p, FLOAT64)
    is_valid = (p >= 0) & (ops.absolute(ops.sum_(p, axes=(0,)) - 1) < 1e-3)
    p = checked(p, is_valid, message="the chances p must not be negative, and must add up to 1")
    possible = ops.sum_(ops.astype(p > 0, INT64), axes=(0,))
    return checked(p, possible >= least_possible, message="too few of the chances p are above 0")
