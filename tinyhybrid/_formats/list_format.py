"""MXNet's own array file: a header, the arrays, and then their names, if they have any."""

from __future__ import annotations

import math
import struct
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.errors import DTypeError
from .reader import (
    MOST_AXES,
    FormatError,
    Reader,
    check_count,
    check_expansion,
    check_shape,
    little_endian_bytes,
)

MAGIC = struct.pack("<Q", 0x112)
# A record starts with one of these, or in the oldest files with its number of axes.
_SHAPE_ONLY, _WITH_STORAGE, _NUMPY_MODE = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DTYPES = [np.dtype("<" + code) for code in "f4 f8 f2 u1 i4 i1 i8 b1 i2 u2 u4 u8".split()]  # noqa: SIM905
_STORAGES = ["default", "row_sparse", "csr"]  # the position is also the number of index arrays


class Sparse(NamedTuple):
    """A sparse array as it is stored. `indptr` is None unless `stype` is "csr"."""

    stype: str
    shape: tuple[int, ...]
    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any] | None = None

    def dense(self) -> NDArray[Any]:
        stored = self.data.nbytes + self.indices.nbytes
        check_expansion(stored, math.prod(self.shape) * self.data.itemsize)
        result = np.zeros(self.shape, self.data.dtype)
        if self.indptr is None:
            result[self.indices] = self.data
        else:
            rows = np.repeat(np.arange(self.shape[0]), np.diff(self.indptr))
            result[rows, self.indices] = self.data
        return result


Record = NDArray[Any] | Sparse


def read(reader: Reader) -> list[Record] | dict[str, Record]:
    _, _, count = reader.numbers("<3Q", "the header")
    check_count(count)
    records = [_read_record(reader) for _ in range(count)]
    (name_count,) = reader.numbers("<Q", "the number of names")
    if name_count == 0:
        return records
    if name_count != count:
        raise FormatError(f"it has {count} arrays but {name_count} names")
    named: dict[str, Record] = {}
    for record in records:
        raw = reader.read(reader.numbers("<Q", "a name's length")[0], "a name")
        try:
            name = raw.decode()
        except UnicodeDecodeError:
            raise FormatError(f"the name {raw[:60]!r} is not UTF-8 text") from None
        if name in named and not _same(named[name], record):
            raise FormatError(f"two different arrays are both called {name!r}")
        named[name] = record
    return named


def _same(first: Record, second: Record) -> bool:
    if isinstance(first, Sparse) or isinstance(second, Sparse):
        return False
    return np.array_equal(first, second, equal_nan=True)


def _read_record(reader: Reader) -> Record:
    (layout,) = reader.numbers("<I", "an array's header")
    storage = 0
    if layout in (_WITH_STORAGE, _NUMPY_MODE):
        (storage,) = reader.numbers("<i", "an array's header")
        if not 0 <= storage < len(_STORAGES):
            raise FormatError(f"{storage} is not a known storage type")
    stored_shape = _read_shape(reader) if storage else ()
    if layout in (_SHAPE_ONLY, _WITH_STORAGE, _NUMPY_MODE):
        shape = _read_shape(reader)
    else:
        shape = _read_sizes(reader, layout, "I")
    if not shape and layout != _NUMPY_MODE:  # a placeholder, whose record ends here
        return np.zeros(0, np.float32)
    reader.read(8, "an array's device")
    dtype = _read_dtype(reader)
    if not storage:
        return reader.array(shape, dtype)
    index_specs = [(_read_dtype(reader), _read_shape(reader)) for _ in range(storage)]
    data = reader.array(stored_shape, dtype)
    indexes = [reader.array(size, kind) for kind, size in index_specs]
    if any(each.ndim != 1 or each.dtype.kind != "i" for each in indexes):
        raise FormatError("the indices of a sparse array are not a vector of integers")
    return _checked(reader, Sparse(_STORAGES[storage], shape, data, *reversed(indexes)))


def _checked(reader: Reader, sparse: Sparse) -> Sparse:
    stype, shape, data, indices, indptr = sparse
    if indptr is None:
        fits = bool(shape) and data.shape == (len(indices), *shape[1:])
    else:
        fits = len(shape) == 2 and data.shape == indices.shape
        if fits and len(indptr) == len(indices) == 0:  # MXNet may leave out a row of zeros
            reader.expand(8 * shape[0])
            return sparse._replace(indptr=np.zeros(shape[0] + 1, np.int64))
        fits = fits and len(indptr) == shape[0] + 1 and (indptr[0], indptr[-1]) == (0, len(data))
        fits = fits and bool((indptr[:-1] <= indptr[1:]).all())
    if not fits or ((indices < 0) | (indices >= shape[0 if indptr is None else 1])).any():
        raise FormatError(f"the indices of a {stype} array do not fit its shape {shape}")
    return sparse


def _read_shape(reader: Reader) -> tuple[int, ...]:
    return _read_sizes(reader, reader.numbers("<i", "a shape")[0], "q")


def _read_sizes(reader: Reader, rank: int, code: str) -> tuple[int, ...]:
    if not 0 <= rank <= MOST_AXES:
        raise FormatError(f"it is damaged: an array claims {rank} axes")
    shape = reader.numbers(f"<{rank}{code}", "a shape")
    check_shape(shape)
    return shape


def _read_dtype(reader: Reader) -> np.dtype[Any]:
    (code,) = reader.numbers("<i", "a dtype")
    if not 0 <= code < len(_DTYPES):
        raise FormatError(f"{code} is not a known dtype code")
    return _DTYPES[code]


def write(
    file: IO[bytes], records: Sequence[Record], names: Sequence[str], numpy_mode: bool
) -> None:
    """MXNet 1.9.1 reads the result if its own NumPy mode equals `numpy_mode`."""
    numpy_mode = numpy_mode or any(each.shape == () for each in records)  # only it has scalars
    file.write(MAGIC + struct.pack("<2Q", 0, len(records)))
    for record in records:
        if isinstance(record, Sparse):
            data, storage = record.data, _STORAGES.index(record.stype)
            indexes = [each for each in (record.indptr, record.indices) if each is not None]
            file.write(struct.pack("<Ii", _WITH_STORAGE, storage) + _shape_bytes(data.shape))
        else:
            data, indexes = record, []
            file.write(struct.pack("<Ii", _NUMPY_MODE if numpy_mode else _WITH_STORAGE, 0))
        file.write(_shape_bytes(record.shape) + struct.pack("<2i", 1, 0) + _dtype_bytes(data))
        for index in indexes:
            file.write(_dtype_bytes(index) + _shape_bytes(index.shape))
        for array in (data, *indexes):
            file.write(little_endian_bytes(array))
    file.write(struct.pack("<Q", len(names)))
    for raw in map(str.encode, names):
        file.write(struct.pack("<Q", len(raw)) + raw)


def _shape_bytes(shape: tuple[int, ...]) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _dtype_bytes(array: NDArray[Any]) -> bytes:
    dtype = array.dtype.newbyteorder("<")
    if dtype not in _DTYPES:
        raise DTypeError(f"an array of {array.dtype} cannot be saved")
    return struct.pack("<i", _DTYPES.index(dtype))
