"""The symbols that stand for arrays while a block is being hybridized."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._core.errors import ShapeError
from ..._core.op import Attrs
from ..._core.tensor import Tensor
from ..frontend.array import Array
from ..frontend.handle import Handle
from ..frontend.indexing import get_item
from ..frontend.legacy import NDArray
from ..operators import Operator
from .graph import building_symbols
from .handle import Symbol

_FILLINGS = {"_zeros": 0, "_ones": 1, "_full": None}  # operators, and their values
_call_as_array = Handle._call.__func__  # type: ignore[attr-defined]


class TracedSymbol(Array, Symbol):  # type: ignore[misc]
    """What `hybrid_forward` is given while its block is being hybridized.

    Hybridizing must not change a result, so this symbol acts as an `NDArray` would: it has a
    shape, and `x[0]` is its first row. Asking for its numbers makes the block run eagerly.
    """

    __slots__ = ()
    __hash__ = Handle.__hash__
    asscalar, as_np_ndarray = NDArray.asscalar, NDArray.as_np_ndarray

    _is_symbol = False

    @classmethod
    def _call(
        cls, op: Operator, inputs: Sequence[Any], attrs: Attrs, name: str | None = None
    ) -> Any:
        try:
            return _call_as_array(cls, op, inputs, attrs, name)
        except ShapeError:
            sized = [_sized_among(each, inputs) for each in inputs]
            if all(new is old for new, old in zip(sized, inputs, strict=True)):
                raise
        return _call_as_array(cls, op, sized, attrs, name)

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


def unsized_filling(tensor: Tensor) -> float | None:
    """The value of an array that was traced as `zeros((0, 8))` or the like, and else None.

    MXNet's symbols have no shapes, so its programs write 0 for a size that is to be inferred, as in
    `begin_state(batch_size=0)`. Here that makes an empty array, which gets its size when used.
    """
    node: Any = tensor.node
    if tensor.data is not None or node is None or node.op.name not in _FILLINGS:
        return None
    return node.attrs.get("value", _FILLINGS[node.op.name]) if tensor.shape.count(0) == 1 else None


def _sized_among(x: Any, inputs: Sequence[Any]) -> Any:
    """An unsized `x`, in the shape of another input that agrees with the rest of its own."""
    if x is None or (value := unsized_filling(x._tensor)) is None:
        return x
    shape = x._tensor.shape
    for other in (each for each in inputs if each is not None and each._tensor.spec.known):
        pairs = zip(shape, other._tensor.shape, strict=False)
        if other.ndim == len(shape) and all(b and a in (0, b) for a, b in pairs):
            return other.zeros_like(dtype=x.dtype) + value
    return x


def is_free(value: Any) -> bool:
    """Is this a symbol that was built by hand, rather than one that stands for an array?"""
    return isinstance(value, Symbol) and not isinstance(value, TracedSymbol)


def symbol_kind(inputs: list[Any]) -> type[Handle]:
    """The class that a function of `mx.sym` returns."""
    for each in inputs:
        if each is not None:
            return type(each)
    return Symbol if building_symbols() else TracedSymbol
