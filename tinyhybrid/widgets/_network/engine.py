"""All that the views know of how `hybridize()` keeps and reuses its graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

from ..._core.errors import TraceError, UnknownShapeError
from ..._core.trace import Trace
from ..._frontend.modes import modes
from ...gluon import Block, HybridBlock, _naming
from ...gluon._symbolic import traced_kind
from ...gluon._trace_cache import Traced
from ...gluon._watch import Watchers, first_call_lock
from .._drawing.text import shape_text
from .failure import Failure, Source, failure_of

#: The attributes of blocks and parameters that hold compiled code, or what it depends on.
CACHES = ("_traces", "_watchers", "_runner")
#: Held by whichever thread is tracing a block, or giving a parameter its first values.
tracing_lock = first_call_lock


@dataclass
class Execution:
    """How a hybridized block runs: `compiled` while its `guards` hold, or else eagerly.

    `failed` is the guard that last made it trace again. If it is eager, `reason` and `source` say
    why, and where.
    """

    compiled: bool
    guards: list[str] = field(default_factory=list)
    failed: str = ""
    reason: str = ""
    source: Source | None = None


def execution_of(block: Any, why_eager: Failure | None) -> Execution | None:
    """None unless the block is hybridized. `why_eager` is what the view's own trace found."""
    if not is_hybridized(block):
        return None
    if why_eager is not None:
        return Execution(False, reason=why_eager.message, source=why_eager.source)
    entries = list(block._traces._entries.items())
    guards = [_guards(key) for key, _ in entries]
    latest = next((i for i, (_, e) in enumerate(entries) if e is block._traces.latest), None)
    if latest is None:
        return Execution(True)
    earlier = guards[latest - 1] if latest else []
    failed = next((each for each in earlier if each not in guards[latest]), "")
    return Execution(True, guards[latest], entries[latest][1].stale or failed)


def _guards(key: Any) -> list[str]:
    _, training, recording, *arrays = key
    return [
        *[
            f"input {number} is {shape_text(spec.shape)} {spec.dtype} on {device}"
            for number, (_, spec, device) in enumerate(arrays)
        ],
        "it is training" if training else "it is predicting",
        "it is recorded" if recording else "it is not recorded",
        "the other arguments, and the attributes of its blocks, are unchanged",
    ]


def is_hybridized(block: Any) -> bool:
    return getattr(block, "_traces", None) is not None


def latest_trace(block: Any) -> Any:
    """What the latest call used, if it was compiled. It can be compared, and held weakly."""
    return block._traces.latest if is_hybridized(block) else None


def why_replaced(trace: Any) -> str:
    """What changed in the block after this trace was made, if anything did."""
    return trace.stale


def start_afresh(own: dict[str, Any]) -> None:
    """Give the attributes of a twin no compiled code, and no ties to the original's."""
    own["_watchers"] = Watchers()
    own.update({name: None for name in ("_traces", "_runner") if name in own})


def hybridizing(active: bool) -> AbstractContextManager[Any]:
    """Should code behave as it does while `hybridize()` traces it?"""
    return modes.using(hybridizing=Traced() if active else None)


def takes_symbols(subject: Any) -> bool:
    """Is it in Gluon 1's style, whose code gets Symbols once it is hybridized?"""
    return isinstance(subject, HybridBlock) and type(subject).forward is HybridBlock.forward


def symbolic_kind(subject: Any, array: Any) -> Any:
    """The class of the arrays that `subject` gets while it is being hybridized."""
    return traced_kind(subject, array) if isinstance(subject, HybridBlock) else type(array)


def why_eager(
    subject: Any, arrays: Sequence[Any], call: Callable[[list[Any]], Any]
) -> Failure | None:
    """Trace `call` as `hybridize()` would. Why can it not be compiled, if it cannot?"""
    try:
        with Trace(device=arrays[0]._tensor.device) as trace, hybridizing(True):
            call([symbolic_kind(subject, x)._wrap(trace.input(x._tensor.spec)) for x in arrays])
    except Exception as error:
        failure = failure_of(error, "")
        if type(error) is TraceError and "symbolic" in error.message:
            failure.message = "its code reads a value"
        elif isinstance(error, UnknownShapeError):
            failure.message = "its code reads a shape that depends on the data"
        return failure
    return None


def mode_switch(roots: Sequence[Block]) -> Callable[[bool], None]:
    """Hybridize these twins. The result turns that off and on, and keeps what was compiled."""
    for root in roots:
        root.hybridize()
    caches = [(b, vars(b).get("_traces")) for root in roots for _, b in _naming.walk(root)]

    def switch(hybridized: bool) -> None:
        for block, cache in caches:
            vars(block)["_traces"] = cache if hybridized else None

    return switch
