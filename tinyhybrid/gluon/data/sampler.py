"""The order in which samples are visited."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from operator import attrgetter, length_hint
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError
from ..._files.progress import tracked
from ..._mxnet.frontend.carried import Carried
from ..._mxnet.frontend.checks import count, one_of
from ..._mxnet.frontend.data_frames import without_index

__all__ = [
    "BatchSampler",
    "FilterSampler",
    "IntervalSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
]
__dir__ = __all__.copy


class Sampler:
    """The base class of samplers. Define `__iter__`, which gives indices, and `__len__`."""

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")

    def __len__(self) -> int:
        raise _NoLength(f"{type(self).__name__} must define __len__")


class _NoLength(NotImplementedError, TypeError):
    """`list(x)` asks for a length first, and carries on without one only after a TypeError."""


class SequentialSampler(Sampler):
    """`length` indices in order, from `start`."""

    def __init__(self, length: int, start: int = 0) -> None:
        self._length, self._start = count("length", length, least=0), count("start", start, least=0)

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._start, self._start + self._length))

    def __len__(self) -> int:
        return self._length


class RandomSampler(Sampler):
    """The indices below `length`, in a new order each time. `numpy.random.seed` fixes it."""

    def __init__(self, length: int) -> None:
        self._length = count("length", length, least=0)

    def __iter__(self) -> Iterator[int]:
        return iter(np.random.permutation(self._length).tolist())

    def __len__(self) -> int:
        return self._length


class _WholeDataset(Sampler):
    """Every sample that the dataset has when an epoch begins."""

    def __init__(self, dataset: Any, shuffle: bool) -> None:
        self._dataset, self._order = dataset, RandomSampler if shuffle else SequentialSampler

    def __iter__(self) -> Iterator[int]:
        return iter(self._order(len(self)))

    def __len__(self) -> int:
        return len(self._dataset)


class FilterSampler(Sampler):
    """The indices of the samples of `dataset` for which `fn(sample)` is true."""

    def __init__(self, fn: Callable[[Any], Any], dataset: Any) -> None:
        dataset = without_index(dataset)
        indices = tracked(range(len(dataset)), "Filtering")
        self._indices = [index for index in indices if fn(dataset[index])]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)


class IntervalSampler(Sampler):
    """0, interval, 2 * interval and so on; then, with `rollover`, the same from 1, from 2, ..."""

    def __init__(self, length: int, interval: int, rollover: bool = True) -> None:
        length, interval = count("length", length, least=0), count("interval", interval)
        if interval > length:
            raise ArgumentError(f"the interval {interval} is more than the length {length}")
        self._runs = [range(i, length, interval) for i in range(interval if rollover else 1)]

    def __iter__(self) -> Iterator[int]:
        return itertools.chain(*self._runs)

    def __len__(self) -> int:
        return sum(map(len, self._runs))


class BatchSampler(Sampler):
    """Lists of `batch_size` indices from another sampler.

    `last_batch` says what becomes of a short last one: "keep" it, "discard" it, or let it
    "rollover" to the start of the next epoch.
    """

    _left_over = Carried((), attrgetter("_last_batch", "_batch_size", "_length"))

    def __init__(self, sampler: Any, batch_size: int, last_batch: str = "keep") -> None:
        self._sampler = sampler
        self._last_batch = one_of("last_batch", last_batch, "keep", "discard", "rollover")
        self._batch_size = count("batch_size", batch_size)
        self._length = length_hint(sampler) if last_batch == "rollover" else 0  # to know it by

    def __iter__(self) -> Iterator[list[Any]]:
        indices, self._left_over = itertools.chain(self._left_over, self._sampler), []
        while batch := list(itertools.islice(indices, self._batch_size)):
            if len(batch) == self._batch_size or self._last_batch == "keep":
                yield batch
            elif self._last_batch == "rollover":
                self._left_over = batch

    def __len__(self) -> int:
        full, rest = divmod(len(self._left_over) + len(self._sampler), self._batch_size)
        return full + (rest > 0 and self._last_batch == "keep")
