"""The NumPy-mode switches. They matter only where no array decides: see `set_np`."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable
from typing import Any

from ._core.errors import ArgumentError, UnsupportedError
from ._mxnet.frontend.modes import modes

__all__ = [
    "getenv",
    "is_np_array",
    "is_np_default_dtype",
    "is_np_shape",
    "makedirs",
    "np_array",
    "np_shape",
    "reset_np",
    "set_np",
    "set_np_shape",
    "setenv",
    "use_np",
    "use_np_array",
    "use_np_shape",
]
__dir__ = __all__.copy


def set_np(shape: bool = True, array: bool = True, dtype: bool = False) -> None:
    """Choose NumPy's conventions, in this thread, for what no input array can decide.

    With `array`, data loaders and fresh parameters give `mx.np` arrays and not `mx.nd` ones.
    With `shape`, a size that is not known yet is reported as -1 and not as 0.
    """
    if array and not shape:
        raise ArgumentError("NumPy arrays need NumPy shapes, so array=True needs shape=True")
    if dtype:
        raise UnsupportedError(
            "the default dtype is always float32", hint="Pass dtype='float64' where you need it."
        )
    modes.np_shape, modes.np_array = bool(shape), bool(array)


def reset_np() -> None:
    """Undo `set_np`."""
    set_np(shape=False, array=False)


def set_np_shape(active: bool) -> bool:
    """Report unknown sizes as -1, or as 0. Returns the setting from before."""
    before = modes.np_shape
    set_np(active, modes.np_array)
    return before


def is_np_array() -> bool:
    """Are new arrays those of `mx.np`, where no input decides?"""
    return modes.np_array


def is_np_shape() -> bool:
    """Is an unknown size reported as -1?"""
    return modes.np_shape


def is_np_default_dtype() -> bool:
    """Is the default dtype float64, as in NumPy? It never is."""
    return False


def np_array(active: bool = True) -> Any:
    """Set `is_np_array` for the length of a `with` block."""
    return modes.using(np_array=bool(active))


def np_shape(active: bool = True) -> Any:
    """Set `is_np_shape` for the length of a `with` block."""
    return modes.using(np_shape=bool(active))


def use_np(func: Any) -> Any:
    """Decorate a function, or every method of a class, to run as after `set_np()`."""
    return _decorate(func, np_shape=True, np_array=True)


def use_np_array(func: Any) -> Any:
    """Decorate a function, or every method of a class, to run inside `np_array()`."""
    return _decorate(func, np_array=True)


def use_np_shape(func: Any) -> Any:
    """Decorate a function, or every method of a class, to run inside `np_shape()`."""
    return _decorate(func, np_shape=True)


def _decorate(target: Any, **settings: bool) -> Any:
    if not callable(target):
        raise ArgumentError(f"only a function or a class can be decorated, not {target!r}")
    if not inspect.isclass(target):
        return _with_settings(target, settings)
    # Inherited methods are left alone, except the two through which the rest are reached.
    for name in {*vars(target), "__init__", "__call__"}:
        member = inspect.getattr_static(target, name, None)
        if inspect.isfunction(member):
            setattr(target, name, _with_settings(member, settings))
        elif isinstance(member, property) and member.fget:
            setattr(target, name, member.getter(_with_settings(member.fget, settings)))
        elif isinstance(member, (staticmethod, classmethod)):
            setattr(target, name, type(member)(_with_settings(member.__func__, settings)))
    return target


def _with_settings(function: Callable[..., Any], settings: dict[str, bool]) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with modes.using(**settings):
            return function(*args, **kwargs)

    return wrapper


def makedirs(d: str | os.PathLike[str]) -> None:
    """Make a folder and its parents, unless they exist."""
    os.makedirs(d, exist_ok=True)


def getenv(name: str) -> str | None:
    """The value of an environment variable, or None."""
    return os.environ.get(name)


def setenv(name: str, value: str | None) -> None:
    """Set an environment variable. None removes it."""
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
