"""The table from PyTorch's operators to ours.

A rule is a function of our operators. It takes the arguments of an ATen operator by their names in
its schema, but for `x`, which stands for `self` or `input`. One rule serves every overload whose
arguments it knows, and the form that writes in place. It must refuse the shapes that PyTorch does.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._core import ops
from ..._core.errors import ShapeError
from ..._core.op import Attrs, Composite, Rule, Tensors, as_tuple
from ..._core.spec import Spec
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._core.trace import trace_function
from .values import OUR_DTYPES, TORCH_DTYPES
from .vocabulary import Vocabulary

RULES: dict[str, Callable[..., Any]] = {}
_RENAMED = {"self": "x", "input": "x", "from": "low", "to": "high"}
#: Arguments that say where and how to compute, and not what.
_IGNORED = {"device", "layout", "memory_format", "pin_memory", "non_blocking", "copy", "generator"}
_IGNORED |= {"cudnn_enable", "cudnn_enabled", "implicit", "sparse", "sparse_grad", "path"}
#: For each argument with tensors, its name, and if it is a list, which of its items are tensors.
Slots = tuple[tuple[str, tuple[bool, ...] | None], ...]


class NoRule(Exception):
    """A rule does not cover these settings."""


def rule(*names: str) -> Callable[[Rule], Rule]:
    """Enter a function under these names, or else under its own."""

    def enter(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names or [function.__name__.rstrip("_")], function))
        return function

    return enter


class Translated(Composite):
    """An operator that came from PyTorch. The views speak of it in that `vocabulary`."""

    vocabulary = Vocabulary()

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        super().__init__(name if name[0].isupper() else f"aten::{name}", function)
        self.title, self.cuts_history = name, name == "detach"

    def named(self, inputs: Sequence[Any], attrs: Attrs) -> dict[str, Any]:
        """The arguments of a call, by name."""
        return dict(attrs)


class AtenOp(Translated):
    """One overload, with tensors in certain of its arguments. The others are attributes."""

    def __init__(self, overload: Any, slots: Slots) -> None:
        self.overload, self.slots = overload, slots
        self._schema = {_RENAMED.get(a.name, a.name): a for a in overload._schema.arguments}
        self._absent = dict.fromkeys(self._schema.keys() - _IGNORED)
        body = RULES[name_of(overload)]

        @functools.wraps(body)
        def function(*inputs: Tensor, **attrs: Any) -> Any:
            result = body(**self.named(inputs, attrs))
            if not writes_in_place(overload):
                return result
            x = self.named(inputs, attrs)["x"]
            if result.shape != x.shape and torch.Tag.inplace_view not in overload.tags:
                raise ShapeError(f"cannot broadcast {x.shape} to {result.shape} in place")
            return ops.astype(result, x.dtype)

        super().__init__(name_of(overload), function)

    def named(self, inputs: Sequence[Any], attrs: Attrs) -> dict[str, Any]:
        given, found = iter(inputs), {**self._absent, **attrs}
        for name, items in self.slots:
            found[name] = (
                next(given) if items is None else [next(given) if i else None for i in items]
            )
        return found

    def overwritten(self, inputs: Tensors, attrs: Attrs, training: bool) -> list[Tensor]:
        if not (attrs.get("training") or attrs.get("use_input_stats")):
            return []
        named = self.named(inputs, attrs)
        return [named[name] for name, _ in self.slots if name.startswith("running_")]

    def call_pytorch(self, tensors: Sequence[torch.Tensor], attrs: Attrs) -> Any:
        """What PyTorch's own operator gives."""
        named, given = self.named(tensors, attrs), {}
        if "lengths" in named:
            named["lengths"] = torch.tensor(named["lengths"])
        for name, argument in self._schema.items():
            if name in named:
                is_dtype = isinstance(named[name], np.dtype)
                given[argument.name] = TORCH_DTYPES[named[name]] if is_dtype else named[name]
            elif not argument.has_default_value():
                given[argument.name] = torch.device("cpu") if name == "device" else False
        return self.overload(**given)


class Call(NamedTuple):
    op: AtenOp
    tensors: list[torch.Tensor]
    attrs: dict[str, Any]


def name_of(overload: Any) -> str:
    """`add` for `add_`, and `and` for `__iand__`."""
    name: str = overload.overloadpacket.__name__
    if name.startswith("__"):
        return name.strip("_").removeprefix("i")
    return name.removesuffix("_")


@functools.cache
def writes_in_place(overload: Any) -> bool:
    """Does it overwrite its first argument?"""
    arguments = overload._schema.arguments
    return bool(arguments and arguments[0].alias_info and arguments[0].alias_info.is_write)


def arguments_of(overload: Any, args: Sequence[Any], kwargs: Attrs) -> dict[str, Any]:
    """All of them by name, with the defaults."""
    return {
        _RENAMED.get(each.name, each.name): (
            args[position] if position < len(args) else kwargs.get(each.name, each.default_value)
        )
        for position, each in enumerate(overload._schema.arguments)
    }


def translate(overload: Any, named: Attrs) -> Call | None:
    """None if the table has no rule for it."""
    order = _order_of_arguments(overload)
    if order is None:
        return None
    slots: list[Any] = []
    tensors, attrs = [], dict[str, Any]()
    for name in order:
        value = named[name]
        if name == "lengths":  # they decide a size, so they are read
            attrs[name] = tuple(value.tolist())
        elif isinstance(value, torch.Tensor):
            slots.append((name, None))
            tensors.append(value)
        elif isinstance(value, list) and any(isinstance(each, torch.Tensor) for each in value):
            slots.append((name, tuple(each is not None for each in value)))
            tensors += [each for each in value if each is not None]
        elif isinstance(value, torch.dtype):
            if value not in OUR_DTYPES:
                return None
            attrs[name] = OUR_DTYPES[value]
        elif name == "dtype" and isinstance(value, int):  # a schema's only default, `long`
            attrs[name] = np.dtype("int64")
        elif value is not None and (name, value) != ("end", sys.maxsize):
            attrs[name] = tuple(value) if isinstance(value, list) else value
    return Call(_op(overload, tuple(slots)), tensors, attrs)


_op = functools.cache(AtenOp)


@functools.cache
def _order_of_arguments(overload: Any) -> list[str] | None:
    """That of the rule, which puts the data before the weights. None unless it takes them all."""
    if overload.namespace != "aten" or name_of(overload) not in RULES:
        return None
    names = {_RENAMED.get(a.name, a.name) for a in overload._schema.arguments} - _IGNORED
    signature = inspect.signature(RULES[name_of(overload)])
    try:
        signature.bind(**dict.fromkeys(names))
    except TypeError:
        return None
    return [name for name in signature.parameters if name in names]


def foresee(op: Translated, specs: Sequence[Spec], attrs: Attrs) -> tuple[list[Spec], bool]:
    """The Specs of the results, and whether it draws random numbers."""
    with using(observers=(), recording=False):
        graph, _ = trace_function(lambda *x: as_tuple(op.function(*x, **attrs)), specs, True)
    draws = any(
        node.op in (ops.random.uniform_from, ops.random.sample_from) for node in graph.nodes
    )
    return [each.spec for each in graph.outputs], draws
