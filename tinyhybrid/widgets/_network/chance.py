"""Random generators of a view's own, in place of NumPy's and Python's.

Those have no lock that a view could hold, and a cell may be drawing from them on another thread.
So they are never rewound. Instead, while a view runs the user's code, their names lead that one
thread to copies.
"""

from __future__ import annotations

import copy
import random
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_NUMPY: Any = np.random.rand.__self__  # type: ignore[attr-defined]
_PYTHON: Any = random.random.__self__  # type: ignore[attr-defined]
#: NumPy's functions that use its global generator, but are not methods of it.
_UNBOUND = {np.random.seed: "seed", np.random.ranf: "random", np.random.sample: "random"}
_METHODS = type(np.random.rand), type(random.random), type(random.seed), type(np.random.seed)

#: The states of some generators. The others are as they are outside.
Chance = dict[Any, Any]
_this_thread = threading.local()


def present_chance(lasting: bool) -> Chance:
    """With `lasting`, it also holds after the code outside has drawn more numbers."""
    scope = getattr(_this_thread, "scope", None)
    found = scope.states() if scope else {}
    for generator in (_NUMPY, _PYTHON) if lasting else ():
        if generator not in found:
            found[generator] = _state_of(generator)
    return found


def has_drawn() -> bool:
    """Has a private generator been used since it was last set?"""
    return bool(_this_thread.scope.copies)


def restore_chance(chance: Chance) -> None:
    """Only private generators are ever set back."""
    if (scope := getattr(_this_thread, "scope", None)) is not None:
        scope.start, scope.copies = chance, {}


@contextmanager
def private_generators(modules: Iterable[str] = ()) -> Iterator[None]:
    """Also for the generators, and the functions of them, that these modules have names for."""
    outer = getattr(_this_thread, "scope", None)
    known = outer.modules if outer else set()
    names = {"numpy.random", "random", "__main__", *modules} - known
    swaps = [
        (space, name, value, stand_in)
        for space in [vars(sys.modules[each]) for each in names if each in sys.modules]
        for name, value in list(space.items())
        if (stand_in := diverted(value)) is not None
    ]
    try:
        _this_thread.scope = _Scope(names | known, present_chance(False))
        for space, name, _, stand_in in swaps:
            space[name] = stand_in
        yield
    finally:
        _this_thread.scope = outer
        for space, name, value, stand_in in swaps:
            if space.get(name) is stand_in:
                space[name] = value


class _Scope:
    """A generator is copied only when it is first used."""

    def __init__(self, modules: set[str], start: Chance) -> None:
        self.modules, self.start = modules, start
        self.copies: dict[Any, Any] = {}

    def states(self) -> Chance:
        return self.start | {generator: _state_of(own) for generator, own in self.copies.items()}

    def copy_of(self, generator: Any) -> Any:
        if generator not in self.copies:
            own = self.copies[generator] = copy.deepcopy(generator)
            if generator in self.start:
                _set_state(own, self.start[generator])
        return self.copies[generator]


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if type(generator) is random.Random else generator.get_state(False)


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        (generator.setstate if type(generator) is random.Random else generator.set_state)(state)


def _own(generator: Any) -> Any:
    scope = getattr(_this_thread, "scope", None)
    return scope.copy_of(generator) if scope else generator


class _Diverted:
    """Stands for a generator. On other threads, and ever after, it is that very generator."""

    __module__ = np.random.__name__  # by which `jit` knows a generator

    def __init__(self, generator: Any) -> None:
        self.generator = generator

    def __getattribute__(self, name: str) -> Any:
        return getattr(_own(object.__getattribute__(self, "generator")), name)


def diverted(value: Any) -> Any:
    """What to put in place of a generator, or of a function of one. None for anything else."""
    if type(value) in GENERATORS and value is not _PYTHON:
        return _Diverted(value)
    if type(value) not in _METHODS:
        return None
    generator = _NUMPY if value in _UNBOUND else getattr(value, "__self__", None)
    if type(generator) not in GENERATORS:
        return None
    name = _UNBOUND.get(value, value.__name__)

    def draw(*args: Any, **kwargs: Any) -> Any:
        return getattr(_own(generator), name)(*args, **kwargs)

    draw.__module__ = _Diverted.__module__
    return draw
