"""Safetensors: the length of a JSON header, the header, and then the arrays' bytes."""

from __future__ import annotations

import json
import math
import struct
from collections.abc import Mapping
from typing import IO, Any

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
    little_endian_bytes,
    parse_json,
)

MOST_TENSORS = 100_000
_LONGEST_HEADER = 16 << 20
_DTYPES = {
    f"{kind.upper()}{8 * size}": np.dtype(f"<{kind}{size}")
    for kind in "fiu"
    for size in (1, 2, 4, 8)
    if (kind, size) != ("f", 1)
} | {"BOOL": np.dtype(bool)}


def read(reader: Reader) -> dict[str, NDArray[Any]]:
    (length,) = reader.numbers("<Q", "the header")
    if length > _LONGEST_HEADER:
        raise FormatError(f"its header claims {length:,} bytes; the limit is {_LONGEST_HEADER:,}")
    header = parse_json(reader.read(length, "the header"))
    header.pop("__metadata__", None)
    check_count(len(header), MOST_TENSORS)
    try:
        entries = sorted(
            (int(begin), int(end), name, str(entry["dtype"]), tuple(entry["shape"]))
            for name, entry in header.items()
            for begin, end in [entry["data_offsets"]]
        )
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise FormatError(f"its safetensors header is damaged ({error!r:.200})") from None
    places, position = {}, 0
    for begin, end, name, code, shape in entries:
        dtype = _DTYPES.get("U16" if code == "BF16" else code)
        if dtype is None:
            raise FormatError(f"{name!r} has the dtype {code[:40]}, which is not supported")
        check_shape(shape)
        if (begin, end) != (position, position + math.prod(shape) * dtype.itemsize):
            raise FormatError(f"the bytes {begin} to {end} do not fit {name!r}, of shape {shape}")
        places[name], position = reader.skip(shape, dtype), end
    arrays = {name: reader.fetch(places[name]) for name in header}
    for name, entry in header.items():
        if entry["dtype"] == "BF16":  # the upper half of a float32
            arrays[name] = np.asarray(arrays[name].astype(np.uint32) << 16).view(np.float32)
    return arrays


def write(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    if "__metadata__" in arrays:
        raise ArgumentError("safetensors reserves the name '__metadata__'")
    codes = {dtype: code for code, dtype in _DTYPES.items()}
    widest_first = sorted(arrays, key=lambda name: -arrays[name].itemsize)  # keeps all aligned
    header: dict[str, Any] = dict.fromkeys(arrays)
    position = 0
    for name in widest_first:
        array = arrays[name]
        header[name] = {
            "dtype": codes[array.dtype.newbyteorder("<")],
            "shape": array.shape,
            "data_offsets": [position, position := position + array.nbytes],
        }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    check_room(len(arrays), MOST_TENSORS, "arrays")
    check_room(count_values(text), MOST_VALUES, "values in its header")
    check_room(len(text), _LONGEST_HEADER, "bytes of header")
    file.write(struct.pack("<Q", len(text)) + text)
    for name in widest_first:
        file.write(little_endian_bytes(arrays[name]))
