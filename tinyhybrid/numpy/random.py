"""`mx.np.random`: NumPy's distributions, drawn from the generator that `mx.random.seed` sets."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._core.state import using
from .._mxnet.frontend.context import device_of
from .._mxnet.frontend.handle import NUMBERS, Handle
from .._mxnet.frontend.numpy_binder import as_handle, call, finish, function_named, numpy_namespace
from .._mxnet.frontend.signatures import forwards
from ..random import seed

__all__ = [
    "beta",
    "binomial",
    "chisquare",
    "dirichlet",
    "f",
    "gamma",
    "geometric",
    "lognormal",
    "multinomial",
    "negative_binomial",
    "permutation",
    "poisson",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_cauchy",
    "standard_normal",
    "standard_t",
    "triangular",
]

_of_floats = forwards(dtype="float32", ctx=None, device=None, out=None)
_of_counts = forwards(dtype="int64", ctx=None, device=None, out=None)
_in_order = forwards("dtype", "ctx", "out", device=None)


@_of_floats
def rand(*size: int, **options: Any) -> Any:
    """Draw evenly from [0, 1), in the shape given by separate integers."""
    return function_named("random.uniform")(size=size, **options)


@_of_floats
def randn(*size: int, **options: Any) -> Any:
    """Draw from the standard normal distribution, in the shape given by separate integers."""
    return function_named("random.normal")(size=size, **options)


@_of_floats
def random(size: Any = None, **options: Any) -> Any:
    """Draw evenly from [0, 1)."""
    return function_named("random.uniform")(size=size, **options)


random_sample = random


@_of_floats
def standard_normal(size: Any = None, **options: Any) -> Any:
    """Draw from the normal distribution with mean 0 and standard deviation 1."""
    return function_named("random.normal")(size=size, **options)


@forwards(device=None)
def lognormal(
    mean: Any = 0.0,
    sigma: Any = 1.0,
    size: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **options: Any,
) -> Any:
    """Draw numbers whose logarithms are normal, with this mean and standard deviation."""
    logarithms = function_named("random.normal")(mean, sigma, size, dtype, ctx, **options)
    return function_named("exp")(logarithms, out)


def _draw(
    method: str,
    parameters: list[Any],
    size: Any,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    device: Any = None,
    **others: Any,
) -> Any:
    """Draw through one of the operators that NumPy's generator serves."""
    if others:
        hint = "Besides its parameters, a draw takes size, dtype, ctx and out."
        raise ArgumentError(f"there is no argument {min(others)!r}", hint)
    op_name = "_npi_sample_vectors" if method in ("multinomial", "dirichlet") else "_npi_sample"
    with using(device=device_of(ctx, device)):
        arrays = [_exact(each, parameters) for each in parameters]
        return finish(call(op_name, *arrays, method=method, size=size, dtype=dtype), out)


def _exact(parameter: Any, others: list[Any]) -> Any:
    return as_handle(np.asarray(parameter) if isinstance(parameter, NUMBERS) else parameter, others)


@forwards(device=None)
def randint(
    low: Any,
    high: Any = None,
    size: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **options: Any,
) -> Any:
    """Draw whole numbers from `low` up to, but not including, `high`. `randint(n)` starts at 0."""
    limits = [0, low] if high is None else [low, high]
    return _draw("integers", limits, size, "int64" if dtype is None else dtype, ctx, out, **options)


@_of_counts
def multinomial(n: Any, pvals: Any, size: Any = None, **options: Any) -> Any:
    """Draw how often each outcome occurs in `n` trials, given the chance of each."""
    return _draw("multinomial", [n, pvals], size, **{"dtype": "int64", **options})


@_of_floats
def dirichlet(alpha: Any, size: Any = None, **options: Any) -> Any:
    """Draw vectors of chances, whose means are in proportion to `alpha`."""
    return _draw("dirichlet", [alpha], size, **options)


@_in_order
def gamma(shape: Any, scale: Any = 1.0, size: Any = None, *more: Any, **options: Any) -> Any:
    """Draw from the gamma distribution with mean `shape * scale`."""
    return _draw("gamma", [shape, scale], size, *more, **options)


@_in_order
def beta(a: Any, b: Any, size: Any = None, *more: Any, **options: Any) -> Any:
    """Draw from the beta distribution on [0, 1], with mean `a / (a + b)`."""
    return _draw("beta", [a, b], size, *more, **options)


@_in_order
def chisquare(df: Any, size: Any = None, *more: Any, **options: Any) -> Any:
    """Draw sums of the squares of `df` standard normal numbers."""
    return _draw("chisquare", [df], size, *more, **options)


@_of_floats
def f(dfnum: Any, dfden: Any, size: Any = None, **options: Any) -> Any:
    """Draw from the F distribution with these degrees of freedom."""
    return _draw("f", [dfnum, dfden], size, **options)


@_of_floats
def standard_t(df: Any, size: Any = None, **options: Any) -> Any:
    """Draw from Student's t distribution with `df` degrees of freedom."""
    return _draw("standard_t", [df], size, **options)


@_of_floats
def standard_cauchy(size: Any = None, **options: Any) -> Any:
    """Draw from the Cauchy distribution with its quartiles at -1 and 1."""
    return standard_t(1, size, **options)


@_of_floats
def triangular(left: Any, mode: Any, right: Any, size: Any = None, **options: Any) -> Any:
    """Draw from the density that rises straight from `left` to `mode`, and falls to `right`."""
    return _draw("triangular", [left, mode, right], size, **options)


@_of_counts
def poisson(lam: Any = 1.0, size: Any = None, **options: Any) -> Any:
    """Draw counts of rare events, with mean `lam`."""
    return _draw("poisson", [lam], size, **{"dtype": "int64", **options})


@_of_counts
def binomial(n: Any, p: Any, size: Any = None, **options: Any) -> Any:
    """Draw how many of `n` trials succeed, each with the chance `p`."""
    return _draw("binomial", [n, p], size, **{"dtype": "int64", **options})


@_of_counts
def negative_binomial(n: Any, p: Any, size: Any = None, **options: Any) -> Any:
    """Draw how many trials fail before `n` have succeeded, each with the chance `p`."""
    return _draw("negative_binomial", [n, p], size, **{"dtype": "int64", **options})


@_of_counts
def geometric(p: Any, size: Any = None, **options: Any) -> Any:
    """Draw how many trials it takes to succeed once, each with the chance `p`."""
    return _draw("geometric", [p], size, **{"dtype": "int64", **options})


@forwards(ctx=None, device=None, out=None)
def permutation(x: Any, **options: Any) -> Any:
    """The rows of `x`, or the numbers in `range(x)`, in a random order."""
    count = x if isinstance(x, NUMBERS) else len(x)
    return function_named("random.choice")(x, count, replace=False, **options)


def shuffle(x: Any) -> None:
    """Put the rows of an array, or the items of a list, in a random order, in place."""
    if isinstance(x, Handle):
        x[...] = permutation(x)  # type: ignore[index]
    elif isinstance(x, np.ndarray):
        x[...] = x[permutation(len(x)).asnumpy()]
    elif isinstance(x, list):
        x[:] = [x[position] for position in permutation(len(x)).tolist()]
    else:
        raise ArgumentError(f"only an array or a list can be shuffled, not {type(x).__name__}")


__getattr__ = numpy_namespace(globals(), "random.")
