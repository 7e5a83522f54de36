"""Signatures for functions that take `*args` and `**kwargs` only to pass them on."""

from __future__ import annotations

from collections.abc import Callable
from inspect import Parameter
from typing import Any

from .signatures import REQUIRED, Function, by_name, by_position, parameters_of, present


def forwards(*positional: str, **keywords: Any) -> Callable[[Function], Function]:
    """Name what a function passes on: `positional` for its `*args`, `keywords` for `**kwargs`."""
    replaced = (Parameter.VAR_KEYWORD, Parameter.VAR_POSITIONAL if positional else None)

    def decorate(function: Function) -> Function:
        own = [each for each in parameters_of(function) if each.kind not in replaced]
        return present(function, own + by_position(dict.fromkeys(positional)) + by_name(**keywords))

    return decorate


def requires(name: str) -> Callable[[Function], Function]:
    """For a parameter whose default is there only so that leaving it out gets a clear error."""

    def decorate(function: Function) -> Function:
        own = parameters_of(function)
        return present(
            function, [p.replace(default=REQUIRED) if p.name == name else p for p in own]
        )

    return decorate
