"""Settings and states as JSON and arrays, which can be read back without running any code.

An object, such as a scheduler, is written as its class's name and its attributes. Reading it
needs an object of that class to pour them into, unless it is one of our own schedulers.
"""

from __future__ import annotations

import inspect
from collections import deque
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from .. import lr_scheduler
from .._core.sparse import convert
from .._core.tensor import from_numpy
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.numpy_array import default_kind
from ..optimizer import Optimizer
from ._block import Block

_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "deque": deque}
_OUR_SCHEDULERS = {name: getattr(lr_scheduler, name) for name in lr_scheduler.__all__}


class Writer:
    """Gives the JSON for values, and gathers their arrays."""

    def __init__(self) -> None:
        self.arrays: dict[str, Any] = {}
        self._inside: list[int] = []

    def write(self, value: Any, whole: bool = False) -> Any:
        """What is neither data nor a scheduler is left out. With `whole`, any object is entered."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool | int | float | str | None):
            return value
        if isinstance(value, Handle | np.ndarray):
            name, ours = str(len(self.arrays)), isinstance(value, Handle)
            self.arrays[name] = value._tensor.numpy() if isinstance(value, Handle) else value
            return ["array" if ours else "numpy", name]
        if id(value) in self._inside:
            return ["code", _name_of(value)]
        self._inside.append(id(value))
        try:
            return self._write_container(value, whole)
        finally:
            self._inside.pop()

    def _write_container(self, value: Any, whole: bool) -> Any:
        if isinstance(value, dict):
            return ["dict", [[self.write(k), self.write(v, whole)] for k, v in value.items()]]
        for name, kind in _SEQUENCES.items():
            if isinstance(value, kind):
                return [name, [self.write(each, whole) for each in value]]
        is_code = inspect.isroutine(value) or isinstance(value, type | partial | Block | Optimizer)
        if hasattr(value, "__dict__") and not is_code and (whole or callable(value)):
            attributes = {name: self.write(each, whole) for name, each in vars(value).items()}
            ours = type(value) in _OUR_SCHEDULERS.values()
            return ["scheduler" if ours else "object", _name_of(value), attributes]
        return ["code", _name_of(value)]


class Reader:
    """Rebuilds values. It changes nothing: `pending` lists the attributes that objects are to get.

    Whatever does not fit raises ValueError, or the error of Python's that it runs into.
    """

    def __init__(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays
        self.pending: list[tuple[Any, dict[str, Any]]] = []

    def read(
        self, saved: Any, present: Any, what: str, wrap: Callable[..., Any] | None = None
    ) -> Any:
        """`present` is the value in its place now, `what` names it, and `wrap` makes new arrays."""
        if not isinstance(saved, list):
            if isinstance(saved, dict):
                raise ValueError(f"{what} is damaged")
            return saved
        kind, content, *rest = saved
        if kind == "array":
            return self._array(self._arrays[content], present, wrap)
        if kind == "numpy":
            return self._arrays[content].copy()
        if kind == "dict":
            old = present if isinstance(present, dict) else {}
            keyed = [(self.read(key, None, what), value) for key, value in content]
            items = {key: self.read(value, old.get(key), what, wrap) for key, value in keyed}
            return _like(present, items) if isinstance(present, dict) else items
        if kind in _SEQUENCES:
            olds = dict(enumerate(present)) if isinstance(present, list | tuple) else {}
            values = [self.read(each, olds.get(i), what, wrap) for i, each in enumerate(content)]
            if type(present) not in (list, tuple) and isinstance(present, _SEQUENCES[kind]):
                return _like(present, values)
            return _SEQUENCES[kind](values)
        if kind == "scheduler":
            return self._our_scheduler(_OUR_SCHEDULERS[content], rest[0], present)
        if present is None or _name_of(present) != content:
            raise ValueError(
                f"{what} was {content}, and a file holds no code. Make the Trainer with the same "
                "one, and then load"
            )
        if kind == "object":
            self.pending.append((present, self.attributes(rest[0], present, what, wrap)))
        return present

    def attributes(
        self, saved: dict[str, Any], owner: Any, what: str, wrap: Callable[..., Any] | None = None
    ) -> dict[str, Any]:
        """New values for an object's attributes. None of them may hide a method."""
        return {
            name: self.read(value, vars(owner).get(name), f"{what}{'.' * bool(what)}{name}", wrap)
            for name, value in saved.items()
            if not (isinstance(value, list) and value[0] == "code" and name != "lr_scheduler")
            and (name in vars(owner) or not callable(getattr(type(owner), name, None)))
        }

    def _our_scheduler(self, kind: type, saved: dict[str, Any], present: Any) -> Any:
        made: Any = object.__new__(kind)
        vars(made).update(self.attributes(saved, made, "lr_scheduler"))
        if not all(isinstance(made(count), Real) for count in (0, made.warmup_steps + 1)):
            raise ValueError("its lr_scheduler is damaged")
        # An equal one stays, since the program may hold on to it. Another may be shared.
        return present if type(present) is kind and vars(present) == vars(made) else made

    @staticmethod
    def _array(values: Any, present: Any, wrap: Callable[..., Any] | None) -> Any:
        if not isinstance(present, Handle):
            return wrap(values) if wrap else default_kind()._wrap(from_numpy(values.copy()))
        like = present._tensor
        tensor = from_numpy(values.copy(), like.device)
        dense = like.spec.stype == "default"
        return (
            present._wrap(tensor)
            if dense
            else present._wrap(convert(tensor, stype=like.spec.stype))
        )


def _like(present: Any, content: Any) -> Any:
    """A container of the class of `present`, such as a defaultdict or a named tuple."""
    if isinstance(present, tuple):
        return getattr(type(present), "_make", type(present))(content)
    made = present.copy()
    made.clear()
    (made.update if isinstance(made, dict | set) else made.extend)(content)
    return made


def _name_of(value: Any) -> str:
    """Functions are all alike, since one may be renamed or wrapped and still be the same."""
    is_function = inspect.isroutine(value) or isinstance(value, partial)
    return "a function" if is_function else type(value).__name__
