"""The handle of a function that runs before or after each call of a block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class HookHandle:
    """Returned when a hook is registered. `detach()`, or the end of a `with` block, removes it."""

    def __init__(self, hooks: list[Callable[..., Any]], hook: Callable[..., Any]) -> None:
        hooks.append(hook)
        self._pending = [(hooks, hook)]

    def detach(self) -> None:
        """Remove the hook. Doing so again changes nothing."""
        while self._pending:
            hooks, hook = self._pending.pop()
            hooks.remove(hook)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.detach()
