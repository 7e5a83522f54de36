"""Ways to give parameters their first values."""

from __future__ import annotations

import json
from typing import Any

from ._core.errors import ArgumentError
from ._core.state import using
from ._ops import random

__all__ = ["Constant", "Initializer", "One", "Uniform", "Zero", "create", "register"]

_REGISTRY: dict[str, type[Initializer]] = {}


class Initializer:
    """To write your own, override `_init_weight(name, array)` and fill `array` in place."""

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs

    def _init_weight(self, name: str, array: Any) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _init_weight(name, array)")

    def dumps(self) -> str:
        """The JSON text from which `create` makes this initialiser again."""
        return json.dumps([type(self).__name__.lower(), self._kwargs])


def register(klass: type[Initializer]) -> type[Initializer]:
    """Let an initialiser be asked for by its class's name, in any case."""
    _REGISTRY[klass.__name__.lower()] = klass
    return klass


def create(name: str | Initializer, **kwargs: Any) -> Initializer:
    """An initialiser from its name, such as "xavier"."""
    if isinstance(name, Initializer):
        return name
    if not isinstance(name, str) or name.lower() not in _REGISTRY:
        raise ArgumentError(f"{name!r} is not an initialiser; there are {', '.join(_REGISTRY)}")
    return _REGISTRY[name.lower()](**kwargs)


@register
class Constant(Initializer):
    """Fill with a number, or with an array."""

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)
        self.value = value

    def _init_weight(self, name: str, array: Any) -> None:
        array[...] = self.value


@register
class Zero(Initializer):
    """Fill with 0."""

    def _init_weight(self, name: str, array: Any) -> None:
        array[...] = 0


@register
class One(Initializer):
    """Fill with 1."""

    def _init_weight(self, name: str, array: Any) -> None:
        array[...] = 1


@register
class Uniform(Initializer):
    """Draw evenly from `-scale` to `scale`."""

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)
        self.scale = scale

    def _init_weight(self, name: str, array: Any) -> None:
        with using(device=array._tensor.device):
            array._store((random.uniform(array.shape) * 2 - 1) * self.scale)


_REGISTRY.update(zeros=Zero, ones=One)
