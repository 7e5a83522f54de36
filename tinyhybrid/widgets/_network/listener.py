"""Hearing of a block's calls, without a hook: `jit` guards those, and would trace again."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

#: Is given the block, the inputs and the keywords. What it returns, if anything, gets the result.
Listener = Callable[[Any, Any, Any], Any]


class _Listeners:
    """A block's `_listener`. That of a copy of the block, or of a saved one, is silent."""

    def __init__(self, *listeners: Listener) -> None:
        self.listeners = listeners

    def __call__(self, block: Any, args: Any, keywords: Any) -> Any:
        waiting = [ended for each in self.listeners if (ended := each(block, args, keywords))]
        return partial(_tell, waiting) if waiting else None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Listeners, ()


def _tell(waiting: list[Callable[[Any], None]], result: Any) -> None:
    for ended in waiting:
        ended(result)


def listeners_of(block: Any) -> tuple[Listener, ...]:
    return block._listener.listeners if block._listener else ()


def listen(block: Any, listener: Listener) -> None:
    vars(block)["_listener"] = _Listeners(*listeners_of(block), listener)


def stop_listening(block: Any, listener: Listener) -> None:
    if others := [each for each in listeners_of(block) if each != listener]:
        vars(block)["_listener"] = _Listeners(*others)
    else:
        vars(block).pop("_listener", None)
