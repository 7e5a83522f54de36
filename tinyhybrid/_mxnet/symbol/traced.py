"""The symbols that stand for arrays while a block is being hybridized."""

from __future__ import annotations

from typing import Any

from ..frontend.array import Array
from ..frontend.handle import Handle
from ..frontend.indexing import get_item
from ..frontend.legacy import NDArray
from .graph import building_symbols
from .handle import Symbol


class TracedSymbol(Array, Symbol):  # type: ignore[misc]
    """What `hybrid_forward` is given while its block is being hybridized.

    Hybridizing must not change a result, so this symbol acts as an `NDArray` would: it has a
    shape, and `x[0]` is its first row. Asking for its numbers makes the block run eagerly.
    """

    __slots__ = ()
    __hash__ = Handle.__hash__
    _call: Any = classmethod(Handle._call.__func__)  # type: ignore[attr-defined]
    asscalar, as_np_ndarray = NDArray.asscalar, NDArray.as_np_ndarray

    _is_symbol = False

    @classmethod
    def _kind_with_values(cls) -> type[NDArray]:
        return NDArray

    def as_nd_ndarray(self) -> Any:
        return self

    def __getattr__(self, name: str) -> Any:
        if name == "_tensor" or not hasattr(NDArray, name):
            raise AttributeError(f"an array has no attribute {name!r}")
        return getattr(NDArray._wrap(self._tensor), name)

    def __getitem__(self, index: Any) -> Any:
        return get_item(self, index, legacy=True)

    def __repr__(self) -> str:
        return f"<Symbol {getattr(self._tensor.node, 'name', '') or self._tensor.spec}>"


def is_free(value: Any) -> bool:
    """Is this a symbol that was built by hand, rather than one that stands for an array?"""
    return isinstance(value, Symbol) and not isinstance(value, TracedSymbol)


def symbol_kind(inputs: list[Any]) -> type[Handle]:
    """The class that a function of `mx.sym` returns."""
    for each in inputs:
        if each is not None:
            return type(each)
    return Symbol if building_symbols() else TracedSymbol
