"""All that the views know of how `hybridize()` keeps and reuses its graphs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any

from ..._core.errors import TraceError, UnknownShapeError
from ..._core.jit import rehearse
from ..._core.jit.version import Version
from ..._core.jit.wording import failure_in_words, guards_of
from ..._core.state import state
from ..._core.trace import Trace
from ...gluon import Block, _naming
from .failure import Failure, Source, failure_of, source_of
from .nests import map_arrays

#: The attributes of a block that hold compiled code.
CACHES = ("_jit", "_runner")
#: The blocks of these modules do nothing that a graph cannot.
_GLUON = Block.__module__.rpartition(".")[0]
_COMPILABLE = tuple(f"{_GLUON}.{name}" for name in ("nn", "loss", "model_zoo.vision"))


@dataclass
class Execution:
    """How a hybridized block runs: `compiled` while its `guards` hold, or else eagerly.

    `failed` is the guard that last made it trace again. If it is eager, `reason` and `source` say
    why, and where. With `for_now` that is about its latest call, and a later one may be compiled.
    """

    compiled: bool
    guards: list[str] = field(default_factory=list)
    failed: str = ""
    reason: str = ""
    source: Source | None = None
    for_now: bool = False


def execution_of(subject: Any, why_eager: Failure | None) -> Execution | None:
    """What its latest call did. Before the first, what the view's own trace foretells."""
    if not is_hybridized(subject):
        return None
    jit = subject._jit
    failed, version = why_retraced(subject), jit.latest
    if version is not None and _was_given_a_symbol(version):  # that only builds a graph
        others = [each for kept in jit.versions.values() for each in kept[::-1]]
        failed, version = "", next(filterfalse(_was_given_a_symbol, others[::-1]), None)
    if why_eager is not None and why_eager.node == "loss":
        why_eager = None
    if version is None and jit.waiting is not None:
        seen, needed = jit.waiting
        if seen >= needed:
            return Execution(False, [], failed, "its trace raised an error", for_now=True)
        if (version := jit.put_off) is None:
            reason = f"such a call has come {seen} of the {needed:.0f} times that repay compiling"
            return Execution(False, [], failed, reason, for_now=True)
    if why_eager is not None and (version is None or version.for_now):
        return Execution(False, [], failed, why_eager.message, why_eager.source)
    if version is None:
        return Execution(True)
    if version.reason:
        reason, source = _in_plain_words(version), source_of(version.origin)
        return Execution(False, [], failed, reason, source, version.for_now)
    return Execution(True, guards_of(version), failed)


def _was_given_a_symbol(version: Version) -> bool:
    guards = [*version.guards.arguments, *version.guards.keywords]
    return any(getattr(type(guard.expected), "_is_symbol", False) for _, guard in guards)


def is_hybridized(block: Any) -> bool:
    """A block, or a function that `func.jit` made."""
    return getattr(block, "_jit", None) is not None


def latest_trace(block: Any) -> Any:
    """What the latest call used, if it was compiled. It can be compared, and held weakly."""
    version = block._jit.latest if is_hybridized(block) else None
    return version if version is not None and version.run is not None else None


def why_retraced(block: Any) -> str:
    """The guard that failed last, if any has. A parameter's getting its shape is no news."""
    failure = block._jit.last_failure
    is_news = failure and not failure[0].source.endswith("._deferred_init")
    return failure_in_words(*failure) if is_news else ""


def start_afresh(own: dict[str, Any]) -> None:
    """Give the attributes of a twin no compiled code."""
    own.update({name: None for name in CACHES if name in own})


def is_built_in(roots: Sequence[Block]) -> bool:
    """Can only our own layers run, with no function or hook of anyone else's among them?"""
    return all(
        type(block).__module__.startswith(_COMPILABLE)
        and not block._forward_pre_hooks
        and not any(map(_is_function, vars(block).values()))
        for root in roots
        for _, block in _naming.walk(root)
    )


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, (Block, type))


def why_eager(subject: Any, inputs: Any, keywords: Any, loss: Any, labels: Any) -> Failure | None:
    """Trace the call as `hybridize()` would, which changes nothing. Why is it not compiled?

    The `node` of the answer is "loss" if the network alone could be.
    """
    version = Version(_call, (subject, inputs, keywords, loss, labels), {}, watched=True)
    if not version.reason:
        return None
    if loss is not None and (own := why_eager(subject, inputs, keywords, None, ())):
        return own
    failure = failure_of(version.error or TraceError(version.reason), "loss" * (loss is not None))
    failure.message, failure.source = _in_plain_words(version), source_of(version.origin)
    return failure


def reads_values(subject: Any, inputs: Any, keywords: Any, loss: Any, labels: Any) -> bool:
    """Does the code need the numbers in its arrays? `why_eager` stops at the first obstacle."""
    trace = Trace(device=state.device)

    def call() -> tuple[()]:
        given = map_arrays(
            lambda x: x._wrap(trace.input(x._tensor.spec)), (inputs, keywords, labels)
        )
        rehearse(_call, (subject, *given[:2], loss, given[2]), {})
        return ()

    try:
        trace.run(call)
    except Exception:
        return True
    return False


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
