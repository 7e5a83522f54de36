"""Safetensors, through the library of that name, within our limits."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.errors import ArgumentError
from .reader import (
    MOST_VALUES,
    FormatError,
    Reader,
    check_count,
    check_room,
    check_shape,
    count_values,
    naming,
    native,
    parse_json,
)

MOST_TENSORS = 100_000
_LONGEST_HEADER = 16 << 20  # the library's own limit lets a header take seconds and a gigabyte
#: The library sorts the arrays. This note holds the place of each, by name, in the saved dict.
_ORDER = "tinyhybrid_order"
_DTYPES = {
    "BOOL": "?", "BF16": "<u2", "F16": "<f2", "F32": "<f4", "F64": "<f8",
    "I8": "i1", "I16": "<i2", "I32": "<i4", "I64": "<i8",
    "U8": "u1", "U16": "<u2", "U32": "<u4", "U64": "<u8",
}  # fmt: skip


def read(reader: Reader) -> dict[str, NDArray[Any]]:
    import safetensors

    try:
        _, header, notes = _checked_header(reader)
        reader.stream.seek(0)
        # The library's loader for NumPy refuses bfloat16, so this takes the plain bytes.
        found = dict(safetensors.deserialize(reader.stream.read()))
    except safetensors.SafetensorError as error:
        raise _damaged(error) from None
    return {name: _array(**found.pop(name)) for name in _in_saved_order(list(header), notes)}


class Stored(NamedTuple):
    """An array that is still in its file."""

    path: str
    offset: int
    dtype: str
    shape: tuple[int, ...]

    def rows(self, start: int = 0, end: int | None = None) -> NDArray[Any]:
        """Read some of its first axis. The library would map the file, which counts as memory."""
        shape = [len(range(self.shape[0])[start:end]), *self.shape[1:]]
        row_bytes = math.prod(shape[1:]) * np.dtype(_DTYPES[self.dtype]).itemsize
        data = np.fromfile(
            self.path, "u1", shape[0] * row_bytes, offset=self.offset + start * row_bytes
        )
        return _array(self.dtype, shape, data)


def contents(path: str) -> dict[str, Stored]:
    """The arrays of a file by name, checked but not read."""
    with open(path, "rb") as file, naming(path):
        start, header, _ = _checked_header(Reader(file, os.path.getsize(path)))
    return {
        name: Stored(path, start + each["data_offsets"][0], each["dtype"], tuple(each["shape"]))
        for name, each in header.items()
    }


def _checked_header(reader: Reader) -> tuple[int, dict[str, Any], Mapping[str, str]]:
    """Where the data starts, the entry of each array, and the notes."""
    import safetensors

    (length,) = reader.numbers("<Q", "the header")
    check_count(length, _LONGEST_HEADER, "bytes of header")
    header = parse_json(reader.read(length, "the header"))
    if not isinstance(header, dict):
        raise FormatError("its header is damaged")
    notes = header.pop("__metadata__", None)
    check_count(len(header), MOST_TENSORS)
    try:
        if isinstance(name := getattr(reader.stream, "name", None), str):
            with safetensors.safe_open(name, "numpy"):  # which checks the file without reading it
                pass
    except safetensors.SafetensorError as error:
        raise _damaged(error) from None
    for name, entry in header.items():
        _check_entry(name, entry)
    return 8 + length, header, notes or {}


def _damaged(error: Exception) -> FormatError:
    return FormatError(f"it is cut short or damaged ({str(error)[:200]})")


def _check_entry(name: str, entry: Any) -> None:
    match entry:
        case {"dtype": str(code), "shape": list(shape)} if code in _DTYPES:
            check_shape(shape)
        case {"dtype": str(code)} if code not in _DTYPES:
            raise FormatError(f"{name[:80]!r} has the dtype {code[:40]}, which is not supported")
        case _:
            raise FormatError(f"its header is damaged at {name[:80]!r}")


def _array(dtype: str, shape: list[int], data: Any) -> NDArray[Any]:
    array = native(np.frombuffer(data, _DTYPES[dtype]))
    if dtype == "BF16":  # the upper half of a float32
        array = np.left_shift(array, 16, dtype=np.uint32).view(np.float32)
    return array.reshape(shape)


def _in_saved_order(names: list[str], notes: Mapping[str, str]) -> list[str]:
    places = notes.get(_ORDER, "").split()
    if len(places) != len(names):  # another program wrote the file, or has changed it
        return names
    return [
        name for _, _, name in sorted(zip(map(len, places), places, sorted(names), strict=True))
    ]


def write(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    from safetensors.numpy import save

    if "__metadata__" in arrays:
        raise ArgumentError("safetensors reserves the name '__metadata__'")
    check_room(len(arrays), MOST_TENSORS, "arrays")
    places = {name: str(place) for place, name in enumerate(arrays)}
    notes = {_ORDER: " ".join(places[name] for name in sorted(arrays))}
    # The library takes an array's memory as it lies, whatever its strides.
    data = save({name: np.asarray(each, order="C") for name, each in arrays.items()}, notes)
    length = int.from_bytes(data[:8], "little")
    check_room(length, _LONGEST_HEADER, "bytes of header")
    check_room(count_values(data[8 : 8 + length]), MOST_VALUES, "values in its header")
    file.write(data)
