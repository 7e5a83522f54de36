"""Checks of arguments, so that a mistake is reported on the line that makes it."""

from __future__ import annotations

import difflib
import inspect
import numbers
from typing import Any

from ..._core.errors import ArgumentError
from ..._core.spec import Shape


def count(name: str, value: Any, least: int = 1) -> int:
    """A whole number, no less than `least`."""
    whole = isinstance(value, numbers.Real) and float(value).is_integer()
    if not whole or value < least:
        raise ArgumentError(f"{name} must be an integer of at least {least}, not {value!r:.80}")
    return int(value)


def size_or_unknown(name: str, value: Any) -> int:
    """A size that 0 or -1 leaves to the first input."""
    return max(count(name, value, least=-1), 0)


def counts(name: str, value: Any, rank: int, least: int = 1) -> Shape:
    """One whole number for each of `rank` axes. A single one serves them all."""
    values = tuple(value) if isinstance(value, (tuple, list)) else (value,) * rank
    if len(values) != rank:
        raise ArgumentError(f"{name} must be one integer, or {rank} of them, not {value!r}")
    return tuple(count(name, each, least) for each in values)


def probability(name: str, value: Any) -> float:
    """A number from 0 to 1."""
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise ArgumentError(f"{name} is a probability, from 0 to 1, not {value!r:.80}")
    return value if type(value) is int else float(value)


def one_of(name: str, value: Any, *choices: Any) -> Any:
    """One of two or more choices."""
    if value not in choices:
        *others, last = map(repr, choices)
        raise ArgumentError(f"{name} must be {', '.join(others)} or {last}, not {value!r:.80}")
    return value


def unknown_argument(kind: type, name: str) -> ArgumentError:
    """The error for a keyword that the constructors of `kind` passed on, and none of them took."""
    known = [each for base in kind.__mro__[:-1] for each in _optional_arguments(base)]
    close = difflib.get_close_matches(name, [each for each in known if each != name], n=1)
    own = ", ".join(_optional_arguments(kind))
    hint = f"Did you mean {close[0]!r}?" if close else own and f"Its options include {own}."
    return ArgumentError(f"{kind.__name__} has no option {name!r}", hint)


def _optional_arguments(kind: Any) -> list[str]:
    parameters = inspect.signature(kind.__init__).parameters.values()
    return [each.name for each in parameters if each.default is not each.empty]
