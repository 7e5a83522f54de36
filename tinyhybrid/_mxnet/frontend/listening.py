"""Hearing of each operator that a program calls, with its time, but not of those inside it.

An observer is told only that an operator has ended. So for as long as anyone listens, each
operator's `run` is wrapped, and that costs nothing at other times.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..._core.observe import Observer
from ..._core.op import Op, as_tuple
from ..._core.sparse import RULES
from ..._core.state import state, using
from ..._core.tensor import PRIMITIVES, Tensor
from ..operators import OPERATORS

_listeners: set[Listener] = set()
_wrapped: list[tuple[dict[str, Any], str, Any]] = []  # a table, a key, and what it held before
_lock = threading.Lock()


class Listener(Observer):
    """Between `start` and `stop`, `ran` hears of this thread's operators."""

    wants_values = True
    is_inside = False  # an operator

    def ran(
        self, op: Op, inputs: Sequence[Tensor], attrs: Any, outputs: Any, began: float, ended: float
    ) -> None:
        raise NotImplementedError

    def around(self, op: Op) -> Any:
        """The scope in which an operator runs."""
        return using()

    def start(self) -> None:
        with _lock:
            if not _listeners:
                _wrap_all()
            _listeners.add(self)
        state.observers = (*[each for each in state.observers if each is not self], self)

    def stop(self) -> None:
        state.observers = tuple(each for each in state.observers if each is not self)
        with _lock:
            _listeners.discard(self)
            while _wrapped and not _listeners:
                table, key, old = _wrapped.pop()
                table.update({key: old}) if old else table.pop(key, None)


def _wrap_all() -> None:
    for op in {*OPERATORS.values(), *PRIMITIVES.values()}:
        _wrapped.append((vars(op), "run", vars(op).get("run")))
        vars(op)["run"] = partial(_run, op, op.run)
    for name, rule in RULES.items():
        _wrapped.append((RULES, name, rule))
        RULES[name] = partial(_run_on_sparse, rule)


def _run(op: Op, run: Any, inputs: Any, attrs: Any, device: Any) -> Any:
    return _heard(op, inputs, attrs, partial(run, inputs, attrs, device))


def _run_on_sparse(rule: Any, op: Op, /, *inputs: Tensor, **attrs: Any) -> Any:
    return _heard(op, inputs, attrs, partial(rule, op, *inputs, **attrs))


def _heard(op: Op, inputs: Any, attrs: Any, work: Callable[[], Any]) -> Any:
    listener: Any = next((x for x in state.observers if x in _listeners and not x.is_inside), None)
    if listener is None:
        return work()
    try:
        listener.is_inside = True
        with listener.around(op):
            began = time.perf_counter()
            result = _heard(op, inputs, attrs, work)  # there may be other listeners
            if result is not None:  # a sparse rule may decline
                for output in (outputs := as_tuple(result))[:1]:
                    output.device.backend.synchronize()
                listener.ran(op, inputs, attrs, outputs, began, time.perf_counter())
        return result
    finally:
        listener.is_inside = False
