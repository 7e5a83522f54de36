"""What all iterators share: batches, and the descriptions of their arrays."""

from __future__ import annotations

from collections import namedtuple
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._mxnet.frontend.checks import count


class DataDesc(namedtuple("DataDesc", ["name", "shape"])):
    """An input's (name, shape), with its `dtype` and `layout` as further attributes."""

    dtype: Any
    layout: str

    def __new__(cls, name: str, shape: Any, dtype: Any = np.float32, layout: str = "NCHW") -> Any:
        self = super().__new__(cls, name, shape)
        self.dtype, self.layout = dtype, layout
        return self

    def __repr__(self) -> str:
        return f"DataDesc[{self.name},{self.shape},{self.dtype},{self.layout}]"

    @staticmethod
    def get_batch_axis(layout: str | None) -> int:
        """Where the N is in a layout such as "TNC": 0 for None, and -1 if it has none."""
        return 0 if layout is None else layout.find("N")

    @staticmethod
    def get_list(shapes: Any, types: Any) -> list[DataDesc]:
        """Descriptions from (name, shape) pairs and, unless None, (name, dtype) pairs."""
        dtypes = dict(types or ())
        return [DataDesc(name, shape, dtypes.get(name, np.float32)) for name, shape in shapes]


class DataBatch:
    """Lists of `data` and `label` arrays, in which `pad` samples only fill up the batch."""

    def __init__(
        self,
        data: Any,
        label: Any = None,
        pad: int | None = None,
        index: Any = None,
        bucket_key: Any = None,
        provide_data: Any = None,
        provide_label: Any = None,
    ) -> None:
        for name, arrays in (("data", data), ("label", label)):
            if not isinstance(arrays, (list, tuple, type(None))):
                raise ArgumentError(f"{name} must be a list of arrays, not {type(arrays).__name__}")
        self.data, self.label, self.pad, self.index = data, label, pad, index
        self.bucket_key = bucket_key
        self.provide_data, self.provide_label = provide_data, provide_label

    def __str__(self) -> str:
        data, label = (
            [x.shape for x in each] if each else None for each in (self.data, self.label)
        )
        return f"{type(self).__name__}: data shapes: {data} label shapes: {label}"


class DataIter:
    """The base class of iterators. Define `next`, or else `iter_next` and the `get` methods."""

    def __init__(self, batch_size: int = 0) -> None:
        self.batch_size = batch_size

    def __iter__(self) -> DataIter:
        return self

    def __next__(self) -> DataBatch:
        return self.next()

    def next(self) -> DataBatch:
        """The next batch. After the last, this raises StopIteration until `reset` is called."""
        if not self.iter_next():
            raise StopIteration
        return DataBatch(self.getdata(), self.getlabel(), self.getpad(), self.getindex())

    def reset(self) -> None:
        """Begin a new epoch."""

    def iter_next(self) -> bool:
        """Move to the next batch, and say whether there is one."""
        raise NotImplementedError(f"{type(self).__name__} must define next or iter_next")

    def getdata(self) -> Any:
        """The current batch's list of data arrays."""

    def getlabel(self) -> Any:
        """The current batch's list of label arrays."""

    def getpad(self) -> Any:
        """How many samples of the current batch only fill it up."""

    def getindex(self) -> Any:
        """The numbers of the current batch's samples, if they are known."""


class FileIter(DataIter):
    """One of those that MXNet wrote in C++. Its `getdata` and `getlabel` give a single array."""

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return DataBatch([self.getdata()], [self.getlabel()], self.getpad(), self.getindex())


def share_of(total: int, num_parts: int, part_index: int) -> range:
    """The samples of one among several readers."""
    parts, part = count("num_parts", num_parts), count("part_index", part_index, least=0)
    if part >= parts or total < parts:
        raise ArgumentError(f"{total} sample(s) in {parts} part(s) have no part number {part}")
    return range(total * part // parts, total * (part + 1) // parts)


class ResizeIter(DataIter):
    """Exactly `size` batches an epoch from another iterator, which starts again when it ends."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.cur = 0
        self.current_batch: Any = None
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label
        self.default_bucket_key = getattr(data_iter, "default_bucket_key", None)

    def reset(self) -> None:
        self.cur = 0
        if self.reset_internal:
            self.data_iter.reset()

    def iter_next(self) -> bool:
        if self.cur >= self.size:
            return False
        self.cur += 1
        try:
            self.current_batch = next(self.data_iter)
        except StopIteration:
            self.data_iter.reset()
            self.current_batch = next(self.data_iter)
        return True

    def next(self) -> DataBatch:
        if not self.iter_next():
            raise StopIteration
        return self.current_batch

    def getdata(self) -> Any:
        return self.current_batch.data

    def getlabel(self) -> Any:
        return self.current_batch.label

    def getpad(self) -> Any:
        return self.current_batch.pad

    def getindex(self) -> Any:
        return self.current_batch.index
