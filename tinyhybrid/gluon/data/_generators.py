"""Random numbers in a worker process, which begins with a copy of every generator.

Left alone, all the copies would give the same numbers, and again in the next epoch. So each
generator gets a seed for each batch, whichever worker makes that batch.
"""

from __future__ import annotations

import contextlib
import gc
import random
import sys
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.assign import overwrite
from ..._core.device import CPU


def _torch() -> Any:
    """PyTorch, if it is in use. GluonCV refuses its version 2, so users hide it behind a dummy."""
    module = sys.modules.get("torch")
    return module if hasattr(module, "Generator") else None


class Generators:
    """The global generators, and those that a dataset, a transform or a module keeps."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[Any, Any, int]] = {}  # generator, first state, its checksum

    def find_new(self) -> bool:
        """Look among all objects that are not frozen. Was there a new generator?"""
        objects, kinds = gc.get_objects(), [np.random.BitGenerator, np.random.RandomState]
        if torch := _torch():  # the collector lists only what holds its generators
            objects += gc.get_referents(*objects)
            kinds += [torch.Generator]
        bases, count = (random.Random, *kinds), len(self._kept)
        wanted = {kind for kind in set(map(type, objects)) if issubclass(kind, bases)}
        wanted = {kind for kind in wanted if not issubclass(kind, random.SystemRandom)}
        for each in objects if wanted else ():
            if type(each) in wanted and id(each) not in self._kept:
                state = _state_of(each)
                self._kept[id(each)] = each, state, zlib.crc32(_as_bytes(state))
        return len(self._kept) > count

    def seed(self, entropy: tuple[int, ...]) -> None:
        # Two that began alike stay alike, as those for an image and for its mask must.
        for generator, _, checksum in self._kept.values():
            _seed(generator, np.random.SeedSequence((*entropy, checksum)))
        ours, numpys, pythons, torchs = np.random.SeedSequence(entropy).generate_state(4).tolist()
        ops.random.seed(ours, CPU)
        np.random.seed(numpys)
        random.seed(pythons)
        if torch := _torch():
            torch.default_generator.manual_seed(torchs)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[None]:
        """Afterwards they are as they were, as though another process had drawn from them."""
        before = [(each, _state_of(each)) for each, _, _ in self._kept.values()]
        counter = ops.random.counter(CPU)
        ours, numpys, pythons = ops.copy(counter), np.random.get_state(False), random.getstate()
        try:
            yield
        finally:
            for generator, state in before:
                _set_state(generator, state)
            overwrite(counter, ours)
            np.random.set_state(numpys)
            random.setstate(pythons)

    def put_back(self) -> None:
        """Leave the generators as they were found, and let go of them."""
        for generator, state, _ in self._kept.values():
            _set_state(generator, state)
        self._kept.clear()


def numpy_checksum() -> int:
    """Of the state of NumPy's global generator. It is the same in every version of Python."""
    return zlib.crc32(_as_bytes(np.random.get_state(legacy=False)))


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state()


def _set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = state
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        generator.set_state(state)


def _as_bytes(state: Any) -> bytes:
    if isinstance(state, dict):
        return b"".join(map(_as_bytes, state.values()))
    return np.asarray(state).tobytes() if hasattr(state, "dtype") else repr(state).encode()


def _seed(generator: Any, seed: np.random.SeedSequence) -> None:
    if isinstance(generator, np.random.BitGenerator):
        generator.state = type(generator)(seed).state
    elif isinstance(generator, np.random.RandomState):
        # Its bit generator is seeded like any other, but it keeps a spare normal number itself.
        generator.set_state({**generator.get_state(legacy=False), "has_gauss": 0})
    elif isinstance(generator, random.Random):
        generator.seed(int(seed.generate_state(1, np.uint64)[0]))
    else:
        generator.manual_seed(int(seed.generate_state(1, np.uint64)[0]))
