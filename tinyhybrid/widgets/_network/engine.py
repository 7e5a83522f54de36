"""All that the views know of how `hybridize()` keeps and reuses its graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._core.errors import TraceError, UnknownShapeError
from ..._core.jit.version import Version
from ..._core.jit.wording import failure_in_words, guards_of
from ...gluon import Block, _naming
from .failure import Failure, Source, failure_of, source_of

#: The attributes of a block that hold compiled code.
CACHES = ("_jit", "_runner")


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
    """What its latest call did. Before the first, what the view's own trace says that it will do."""
    if not is_hybridized(block):
        return None
    jit = block._jit
    failed, version = why_retraced(block), jit.latest or jit.put_off
    if version is None and jit.waiting is not None:
        seen, needed = jit.waiting
        reason = (
            f"a call like the latest has come {seen} of the {needed} times that repay compiling"
        )
        return Execution(False, failed=failed, reason=reason)
    if version is None:
        source = why_eager and why_eager.source
        return Execution(
            not why_eager, reason=why_eager.message if why_eager else "", source=source
        )
    if version.reason:
        return Execution(False, [], failed, _in_plain_words(version), source_of(version.origin))
    return Execution(True, guards_of(version), failed)


def is_hybridized(block: Any) -> bool:
    return getattr(block, "_jit", None) is not None


def latest_trace(block: Any) -> Any:
    """What the latest call used, if it was compiled. It can be compared, and held weakly."""
    version = block._jit.latest if is_hybridized(block) else None
    return version if version is not None and version.run is not None else None


def why_retraced(block: Any) -> str:
    """The guard that failed last, if any has."""
    return failure_in_words(*block._jit.last_failure) if block._jit.last_failure else ""


def start_afresh(own: dict[str, Any]) -> None:
    """Give the attributes of a twin no compiled code."""
    own.update({name: None for name in CACHES if name in own})


def why_eager(subject: Any, inputs: Any, keywords: Any, loss: Any, labels: Any) -> Failure | None:
    """Trace the call as `hybridize()` would, which changes nothing. Why is it not compiled?"""
    version = Version(_call, (subject, inputs, keywords, loss, labels), {}, watched=True)
    if not version.reason:
        return None
    failure = failure_of(version.error or TraceError(version.reason), "")
    failure.message, failure.source = _in_plain_words(version), source_of(version.origin)
    return failure


def _call(self: Any, inputs: Any, keywords: Any, loss: Any, labels: Any) -> Any:
    result = self(*inputs, **keywords)
    return result if loss is None else loss(result, *labels)


def _in_plain_words(version: Version) -> str:
    if isinstance(version.error, UnknownShapeError):
        return "its code reads a shape that depends on the data"
    reads = type(version.error) is TraceError and "values" in version.reason
    return "its code reads a value" if reads else version.reason


def mode_switch(roots: Sequence[Block]) -> Callable[[bool], None]:
    """Hybridize these twins. The result turns that off and on, and keeps what was compiled."""
    for root in roots:
        root.hybridize()
    caches = [(b, vars(b).get("_jit")) for root in roots for _, b in _naming.walk(root)]

    def switch(hybridized: bool) -> None:
        for block, cache in caches:
            vars(block)["_jit"] = cache if hybridized else None

    return switch
