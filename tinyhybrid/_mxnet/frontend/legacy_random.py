"""The functions of `mx.nd.random` and `mx.sym.random`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.errors import ArgumentError
from .context import context_of, device_of
from .handle import Handle
from .legacy import run
from .signatures import REQUIRED, by_name, by_position, forwards, present

__all__ = [
    "exponential",
    "exponential_like",
    "gamma",
    "gamma_like",
    "generalized_negative_binomial",
    "generalized_negative_binomial_like",
    "multinomial",
    "negative_binomial",
    "negative_binomial_like",
    "normal",
    "normal_like",
    "poisson",
    "poisson_like",
    "randint",
    "randn",
    "shuffle",
    "uniform",
    "uniform_like",
]

_SHARED_DOC = """

    With numbers as parameters, the result has the given `shape`. With arrays, each of their
    elements gets draws of that shape, on axes that follow their own.
    """
_draws = forwards(device=None, name=None)


def _distribution(name: str, doc: str, **defaults: float) -> Callable[..., Any]:
    parameters = {**defaults, **dict.fromkeys(["shape", "dtype", "ctx", "out"])}

    def draw(*args: Any, **kwargs: Any) -> Any:
        given = _named(parameters, args, kwargs)
        return _draw(name, {key: given.pop(key) for key in defaults}, given)

    shown = by_position(parameters) + by_name(device=None, name=None)
    return present(draw, shown, name, doc + _SHARED_DOC)


def _like(name: str, **defaults: float) -> Callable[..., Any]:
    parameters = {"data": None, **defaults, "out": None}

    def draw(*args: Any, **kwargs: Any) -> Any:
        given = _named(parameters, args, kwargs)
        zeros = run("zeros_like", given.pop("data"))
        return _draw(name, {key: zeros + given.pop(key) for key in defaults}, given)

    doc = f"Draw from the {name.replace('_', ' ')} distribution, in the shape and dtype of `data`."
    shown = by_position({**parameters, "data": REQUIRED}) + by_name(name=None)
    return present(draw, shown, f"{name}_like", doc)


def _named(parameters: dict[str, Any], args: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    """All the arguments by name, with the defaults that `parameters` holds."""
    named = dict(zip(parameters, args, strict=False))
    if len(args) > len(parameters) or named.keys() & kwargs.keys():
        raise ArgumentError(f"the arguments are {', '.join(parameters)}; give each only once")
    return {**parameters, **named, **kwargs}


uniform = _distribution("uniform", "Draw evenly from `low` up to `high`.", low=0, high=1)
normal = _distribution(
    "normal", "Draw with mean `loc` and standard deviation `scale`.", loc=0, scale=1
)
gamma = _distribution("gamma", "Draw with shape `alpha` and scale `beta`.", alpha=1, beta=1)
poisson = _distribution("poisson", "Draw counts of events whose mean is `lam`.", lam=1)
negative_binomial = _distribution(
    "negative_binomial", "Count failures before `k` successes of chance `p`.", k=1, p=1
)
generalized_negative_binomial = _distribution(
    "generalized_negative_binomial",
    "Draw counts with mean `mu` and variance `mu + alpha * mu**2`.",
    mu=1,
    alpha=1,
)

uniform_like = _like("uniform", low=0, high=1)
normal_like = _like("normal", loc=0, scale=1)
gamma_like = _like("gamma", alpha=1, beta=1)
exponential_like = _like("exponential", lam=1)
poisson_like = _like("poisson", lam=1)
negative_binomial_like = _like("negative_binomial", k=1, p=1)
generalized_negative_binomial_like = _like("generalized_negative_binomial", mu=1, alpha=1)


@_draws
def exponential(
    scale: Any = 1,
    shape: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **kwargs: Any,
) -> Any:
    """Draw waiting times whose mean is `scale`, which may be a number or an array."""
    if not isinstance(scale, Handle) and not scale > 0:
        raise ArgumentError(f"scale must be above 0, not {scale}")
    kwargs.update(shape=shape, dtype=dtype, ctx=ctx, out=out)
    return _draw("exponential", {"lam": 1 / scale}, kwargs)


@forwards(loc=0, scale=1, dtype=None, ctx=None, device=None, out=None, name=None)
def randn(*shape: int, **kwargs: Any) -> Any:
    """Draw from the normal distribution, with the shape given as separate integers."""
    return normal(shape=shape or None, **kwargs)


@_draws
def randint(
    low: int,
    high: int,
    shape: Any = None,
    dtype: Any = None,
    ctx: Any = None,
    out: Any = None,
    **kwargs: Any,
) -> Any:
    """Draw integers (int32 by default) from `low` up to but not including `high`."""
    kwargs.update(shape=shape, dtype=dtype, ctx=ctx, out=out)
    return run("_random_randint", low=low, high=high, **kwargs)


@forwards(name=None)
def multinomial(
    data: Any,
    shape: Any = None,
    get_prob: bool = False,
    out: Any = None,
    dtype: Any = "int32",
    **kwargs: Any,
) -> Any:
    """Draw `shape` classes from each distribution along the last axis of `data`.

    With `get_prob`, the logarithms of their probabilities come too, and have a gradient.
    """
    kwargs.update(shape=shape, get_prob=get_prob, out=out, dtype=dtype)
    return run("_sample_multinomial", data, **kwargs)


@forwards(out=None, name=None)
def shuffle(data: Any, **kwargs: Any) -> Any:
    """The rows of `data` in a random order."""
    return run("_shuffle", data, **kwargs)


def _draw(name: str, parameters: dict[str, Any], settings: dict[str, Any]) -> Any:
    array = next((each for each in parameters.values() if isinstance(each, Handle)), None)
    if array is None:
        return run(f"_random_{name}", **parameters, **settings)
    ctx, device = settings.pop("ctx", None), settings.pop("device", None)
    if (ctx or device) and context_of(device_of(ctx, device)) != array.context:
        raise ArgumentError(f"ctx is {ctx or device}, but the parameters are on {array.context}")
    arrays = [
        each if isinstance(each, Handle) else run("zeros_like", array) + each
        for each in parameters.values()
    ]
    return run(f"_sample_{name}", *arrays, **settings)
