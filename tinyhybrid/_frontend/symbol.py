"""Symbols: handles around symbolic tensors."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .array import Array
from .handle import Handle
from .indexing import get_item
from .legacy import LegacyDialect
from .modes import modes


class Symbol(LegacyDialect):
    """A result that has not been computed: a place in a graph."""

    __slots__ = ()
    __hash__ = Handle.__hash__

    def __repr__(self) -> str:
        node: Any = self._tensor.node
        return f"<Symbol {getattr(node, 'name', '') or self._tensor.spec}>"


class TracedSymbol(Symbol, Array):
    """What `hybrid_forward` is given while its block is being hybridized.

    Hybridizing must not change a result, so this symbol acts as an `NDArray` would: it has a
    shape, and `x[0]` is its first row. Asking for its numbers makes the block run eagerly.
    """

    __slots__ = ()
    __hash__ = Handle.__hash__
    _call = classmethod(Handle._call.__func__)  # type: ignore[assignment, attr-defined]

    def __getitem__(self, index: Any) -> Any:
        return get_item(self, index, legacy=True)

    def __iter__(self) -> Iterator[Any]:
        return Array.__iter__(self)

    def asscalar(self) -> Any:
        return self._only_element()


def symbol_kind(inputs: list[Any]) -> type[Handle]:
    """The class that a function of `mx.sym` returns."""
    for each in inputs:
        if each is not None:
            return type(each)
    return Symbol if modes.hybridizing is None else TracedSymbol
