"""The gates of an LSTM or a GRU cell are a dozen tiny operators, so even eager cells fuse them."""

from __future__ import annotations

import weakref
from typing import Any

from ... import ndarray
from ..._core.jit import Jit
from ..._core.state import state

_of_cell: weakref.WeakKeyDictionary[Any, Jit] = weakref.WeakKeyDictionary()


def _gates(cell: Any, i2h: Any, h2h: Any, biases: Any, *states: Any) -> list[Any]:
    if biases:
        i2h, h2h = i2h + biases[0], h2h + biases[1]
    return cell._advance(ndarray, i2h, h2h, list(states))


def compiled_gates(cell: Any, F: Any) -> Jit | None:
    """`_gates`, if this step may use it. It compiles once the same kind of step has come twice."""
    by_name = type(cell._activation) is type(cell._recurrent_activation) is str
    is_eager = F is ndarray and state.trace is None
    if not is_eager or state.observers or cell._gates == 1 or not by_name:
        return None
    return _of_cell.get(cell) or _of_cell.setdefault(cell, Jit(_gates, patience=2))
