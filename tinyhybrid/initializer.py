"""Ways to give parameters their first values."""

from __future__ import annotations

import functools
import json
import logging
import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ._core.errors import ArgumentError, ShapeError
from ._core.state import using
from ._frontend.checks import one_of
from ._ops import random

__all__ = [
    "Bilinear",
    "Constant",
    "InitDesc",
    "Initializer",
    "LSTMBias",
    "Load",
    "MSRAPrelu",
    "Mixed",
    "Normal",
    "One",
    "Orthogonal",
    "Uniform",
    "Xavier",
    "Zero",
    "alias",
    "create",
    "register",
]

_Class = TypeVar("_Class", bound="type[Initializer]")
_REGISTRY: dict[str, type[Initializer]] = {}
#: The method that fills an array whose name ends in one of these ways.
_BY_ENDING = {
    ("weight",): "_init_weight",
    ("bias",): "_init_bias",
    ("gamma",): "_init_gamma",
    ("beta",): "_init_beta",
    ("moving_mean", "running_mean", "moving_inv_var", "moving_avg", "min"): "_init_zero",
    ("moving_var", "running_var", "max"): "_init_one",
}


class InitDesc(str):
    """The name of an array to be filled, with the attributes of its Symbol variable."""

    attrs: Mapping[str, Any]
    global_init: Initializer | None

    def __new__(cls, name: str, attrs: Any = None, global_init: Any = None) -> InitDesc:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer:
    """To write your own, override `_init_weight(name, array)` and fill `array` in place."""

    _kwargs: Mapping[str, Any] = {}
    _describe: Callable[[Any], str] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _init_weight(self, name: str, array: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, array)")

    def __call__(self, desc: str, arr: Any) -> None:
        """Fill `arr` as its name suggests: a "weight" by this initialiser, a "bias" with 0, ..."""
        if not isinstance(desc, str):
            raise ArgumentError(f"an initialiser needs a name first, not {type(desc).__name__}")
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
        elif desc.startswith("upsampling") and desc.endswith("weight"):
            Bilinear()._init_weight(desc, arr)
        else:
            methods = (method for ends, method in _BY_ENDING.items() if desc.endswith(ends))
            getattr(self, next(methods, "_init_default"))(desc, arr)
        if self._describe is not None:
            logging.info("Initialized %s: %s", desc, self._describe(arr))

    def _init_zero(self, name: str, array: Any) -> None:
        array[...] = 0

    def _init_one(self, name: str, array: Any) -> None:
        array[...] = 1

    _init_bias = _init_beta = _init_zero
    _init_gamma = _init_one

    def _init_default(self, name: str, array: Any) -> None:
        raise ArgumentError(
            f"cannot tell from the name {name!r} how to initialise it",
            hint="End the name in weight, bias, gamma or beta, or give its variable an init=.",
        )

    def set_verbosity(self, verbose: bool = False, print_func: Any = None) -> Initializer:
        """Log `print_func(array)`, by default the root mean square, each time this is called."""
        self._describe = (print_func or _root_mean_square) if verbose else None
        return self

    def dumps(self) -> str:
        """The JSON text from which `create` makes this initialiser again."""
        return json.dumps([type(self).__name__.lower(), self._kwargs], default=_plain)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Initializer):
            return NotImplemented
        try:
            return self is other or (type(self) is type(other) and self.dumps() == other.dumps())
        except TypeError:  # settings that are not data cannot be compared
            return False

    def __hash__(self) -> int:
        return hash(type(self))


def _plain(value: Any) -> Any:
    if not (isinstance(value, Initializer) or hasattr(value, "tolist")):
        raise ArgumentError(f"an initialiser's {type(value).__name__} cannot be written as JSON")
    return value.dumps() if isinstance(value, Initializer) else value.tolist()


def _root_mean_square(array: Any) -> str:
    return f"{np.sqrt(np.square(array.asnumpy()).mean()):g}"


def alias(*names: str) -> Callable[[_Class], _Class]:
    """A class decorator that lets an initialiser be asked for by these names, in any case."""

    def decorate(klass: _Class) -> _Class:
        _REGISTRY.update(dict.fromkeys(map(str.lower, names), klass))
        return klass

    return decorate


def register(klass: _Class) -> _Class:
    """Let an initialiser be asked for by its class's name, in any case."""
    return alias(klass.__name__)(klass)


def create(name: str | Initializer, *args: Any, **kwargs: Any) -> Initializer:
    """An initialiser from its name, such as "xavier", or from the text that `dumps` gave."""
    if isinstance(name, Initializer):
        if args or kwargs:
            raise ArgumentError("an initialiser that is already made takes no more arguments")
        return name
    if isinstance(name, str) and name.startswith("["):
        try:
            name, saved = json.loads(name)
            kwargs = {**saved, **kwargs}
        except (ValueError, TypeError):
            raise ArgumentError(f'{name!r} is not of the form ["name", {{arguments}}]') from None
    if not isinstance(name, str) or name.lower() not in _REGISTRY:
        hint = f"Call it: {name.__name__}()." if isinstance(name, type) else ""
        known = ", ".join(sorted(_REGISTRY))
        raise ArgumentError(f"{name!r} is not an initialiser; there are {known}", hint)
    return _REGISTRY[name.lower()](*args, **kwargs)


def _draw(array: Any, scale: float, uniform: bool) -> None:
    """Fill evenly from `-scale` to `scale`, or normally with that standard deviation."""
    with using(device=array._tensor.device):
        if uniform:
            array._store(random.uniform(array.shape) * (2 * scale) - scale)
        else:
            array._store(random.normal(array.shape) * scale)


def _needs_axes(init: Initializer, name: str, array: Any, least: int) -> None:
    if array.ndim < least:
        raise ShapeError(
            f"{type(init).__name__} needs at least {least} axes, but {name} is {array.shape}",
            hint="Give that parameter an initialiser of its own, such as init='zeros'.",
        )


@register
class Constant(Initializer):
    """Fill with a number, or with an array."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, array: Any) -> None:
        array[...] = self.value


@alias("zero", "zeros")
class Zero(Initializer):
    """Fill with 0."""

    _init_weight = Initializer._init_zero


@alias("one", "ones")
class One(Initializer):
    """Fill with 1."""

    _init_weight = Initializer._init_one


@register
class Uniform(Initializer):
    """Draw evenly from `-scale` to `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, array: Any) -> None:
        _draw(array, self.scale, uniform=True)


@register
class Normal(Initializer):
    """Draw from the normal distribution with mean 0 and standard deviation `sigma`."""

    def __init__(self, sigma: float = 0.01) -> None:
        super().__init__(sigma=sigma)
        self.sigma = sigma

    def _init_weight(self, name: str, array: Any) -> None:
        _draw(array, self.sigma, uniform=False)


@register
class Xavier(Initializer):
    """Draw at the scale `sqrt(magnitude / fan)`, which keeps signals the same size in each layer.

    Parameters
    ----------
    rnd_type : {"uniform", "gaussian"}
        Whether the scale is the bound of an even draw, or the standard deviation of a normal one.
    factor_type : {"avg", "in", "out"}
        The fan is how many inputs feed one output, how many outputs one input feeds, or the mean.
    """

    def __init__(
        self, rnd_type: str = "uniform", factor_type: str = "avg", magnitude: float = 3
    ) -> None:
        super().__init__(rnd_type=rnd_type, factor_type=factor_type, magnitude=magnitude)
        self.rnd_type = one_of("rnd_type", rnd_type, "uniform", "gaussian")
        self.factor_type = one_of("factor_type", factor_type, "avg", "in", "out")
        self.magnitude = float(magnitude)

    def _init_weight(self, name: str, array: Any) -> None:
        _needs_axes(self, name, array, 2)
        outputs, inputs, *kernel = array.shape
        channels = {"avg": (inputs + outputs) / 2, "in": inputs, "out": outputs}[self.factor_type]
        scale = math.sqrt(self.magnitude / (channels * math.prod(kernel) or 1))
        _draw(array, scale, uniform=self.rnd_type == "uniform")


@register
class MSRAPrelu(Xavier):
    """He et al.'s normal draw, for a ReLU whose slope below 0 is `slope`."""

    def __init__(self, factor_type: str = "avg", slope: float = 0.25) -> None:
        super().__init__("gaussian", factor_type, 2 / (1 + slope**2))
        self._kwargs = {"factor_type": factor_type, "slope": slope}


@register
class Orthogonal(Initializer):
    """`scale` times the orthogonal matrix that is nearest to a "uniform" or "normal" draw."""

    def __init__(self, scale: float = 1.414, rand_type: str = "uniform") -> None:
        super().__init__(scale=scale, rand_type=rand_type)
        self.scale, self.rand_type = scale, one_of("rand_type", rand_type, "uniform", "normal")

    def _init_weight(self, name: str, array: Any) -> None:
        _needs_axes(self, name, array, 1)
        _draw(array, 1, uniform=self.rand_type == "uniform")
        matrix = array.asnumpy().reshape(len(array), -1).astype(np.float64)
        left, _, right = np.linalg.svd(matrix, full_matrices=False)
        array[...] = self.scale * (left @ right).reshape(array.shape)


@register
class Bilinear(Initializer):
    """Filters with which a transposed convolution enlarges by linear interpolation."""

    def _init_weight(self, name: str, array: Any) -> None:
        _needs_axes(self, name, array, 3)
        tents = []
        for size in array.shape[2:]:
            factor = math.ceil(size / 2)
            centre = factor - (1 + factor % 2) / 2
            tents.append(1 - np.abs(np.arange(size) - centre) / factor)
        array[...] = functools.reduce(np.multiply.outer, tents)


@register
class LSTMBias(Initializer):
    """0, but `forget_bias` for the forget gate, so that an LSTM starts by remembering."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, array: Any) -> None:
        hidden = len(array) // 4  # the gates are input, forget, cell and output
        array[...] = 0
        array[hidden : 2 * hidden] = self.forget_bias


@register
class Mixed(Initializer):
    """Use the initialiser of the first regular expression that matches the parameter's name."""

    def __init__(self, patterns: Sequence[str], initializers: Sequence[Any]) -> None:
        if len(patterns) != len(initializers):
            raise ArgumentError(f"{len(patterns)} patterns, but {len(initializers)} initialisers")
        super().__init__(patterns=patterns, initializers=initializers)
        self.map = list(zip(map(re.compile, patterns), map(create, initializers), strict=True))

    def _matching(self, name: str) -> Initializer:
        for pattern, init in self.map:
            if pattern.match(name):
                return init
        raise ArgumentError(f"no pattern matches {name!r}", hint="Add '.*' last, for the rest.")

    def _init_weight(self, name: str, array: Any) -> None:
        self._matching(name)._init_weight(name, array)

    def __call__(self, desc: str, arr: Any) -> None:
        self._matching(desc)(desc, arr)


class Load(Initializer):
    """Copy arrays by name from a dictionary or a file. `default_init` fills those not in it."""

    def __init__(self, param: Any, default_init: Any = None, verbose: bool = False) -> None:
        if isinstance(param, (str, os.PathLike)):
            from .ndarray import load

            param = load(param)
        if not isinstance(param, Mapping):
            raise ArgumentError(f"Load needs arrays with names, not a {type(param).__name__}")
        self.param = {re.sub("^(arg|aux):", "", name): array for name, array in param.items()}
        self.default_init = None if default_init is None else create(default_init)
        self.verbose = verbose
        super().__init__(param=self.param, default_init=self.default_init)

    def _source(self, name: str, array: Any) -> Initializer:
        if self.verbose:
            logging.info(
                "Initializing %s by %s", name, "loading" if name in self.param else "default"
            )
        if name not in self.param:
            if self.default_init is None:
                raise ArgumentError(f"there is no {name!r} to load, and no default_init")
            return self.default_init
        if self.param[name].shape != array.shape:
            raise ShapeError(f"{name} is {array.shape}, but was saved as {self.param[name].shape}")
        return Constant(self.param[name])

    def _init_weight(self, name: str, array: Any) -> None:
        self._source(name, array)._init_weight(name, array)

    def __call__(self, desc: str, arr: Any) -> None:
        source = self._source(desc, arr)
        (source._init_weight if desc in self.param else source)(desc, arr)
