"""MXNet's older way to go through data in batches. `gluon.data.DataLoader` is the newer one."""

from __future__ import annotations

import math
from collections import namedtuple
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ._core.device import CPU
from ._core.errors import ArgumentError, ShapeError
from ._core.ops.sparse import read_rows
from ._core.spec import FLOAT32
from ._core.tensor import from_numpy
from ._files.atomic import PathLike
from ._files.labels import check_fit_float32
from ._files.table_numbers import read_samples
from ._mxnet.frontend.carried import Carried
from ._mxnet.frontend.checks import count, one_of
from ._mxnet.frontend.convert import tensor_from
from ._mxnet.frontend.frames import by_position, check_same_order
from ._mxnet.frontend.legacy import NDArray

__all__ = ["CSVIter", "DataBatch", "DataDesc", "DataIter", "NDArrayIter", "ResizeIter"]
__dir__ = __all__.copy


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


def _named(arrays: Any, name: str) -> dict[str, Any]:
    if isinstance(arrays, Mapping):
        return {key: arrays[key] for key in sorted(arrays)}
    listed = [] if arrays is None else arrays if isinstance(arrays, (list, tuple)) else [arrays]
    return {name if len(listed) == 1 else f"_{i}_{name}": x for i, x in enumerate(listed)}


def _as_samples(name: str, array: Any, is_label: bool = False) -> NDArray:
    if not getattr(array, "shape", None):
        raise ArgumentError(f"{name} must be an array of samples, not {array!r:.60}")
    if isinstance(array, NDArray):
        return array
    array = by_position(array)
    if is_label:
        hint = 'Pass mx.nd.array(labels, dtype="int64"), or "float32" to accept the rounding.'
        check_fit_float32(array, hint)
    return NDArray._wrap(tensor_from(array, FLOAT32, CPU))


class NDArrayIter(DataIter):
    """Batches from arrays: one, a list or a dict each for `data` and `label`.

    NumPy arrays become float32. `last_batch_handle` says what becomes of a short last batch: "pad"
    it with the first samples, "discard" it, or let it "roll_over" into the next epoch.
    """

    _left_over = Carried((), lambda self: (self.last_batch_handle, self.batch_size, self.num_data))

    def __init__(
        self,
        data: Any,
        label: Any = None,
        batch_size: int = 1,
        shuffle: bool = False,
        last_batch_handle: str = "pad",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        super().__init__(count("batch_size", batch_size))
        one_of("last_batch_handle", last_batch_handle, "pad", "discard", "roll_over")
        data, label = _named(data, data_name), _named(label, label_name)
        check_same_order([*data.values(), *label.values()])
        self.data = [(name, _as_samples(name, x)) for name, x in data.items()]
        self.label = [(name, _as_samples(name, x, is_label=True)) for name, x in label.items()]
        lengths = {name: len(array) for name, array in self.data + self.label}
        if not self.data or len(set(lengths.values())) != 1:
            raise ShapeError(f"NDArrayIter needs data, and arrays of one length, but got {lengths}")
        self.shuffle, self.last_batch_handle, self.layout = shuffle, last_batch_handle, layout
        self.num_data = len(self.data[0][1])
        self.idx = np.arange(self.num_data)
        self._begin([])

    @property
    def provide_data(self) -> list[DataDesc]:
        """The name and shape of each data array of a batch."""
        return self._describe(self.data)

    @property
    def provide_label(self) -> list[DataDesc]:
        """The name and shape of each label array of a batch."""
        return self._describe(self.label)

    def _describe(self, arrays: Sequence[tuple[str, NDArray]]) -> list[DataDesc]:
        return [
            DataDesc(name, (self.batch_size, *x.shape[1:]), x.dtype, self.layout)
            for name, x in arrays
        ]

    def hard_reset(self) -> None:
        """Begin a new epoch, dropping any samples that were to roll over."""
        self._left_over = []
        self.reset()

    def reset(self) -> None:
        carried, self._left_over = self._left_over, []
        self._begin(carried)

    def _begin(self, carried: Sequence[int]) -> None:
        if self.shuffle:  # afresh, so that the order follows from NumPy's generator alone
            self.idx = np.random.permutation(self.num_data)
        self._order = np.concatenate([np.array(carried, self.idx.dtype), self.idx])
        self._carried, self.cursor = len(carried), -self.batch_size

    def iter_next(self) -> bool:
        self.cursor += self.batch_size
        rest = self._order[self.cursor :]
        if 0 < len(rest) < self.batch_size and self.last_batch_handle == "roll_over":
            self._left_over = rest.tolist()
        return len(rest) >= (1 if self.last_batch_handle == "pad" else self.batch_size)

    def getdata(self) -> list[NDArray]:
        return self._gather(self.data)

    def getlabel(self) -> list[NDArray]:
        return self._gather(self.label)

    def getpad(self) -> int:
        carried = self._carried if self.cursor == 0 else 0
        return carried or max(self.cursor + self.batch_size - len(self._order), 0)

    def _gather(self, arrays: Sequence[tuple[str, NDArray]]) -> list[NDArray]:
        rows = self._order.take(np.arange(self.cursor, self.cursor + self.batch_size), mode="wrap")
        return [
            x[rows]
            if x.stype == "csr"
            else x._wrap(from_numpy(read_rows(x._tensor, rows), x._tensor.device))
            for _, x in arrays
        ]


class CSVIter(NDArrayIter):
    """Batches from tables of numbers, with one sample on each row.

    Commas, semicolons, tabs or spaces separate the numbers. A title, a header, empty rows and the
    names that pandas and R give to rows are passed over. A missing value is an error.
    """

    def __init__(
        self,
        data_csv: PathLike,
        data_shape: Any,
        label_csv: PathLike | None = None,
        label_shape: Any = (1,),
        batch_size: int = 1,
        round_batch: bool = True,
        dtype: Any = "float32",
        data_name: str = "data",
        label_name: str = "softmax_label",
        layout: str = "NCHW",
    ) -> None:
        data = _read_csv(data_csv, data_shape, dtype)
        label_shape = () if np.prod(label_shape) == 1 else label_shape
        if label_csv is None:
            label = np.zeros(len(data), dtype)
        elif np.dtype(dtype) == FLOAT32:
            label = _read_csv(label_csv, label_shape, np.float64)
            check_fit_float32(label, f'To read {label_csv}, pass dtype="float64".')
        else:
            label = _read_csv(label_csv, label_shape, dtype)
        if len(data) != len(label):
            raise ShapeError(
                f"{data_csv} has {len(data)} rows of numbers, but {label_csv} has {len(label)}",
                hint="An empty row is no sample, so look for a value that is missing, "
                "or for the header 0 that pandas gives to a column with no name.",
            )
        xs, ys = (NDArray._wrap(from_numpy(np.asarray(each, dtype))) for each in (data, label))
        # Without `round_batch`, MXNet leaves the padding undefined, so one filling serves both.
        super().__init__(xs, ys, batch_size, False, "pad", data_name, label_name, layout)


def _read_csv(path: PathLike, shape: Any, dtype: Any) -> Any:
    shape = tuple(np.atleast_1d(shape).astype(int).tolist())
    table = read_samples(path, math.prod(shape), dtype)
    return table.reshape(len(table), *shape)


class ResizeIter(DataIter):
    """Exactly `size` batches an epoch from another iterator, which starts again when it ends."""

    def __init__(self, data_iter: Any, size: int, reset_internal: bool = True) -> None:
        super().__init__(data_iter.batch_size)
        self.data_iter, self.size, self.reset_internal = data_iter, size, reset_internal
        self.cur = 0
        self.current_batch: Any = None
        self.provide_data, self.provide_label = data_iter.provide_data, data_iter.provide_label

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
