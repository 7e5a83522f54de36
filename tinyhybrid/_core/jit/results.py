"""What traced code returned or stored, as a recipe for making its like after each replay."""

from __future__ import annotations

import types
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph import Tensors
from ..tensor import Tensor, Wrapper
from .guards import MISSING, attribute
from .places import FIXED, OURS, PLAIN, contents_of, parts_of, store
from .survey import Survey, Untraceable

#: From the graph's outputs, what the guards found, and what has been built in this replay.
Builder = Callable[[Tensors, list[Any], dict[int, Any]], Any]


class Results:
    def __init__(self, survey: Survey) -> None:
        self.tensors: dict[Tensor, int] = {}  # the graph's outputs, with their positions
        self._survey = survey
        self._builders: dict[int, tuple[Any, Builder | None]] = {}

    def builder(self, value: Any) -> Builder:
        """An object that was there before is found again. One that the code made is made again."""
        if isinstance(value, (*PLAIN, *FIXED, type, types.ModuleType)):
            return lambda outputs, found, built: value
        if id(value) in self._survey.places:
            slot = self._survey.places[id(value)].guard.slot
            return lambda outputs, found, built: found[slot]
        if (key := id(value)) not in self._builders:
            self._builders[key] = value, None
            make = self._maker(value)

            def once(outputs: Tensors, found: list[Any], built: dict[int, Any]) -> Any:
                if key not in built:
                    built[key] = make(outputs, found, built)
                return built[key]

            self._builders[key] = value, once
        if (builder := self._builders[key][1]) is None:
            raise Untraceable(f"it makes a {type(value).__name__} that contains itself")
        return builder

    def _maker(self, value: Any) -> Builder:
        kind: Any = type(value)
        if isinstance(value, Wrapper):
            wrap = value._maker() or kind._kind_with_values()._wrap
            position = self.tensors.setdefault(value._tensor, len(self.tensors))
            return lambda outputs, found, built: wrap(outputs[position])
        if kind is np.ndarray and value.base is None and value.dtype != object:
            numbers = value.copy()
            return lambda outputs, found, built: numbers.copy()
        base = next(each for each in kind.__mro__ if each.__module__ in _BUILT_IN)
        parts = parts_of(kind)
        is_ours = kind.__module__.startswith(OURS + ".") and hasattr(kind, "_unguarded")
        if parts is None or base not in _MAKEABLE or is_ours or hasattr(kind, "__del__"):
            raise Untraceable(f"it makes a {kind.__name__}, which a graph cannot make again")
        items = (
            list(map(self.builder, contents_of(value)))
            if base not in (object, types.SimpleNamespace)
            else None
        )
        fields = [("attribute", name, attribute(value, name)) for name in parts]
        fields += [("entry", name, each) for name, each in getattr(value, "__dict__", {}).items()]
        builders = [
            (how, name, self.builder(each)) for how, name, each in fields if each is not MISSING
        ]

        def make(outputs: Tensors, found: list[Any], built: dict[int, Any]) -> Any:
            contents = [item(outputs, found, built) for item in items or ()]
            if base in (tuple, frozenset):
                made = base.__new__(kind, contents)
            else:
                made = base.__new__(kind)
                if contents:
                    store(made, "contents", None, contents)
            for how, name, builder in builders:
                store(made, how, name, builder(outputs, found, built))
            return made

        return make


_BUILT_IN = ("builtins", "types", "collections", "functools", "_thread")
_MAKEABLE = (object, types.SimpleNamespace, list, tuple, dict, OrderedDict, set, frozenset)
