"""MXNet's own array file: a header, the arrays, and then their names, if they have any."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.errors import DTypeError
from .codes import DTYPES, STYPES
from .reader import (
    MOST_AXES,
    FormatError,
    Place,
    Reader,
    check_count,
    check_expansion,
    check_room,
    check_shape,
    little_endian_bytes,
)

MAGIC = struct.pack("<Q", 0x112)
MOST_SPARSE = 10_000
MOST_NAME_BYTES = 32 << 20
# A record starts with one of these, or in the oldest files with its number of axes.
_SHAPE_ONLY, _WITH_STORAGE, _NUMPY_MODE = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
_DTYPES = [dtype.newbyteorder("<") for dtype in DTYPES]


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


class _SparsePlaces(NamedTuple):
    stype: str
    shape: tuple[int, ...]
    parts: list[Place]  # the values, then the index arrays


def read(reader: Reader) -> list[Record] | dict[str, Record]:
    """The whole file is checked before a dense array is read, so that refusing it costs little."""
    _, _, count = reader.numbers("<3Q", "the header")
    check_count(count)
    places: list[Any] = []
    sparse: dict[int, Any] = {}
    for number in range(count):
        places.append(_skip_record(reader))
        if type(places[-1]) is _SparsePlaces:
            sparse[number] = places[-1]
            check_count(len(sparse), MOST_SPARSE, "sparse arrays")
    names = _read_names(reader, count)
    first: dict[str, int] = {}
    for number, name in enumerate(names):
        earlier = first.setdefault(name, number)
        if earlier != number and not _same(reader, places[earlier], places[number]):
            raise FormatError(f"two different arrays are both called {name[:80]!r}")
    for number, (stype, shape, parts) in sparse.items():
        data, *indexes = map(reader.fetch, parts)
        sparse[number] = checked_sparse(reader, Sparse(stype, shape, data, *reversed(indexes)))
    records = [sparse.get(number) or reader.fetch(place) for number, place in enumerate(places)]
    return dict(zip(names, records, strict=True)) if names else records


def _read_names(reader: Reader, count: int) -> list[str]:
    (name_count,) = reader.numbers("<Q", "the number of names")
    if name_count not in (0, count):
        raise FormatError(f"it has {count} arrays but {name_count} names")
    names, total = [], 0
    for _ in range(name_count):
        length = int.from_bytes(reader.read(8, "a name's length"), "little")
        total += length
        check_count(total, MOST_NAME_BYTES, "bytes of names")
        raw = reader.read(length, "a name")
        try:
            names.append(raw.decode())
        except UnicodeDecodeError:
            raise FormatError(f"the name {raw[:60]!r} is not UTF-8 text") from None
    return names


def _same(reader: Reader, first: Place, second: Place) -> bool:
    if type(first) is _SparsePlaces or first[1:] != second[1:]:
        return False
    stream, size = reader.stream, math.prod(first[1]) * first[2].itemsize
    for offset in range(0, size, 1 << 20):
        stream.seek(first[0] + offset)
        part = stream.read(min(size - offset, 1 << 20))
        stream.seek(second[0] + offset)
        if stream.read(len(part)) != part:
            return False
    return True


def _skip_record(reader: Reader) -> Place | _SparsePlaces:
    layout = int.from_bytes(reader.read(4, "an array's header"), "little")
    storage = 0
    if layout in (_WITH_STORAGE, _NUMPY_MODE):
        storage, rank = struct.unpack("<2i", reader.read(8, "an array's header"))
        if not 0 <= storage < len(STYPES):
            raise FormatError(f"{storage} is not a known storage type")
        stored_shape = _read_sizes(reader, rank, "q")
        shape = _read_shape(reader) if storage else stored_shape
    else:
        shape = _read_shape(reader) if layout == _SHAPE_ONLY else _read_sizes(reader, layout, "I")
    if not shape and layout != _NUMPY_MODE:  # a placeholder, whose record ends here
        return 0, (0,), _DTYPES[0]
    dtype = _read_dtype(reader, after=8)  # the device that it was on
    if not storage:
        return reader.skip(shape, dtype)
    index_specs = [(_read_dtype(reader), _read_shape(reader)) for _ in range(storage)]
    if any(len(size) != 1 or kind.kind != "i" for kind, size in index_specs):
        raise FormatError("the indices of a sparse array are not a vector of integers")
    parts = [reader.skip(size, kind) for kind, size in [(dtype, stored_shape), *index_specs]]
    return _SparsePlaces(STYPES[storage], shape, parts)


def checked_sparse(reader: Reader, sparse: Sparse) -> Sparse:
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
    return _shape_of(reader.read(rank * (8 if code == "q" else 4), "a shape"), rank, code)


@functools.lru_cache(64)
def _shape_of(raw: bytes, rank: int, code: str) -> tuple[int, ...]:
    shape = struct.unpack(f"<{rank}{code}", raw)
    check_shape(shape)
    return shape


def _read_dtype(reader: Reader, after: int = 0) -> np.dtype[Any]:
    (code,) = struct.unpack_from("<i", reader.read(after + 4, "a dtype"), after)
    if not 0 <= code < len(_DTYPES):
        raise FormatError(f"{code} is not a known dtype code")
    return _DTYPES[code]


def write(
    file: IO[bytes], records: Sequence[Record], names: Sequence[str], numpy_mode: bool
) -> None:
    """MXNet 1.9.1 reads the result if its own NumPy mode equals `numpy_mode`."""
    check_room(sum(isinstance(each, Sparse) for each in records), MOST_SPARSE, "sparse arrays")
    check_room(sum(len(name.encode()) for name in names), MOST_NAME_BYTES, "bytes of names")
    numpy_mode = numpy_mode or any(each.shape == () for each in records)  # only it has scalars
    file.write(MAGIC + struct.pack("<2Q", 0, len(records)))
    for record in records:
        if isinstance(record, Sparse):
            data, storage = record.data, STYPES.index(record.stype)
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
