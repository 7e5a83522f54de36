"""Looking changes nothing: the scopes in which a view runs a model."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..._core.assign import overwrite
from ..._core.device import Device
from ..._core.jit import tracing_lock
from ..._core.ops import random
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from .._turns import between_steps
from .chance import Chance, present_chance, private_generators, restore_chance
from .twins import Twins, copied

__all__ = ["aside", "borrowed", "copied", "draws_so_far", "quietly", "rewind"]


class _Draws(int):
    """A device's counter, which brings along the states of NumPy's and Python's generators."""

    chance: Chance


def draws_so_far(device: Device, lasting: bool = False) -> int:
    """The random state. With `lasting`, it still serves after this `aside` has ended."""
    draws = _Draws(random.counter(device).numpy()[0])
    draws.chance = present_chance(lasting)
    return draws


def rewind(device: Device, draws: int) -> None:
    """Draw the same numbers again, from every generator. Use it inside `aside`."""
    overwrite(random.counter(device), from_numpy(np.array([int(draws)], np.int64), device))
    if isinstance(draws, _Draws):
        restore_chance(draws.chance)


@contextmanager
def aside(modules: Iterable[str] = ()) -> Iterator[None]:
    """Work outside the user's tape, trace and blocks, and with random numbers of our own.

    Our own counters are put back afterwards. No other thread can notice, since every draw takes
    the lock that is held here. `modules` are those whose generators `private_generators` diverts.
    """
    fresh = using(
        recording=False, trace=None, blocks=None, origin=None, observers=(), before_backward=None
    )
    with between_steps(), tracing_lock(), random.draw_lock, fresh:
        counters = {device: int(draws_so_far(device)) for device in random._counters}
        seed = random._default_seed
        try:
            with np.errstate(all="ignore"), private_generators(modules):
                yield
        finally:
            random._default_seed = seed
            for device in list(random._counters):
                first = random._first_count(seed, device)
                rewind(device, counters.get(device, int(first.numpy()[0])))


@contextmanager
def borrowed(*subjects: Any, weights: Mapping[Tensor, Tensor] | None = None) -> Iterator[Twins]:
    """Call blocks freely: the calls go to their twins, which are not hybridized."""
    twins = Twins(weights)
    with aside():
        for each in subjects:
            twins.twin_of(each)
        with private_generators(twins.modules), twins.active():
            yield twins


@contextmanager
def quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
