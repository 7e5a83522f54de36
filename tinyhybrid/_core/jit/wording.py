"""Guards in words, for the views."""

from __future__ import annotations

import re
import reprlib
from collections.abc import Iterator
from typing import Any

from ..spec import Spec
from ..tensor import Tensor
from .guards import MISSING, Equal, Guard, LikeArray, LikeContainer, LikeNumpyArray, LikeObject
from .places import OURS
from .version import Version


def guards_of(version: Version) -> list[str]:
    """Those on the user's own names one by one, and then how many more there are."""
    training, recording, _ = version.mode
    guards = version.guards
    roots = [guard for _, guard in (*guards.arguments, *guards.keywords, *guards.others)]
    found = list(dict.fromkeys(_walk(roots, set())))
    shown = [each for each in found if _is_users(each) and _claim(each)]
    lines = ["it is training" if training else "it is predicting"]
    lines += ["it is recorded" if recording else "it is not recorded"]
    lines += dict.fromkeys(f"{_name(each)} {_claim(each)}" for each in shown)
    more = len(found) - len(shown)
    return [*lines, f"{more} more, on layers' settings, parameters, hooks and classes"]


def failure_in_words(guard: Guard, met: Any) -> str:
    """`met` is the cache's brief account of the value."""
    name, claim = _name(guard), _claim(guard)
    if isinstance(guard, LikeArray) and isinstance(met, Spec) and met != guard.spec:
        return f"{name} was {guard.spec}, and became {met}"
    if isinstance(guard, Equal) and not isinstance(met, type):
        return f"{name} was {reprlib.repr(guard.expected)}, and became {reprlib.repr(met)}"
    if guard.expected is MISSING:
        return f"{name} was set" if name.isidentifier() or "." in name else f"{name} changed"
    if isinstance(guard.expected, Tensor) or "_copies" in guard.source:
        return f"parameter {name.partition('._copies')[0].removeprefix('self.')} was replaced"
    return f"{name} changed" + (f": no longer true that it {claim}" if claim else "")


def _walk(guards: list[Guard], seen: set[Guard]) -> Iterator[Guard]:
    for guard in guards:
        if guard not in seen:
            seen.add(guard)
            yield guard
            if isinstance(guard, LikeContainer):
                yield from _walk(guard.items, seen)
            elif isinstance(guard, LikeObject):
                inner = [each for _, each in guard.attributes]
                yield from _walk([*guard.entries, *inner, *filter(None, [guard.contents])], seen)


def _name(guard: Guard) -> str:
    name = re.sub(r"\._children\['(\d+)'\]", r"[\1]", guard.source)
    return re.sub(r"\._(?:children|reg_params)\['(\w+)'\]", r".\1", name).replace(
        "argument", "input"
    )


def _is_users(guard: Guard) -> bool:
    is_ours = str(getattr(guard.expected, "__module__", "")).startswith(OURS)
    name = _name(guard)
    return (
        not (is_ours and callable(guard.expected))
        and "._" not in name
        and not name.startswith(("modes", "_"))
    )


def _claim(guard: Guard) -> str:
    if isinstance(guard, LikeArray):
        return f"is {guard.spec} on {guard.device}"
    if isinstance(guard, LikeNumpyArray):
        return "holds the same numbers"
    if isinstance(guard, LikeContainer):
        return (
            f"has {len(guard.items)} item{'s' * (len(guard.items) != 1)}" if guard.slot >= 0 else ""
        )
    if isinstance(guard, LikeObject):
        return "is the same function" if guard.kind.__name__ == "function" else ""
    if isinstance(guard, Equal):
        return f"is {reprlib.repr(guard.expected)}"
    return ""
