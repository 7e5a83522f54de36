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


class State(threading.local):
    """A new thread starts from these defaults."""

    recording: bool = False
    training: bool = False
    device: Device = CPU  # where an operator with no inputs puts its result
    trace: Trace | None = None
    blocks: BlockStack | None = None  # the blocks being called
    origin: Origin | None = None  # set while we work on behalf of an earlier line of user code
    observers: tuple[Observer, ...] = ()


state = State()


@contextmanager
def using(**changes: Any) -> Iterator[None]:
    """Change some fields of `state` for the length of a `with` block."""
    before = {name: getattr(state, name) for name in changes}
    try:
        vars(state).update(changes)
        yield
    finally:
        vars(state).update(before)
