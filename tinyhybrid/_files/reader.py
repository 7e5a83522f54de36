"""Reading a file whose counts and sizes may be lies."""

from __future__ import annotations

import contextlib
import gc
import io
import json
import math
import struct
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import ArgumentError, Error

MOST_AXES = 32
MOST_ARRAYS = 200_000
MOST_VALUES = 1_000_000  # of any kind, in a piece of JSON
#: Any file may grow to this many bytes in memory. Beyond that, only by `MOST_EXPANSION` times.
FREE_EXPANSION = 256 << 20
MOST_EXPANSION = 100
_CHUNK = 16 << 20
#: Where an array starts in a file, its shape and its dtype.
Place = tuple[int, Sequence[int], np.dtype[Any]]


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


def check_count(count: int, limit: int = MOST_ARRAYS, what: str = "arrays") -> None:
    if count > limit:
        raise FormatError(f"it claims {count:,} {what}, and the limit is {limit:,}")


def check_room(count: int, limit: int, what: str) -> None:
    """For writers: a file that we would refuse to read is not written."""
    if count > limit:
        raise ArgumentError(
            f"the file could not be loaded again: it would have {count:,} {what}, "
            f"and the limit is {limit:,}"
        )


def check_shape(shape: Sequence[Any]) -> None:
    product = 1
    for size in shape[:MOST_AXES]:
        product *= (size or 1) if type(size) is int and size >= 0 else 0
    if len(shape) > MOST_AXES or not 0 < product < 2**59:
        raise FormatError(f"{str(tuple(shape[:40]))[:200]} is not a possible shape")


@contextlib.contextmanager
def no_collections() -> Iterator[None]:
    """Python's search for cycles would take as long as making a file's many objects."""
    was_on = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_on:
            gc.enable()


def count_values(text: bytes) -> int:
    """At least as many as a piece of JSON has."""
    return sum(text.count(mark) for mark in (b",", b"[", b"{"))


def parse_json(data: bytes) -> Any:
    if count_values(data) > MOST_VALUES:
        raise FormatError(f"its JSON has more than {MOST_VALUES:,} values, which is the limit")
    try:
        with no_collections():
            return json.loads(data)  # which detects UTF-16, UTF-32 and byte-order marks
    except ValueError as error:
        raise FormatError(f"it is not JSON, or is cut short ({error})") from None
    except RecursionError:
        raise FormatError("its JSON is nested too deeply") from None


def drain(stream: IO[bytes]) -> int:
    """Count the bytes that are left, and keep none. At the end, zip and gzip check their sums."""
    return sum(map(len, iter(lambda: stream.read(1 << 20), b"")))


class Reader:
    """A stream of known length. Nothing is allocated unless the bytes for it are there."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self.stream, self.left = stream, size
        self._size, self._expanded = size, 0

    def expand(self, count: int) -> None:
        """Ask for memory that no bytes stand behind. All such requests share one limit."""
        self._expanded += count
        check_expansion(self._size, self._expanded)

    def _short_of(self, count: int, what: str) -> FormatError:
        return FormatError(
            f"it is cut short or damaged: {what} needs {count:,} bytes, "
            f"but only {self.left:,} are left"
        )

    def read(self, count: int, what: str) -> bytes:
        if count > self.left:
            raise self._short_of(count, what)
        self.left -= count
        data = self.stream.read(count)
        if len(data) != count:
            raise FormatError(f"it ends in the middle of {what}")
        return data

    def numbers(self, layout: str, what: str) -> tuple[int, ...]:
        """Read integers that are laid out as `struct` describes."""
        return struct.unpack(layout, self.read(struct.calcsize(layout), what))

    def claim(self, shape: Sequence[int], dtype: np.dtype[Any]) -> int:
        """Count an array's bytes as read, if they are there. Its shape has been checked."""
        count = math.prod(shape) * dtype.itemsize
        if count > self.left:
            raise self._short_of(count, f"a {tuple(shape)} {dtype.name} array")
        self.left -= count
        return count

    def skip(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Place:
        """Pass over an array, so that all of a file can be checked before any memory is taken."""
        start = self._size - self.left
        self.stream.seek(self.claim(shape, dtype), io.SEEK_CUR)
        return start, shape, dtype

    def fetch(self, place: Place) -> NDArray[Any]:
        """Go back for an array that was skipped."""
        self.stream.seek(place[0])
        return self._fill(*place[1:])

    def array(self, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        check_shape(shape)
        self.claim(shape, dtype)
        return self._fill(shape, dtype)

    def _fill(self, shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
        """Read an array in C order, and give it the machine's byte order."""
        values = np.empty(shape, dtype)
        raw = values.reshape(-1).view(np.uint8)
        for start in range(0, raw.size, _CHUNK):
            part = raw[start : start + _CHUNK]
            if self.stream.readinto(part.data) != part.size:  # type: ignore[attr-defined]
                raise FormatError(f"it ends in the middle of a {tuple(shape)} {dtype.name} array")
        return native(values)


def native(array: NDArray[Any]) -> NDArray[Any]:
    """An array from a file as kernels need it: in C order, in our byte order, true being 1."""
    array = np.require(array, array.dtype.newbyteorder("="), ["C", "A", "W"])
    if array.dtype.kind == "b":
        np.minimum(array.view(np.uint8), 1, out=array.view(np.uint8))
    return array


def little_endian_bytes(array: NDArray[Any]) -> memoryview:
    """An array's elements in C order, without a copy where possible."""
    ordered = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    return ordered.reshape(-1).view(np.uint8).data
