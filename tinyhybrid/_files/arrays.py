"""Files of arrays. Reading goes by a file's first bytes, since its extension says nothing."""

from __future__ import annotations

import io
import math
from collections.abc import Mapping, Sequence
from typing import IO, Any

from numpy.typing import NDArray

from .._core.errors import ArgumentError
from . import list_format, numpy_files, safetensors
from .atomic import PathLike, atomic_writes, expand
from .list_format import Record, Sparse
from .reader import (
    MOST_ARRAYS,
    MOST_AXES,
    FormatError,
    Reader,
    check_room,
    impostor,
    naming,
    no_collections,
)

__all__ = ["FormatError", "Sparse", "dense", "load_arrays", "read_arrays", "save_arrays"]


def save_arrays(
    path: PathLike,
    arrays: Mapping[str, Record] | Sequence[Record],
    numpy_mode: bool = False,
    beside: Mapping[str, str] | None = None,
) -> None:
    """Write MXNet 1.9.1's format, or safetensors if the name ends in `.safetensors`.

    MXNet 1.9.1 only reads a file whose `numpy_mode` is its own. We read either at any time.
    `beside` has the names and texts of other files, which change together with this one or not
    at all.
    """
    names = list(arrays) if isinstance(arrays, Mapping) else []
    records = list(arrays.values() if isinstance(arrays, Mapping) else arrays)
    for name in names:
        if not isinstance(name, str):
            raise ArgumentError(f"the names of saved arrays must be strings, not {name!r}")
    check_room(len(records), MOST_ARRAYS, "arrays")
    check_room(max((len(each.shape) for each in records), default=0), MOST_AXES, "axes")
    as_safetensors = expand(path).lower().endswith(".safetensors")
    if as_safetensors and len(names) != len(records):
        raise ArgumentError("safetensors needs a name for each array, so save a dict")
    beside = beside or {}
    with atomic_writes(*beside, path) as (*others, file):
        for other, text in zip(others, beside.values(), strict=True):
            other.write(text.encode())
        if as_safetensors:
            safetensors.write(file, dict(zip(names, map(dense, records), strict=True)))
        else:
            list_format.write(file, records, names, numpy_mode)


def load_arrays(path: PathLike, keep_sparse: bool = True) -> Any:
    """A dict of NumPy arrays, or a list if they have no names. Some may be `Sparse`."""
    name = expand(path)
    with open(name, "rb") as file, naming(name):
        return read_arrays(file if file.seekable() else io.BytesIO(file.read()), keep_sparse)


def read_arrays(stream: IO[bytes], keep_sparse: bool = True) -> Any:
    """As `load_arrays`, from an open file."""
    reader = Reader(stream, stream.seek(0, io.SEEK_END))
    with no_collections():
        found = _read_any_format(reader)
    if keep_sparse:
        return found
    for record in found.values() if isinstance(found, dict) else found:
        if isinstance(record, Sparse):
            reader.expand(math.prod(record.shape) * record.data.itemsize)
    if isinstance(found, dict):
        return {name: dense(record) for name, record in found.items()}
    return list(map(dense, found))


def dense(record: Record) -> NDArray[Any]:
    return record.dense() if isinstance(record, Sparse) else record


def _read_any_format(reader: Reader) -> Any:
    stream = reader.stream
    stream.seek(0)
    start = stream.read(64)
    stream.seek(0)
    if start[4:9] == b"\0\0\0\0{":
        return safetensors.read(reader)
    if start.startswith(list_format.MAGIC):
        return list_format.read(reader)
    if start.startswith(b"PK"):
        return numpy_files.read_npz(reader)
    if start.startswith(b"\x93NUMPY"):
        return [numpy_files.read_npy(reader)]
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"{"):
        raise FormatError("it is JSON, not arrays", "Are the symbol and parameter files swapped?")
    raise FormatError(
        impostor(start)
        or f"it starts with {start[:8]!r}, so it is not an MXNet, NumPy or safetensors file"
    )
