"""Telling whether a network is still as a view saw it, without keeping it alive."""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from ..._core.origin import is_ours
from ..._core.tracebacks import _is_library
from ..._mxnet.frontend.handle import Handle
from ...gluon import Block, Parameter
from . import engine
from .foreign import is_torch_tensor, pytorch
from .functions import content_of, name_uses

#: What calling a block, exporting it or watching it leaves in it.
_BOOKKEEPING = {*engine.CACHES, "_kind", "_last_call", "_naming", "_exported_nesting"}
_BOOKKEEPING |= {"_forward_hooks", "_forward_pre_hooks", "_listener"}
_DEPTH, _MOST_ITEMS, _MOST_BYTES = 3, 100, 1 << 12


@functools.lru_cache(maxsize=256)
def _is_users_module(name: str) -> bool:
    file = getattr(sys.modules.get(name), "__file__", None)
    if file is None:
        return name not in sys.builtin_module_names
    return not is_ours(file) and not _is_library(file)


def is_users(code: Any) -> bool:
    """Is this class or function neither ours, nor Python's, nor an installed library's?"""
    return _is_users_module(code.__module__ or "")


class Versions:
    """Each thing that a run depended on has two marks: of its settings, and of its numbers."""

    def __init__(self) -> None:
        self._seen: list[tuple[weakref.ref[Any], Callable[[Any, list[Any]], Any], Any, Any]] = []
        self.code: weakref.WeakSet[Any] = weakref.WeakSet()  # the user's classes and functions

    def note(self, thing: Any, marks: Callable[[Any, list[Any]], Any] | None = None) -> None:
        """A block or a parameter; or anything else, with a function like `_of_block`."""
        self._add(thing, marks or (_of_parameter if isinstance(thing, Parameter) else _of_block))
        for kind in filter(is_users, type(thing).__mro__):
            if kind not in self.code:
                self.code.add(kind)
                self._add(kind, _of_class)
                for method in list(vars(kind).values()):
                    self.note_code(method)

    def note_code(self, function: Any) -> None:
        """The outer variables that a function of the user's reads, and those of its helpers."""
        if type(function) is not FunctionType or function.__name__ == "__init__":
            return
        self.note_code(getattr(function, "_transforms", None))  # the `f` of `func.grad(f)`
        if is_users(function) and function not in self.code:
            self.code.add(function)
            self._add(function, _of_function)
            for value in _outer_values(function):
                self.note_code(value)

    def _add(self, thing: Any, marks: Callable[[Any, list[Any]], Any]) -> None:
        numbers: list[Any] = []
        self._seen.append((weakref.ref(thing), marks, marks(thing, numbers), numbers))

    def changed(self) -> str:
        """Gives "settings" if the code may now do something else; else "numbers", or ""."""
        found = ""
        for reference, marks, settings, numbers in list(self._seen):
            if (thing := reference()) is not None:
                now: list[Any] = []
                if marks(thing, now) != settings:
                    return "settings"
                found = "numbers" if now != numbers else found
        return found


def _of_parameter(parameter: Parameter, numbers: list[Any]) -> Any:
    """Getting the values that it was waiting for is no change of settings."""
    for tensor in list(parameter._copies.values()):
        grad = getattr(tensor.node, "grad", None)
        numbers += [weakref.ref(tensor), tensor.written[0], grad is not None and grad.written[0]]
    waiting = parameter._deferred_init
    numbers.append(waiting and id(waiting))
    devices = list(waiting[1] if waiting else parameter._copies)
    return parameter._dtype, parameter._grad_req, devices


def _of_block(block: Block, numbers: list[Any]) -> Any:
    own = {name: value for name, value in list(vars(block).items()) if name not in _BOOKKEEPING}
    children = [(key, weakref.ref(child)) for key, child in list(own.pop("_children").items())]
    return children, {name: mark(value, numbers) for name, value in own.items()}


def _of_class(kind: type, numbers: list[Any]) -> Any:
    return {name: mark(each, numbers) for name, each in list(vars(kind).items()) if name[0] != "_"}


def _of_function(function: FunctionType, numbers: list[Any]) -> Any:
    return [mark(value, numbers) for value in _outer_values(function)]


def _outer_values(function: FunctionType) -> list[Any]:
    values = [function.__globals__.get(name) for name in _global_names(function.__code__)]
    return [*values, *map(content_of, function.__closure__ or ())]


@functools.lru_cache(maxsize=1024)
def _global_names(code: CodeType) -> tuple[str, ...]:
    return tuple(name for kind, name in name_uses(code) if kind == "LOAD_GLOBAL")


def mark(value: Any, numbers: list[Any], depth: int = _DEPTH) -> Any:
    """Something that is equal for as long as `value` is unchanged. Arrays go to `numbers`."""
    if value is None or type(value) in (int, str, bool):
        return value
    if isinstance(value, (float, np.generic)):
        return repr(value)  # NaN is not equal to itself
    if isinstance(value, Handle):
        numbers += [weakref.ref(value._tensor), value._tensor.written[0]]
        return None
    if is_torch_tensor(value):
        numbers.append(pytorch().version_of(value))
        return None
    if isinstance(value, np.ndarray):
        numbers.append(value.tobytes() if value.nbytes <= _MOST_BYTES else id(value))
        return None
    if isinstance(value, (Block, Parameter)) or (type(value) is FunctionType and is_users(value)):
        return weakref.ref(value)
    if isinstance(value, SimpleNamespace) or (is_users(type(value)) and hasattr(value, "__dict__")):
        value = vars(value)
    if isinstance(value, (dict, list, tuple)) and depth:
        items = list(value.values()) if isinstance(value, dict) else value
        return len(items), [mark(each, numbers, depth - 1) for each in items[:_MOST_ITEMS]]
    return None
