"""Dealing a dataset out to the ranks of a job."""

from __future__ import annotations

from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.carried import Carried
from ..._mxnet.frontend.checks import count, one_of
from ..._parallel import ranks
from .sampler import Sampler


class ShardSampler(Sampler):
    """One rank's share of the indices below `length`. All shares are equally long.

    The indices are dealt out like cards, so the ranks' first batches together are the first
    batch that a single process would get, and so on.

    Parameters
    ----------
    num_parts, part_index : int
        The number of shares, and which one this is. By default, those of the MPI job.
    shuffle : bool
        Use a new order for each epoch. It follows from `seed` and `epoch`, so the ranks agree.
    remainder : {"discard", "pad"}
        If the shares do not come out even: leave out the last few indices, or repeat the first.

    Attributes
    ----------
    epoch : int
        How many passes have begun. `mx.random.set_state` brings it back.
    """

    epoch = Carried(0, attrgetter("_length", "_parts", "_part", "_seed", "_shuffle"))

    def __init__(
        self,
        length: int,
        num_parts: int | None = None,
        part_index: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        remainder: str = "discard",
    ) -> None:
        one_of("remainder", remainder, "discard", "pad")
        if num_parts is None and part_index is None:
            world = ranks.join()
            num_parts, part_index = world.size, world.rank
        self._length, self._seed = count("length", length, least=0), count("seed", seed, least=0)
        self._parts = count("num_parts", num_parts)
        self._part = count("part_index", part_index, least=0)
        if self._part >= self._parts:
            raise ArgumentError(f"part_index must be below {num_parts}, not {part_index}")
        self._shuffle, self._pad = shuffle, remainder == "pad"
        if length and not len(self):
            raise ArgumentError(f"{length} samples are too few for {num_parts} parts")

    def __iter__(self) -> Iterator[int]:
        order = np.arange(self._length)
        if self._shuffle:
            np.random.default_rng([self._seed, count("epoch", self.epoch, least=0)]).shuffle(order)
        self.epoch += 1
        return iter(np.resize(order, len(self) * self._parts)[self._part :: self._parts].tolist())

    def __len__(self) -> int:
        share, rest = divmod(self._length, self._parts)
        return share + (self._pad and rest > 0)
