"""Looking changes nothing: scopes that put back whatever running a model disturbs."""

from __future__ import annotations

import inspect
import random as python_random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ..._core.assign import overwrite
from ..._core.device import Device
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from ..._frontend.modes import modes
from ..._ops import random
from ...gluon import Block, _naming
from ...gluon._watch import Watchers, first_call_lock


def copied(tensor: Tensor, device: Device | None = None) -> Tensor:
    """The same numbers in storage of their own, with no history."""
    return from_numpy(tensor.numpy().copy(), device or tensor.device)


def draws_so_far(device: Device) -> int:
    """The random state of a device."""
    return int(random.counter(device).numpy()[0])


def rewind(device: Device, draws: int) -> None:
    """Make a device draw the same numbers again. Use it inside `aside`."""
    overwrite(random.counter(device), from_numpy(np.array([draws], np.int64), device))


@contextmanager
def aside() -> Iterator[None]:
    """Work outside the user's tape, trace and blocks, and then put the random state back."""
    fresh = using(recording=False, trace=None, blocks=None, origin=None, observers=())
    with first_call_lock, random.draw_lock, fresh, modes.using(hybridizing=None):
        counters = {device: draws_so_far(device) for device in random._counters}
        others = np.random.get_state(), python_random.getstate(), random._default_seed
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            np.random.set_state(others[0])
            python_random.setstate(others[1])
            random._default_seed = others[2]
            for device in list(random._counters):
                first = random._first_count(random._default_seed, device)
                rewind(device, counters.get(device, int(first.numpy()[0])))


@contextmanager
def borrowed(*subjects: Any) -> Iterator[None]:
    """Use blocks freely: afterwards they and their parameters have their old attributes again.

    Meanwhile they are initialised and not hybridized, and their forward hooks are silent.
    Values that are overwritten in place are not restored: run on copies, as `Run` does.
    """
    roots = [block for each in subjects for block in _blocks_behind(each)]
    blocks = {id(block): block for root in roots for _, block in _naming.walk(root)}
    parameters = {id(p): p for root in roots for *_, p in _naming.named_parameters(root)}
    with aside():
        owners = [*blocks.values(), *parameters.values()]
        containers = [vars(owner) for owner in owners]
        containers += [
            value for own in containers for value in own.values() if type(value) in (list, dict)
        ]
        containers += [own for b in blocks.values() for own in (b._children, b._naming.params)]
        saved = [(each, each[:] if isinstance(each, list) else dict(each)) for each in containers]
        try:
            for owner in owners:
                vars(owner)["_watchers"] = Watchers()  # so that no cached trace goes stale
            for block in blocks.values():
                vars(block).update(_traces=None, _forward_hooks=[])
            yield
        finally:
            for container, content in saved:
                _refill(container, content)


def _blocks_behind(subject: Any) -> list[Block]:
    """A block itself, or those that a function or a method refers to."""
    found = [subject, getattr(subject, "__self__", None)]
    if inspect.isfunction(subject):
        with suppress(ValueError):  # a variable that it closes over is not set yet
            outer = inspect.getclosurevars(subject)
            found += [*outer.nonlocals.values(), *outer.globals.values()]
    return [each for each in found if isinstance(each, Block)]


@contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _refill(container: Any, content: Any) -> None:
    if isinstance(container, list):
        container[:] = content
        return
    for key in [key for key in container if key not in content]:
        del container[key]
    for key, value in content.items():
        if key not in container or container[key] is not value:
            container[key] = value
