"""The functions of `mx.nd.random` and `mx.sym.random`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from .._core.errors import ArgumentError
from .context import context_of, device_of
from .handle import Handle
from .legacy_functions import Functions

_SHARED_DOC = """

    With numbers as parameters, the result has the given `shape`. With arrays, each of their
    elements gets draws of that shape, on axes that follow their own.
    """


def _with_parameters(
    function: Callable[..., Any], parameters: dict[str, Any], doc: str
) -> Callable[..., Any]:
    """Give `function(self, arguments)` a signature: `parameters`, which maps names to defaults."""
    kinds = inspect.Parameter
    signature = inspect.Signature(
        [kinds("self", kinds.POSITIONAL_ONLY)]
        + [kinds(key, kinds.POSITIONAL_OR_KEYWORD, default=v) for key, v in parameters.items()]
    )

    def method(self: Functions, /, *args: Any, **kwargs: Any) -> Any:
        named = dict(zip(parameters, args, strict=False))
        if len(args) > len(parameters) or named.keys() & kwargs.keys():
            raise ArgumentError(f"the arguments are {', '.join(parameters)}; give each only once")
        return function(self, {**parameters, **named, **kwargs})

    method.__signature__, method.__doc__ = signature, doc  # type: ignore[attr-defined]
    return method


def _distribution(name: str, doc: str, **defaults: float) -> Callable[..., Any]:
    def draw(self: RandomFunctions, arguments: dict[str, Any]) -> Any:
        return self._draw(name, {key: arguments.pop(key) for key in defaults}, arguments)

    settings = dict.fromkeys(["shape", "dtype", "ctx", "out"])
    return _with_parameters(draw, {**defaults, **settings}, doc + _SHARED_DOC)


def _like(name: str, **defaults: float) -> Callable[..., Any]:
    def draw(self: RandomFunctions, arguments: dict[str, Any]) -> Any:
        zeros = self._run("zeros_like", arguments.pop("data"))
        return self._draw(name, {key: zeros + arguments.pop(key) for key in defaults}, arguments)

    doc = f"Draw from the {name.replace('_', ' ')} distribution, in the shape and dtype of `data`."
    return _with_parameters(draw, {"data": None, **defaults, "out": None}, doc)


class RandomFunctions(Functions):
    """A function for each distribution, whose parameters may be numbers or arrays."""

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

    def exponential(
        self,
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
        return self._draw("exponential", {"lam": 1 / scale}, kwargs)

    def randn(self, *shape: int, **kwargs: Any) -> Any:
        """`normal`, with the shape given as separate integers."""
        return self.normal(shape=shape or None, **kwargs)

    def randint(
        self,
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
        return self._run("_random_randint", low=low, high=high, **kwargs)

    def multinomial(
        self,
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
        return self._run("_sample_multinomial", data, **kwargs)

    def shuffle(self, data: Any, **kwargs: Any) -> Any:
        """The rows of `data` in a random order."""
        return self._run("_shuffle", data, **kwargs)

    def _draw(self, name: str, parameters: dict[str, Any], settings: dict[str, Any]) -> Any:
        array = next((each for each in parameters.values() if isinstance(each, Handle)), None)
        if array is None:
            return self._run(f"_random_{name}", **parameters, **settings)
        ctx = settings.pop("ctx", None)
        if ctx is not None and context_of(device_of(ctx)) != array.context:
            raise ArgumentError(f"ctx is {ctx}, but the parameters are on {array.context}")
        arrays = [
            each if isinstance(each, Handle) else self._run("zeros_like", array) + each
            for each in parameters.values()
        ]
        return self._run(f"_sample_{name}", *arrays, **settings)
