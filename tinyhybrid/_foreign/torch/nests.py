"""The tensors in what a module returns: in lists, tuples, dicts and dataclasses."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any


class Fields(dict[str, Any]):
    """Stands for a dataclass, as transformers returns: `y.logits`, `y["logits"]` or `y[0]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the result has {', '.join(self)}, but no {name}")
        return self[name]

    def __missing__(self, key: Any) -> Any:
        if not isinstance(key, int):
            raise KeyError(key)
        return list(self.values())[key]


def map_leaves(function: Callable[[Any], Any], nest: Any, kind: type) -> Any:
    """The same nest, with `function(leaf)` for each leaf of this `kind`.

    A dataclass becomes `Fields`, without those that are None or another object, such as a cache.
    """
    if isinstance(nest, kind):
        return function(nest)
    if dataclasses.is_dataclass(nest) and not isinstance(nest, type):
        parts = {each.name: getattr(nest, each.name) for each in dataclasses.fields(nest)}
        known = (kind, list, tuple, dict, str, int, float)
        nest = Fields(
            {k: v for k, v in parts.items() if isinstance(v, known) or dataclasses.is_dataclass(v)}
        )
    if isinstance(nest, dict):
        mapped = {key: map_leaves(function, each, kind) for key, each in nest.items()}
        return Fields(mapped) if isinstance(nest, Fields) else mapped
    if isinstance(nest, (list, tuple)):
        items = [map_leaves(function, each, kind) for each in nest]
        return getattr(nest, "_make", list if isinstance(nest, list) else tuple)(items)
    return nest


def leaves_of(nest: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, nest, kind)
    return found
