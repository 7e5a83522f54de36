"""Iterators over data that is all in memory."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._core.device import CPU
from .._core.errors import ArgumentError, ShapeError
from .._core.ops.sparse import read_rows
from .._core.sparse import Compressed
from .._core.spec import FLOAT32
from .._core.tensor import from_numpy
from .._files.atomic import PathLike
from .._files.idx import load_idx
from .._files.labels import check_fit_float32
from .._files.libsvm import read_libsvm
from .._files.table_numbers import read_samples
from .._mxnet.frontend.carried import Carried
from .._mxnet.frontend.checks import count, one_of
from .._mxnet.frontend.convert import tensor_from
from .._mxnet.frontend.data_frames import check_same_order, without_index
from .._mxnet.frontend.legacy import NDArray
from ._base import DataDesc, DataIter, FileIter, share_of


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
    array = without_index(array)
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


class _LoadedFile(FileIter, NDArrayIter):
    def getdata(self) -> Any:
        return super().getdata()[0]

    def getlabel(self) -> Any:
        return super().getlabel()[0]


class LibSVMIter(_LoadedFile):
    """CSR batches from a file, or a folder of files, of lines such as `1 0:0.5 7:1.25`.

    That is a label, and then columns that count from 0, with their values. With `label_libsvm`, the
    labels are the rows of that file. A short last batch is filled with the first samples.
    """

    def __init__(
        self,
        data_libsvm: PathLike,
        data_shape: Any,
        label_libsvm: PathLike | None = None,
        label_shape: Any = (1,),
        batch_size: int = 1,
        num_parts: int = 1,
        part_index: int = 0,
        round_batch: bool = True,
        prefetch_buffer: int = 4,
        ctx: Any = None,
        dtype: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
    ) -> None:
        dtype, label_width = np.dtype(dtype or FLOAT32), _width("label_shape", label_shape)
        labels, data = _read_sparse(data_libsvm, _width("data_shape", data_shape), dtype)
        if label_libsvm not in (None, "NULL"):
            first_column, label = _read_sparse(label_libsvm, label_width, dtype)
            if len(label) != len(data):
                counts = f"{len(data)} samples, but {label_libsvm} has {len(label)}"
                raise ShapeError(f"{data_libsvm} has {counts}")
            labels = first_column if label_width == 1 and not label.data.size else None
        elif label_width != 1:
            raise ArgumentError("a line has one label. For more, give a file as label_libsvm")
        if labels is not None:
            if dtype == FLOAT32:
                check_fit_float32(labels, 'To read it, pass dtype="float64".')
            label = NDArray._wrap(from_numpy(labels.astype(dtype)))
        part = share_of(len(data), num_parts, part_index)
        xs, ys = (each[part.start : part.stop] for each in (data, label))
        super().__init__(xs, ys, batch_size, False, "pad", data_name, label_name)


def _width(name: str, shape: Any) -> int:
    if np.size(shape) != 1:
        raise ArgumentError(f"{name} must have one axis, as in (100,), not {shape}")
    return count(name, np.ravel(shape)[0].item())


def _read_sparse(path: Any, width: int, dtype: Any) -> tuple[Any, Any]:
    labels, values, columns, starts = read_libsvm(path, width, dtype)
    matrix = Compressed((len(labels), width), values, columns, starts)
    return labels, NDArray._wrap(matrix.tensor(CPU))


class MNISTIter(_LoadedFile):
    """Batches from MNIST's two IDX files, as (1, 28, 28) or `flat`, with pixels divided by 256.

    `shuffle` gives one order for all epochs, by `seed`. A short last batch is left out.
    """

    def __init__(
        self,
        image: PathLike = "./train-images-idx3-ubyte",
        label: PathLike = "./train-labels-idx1-ubyte",
        batch_size: int = 128,
        shuffle: bool = True,
        flat: bool = False,
        seed: int = 0,
        silent: bool = False,
        num_parts: int = 1,
        part_index: int = 0,
        input_shape: Any = None,
        data_shape: Any = None,
        data_name: str = "data",
        label_name: str = "softmax_label",
    ) -> None:
        images, labels = load_idx(image), load_idx(label)
        if images.ndim != 3 or labels.shape != images.shape[:1]:
            raise ShapeError(f"{image} has {images.shape}, so {label} cannot have {labels.shape}")
        shape = (math.prod(images.shape[1:]),) if flat else (1, *images.shape[1:])
        for stated in input_shape, data_shape:  # MXNet's examples give these, but `flat` decides
            if stated is not None and np.prod(stated) != math.prod(shape):
                raise ShapeError(f"the images have the shape {shape}, not {stated}")
        rows = np.array(share_of(len(images), num_parts, part_index))
        rows = np.random.default_rng(seed).permutation(rows) if shuffle else rows
        pixels = images[rows].reshape(-1, *shape) / np.float32(256)
        super().__init__(pixels, labels[rows], batch_size, False, "discard", data_name, label_name)
