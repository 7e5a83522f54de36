"""The gates of an LSTM or a GRU cell are a dozen tiny operators, so even eager cells fuse them."""

from __future__ import annotations

import weakref
from typing import Any

from ... import ndarray
from ..._core.state import state
from .._hybrid import HybridBlock

_of_cell: weakref.WeakKeyDictionary[Any, _Gates] = weakref.WeakKeyDictionary()


class _Gates(HybridBlock):
    def __init__(self, cell: Any) -> None:
        super().__init__(prefix="")
        self._cell = weakref.ref(cell)
        self.known: set[Any] = set()  # the kinds of step that have run
        self.hybridize()

    def hybrid_forward(self, F: Any, i2h: Any, h2h: Any, *states: Any) -> Any:
        return self._cell()._advance(F, i2h, h2h, list(states))  # type: ignore[union-attr]


def advance(cell: Any, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
    """`cell._advance`. The first step of each kind runs as it is written, and raises any error."""
    by_name = type(cell._activation) is type(cell._recurrent_activation) is str
    if F is not ndarray or state.observers or cell._gates == 1 or not by_name:
        return cell._advance(F, i2h, h2h, states)
    gates = _of_cell.get(cell) or _of_cell.setdefault(cell, _Gates(cell))
    kind = tuple([(x._tensor.spec, x._tensor.device) for x in (i2h, *states)])
    if kind in gates.known:
        return gates(i2h, h2h, *states)
    results = cell._advance(F, i2h, h2h, states)
    if len(gates.known) < 8:  # batches of ever new sizes would spend their time compiling
        gates.known.add(kind)
    return results
