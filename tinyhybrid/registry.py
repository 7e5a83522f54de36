"""Making the subclasses of a class from their names, as `mx.init.create("xavier")` does."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Any

from . import initializer, metric
from ._core.errors import ArgumentError, warn

__all__ = ["get_alias_func", "get_create_func", "get_register_func", "get_registry"]
__dir__ = __all__.copy

_classes: dict[type, dict[str, Any]] = {
    initializer.Initializer: initializer._base._REGISTRY,
    metric.EvalMetric: metric._known._classes,
}


def get_registry(base_class: type) -> dict[str, Any]:
    """The subclasses that have been registered, by their names in lower case."""
    return dict(_classes.get(base_class, {}))


def get_register_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The function or decorator `register(klass, name=None)`. Errors call a class a `nickname`."""
    known = _classes.setdefault(base_class, {})

    def register(klass: Any, name: str | None = None) -> Any:
        if not (isinstance(klass, type) and issubclass(klass, base_class)):
            raise ArgumentError(f"{klass!r} is not a subclass of {base_class.__name__}")
        key = (name or klass.__name__).lower()
        if known.get(key, klass) is not klass:
            warn(f"{klass.__name__} takes the place of the {nickname} that was called {key!r}")
        known[key] = klass
        return klass

    return register


def get_alias_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The decorator `alias(*names)`, which registers a class under each of the names."""
    register = get_register_func(base_class, nickname)

    def alias(*names: str) -> Callable[[Any], Any]:
        def decorate(klass: Any) -> Any:
            for name in names:
                register(klass, name)
            return klass

        return decorate

    return alias


def get_create_func(base_class: type, nickname: str) -> Callable[..., Any]:
    """The function `create(name, *args, **kwargs)`, which makes a registered class.

    In place of the name it takes an instance, `{nickname: name, **kwargs}`, or JSON text for that
    dict or for `[name, kwargs]`.
    """
    known = _classes.setdefault(base_class, {})

    def create(*args: Any, **kwargs: Any) -> Any:
        wanted, *rest = args or [kwargs.pop(nickname, None)]
        if isinstance(wanted, base_class):
            if rest or kwargs:
                raise ArgumentError(f"this {nickname} is made already, so it takes no arguments")
            return wanted
        if isinstance(wanted, str) and wanted.startswith(("[", "{")):
            wanted = _parsed(wanted, nickname)
        if isinstance(wanted, Mapping):
            kwargs = {**wanted, **kwargs}
            wanted = kwargs.pop(nickname, None)
        if not isinstance(wanted, str) or wanted.lower() not in known:
            names = ", ".join(sorted(known)) or "none"
            raise ArgumentError(f"there is no {nickname} {wanted!r}; there are {names}")
        return known[wanted.lower()](*rest, **kwargs)

    return create


def _parsed(text: str, nickname: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
        if isinstance(value, dict):
            return value
        name, settings = value
        return {nickname: name, **settings}
    except (ValueError, TypeError):
        raise ArgumentError(f'{text!r} is not of the form ["name", {{arguments}}]') from None
