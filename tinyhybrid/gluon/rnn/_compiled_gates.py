"""The gates of an LSTM or a GRU cell are a dozen tiny operators, so even eager cells fuse them."""

from __future__ import annotations

import weakref
from typing import Any

from ... import ndarray
from ..._core.jit import Jit
from ..._core.state import state

_of_cell: weakref.WeakKeyDictionary[Any, Jit] = weakref.WeakKeyDictionary()


def _gates(cell: Any, i2h: Any, h2h: Any, *states: Any) -> list[Any]:
    return cell._advance(ndarray, i2h, h2h, list(states))


def advance(cell: Any, F: Any, i2h: Any, h2h: Any, states: list[Any]) -> list[Any]:
    """`cell._advance`, compiled once the same kind of step has come twice."""
    by_name = type(cell._activation) is type(cell._recurrent_activation) is str
    is_eager = F is ndarray and state.trace is None
    if not is_eager or state.observers or cell._gates == 1 or not by_name:
        return cell._advance(F, i2h, h2h, states)
    jit = _of_cell.get(cell) or _of_cell.setdefault(cell, Jit(_gates, patience=2))
    return jit.call((cell, i2h, h2h, *states), {})
