"""Reading a file whose counts and sizes may be lies."""

from __future__ import annotations

import contextlib
import math
import struct
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import Error

MOST_AXES = 32
MOST_ARRAYS = 200_000
#: Any file may grow to this many bytes in memory. Beyond that, only by `MOST_EXPANSION` times.
FREE_EXPANSION = 256 << 20
MOST_EXPANSION = 100
_CHUNK = 16 << 20


class FormatError(Error, ValueError):
    """A file that is damaged, or is not the kind of file that was expected."""


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name in front of the complaints about it."""
    try:
        yield
    except FormatError as error:
        error.message = f"cannot read {name}: {error.message}"  # a new error would blame contextlib
        error.args = (error.message,)
        raise


def impostor(start: bytes) -> str | None:
    """What a file is instead, if its first bytes show one of the usual accidents."""
    text = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not start:
        return "it is empty"
    if text.startswith((b"<!doctype", b"<html", b"<?xml", b"<head")):
        return "it is a web page, probably saved by a download that failed"
    if text.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; `git lfs pull` fetches the real file"
    if start[0] == 0x80 and start[1:2] in (b"\2", b"\3", b"\4", b"\5"):
        return "it is a pickle, which could run code and so is never loaded"
    return None


def check_expansion(stored: int, expanded: int) -> None:
    if expanded > max(FREE_EXPANSION, MOST_EXPANSION * stored):
        raise FormatError(
            f"its {stored:,} bytes would expand to {expanded:,}, and past "
            f"{FREE_EXPANSION >> 20} MiB the limit is {MOST_EXPANSION} times"
        )


def check_count(count: int) -> None:
    if count > MOST_ARRAYS:
        raise FormatError(f"it claims {count:,} arrays, and the limit is {MOST_ARRAYS:,}")


def check_shape(shape: Sequence[Any]) -> None:
    sizes_are_valid = all(type(size) is int and size >= 0 for size in shape)
    if len(shape) > MOST_AXES or not sizes_are_valid or math.prod(filter(None, shape)) >= 2**59:
        raise FormatError(f"{str(tuple(shape))[:200]} is not a possible shape")


class Reader:
    """A stream of known length. Nothing is allocated unless the bytes for it are there."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self.stream, self.left = stream, size
        self._size, self._expanded = size, 0

    def expand(self, count: int) -> None:
        """Ask for memory that no bytes stand behind. All such requests share one limit."""
        self._expanded += count
        check_expansion(self._size, self._expanded)

    def _claim(self, count: int, what: str) -> None:
        if count > self.left:
            raise FormatError(
                f"it is cut short or damaged: {what} needs {count:,} bytes, "
                f"but only {self.left:,} are left"
            )
        self.left -= count

    def read(self, count: int, what: str) -> bytes:
        self._claim(count, what)
        data = self.stream.read(count)
        if len(data) != count:
            raise FormatError(f"it ends in the middle of {what}")
        return data

    def numbers(self, layout: str, what: str) -> tuple[int, ...]:
        """Read integers that are laid out as `struct` describes."""
        return struct.unpack(layout, self.read(struct.calcsize(layout), what))

    def array(self, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Read an array in C order, and give it the machine's byte order."""
        check_shape(shape)
        count, what = math.prod(shape) * dtype.itemsize, f"a {tuple(shape)} {dtype.name} array"
        self._claim(count, what)
        raw = np.empty(count, np.uint8)
        for start in range(0, count, _CHUNK):
            part = raw[start : start + _CHUNK]
            if self.stream.readinto(part.data) != part.size:  # type: ignore[attr-defined]
                raise FormatError(f"it ends in the middle of {what}")
        values = raw != 0 if dtype.kind == "b" else raw.view(dtype)
        return values.reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def little_endian_bytes(array: NDArray[Any]) -> memoryview:
    """An array's elements in C order, without a copy where possible."""
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return ordered.reshape(-1).view(np.uint8).data
