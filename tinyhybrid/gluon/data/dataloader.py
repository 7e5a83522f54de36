"""Batches from a dataset."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._core.errors import ArgumentError
from ..._core.state import state
from ..._host import IN_BROWSER
from ..._mxnet.frontend.checks import count
from ..._mxnet.frontend.context import Context
from ..._mxnet.frontend.data_frames import without_index
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.private_names import DataLoaderNames, _MultiWorkerIter  # noqa: F401
from ._stacking import default_batchify_fn
from .batchify import Stack
from .dataset import _gatherer_of
from .sampler import BatchSampler, _WholeDataset

__all__ = ["DataLoader", "default_batchify_fn", "default_mp_batchify_fn"]
__dir__ = __all__.copy

default_mp_batchify_fn = default_batchify_fn


def __getattr__(name: str) -> Any:
    if name != "ForkingPickler":  # GluonNLP takes it from here. It is slow to import
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from multiprocessing.reduction import ForkingPickler

    return ForkingPickler


class DataLoader(DataLoaderNames):
    """Go through a dataset in batches: `for x, y in DataLoader(dataset, 32, shuffle=True)`.

    Parameters
    ----------
    dataset : Dataset
        Or anything else with a length and items, such as an array.
    batch_size : int
    shuffle : bool
        Use a new random order in each epoch.
    sampler : Sampler
        The order, in place of `shuffle`.
    last_batch : {"keep", "discard", "rollover"}
        What becomes of a short last batch.
    batch_sampler : Sampler
        Gives each batch's list of indices, in place of the four arguments above.
    batchify_fn : callable
        Makes a batch from a list of samples. By default they are stacked.
    num_workers : int
        How many processes prepare batches. None is started if whole batches can be cut straight
        from arrays, which is faster than receiving them. A browser makes the same batches itself.
    prefetch : int
        How many batches the workers may be ahead. By default, two each.
    thread_pool : bool
        Let the workers be threads.
    timeout : float
        How many seconds to wait for a worker's batch before raising an error.
    auto_reload : bool
        Start spawned workers anew for each epoch. Either way they get the dataset as it is then.
    pin_memory, pin_device_id
        Put the batches on `cpu_pinned(pin_device_id)`, which here is ordinary memory.
    try_nopython
        It tuned MXNet's speed, and never changes a batch.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        shuffle: bool = False,
        sampler: Any = None,
        last_batch: str | None = None,
        batch_sampler: Any = None,
        batchify_fn: Callable[[list[Any]], Any] | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        pin_device_id: int = 0,
        prefetch: int | None = None,
        thread_pool: bool = False,
        timeout: float = 120,
        auto_reload: bool = False,
        try_nopython: bool | None = None,
    ) -> None:
        if not hasattr(dataset, "__getitem__"):
            raise ArgumentError(f"a dataset needs items, which a {type(dataset).__name__} lacks")
        dataset = without_index(dataset)
        if batch_sampler is None:
            if batch_size is None:
                raise ArgumentError("a DataLoader needs a batch_size or a batch_sampler")
            if sampler is None:
                sampler = _WholeDataset(dataset, shuffle)
            elif shuffle:
                raise ArgumentError("the sampler sets the order, so shuffle cannot be given too")
            batch_sampler = BatchSampler(sampler, batch_size, last_batch or "keep")
        elif shuffle or any(each is not None for each in (batch_size, sampler, last_batch)):
            raise ArgumentError(
                "with a batch_sampler, leave out batch_size, shuffle, sampler and last_batch"
            )
        if not timeout > 0:
            raise ArgumentError(f"timeout must be a positive number of seconds, not {timeout}")
        self._dataset, self._batch_sampler = dataset, batch_sampler
        self._batchify_fn = default_batchify_fn if batchify_fn is None else batchify_fn
        self._num_workers = count("num_workers", num_workers, least=0)
        prefetch = 2 * self._num_workers if prefetch is None else prefetch
        self._prefetch = count("prefetch", prefetch, least=0)
        self._thread_pool, self._timeout, self._auto_reload = thread_pool, timeout, auto_reload
        self._pinned = Context("cpu_pinned", pin_device_id) if pin_memory else None
        self._idle_workers: list[Any] = []  # kept between epochs if they are slow to start

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        if self._pinned is None:
            return self._batches()
        return (_as_in_context(batch, self._pinned) for batch in self._batches())

    def _batches(self) -> Iterator[Any]:
        load: Any = functools.partial(_load_samples, self._dataset, self._batchify_fn)
        stacks = self._batchify_fn is default_batchify_fn or type(self._batchify_fn) is Stack
        gather = _gatherer_of(self._dataset) if stacks and not state.recording else None
        if gather is not None:
            return (_load_whole(gather, load, indices) for indices in self._batch_sampler)
        if stacks:
            load = _Augmented(self._dataset, load)
        if self._num_workers == 0:
            return (load(indices) for indices in self._batch_sampler)
        from ._workers import load_in_parallel, load_in_place

        return (load_in_place if IN_BROWSER else load_in_parallel)(self, load)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_workers": []}


class _Augmented:
    """Loads whole batches with random transforms, if it can. Workers do it with their own seeds."""

    def __init__(self, dataset: Any, load: Callable[..., Any]) -> None:
        self._dataset, self._load = dataset, load

    @functools.cached_property
    def _gather(self) -> Any:  # found late, so that it is never pickled
        return _gatherer_of(self._dataset, may_draw=True)

    def __call__(self, indices: Any) -> Any:
        if state.recording or self._gather is None:
            return self._load(indices)
        return _load_whole(self._gather, self._load, indices)


def _as_in_context(batch: Any, ctx: Context) -> Any:
    if type(batch) in (list, tuple):
        return type(batch)(_as_in_context(part, ctx) for part in batch)
    if isinstance(batch, dict):
        return {key: _as_in_context(part, ctx) for key, part in batch.items()}
    return batch.as_in_context(ctx) if isinstance(batch, NDArray) else batch


def _load_samples(dataset: Any, batchify: Callable[..., Any], indices: Sequence[Any]) -> Any:
    return batchify([dataset[index] for index in indices])


def _load_whole(gather: Callable[..., Any], load: Callable[..., Any], indices: Any) -> Any:
    if isinstance(indices, (list, range, np.ndarray)):
        array = np.asarray(indices)
        if array.ndim == 1 and array.dtype.kind in "iu":
            return gather(array)
    return load(indices)
