"""Hearing of a block's calls."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Listener:
    """A forward hook that passes on the inputs, or with `everything` all that it is given.

    As a block's `_listener` it hears of a call before it begins, and gets the keywords.
    A copy of the block, or a saved one, is silent.
    """

    def __init__(self, called: Callable[..., None] | None, everything: bool = False) -> None:
        self.called, self._everything = called, everything

    def __call__(self, block: Any, args: Any, keywords_or_result: Any) -> None:
        if self.called is not None:
            self.called(*(block, args, keywords_or_result) if self._everything else (args,))

    def __reduce__(self) -> tuple[Any, ...]:
        return Listener, (None,)
