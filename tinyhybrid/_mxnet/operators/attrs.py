"""The types of attributes. An operator's annotations choose among these converters.

Each takes a Python value or MXNet's text for one, such as "(3, 3)", and gives a hashable value.
"""

from __future__ import annotations

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core.spec import DType, Shape

__all__ = ["Axes", "Bounds", "DType", "Floats", "Number", "Shape", "converter_for", "to_dtype"]

Axes = int | Shape  # one axis, or several
Bounds = tuple[int | None, ...]
Floats = tuple[float, ...]
Number = float  # keeps an int an int, so that 2**53 + 1 stays exact

Converter = Callable[[Any], Any]


def _parsed(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    text = re.sub(r"(?<=\d)L\b", "", value.strip())  # Python 2 wrote long integers as 128L
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, MemoryError, RecursionError):
        return float(text)  # inf and nan are not literals


def _to_int(value: Any) -> int:
    if type(value) is int:
        return value
    number = _to_number(value)
    if number != int(number):
        raise ValueError
    return int(number)


def _to_number(value: Any) -> Any:
    value = _parsed(value)
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, (int, float)):
        raise TypeError
    return value


def _to_bool(value: Any) -> bool:
    return value if type(value) is bool else bool(_to_number(value))


def _to_str(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _tuple_of(convert: Converter, keep_single: bool = False) -> Converter:
    def to_tuple(value: Any) -> Any:
        value = _parsed(value)
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, (tuple, list, range)):
            return tuple(map(convert, value))
        return convert(value) if keep_single else (convert(value),)

    return to_tuple


def _optional(convert: Converter) -> Converter:
    def to_optional(value: Any) -> Any:
        unset = value is None or (isinstance(value, str) and value == "None")
        return None if unset else convert(value)

    return to_optional


def _one_of(choices: tuple[Any, ...]) -> Converter:
    return lambda value: choices[operator.indexOf(choices, value)]


def to_dtype(value: Any) -> DType:
    """As `numpy.dtype`, but only plain numbers, and None means float32."""
    if value is int or (isinstance(value, str) and value == "int"):
        return np.dtype("int64")  # in a browser too, where NumPy would make it 32 bits
    try:
        dtype = np.dtype("float32" if value is None else value)
    except SyntaxError:  # NumPy parses text with commas as a list of fields
        raise TypeError(f"{value!r} is not a dtype") from None
    if dtype.kind not in "fiub" or dtype.itemsize > 8:
        raise TypeError(f"arrays hold floats, integers or booleans, not {dtype}")
    return dtype.newbyteorder("=") if not dtype.isnative else dtype


def frozen(value: Any) -> Any:
    """For an attribute of any other type: lists become tuples."""
    return tuple(map(frozen, value)) if isinstance(value, list) or type(value) is tuple else value


_CONVERTERS: dict[str, tuple[Converter, str]] = {
    "int": (_to_int, "an integer"),
    "float": (lambda value: float(_to_number(value)), "a number"),
    "Number": (_to_number, "a number"),
    "bool": (_to_bool, "True or False"),
    "str": (_to_str, "a string"),
    "DType": (to_dtype, "a dtype such as 'float32'"),
    "Shape": (_tuple_of(_to_int), "a tuple of integers"),
    "Axes": (_tuple_of(_to_int, keep_single=True), "an integer or a tuple of integers"),
    "Bounds": (_tuple_of(_optional(_to_int)), "a tuple of integers and Nones"),
    "Floats": (_tuple_of(lambda value: float(_to_number(value))), "a tuple of numbers"),
}


@functools.cache
def converter_for(annotation: str) -> tuple[Converter, str]:
    """The converter for an annotation, and what it accepts in words."""
    if annotation.endswith(" | None"):
        convert, words = converter_for(annotation.removesuffix(" | None"))
        return _optional(convert), f"{words}, or None"
    if annotation.startswith("Literal["):
        choices = tuple(ast.literal_eval(annotation.removeprefix("Literal")))
        return _one_of(choices), "one of " + ", ".join(map(repr, choices))
    return _CONVERTERS.get(annotation, (frozen, "hashable"))
