"""What all initialisers share, and finding one by its name."""

from __future__ import annotations

import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from .._core.errors import ArgumentError, ShapeError
from .._mxnet.frontend.pickles import Pickled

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
_FOR_OTHER_KINDS = "_init_bias", "_init_gamma", "_init_beta"


class InitDesc(str):
    """The name of an array to be filled, with the attributes of its Symbol variable."""

    attrs: Mapping[str, Any]
    global_init: Initializer | None

    def __new__(cls, name: str, attrs: Any = None, global_init: Any = None) -> InitDesc:
        desc = super().__new__(cls, name)
        desc.attrs, desc.global_init = attrs or {}, global_init
        return desc


class Initializer(Pickled):
    """To write your own, override `_init_weight(name, array)` and fill `array` in place.

    Biases and the terms of normalisation start at 0 and 1, unless you also override `_init_bias`,
    `_init_gamma` or `_init_beta`.
    """

    _kwargs: Mapping[str, Any] = {}
    _is_default = False  # was it chosen by a layer, and not by the user?
    _describe: Callable[[Any], str] | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _init_weight(self, name: str, array: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, array)")

    def _for_parameter(self, names: Sequence[str], own: Any) -> Initializer:
        """What fills a block's parameter, given its names and its own initialiser, if any."""
        if own is None:
            return self
        method = _method_for(names[0])
        overridden = getattr(type(self), method) is not getattr(Initializer, method)
        if overridden and method in _FOR_OTHER_KINDS and is_layers_default(own):
            return _Calling(getattr(self, method))
        return create(own)

    def __call__(self, desc: str, arr: Any) -> None:
        """Fill `arr` as its name suggests: a "weight" by this initialiser, a "bias" with 0, ..."""
        if not isinstance(desc, str):
            raise ArgumentError(f"an initialiser needs a name first, not {type(desc).__name__}")
        if isinstance(desc, InitDesc) and desc.global_init is None:
            desc.global_init = self
        if own := getattr(desc, "attrs", {}).get("__init__"):
            create(own)._init_weight(desc, arr)
        elif desc.startswith("upsampling") and desc.endswith("weight"):
            create("bilinear")._init_weight(desc, arr)
        else:
            getattr(self, _method_for(desc))(desc, arr)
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


class _Calling(Initializer):
    def __init__(self, fill: Callable[[str, Any], None]) -> None:
        self._fill = fill

    def _init_weight(self, name: str, array: Any) -> None:
        self._fill(name, array)


def _method_for(name: str) -> str:
    return next((each for ends, each in _BY_ENDING.items() if name.endswith(ends)), "_init_default")


def is_layers_default(own: Any) -> bool:
    """Layers start their biases and the like so, unless the user says otherwise."""
    return own in ("zeros", "ones") or getattr(own, "_is_default", False)


def weight_layout(name: str) -> str:
    """The order of a weight's axes: O for outputs, I for inputs, and K for all the kernel's."""
    return getattr(name, "attrs", {}).get("__weight_layout__", "OIK")


def channels_first(name: str, shape: Sequence[int]) -> tuple[int, ...]:
    """A weight's shape as (outputs, inputs, *kernel), however its layer stores it."""
    layout = weight_layout(name)
    first, second, *kernel = shape if layout.endswith("K") else (shape[0], shape[-1], *shape[1:-1])
    return (first, second, *kernel) if layout.startswith("O") else (second, first, *kernel)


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


def needs_axes(init: Initializer, name: str, array: Any, least: int) -> None:
    if array.ndim < least:
        raise ShapeError(
            f"{type(init).__name__} needs at least {least} axes, but {name} is {array.shape}",
            hint="Give that parameter an initialiser of its own, such as init='zeros'.",
        )
