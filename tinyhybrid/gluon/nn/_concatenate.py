"""Blocks whose children run side by side."""

from __future__ import annotations

import numbers
from typing import Any

from ... import ndarray
from ..._core.errors import ArgumentError
from ..block import HybridBlock
from ._containers import HybridSequential, Sequential, Stack


class _SideBySide(Stack):
    def __init__(self, axis: int = -1, prefix: str | None = None, params: Any = None) -> None:
        super().__init__(prefix, params)
        if not isinstance(axis, numbers.Integral):
            hint = "Give it its children with .add(layer, ...)."
            raise ArgumentError(f"axis must be an integer, not a {type(axis).__name__}", hint)
        self.axis: int = int(axis)

    def _chain(self, x: Any, *others: Any) -> Any:
        F: Any = ndarray  # its functions take every kind of array, and symbols
        return F.concat(*[block(x, *others) for block in self], dim=self.axis)

    def _empty_twin(self) -> Stack:
        return type(self)(self.axis)


class Concatenate(_SideBySide, Sequential):
    """Give every child the same input, and join their outputs along `axis`."""


class HybridConcatenate(_SideBySide, HybridSequential):
    """A `Concatenate` that `hybridize()` compiles as one graph."""


class Identity(HybridBlock):
    """Return the input: the shortcut among the branches of a `Concatenate`."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x
