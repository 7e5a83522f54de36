"""The arrays inside arguments and results: in lists, tuples, dicts, dataclasses and namespaces."""

from __future__ import annotations

import copy
import dataclasses
from collections import UserDict
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from ..._mxnet.frontend.handle import Handle


def map_arrays(function: Callable[[Any], Any], nest: Any, kind: type = Handle) -> Any:
    """The same nest, with `function(array)` in place of each array."""
    if isinstance(nest, kind):
        return function(nest)
    parts = _parts(nest)
    new = {key: map_arrays(function, part, kind) for key, part in parts.items()}
    if all(new[key] is part for key, part in parts.items()):
        return nest
    if isinstance(nest, (list, tuple)):
        return getattr(nest, "_make", type(nest))(new.values())
    rebuilt = copy.copy(nest)
    for key, part in new.items():
        if isinstance(nest, (dict, UserDict)):
            rebuilt[key] = part
        else:
            object.__setattr__(rebuilt, key, part)  # a dataclass may be frozen
    return rebuilt


def arrays_in(nest: Any, kind: type = Handle) -> list[Any]:
    """In the order in which `map_arrays` meets them."""
    if isinstance(nest, kind):
        return [nest]
    return [array for part in _parts(nest).values() for array in arrays_in(part, kind)]


def with_arrays(nest: Any, arrays: Iterable[Any]) -> Any:
    """The reverse of `arrays_in`."""
    given = iter(arrays)
    return map_arrays(lambda _: next(given), nest)


def _parts(nest: Any) -> dict[Any, Any]:
    if isinstance(nest, (list, tuple)):
        return dict(enumerate(nest))
    if isinstance(nest, UserDict):
        return nest.data
    if isinstance(nest, dict):
        return nest
    if dataclasses.is_dataclass(nest) and not isinstance(nest, type):
        return {each.name: getattr(nest, each.name, None) for each in dataclasses.fields(nest)}
    return vars(nest) if isinstance(nest, SimpleNamespace) else {}
