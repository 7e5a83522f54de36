"""Keeping Python's garbage collector out of the way while a graph is built."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def without_collecting(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """So many new objects would set off searches of the whole heap, and graphs have no cycles."""

    @functools.wraps(function)
    def paused(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if not gc.isenabled():
            return function(*args, **kwargs)
        try:
            gc.disable()
            return function(*args, **kwargs)
        finally:
            gc.enable()

    return paused
