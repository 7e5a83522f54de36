"""Following a block as it is called, at a small and bounded cost to each call."""

from __future__ import annotations

import time
import weakref
from typing import TYPE_CHECKING, Any

from ..._core.state import state
from ..._core.tree import flatten
from ..._frontend.handle import Handle
from .._drawing.text import shape_text
from .._network.capture import capture
from .._network.listener import Listener
from .._network.look import copied
from .._network.values import Values

if TYPE_CHECKING:
    from .view import GraphReport

_PAUSE, _SHARE = 0.25, 0.025  # at least this many seconds between updates; at most this share


class Follower:
    """A forward hook. It notes each call, and redraws only when it has earned the time."""

    def __init__(self, report: GraphReport, block: Any) -> None:
        self.colour = "value"
        self._report, self._block = report, block
        self._drawn = self._last = _describe(report._model.inputs, report._model.training)
        self._traces: weakref.WeakSet[Any] = weakref.WeakSet()
        self._trace = self._latest_trace()
        self._due = 0.0
        for hook in list(block._forward_hooks):  # running a cell again must not add to the cost
            owner = isinstance(hook, Listener) and getattr(hook.called, "__self__", None)
            if isinstance(owner, Follower):
                owner.detach()
        self._hook = block.register_forward_hook(Listener(self.called))

    def detach(self) -> None:
        self._hook.detach()

    def _latest_trace(self) -> Any:
        latest = getattr(getattr(self._block, "_traces", None), "latest", None)
        if latest is not None:
            self._traces.add(latest)
        return latest

    def called(self, args: Any) -> None:
        traces = self._block._traces
        if (traces and traces.latest) is self._trace and time.perf_counter() < self._due:
            return
        arrays = flatten(args, Handle)[0]
        if state.trace is not None or not arrays or any(x._tensor.data is None for x in arrays):
            return
        call, known = _describe(args, state.training), len(self._traces)
        trace, reason = self._latest_trace(), ""
        if len(self._traces) > known and self._trace is not None:
            reason = self._trace.stale or _difference(self._last, call) or "it was hybridized again"
            self._report.retraces.append(reason)
        self._last, self._trace = call, trace
        start = time.perf_counter()
        if not reason and start < self._due:
            return
        if reason or call != self._drawn:
            self._redraw(args, call)
        else:
            self._recolour(args)
        spent = time.perf_counter() - start
        self._due = max(self._due, start) + max(_PAUSE, spent / _SHARE)

    def _redraw(self, args: Any, call: Any) -> None:
        self._report._load(capture(self._block, args))
        self._drawn = call
        if self._report._widget is not None:
            self._report._widget._redraw()

    def _recolour(self, args: Any) -> None:
        report, model = self._report, self._report._model
        for position, array in enumerate(flatten(args, Handle)[0]):
            model.arguments[position] = copied(array._tensor)
        model.no_values, report._values = "", Values(model)
        if report._widget is not None:
            colours = report._on_colours(self.colour)
            report._widget._push("colours", {"colour": self.colour, "numbers": colours})


def _describe(args: Any, training: bool) -> tuple[Any, ...]:
    arrays = flatten(args, Handle)[0]
    return [(array._tensor.spec, array._tensor.device) for array in arrays], training


def _difference(before: Any, after: Any) -> str:
    """Such as `batch 32 → 7`."""
    if not before[0]:
        return ""
    changes = []
    if len(before[0]) != len(after[0]):
        changes.append(f"inputs {len(before[0])} → {len(after[0])}")
    for (old, old_device), (new, new_device) in zip(before[0], after[0], strict=False):
        if old.shape != new.shape and old.ndim == new.ndim and old.shape[1:] == new.shape[1:]:
            changes.append(f"batch {old.shape[0]} → {new.shape[0]}")
        elif old.shape != new.shape:
            changes.append(f"shape {shape_text(old.shape)} → {shape_text(new.shape)}")
        pairs = (old.dtype, new.dtype), (old_device, new_device)
        changes += [f"{first} → {second}" for first, second in pairs if first != second]
    if before[1] != after[1]:
        changes.append("predicting → training" if after[1] else "training → predicting")
    return ", ".join(dict.fromkeys(changes))
