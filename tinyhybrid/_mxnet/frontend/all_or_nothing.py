"""Two ways to keep a change of many arrays from being left half made."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.assign import overwrite
from ..._core.sparse import convert, is_sparse
from ..._core.state import using
from .handle import Handle


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Make Ctrl-C wait for the end of the block. For writes that are prepared, and cannot fail."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield  # no KeyboardInterrupt can be raised here
        return
    pressed: list[Any] = []
    try:
        signal.signal(signal.SIGINT, lambda *arguments: pressed.append(arguments))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if pressed:
            handler(*pressed[0])


@contextmanager
def undone_on_error(things: list[Any], also: Sequence[Callable[[], Any]]) -> Iterator[None]:
    """If the block raises, put back these arrays, lists and dicts, and all that they hold.

    For a user's code, which may fail anywhere. It costs a copy of every array.
    The functions in `also` put back anything else.
    """
    undos: dict[int, Callable[[], Any]] = {}
    with using(recording=False, observers=()):
        _remember(things, undos)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        with uninterrupted(), using(recording=False, observers=()):
            for undo in *undos.values(), *also:
                undo()
        raise


def _remember(thing: Any, undos: dict[int, Callable[[], Any]]) -> None:
    if id(thing) in undos:
        return
    if isinstance(thing, Handle):
        tensor = thing._tensor
        old = convert(tensor, stype=tensor.spec.stype) if is_sparse(tensor) else ops.copy(tensor)
        undos[id(thing)] = partial(overwrite, tensor, old)
    elif isinstance(thing, np.ndarray) and thing.flags.writeable:
        undos[id(thing)] = partial(np.copyto, thing, thing.copy())
    elif isinstance(thing, (list, dict)):
        undos[id(thing)] = partial(_refill, thing, thing.copy())
    if isinstance(thing, (list, tuple, dict)):
        for each in thing.values() if isinstance(thing, dict) else thing:
            _remember(each, undos)


def _refill(container: Any, old: Any) -> None:
    container.clear()
    (container.update if isinstance(container, dict) else container.extend)(old)
