"""What the running thread is doing: recording, training, tracing, and on which device."""

from __future__ import annotations

import io
import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from .device import CPU, Device

if TYPE_CHECKING:
    from .observe import Observer
    from .origin import BlockStack, Origin
    from .trace import Trace


class Scope(io.IOBase):
    """Changes some settings for the length of a `with` block, and restores them even on Ctrl-C.

    Python delivers Ctrl-C as a function starts, so an `__exit__` in Python could be cut short
    before its first line. That of a file is in C and just calls `close`, which is in C here too.
    """

    closed = True  # or dropping it would call `close` once more

    def __init__(self, settings: PerThread, changes: dict[str, Any]) -> None:
        self._settings, self._changes = settings, changes
        self._outer: list[dict[str, Any]] = []  # several, if it is entered inside itself

    def __enter__(self) -> Any:
        now = self._settings.__dict__
        change = now.update
        self._outer.append({name: now[name] for name in self._changes})
        # In Python, this would be `lambda: change(self._outer.pop())`.
        self.close = partial(next, map(change, iter(self._outer.pop, None)))  # type: ignore[method-assign]
        try:
            change(self._changes)
        except BaseException:
            self.close()
            raise


class PerThread(threading.local):
    """Settings whose class attributes are the defaults from which every new thread starts."""

    def __init__(self) -> None:
        """Fill `__dict__`, so that a reader in a hurry looks its thread up only once."""
        vars(self).update({k: v for k, v in vars(type(self)).items() if not k.startswith("_")})

    def using(self, **changes: Any) -> Scope:
        """Change some settings for the length of a `with` block."""
        return Scope(self, changes)


class State(PerThread):
    recording: bool = False
    training: bool = False
    device: Device = CPU  # where an operator with no inputs puts its result
    trace: Trace | None = None
    blocks: BlockStack | None = None  # the blocks being called
    origin: Origin | None = None  # set while we work on behalf of an earlier line of user code
    observers: tuple[Observer, ...] = ()
    before_backward: Any = None  # is shown the heads; unlike an observer, it slows no operator
    watch: Any = None  # while `jit` traces: it is told of whatever a graph could not repeat
    patient: bool = False  # inside a `jit` that runs eagerly for now, others are slow to compile


state = State()
using = state.using
#: Further switches, of the layers above, that traced code may read. `jit` guards them.
SETTINGS: list[PerThread] = []
