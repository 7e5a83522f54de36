"""Blocks that are made of a plain function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from ... import ndarray
from ..._core.errors import ArgumentError
from ..block import Block, HybridBlock


def _resolve(function: str | Callable[..., Any]) -> tuple[str, Callable[..., Any]]:
    """A function's name, and the function."""
    if callable(function):
        return getattr(function, "__name__", type(function).__name__), function
    for module in (ndarray, ndarray.np, ndarray.npx):
        if isinstance(function, str) and callable(getattr(module, function, None)):
            return function, getattr(module, function)
    raise ArgumentError(f"{function!r} is neither a function nor the name of an operator")


class Lambda(Block):
    """A function as a block: `Lambda(lambda x: x * 2)`, or an operator's name, `Lambda("tanh")`."""

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._func_name, self._func = _resolve(function)[0], function

    def forward(self, *args: Any) -> Any:
        return _resolve(self._func)[1](*args)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


class HybridLambda(HybridBlock):
    """A function as a hybrid block: `lambda F, x: F.tanh(x)`, `lambda x: x * 2`, or "tanh".

    The function is given `F` if its first parameter is called that, or if it needs one more
    argument than there are inputs.
    """

    def __init__(self, function: str | Callable[..., Any], prefix: str | None = None) -> None:
        super().__init__(prefix)
        self._func_name, self._func = _resolve(function)[0], function
        self._required = _required_parameters(function) if callable(function) else []

    def hybrid_forward(self, F: Any, *args: Any) -> Any:
        wants_module = self._required[:1] == ["F"] or len(self._required) > len(args)
        return _resolve(self._func)[1](*((F, *args) if wants_module else args))

    def _runs_users_code(self) -> bool:
        return callable(self._func)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._func_name})"


def _required_parameters(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions do not tell
        return []
    return [p.name for p in parameters if p.kind < p.VAR_POSITIONAL and p.default is p.empty]
