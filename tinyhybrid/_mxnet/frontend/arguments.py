"""MXNet's other ways to call an operator: inputs in a list, attributes by position, and `out=`."""

from __future__ import annotations

from typing import Any

from ..._core.errors import ArgumentError
from ..operators import Operator
from .handle import Handle


def split_variadic(args: tuple[Any, ...], fixed: int) -> tuple[list[Any], tuple[Any, ...]]:
    """Any number of inputs come either as one list, or one after another."""
    if len(args) > fixed and isinstance(args[fixed], (list, tuple)):
        return [*args[:fixed], *args[fixed]], args[fixed + 1 :]
    end = next((i for i in range(fixed, len(args)) if not isinstance(args[i], Handle)), len(args))
    return list(args[:end]), args[end:]


def default_to_those_of(out: Any, op: Operator, kwargs: dict[str, Any]) -> None:
    """`uniform(out=x)` fills `x`, whatever its shape and dtype."""
    for key in {"shape", "dtype"}.intersection(op.attr_names):
        kwargs.setdefault(key, getattr(out, key))


def name_positional(op: Operator, values: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if len(values) > len(op.attr_names):
        raise op.error(f"too many arguments; it takes {', '.join(op.input_names + op.attr_names)}")
    for key, value in zip(op.attr_names, values, strict=False):
        if key in kwargs:
            raise op.error(f"got {key} twice, by position and by name")
        kwargs[key] = value


def not_an_array(op: Operator, position: int, value: Any) -> ArgumentError:
    name = op.input_names[position] if position < len(op.input_names) else f"input {position}"
    hint = "Convert it with mx.nd.array(...), and pass settings by name."
    return op.error(f"{name} must be an array, not {type(value).__name__}", hint)


def store(result: Any, out: Any) -> Any:
    """Honour an `out=` argument, which may be None."""
    if out is None:
        return result
    results, outs = (each if isinstance(each, (list, tuple)) else [each] for each in (result, out))
    if len(results) != len(outs) or not all(hasattr(each, "_receive") for each in outs):
        raise ArgumentError(f"out must be {len(results)} array(s), not {out!r}")
    for value, target in zip(results, outs, strict=True):
        target._receive(value._tensor)
    return out
