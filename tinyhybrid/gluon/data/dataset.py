"""Datasets: numbered samples.

Any dataset gives one sample at a time. One that is backed by arrays can also give a whole batch
in a single step, which is much faster, and `DataLoader` uses that whenever the result is the same.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._core.device import CPU
from ..._core.errors import ArgumentError, Error
from ..._core.spec import Spec
from ..._core.tensor import Tensor
from ..._files.atomic import PathLike, expand
from ..._files.progress import tracked
from ..._mxnet.frontend import checks
from ..._mxnet.frontend.data_frames import check_same_order, without_index
from ..._mxnet.frontend.legacy import NDArray
from ..._mxnet.frontend.modes import modes
from ...recordio import MXIndexedRecordIO
from ._stacking import as_batch, draws_of, on_batch, takes_batches
from .sampler import FilterSampler, Sampler

__all__ = ["ArrayDataset", "Dataset", "RecordFileDataset", "SimpleDataset"]
__dir__ = __all__.copy

#: From an array of indices to what stacking those samples would give.
_Gather = Callable[[Any], Any]


class _InvalidError(Error, ValueError, AssertionError):
    """Data that does not fit together. (MXNet raises an AssertionError.)"""


class Dataset:
    """The base class of datasets. Define `__getitem__` and `__len__`."""

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def transform(self, fn: Callable[..., Any], lazy: bool = True) -> Dataset:
        """A dataset of `fn(*sample)`: computed at each access, or unless `lazy`, once and now."""
        return _Transformed(self, fn, first_only=False)._settled(lazy)

    def transform_first(self, fn: Callable[[Any], Any], lazy: bool = True) -> Dataset:
        """As `transform`, but `fn` changes only the first part of a sample, and not its label."""
        return _Transformed(self, fn, first_only=True)._settled(lazy)

    def filter(self, fn: Callable[[Any], Any]) -> Dataset:
        """The samples for which `fn(sample)` is true."""
        return self.sample(FilterSampler(fn, self))

    def sample(self, sampler: Sampler) -> Dataset:
        """The samples that `sampler` picks, in its order."""
        if not isinstance(sampler, Sampler):
            raise ArgumentError(f"sample needs a Sampler, not {type(sampler).__name__}")
        return _Subset(self, list(sampler))

    def take(self, count: int | None) -> Dataset:
        """The first `count` samples, or with None all of them."""
        end = None if count is None else checks.count("count", count, least=0)
        return _Subset(self, range(len(self))[:end])

    def shard(self, num_shards: int, index: int) -> Dataset:
        """One of `num_shards` consecutive parts, whose lengths differ by at most one."""
        num_shards, index = checks.count("num_shards", num_shards), checks.count("index", index, 0)
        if index >= num_shards:
            raise _InvalidError(f"there is no shard {index} among {num_shards}")
        size, longer = divmod(len(self), num_shards)
        start = size * index + min(index, longer)
        return _Subset(self, range(start, start + size + (index < longer)))

    def _gatherer(self, may_draw: bool) -> _Gather | None:
        """A way to get a whole batch at once, if there is one."""
        return None


def _gatherer_of(data: Any, may_draw: bool = False) -> _Gather | None:
    """A way to get a whole batch from an array or a dataset, if there is one.

    Only one part of a pipeline `may_draw` random numbers: two would take turns at each sample.
    """
    if isinstance(data, Dataset):
        owner: Any = next(each for each in type(data).__mro__ if "_gatherer" in vars(each))
        overridden = type(data).__getitem__ is not owner.__getitem__
        return None if overridden else data._gatherer(may_draw)
    if type(data) in (np.ndarray, np.memmap) and data.dtype.kind in "fiub":
        return lambda indices: as_batch(np.asarray(data[indices]))
    if isinstance(data, NDArray) and data.stype == "default" and data.context.device_type == "cpu":
        values = data._tensor.numpy()
        if values.ndim == 1 and type(data) is NDArray:  # its elements have the shape (1,)
            values = values[:, None]
        return lambda indices: as_batch(values.take(indices, 0), data)
    if isinstance(data, (list, range)) and set(map(type, data)) in ({int}, {float}):
        return _gatherer_of(np.array(data))
    return None


def _item(data: Any, index: Any) -> Any:
    """`data[index]`, with a short cut for the usual case of one row of an array."""
    if type(index) is int and isinstance(data, NDArray):
        tensor = data._tensor
        shape, dtype, stype = tensor.spec
        plain = stype == "default" and tensor.node is None and tensor.data is not None
        if plain and len(shape) > 1 and 0 <= index < shape[0]:
            spec = Spec(shape[1:], dtype)
            row = tensor.device.backend.view(tensor.data, index * spec.size, spec)
            return data._wrap(Tensor(spec, tensor.device, row, tensor.written))
    return data[index]


class SimpleDataset(Dataset):
    """A list, an array, or the rows of a pandas object, as a dataset."""

    def __init__(self, data: Any) -> None:
        self._data = without_index(data)

    def __getitem__(self, idx: Any) -> Any:
        return _item(self._data, idx)

    def __len__(self) -> int:
        return len(self._data)

    def _gatherer(self, may_draw: bool) -> _Gather | None:
        return _gatherer_of(self._data)


class ArrayDataset(Dataset):
    """Arrays, lists or datasets of one length, side by side: sample `i` is `(x[i], y[i], ...)`.

    The rows of a pandas Series or DataFrame count by position, whatever its index is.
    """

    def __init__(self, *args: Any) -> None:
        _common_length(args)
        check_same_order(args)
        # A vector's samples are plain numbers, so that a batch of them is a vector too.
        self._data = [
            each.asnumpy() if self._is_vector(each) else without_index(each) for each in args
        ]

    @staticmethod
    def _is_vector(data: Any) -> bool:
        follows_mode = type(data) is NDArray or (modes.np_array and isinstance(data, NDArray))
        return follows_mode and data.ndim == 1

    def __getitem__(self, idx: Any) -> Any:
        parts = [_item(each, idx) for each in self._data]
        return parts[0] if len(parts) == 1 else tuple(parts)

    def __len__(self) -> int:
        return _common_length(self._data)  # lists may have grown

    def _gatherer(self, may_draw: bool) -> _Gather | None:
        return _side_by_side(self._data)


def _common_length(columns: Sequence[Any]) -> int:
    lengths = [len(each) for each in columns]
    if len(set(lengths)) != 1:
        raise _InvalidError(f"ArrayDataset needs arrays of one length, not of {lengths}")
    return lengths[0]


def _side_by_side(columns: Sequence[Any]) -> _Gather | None:
    gatherers: list[Any] = list(map(_gatherer_of, columns))
    if None in gatherers:
        return None
    return gatherers[0] if len(columns) == 1 else lambda at: [each(at) for each in gatherers]


class RecordFileDataset(Dataset):
    """The records of a `.rec` file, as bytes. Its `.idx` file must lie beside it."""

    def __init__(self, filename: PathLike) -> None:
        self.filename = expand(filename)
        self.idx_file = os.path.splitext(self.filename)[0] + ".idx"
        self._records = MXIndexedRecordIO(self.idx_file, self.filename, "r")

    def __getitem__(self, idx: Any) -> Any:
        return self._records.read_idx(self._records.keys[idx])

    def __len__(self) -> int:
        return len(self._records.keys)


class _Derived(Dataset):
    """A dataset that is made from another."""

    def __iter__(self) -> Iterator[Any]:
        # Python's default would take an IndexError in a transform for the end of the data.
        return (self[index] for index in range(len(self)))


class _Subset(_Derived):
    def __init__(self, data: Dataset, indices: Sequence[int]) -> None:
        self._data, self._indices = data, indices

    def __getitem__(self, idx: Any) -> Any:
        if isinstance(idx, slice):
            return _Subset(self._data, self._indices[idx])
        return self._data[self._indices[idx]]

    def __len__(self) -> int:
        return len(self._indices)

    def _gatherer(self, may_draw: bool) -> _Gather | None:
        gather, indices = _gatherer_of(self._data, may_draw), np.asarray(self._indices)
        if gather is None or indices.dtype.kind not in "iu" or indices.ndim != 1:
            return None
        return lambda positions: gather(indices[positions])


class _Transformed(_Derived):
    def __init__(self, data: Dataset, fn: Callable[..., Any], first_only: bool) -> None:
        if not callable(fn) or (isinstance(fn, type) and hasattr(fn, "forward")):
            raise ArgumentError(
                f"a transform must be a function or a block, not {fn!r:.80}",
                hint="Write ToTensor(), with parentheses, and join several with Compose([...]).",
            )
        self._data, self._fn, self._first_only = data, fn, first_only

    def _settled(self, lazy: bool) -> Dataset:
        if lazy:
            return self
        return SimpleDataset([self[i] for i in tracked(range(len(self)), "Transforming")])

    def __getitem__(self, idx: Any) -> Any:
        sample = self._data[idx]
        if not isinstance(sample, tuple):
            return self._fn(sample)
        if self._first_only and len(sample) > 1:
            return (self._fn(sample[0]), *sample[1:])
        return self._fn(*sample)

    def __len__(self) -> int:
        return len(self._data)

    def _gatherer(self, may_draw: bool) -> _Gather | None:
        fn, gather = self._fn, _gatherer_of(self._data)
        if gather is None or not len(self) or not takes_batches(fn):
            return None
        sample = self._data[0]
        has_label = isinstance(sample, tuple) and self._first_only
        image = sample[0] if has_label else sample
        if not isinstance(image, NDArray) or image.ndim != 3:
            return None
        if draws_of(fn) and not (may_draw and image._tensor.device is CPU):
            return None

        def transformed(indices: Any) -> Any:
            batch = gather(indices)
            return [on_batch(fn, batch[0]), *batch[1:]] if has_label else on_batch(fn, batch)

        return transformed
