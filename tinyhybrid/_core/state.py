"""What the running thread is doing: recording, training, tracing, and on which device."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .device import CPU, Device

if TYPE_CHECKING:
    from .observe import Observer
    from .origin import BlockStack, Origin
    from .trace import Trace


class PerThread(threading.local):
    """Settings whose class attributes are the defaults from which every new thread starts."""

    @contextmanager
    def using(self, **changes: Any) -> Iterator[None]:
        """Change some settings for the length of a `with` block."""
        before = {name: getattr(self, name) for name in changes}
        try:
            vars(self).update(changes)
            yield
        finally:
            vars(self).update(before)


class State(PerThread):
    recording: bool = False
    training: bool = False
    device: Device = CPU  # where an operator with no inputs puts its result
    trace: Trace | None = None
    blocks: BlockStack | None = None  # the blocks being called
    origin: Origin | None = None  # set while we work on behalf of an earlier line of user code
    observers: tuple[Observer, ...] = ()
    before_backward: Any = None  # is shown the heads; unlike an observer, it slows no operator


state = State()
using = state.using
