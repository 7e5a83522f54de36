"""How to define a rule. Inputs come first, and attributes, in lower case, after the star."""

from __future__ import annotations

import typing
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._core import ops
from ...._core.apply import apply_all
from ...._core.errors import TraceError, UnsupportedError
from ...._core.op import Attrs, Composite, as_tuple
from ...._core.tensor import Tensor
from ..files import dtype_of, quoted

Operand = Tensor | NDArray[Any]
RULES: dict[str, Rule] = {}


def as_tensor(value: Operand) -> Tensor:
    return value if isinstance(value, Tensor) else ops.literal(value)


def as_array(value: Operand) -> NDArray[Any]:
    """A compiled graph cannot read a Tensor. A model that has to do so runs eagerly."""
    if isinstance(value, Tensor) and value.data is None:
        raise TraceError("a size, an axis or the length of a loop depends on an input's numbers")
    return value.numpy() if isinstance(value, Tensor) else value


class Rule(Composite):
    """An ONNX operator, which is one node in our graphs too.

    Parameters
    ----------
    known
        The inputs whose numbers it needs. They arrive as attributes, which is what older opsets
        made them. It may also ask for the `version` of its definition, and how many `outputs`.
    raw
        It is no node, and takes and gives Operands as they are.
    """

    def __init__(self, op_type: str, rule: Callable[..., Any], known: str = "", raw: bool = False):
        super().__init__(f"onnx::{op_type}", self._compute)
        self.title, self.rule, self.known, self.is_raw = op_type, rule, known.split(), raw
        self.__doc__, code = rule.__doc__, getattr(rule, "__code__", None)
        self.keywords = (
            code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount] if code else ()
        )
        RULES[op_type] = self

    @cached_property
    def _choices(self) -> dict[str, tuple[Any, ...]]:
        hints = typing.get_type_hints(self.rule) if self.keywords else {}
        is_choice = [key for key in hints if typing.get_origin(hints[key]) is typing.Literal]
        return {key: typing.get_args(hints[key]) for key in is_choice}

    def accept(self, attrs: dict[str, Any]) -> dict[str, Any]:
        """A node's attributes, as the rule takes them. None is ever ignored."""
        for key, value in attrs.items():
            if key not in self.keywords:
                raise UnsupportedError(f"{self.title} with the attribute {key}")
            if key in self._choices and value not in self._choices[key]:
                raise UnsupportedError(f"{self.title} with the {key} {quoted(str(value))}")
            if key in ("to", "dtype", "output_dtype"):
                attrs[key] = dtype_of(value) if value or key == "to" else None
        return attrs

    def call(self, inputs: Sequence[Any], attrs: dict[str, Any], count: int) -> Sequence[Operand]:
        if self.is_raw:
            return as_tuple(self.rule(*inputs, **attrs))
        if absent := tuple(position for position, each in enumerate(inputs) if each is None):
            attrs["absent"] = absent
        if count > 1:
            attrs["outputs"] = count
        return apply_all(self, tuple(as_tensor(x) for x in inputs if x is not None), attrs)

    def _compute(self, *given: Any, absent: Sequence[int] = (), **attrs: Any) -> Sequence[Tensor]:
        inputs, count = list(given), attrs.get("outputs", 1)
        for position in absent:
            inputs.insert(position, None)
        if "outputs" not in self.keywords:
            attrs.pop("outputs", None)
        return as_tuple(self.rule(*inputs, **attrs))[:count]

    def count_outputs(self, attrs: Attrs) -> int:
        return attrs.get("outputs", 1)


def rule(*op_types: str, **options: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register the decorated function, which stays a plain one."""

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        for op_type in op_types:
            Rule(op_type, function, **options)
        return function

    return register


def single(value: Any) -> Any:
    """A setting that is one number. Files give those with no axes, or with one."""
    return np.asarray(value).item()
