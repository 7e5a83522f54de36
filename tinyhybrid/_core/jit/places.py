"""Where Python keeps state: what an object held, what it holds now, and how to write to it."""

from __future__ import annotations

import enum
import functools
import threading
import types
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..device import Device
from ..graph import Graph
from ..op import Op
from ..spec import Spec
from ..state import State
from ..tensor import Tensor
from .guards import MISSING, LikeNumpyArray, LikeObject, attribute, is_equal

OURS = __name__.partition(".")[0]
PLAIN = (int, float, complex, str, bytes, range, np.number, np.bool_, np.dtype, Spec)
#: What cannot change, or not in a way that matters, and so is known by its identity.
FIXED: tuple[type, ...] = (
    type(None),
    type(...),
    enum.Enum,
    np.ufunc,
    type(np.sum),
    types.CodeType,
    types.GenericAlias,
)
FIXED += (types.MemberDescriptorType, types.GetSetDescriptorType, types.MethodDescriptorType)
FIXED += (type(namedtuple("Record", "field").field),)  # type: ignore[attr-defined]
FIXED += (types.WrapperDescriptorType, Tensor, Op, Graph, Device, State, type(MISSING))
CONTAINERS = (list, tuple, deque, dict, set, frozenset)
#: Built-in classes whose whole state is their items, their `__dict__` and these attributes.
PARTS: dict[type, tuple[str, ...]] = {
    **dict.fromkeys((object, *CONTAINERS, OrderedDict, types.SimpleNamespace, threading.local), ()),
    defaultdict: ("default_factory",),
    slice: ("start", "stop", "step"),
    property: ("fget", "fset"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.partial: ("func", "args", "keywords"),
    types.MethodType: ("__func__", "__self__"),
    types.BuiltinFunctionType: ("__name__", "__self__"),
    types.FunctionType: ("__code__",),
    types.CellType: ("cell_contents",),
}
_IS_HEAP_TYPE, _IS_IMMUTABLE = 1 << 9, 1 << 8
#: A write: to which place, how ("entry", "attribute" or "contents"), under which name, and of what.
Change = tuple["Place", str, Any, Any]


class Place:
    """An object that was reached, and what it held then."""

    def __init__(self, value: Any, guard: Any, depth: int) -> None:
        self.value, self.guard, self.depth = value, guard, depth
        self.entries: dict[str, Any] = {}
        self.attributes: dict[str, Any] = {}
        self.contents: Any = None
        self.names: set[str] = set()  # those that have been looked up in it
        #: Of an instance of one of our classes: the attributes that no result depends on. With
        #: None, as for the user's objects, what our own code mentions gets no guard.
        usual = frozenset[str]() if any(map(is_our_class, type(value).__mro__)) else None
        self.unguarded: frozenset[str] | None = getattr(type(value), "_unguarded", usual)
        self.aliases: set[str] = set()  # of a module: what the code calls it

    def changes(self, with_new_names: bool) -> Iterator[Change]:
        value, guard = self.value, self.guard
        if isinstance(guard, LikeNumpyArray) and value.tobytes() != guard.contents[2]:
            yield self, "contents", None, value
        if self.contents is not None and not _same(contents_of(value), self.contents):
            yield self, "contents", None, contents_of(value)
        for name, old in self.attributes.items():
            if not _is_same(new := attribute(value, name), old):
                yield self, "attribute", name, new
        if isinstance(guard, LikeObject) and (self.names or self.entries):
            now, names = value if guard.is_namespace else vars(value), set(self.names)
            if with_new_names and not guard.is_namespace:
                names |= now.keys() - self.entries.keys() - (self.unguarded or set())
            for name in names:
                if not _is_same(new := now.get(name, MISSING), self.entries.get(name, MISSING)):
                    yield self, "entry", name, new

    def restore(self, how: str, name: Any) -> None:
        if isinstance(self.guard, LikeNumpyArray):
            shape, dtype, data = self.guard.contents
            self.value[...] = np.frombuffer(data, dtype).reshape(shape)
        elif how == "entry":
            store(self.value, how, name, self.entries.get(name, MISSING), self.guard.is_namespace)
        else:
            store(self.value, how, name, self.contents if name is None else self.attributes[name])


def store(target: Any, how: str, name: Any, value: Any, is_namespace: bool = False) -> None:
    """Make a `Change`. No `__setattr__` runs, since a trace has seen its effects."""
    if how == "contents":
        target.clear()
        if isinstance(target, dict):
            for key, item in zip(value[::2], value[1::2], strict=True):
                target[key] = item
        else:
            (target.update if isinstance(target, set) else target.extend)(value)
    elif how == "attribute" or isinstance(target, type):
        base: Any = type if isinstance(target, type) else object
        if value is MISSING:
            base.__delattr__(target, name)
        else:
            base.__setattr__(target, name, value)
    elif value is MISSING:
        (target if is_namespace else vars(target)).pop(name, None)
    else:
        (target if is_namespace else vars(target))[name] = value


@functools.lru_cache(maxsize=1024)
def parts_of(kind: type) -> tuple[str, ...] | None:
    """The attributes that hold its state outside any `__dict__`. None if it has a hidden state."""
    parts: list[str] = []
    for base in kind.__mro__:
        if base in PARTS:
            parts += PARTS[base]
        elif is_made_by_class(base):
            members = vars(base).items()
            parts += [
                name for name, each in members if isinstance(each, types.MemberDescriptorType)
            ]
        else:
            return None
    return tuple(parts)


def is_made_by_class(kind: type) -> bool:
    """By a `class` statement, and not in C."""
    return kind.__flags__ & (_IS_HEAP_TYPE | _IS_IMMUTABLE) == _IS_HEAP_TYPE


def is_our_class(value: Any) -> bool:
    return isinstance(value, type) and str(value.__module__).partition(".")[0] == OURS


def contents_of(container: Any) -> list[Any]:
    """Its items; for a dict, keys and values by turns."""
    if isinstance(container, dict):
        return [each for pair in container.items() for each in pair]
    return list(container)


def _is_same(new: Any, old: Any) -> bool:
    return new is old or (isinstance(old, PLAIN) and is_equal(new, old))


def _same(new: list[Any], old: list[Any]) -> bool:
    return len(new) == len(old) and all(map(_is_same, new, old))
