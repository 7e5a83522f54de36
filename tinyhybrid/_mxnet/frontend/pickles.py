"""Pickles of blocks, parameters, optimisers and trainers name no private module, which may move."""

from __future__ import annotations

import copy
import copyreg
import dataclasses
import importlib
from typing import Any

from ..._core.device import Device
from ..._core.spec import Spec
from .context import PICKLING

_PACKAGE = PICKLING.partition(".")[0]
#: Where the classes are now whose module's name cannot simply be cut at its first private part.
_HOMES = {
    "Device": "_core.device",
    "Spec": "_core.spec",
    "NDArray": "ndarray",
    "ndarray": "numpy",
    "Stack": "_mxnet.operators.legacy.network.recurrent",
    "Naming": "gluon._naming",
    "Progress": "optimizer._base",
}


def class_from(name: str) -> Any:
    """Unpickle a class, such as "gluon.nn.Dense"."""
    module, _, name = name.rpartition(".")
    return getattr(importlib.import_module(f"{_PACKAGE}.{module or _HOMES[name]}"), name)


def object_from(name: str, *arguments: Any) -> Any:
    """Unpickle an object of that class. Without arguments it is empty, and its state follows."""
    kind = class_from(name)
    return kind(*arguments) if arguments else kind.__new__(kind)


class_from.__module__ = object_from.__module__ = PICKLING


class Pickled:
    """The base class that has its objects pickled so."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        usual: Any = object.__reduce_ex__(self, 2)
        if usual[0] is not copyreg.__newobj__ or not isinstance(usual[2], dict):  # type: ignore[attr-defined]
            return usual
        state = {key: _public(x) if key.startswith("_") else x for key, x in usual[2].items()}
        name = _name_of(type(self))
        return *((object_from, (name,)) if name else usual[:2]), state, *usual[3:]

    def __copy__(self) -> Any:
        return copy.copy(_Recipe(*object.__reduce_ex__(self, 2)))


class _Recipe:
    """It is pickled or copied as whatever these parts of a `__reduce__` make."""

    def __init__(self, *parts: Any) -> None:
        self._parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return self._parts


def _name_of(kind: type) -> str | None:
    package, _, module = kind.__module__.partition(".")
    if package != _PACKAGE:
        return None
    for name in f"{module.partition('._')[0]}.{kind.__name__}", kind.__name__:
        try:
            if not name.startswith("_") and class_from(name) is kind:
                return name
        except (AttributeError, KeyError):
            continue
    return None


def _public(value: Any, depth: int = 3) -> Any:
    """`value`, with recipes in place of our classes, devices and records."""
    if type(value) in (list, tuple) and depth:
        items = [_public(each, depth - 1) for each in value]
        return type(value)(items) if list(map(id, items)) != list(map(id, value)) else value
    if isinstance(value, type):
        return _Recipe(class_from, (name,)) if (name := _name_of(value)) else value
    if isinstance(value, Device | Spec):
        fields = value if isinstance(value, Spec) else (value.kind, value.index)
        return _Recipe(object_from, (type(value).__name__, *fields))
    if dataclasses.is_dataclass(value) and (name := _name_of(type(value))):
        return _Recipe(object_from, (name, *dataclasses.astuple(value)))  # type: ignore[arg-type]
    return value
