"""Hearing of a block's calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Listener:
    """A forward hook that passes on the inputs. A copy of the block, or a saved one, is silent."""

    def __init__(self, called: Callable[[Any], None] | None) -> None:
        self.called = called

    def __call__(self, block: Any, args: Any, result: Any) -> None:
        if self.called is not None:
            self.called(args)

    def __reduce__(self) -> tuple[Any, ...]:
        return Listener, (None,)
