"""NumPy's `.npy` and `.npz`, which MXNet 2 writes.

NumPy reads each array. `numpy.load` alone would take all the time and memory that a broken file
asks for, so every header is checked first.
"""

from __future__ import annotations

import sys
import warnings
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from . import reader as limits
from .list_format import Record, Sparse, checked_sparse
from .reader import FormatError, Reader, check_count, check_room, check_shape, drain, native

MOST_MEMBERS = 10_000
MOST_DIRECTORY = 4 << 20  # bytes in a zip's list of members
_LONGEST_HEADER = 256  # enough for any array of numbers
_MOST_HEADER_TEXT = 100 * MOST_MEMBERS  # NumPy is slow to parse it; a usual header has about 60


def read_npy(reader: Reader) -> NDArray[Any]:
    return _explaining(_read_npy, reader, "a NumPy file")


def read_npz(reader: Reader) -> dict[str, Record]:
    return _explaining(_read_npz, reader, "a zip archive")


def _read_npy(reader: Reader) -> NDArray[Any]:
    _check_header(reader.stream, reader.left)
    reader.stream.seek(0)
    return _read_array(reader.stream)


def _read_npz(reader: Reader) -> dict[str, Record]:
    file: Any = _Bounded(reader.stream, MOST_DIRECTORY, "bytes in its list of members")
    with zipfile.ZipFile(file) as archive:
        file.limit = sys.maxsize
        members = {x.filename.removesuffix(".npy"): x for x in archive.infolist() if not x.is_dir()}
        check_count(len(members), MOST_MEMBERS)
        for member in members.values():
            _check_member(member)
        total = sum(each.file_size for each in members.values())
        reader.expand(total)
        stypes = _take_stypes(archive, members)
        text = 0
        for member in members.values():
            with archive.open(member) as stream:
                text += _check_header(stream, member.file_size)
            check_count(text, _MOST_HEADER_TEXT, "characters of headers")
        if total > limits.FREE_EXPANSION:  # find any damage before taking the memory
            for member in members.values():
                with archive.open(member) as stream:
                    drain(stream)
        arrays = {}
        for name, member in members.items():
            with archive.open(member) as stream:
                arrays[name] = _read_array(stream)
        return _with_sparse(reader, arrays, stypes)


def _explaining(read: Callable[[Reader], Any], reader: Reader, kind: str) -> Any:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that a header is from Python 2, for example
            return read(reader)
    except (FormatError, MemoryError):
        raise
    except _TooLong as error:
        raise FormatError(str(error)) from None
    except Exception as error:  # zipfile, zlib and NumPy let many kinds through
        cause = str(error)[:200]
        raise FormatError(f"it is {kind} that is cut short or damaged ({cause})") from None


class _TooLong(Exception):
    """Raised inside a library, where a `FormatError` would take its line for the user's."""


class _Bounded:
    """A file that refuses long reads, for libraries that believe any length that it states."""

    def __init__(self, stream: IO[bytes], limit: int, what: str) -> None:
        self._stream, self.limit, self._what = stream, limit, what
        self.seek, self.tell, self.seekable = stream.seek, stream.tell, stream.seekable

    def read(self, count: int = -1) -> bytes:
        if count > self.limit:
            raise _TooLong(f"it claims {count:,} {self._what}, and the limit is {self.limit:,}")
        self.latest = self._stream.read(count)
        return self.latest


def _check_member(member: zipfile.ZipInfo) -> None:
    if member.filename.endswith(".pkl"):
        raise FormatError(
            "it is a PyTorch checkpoint, which could run code and so is never loaded",
            hint="Convert it to safetensors.",
        )
    # The other methods decompress without a bound on what one read produces.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FormatError(f"{member.filename} is compressed in a way that NumPy does not write")


def _check_header(stream: IO[bytes], size: int) -> int:
    """Is this an array of numbers that `size` bytes can hold? Gives the cost of finding out."""
    file: Any = _Bounded(stream, _LONGEST_HEADER, "bytes of header")
    is_first_version = npy.read_magic(file) == (1, 0)
    parse = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = parse(file)
    if dtype.hasobject:
        raise FormatError("it holds pickled objects, which could run code and so are never loaded")
    if dtype.kind not in "fiub" or dtype.itemsize > 8:
        raise FormatError(f"it holds an array of {dtype}, not of real numbers")
    check_shape(shape)
    Reader(stream, size - stream.tell()).claim(shape, dtype)
    return len(file.latest.strip()) * (5 if b"L" in file.latest else 1)  # as in Python 2's "(3L,)"


def _read_array(stream: IO[bytes]) -> NDArray[Any]:
    return native(npy.read_array(stream, allow_pickle=False))


def _take_stypes(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo]) -> dict[str, str]:
    """MXNet 2 stores a sparse `w` in parts, and garbles the header of `w/format`."""
    stypes = {}
    for name, member in list(members.items()):
        if name.endswith("/format") and member.file_size < 2 * _LONGEST_HEADER:
            with archive.open(member) as stream:
                stype = stream.read(member.file_size).rpartition(b"\n")[2]
            if stype in (b"csr", b"row_sparse"):
                stypes[name.removesuffix("/format")] = stype.decode()
                del members[name]
    return stypes


def _with_sparse(
    reader: Reader, arrays: dict[str, NDArray[Any]], stypes: Mapping[str, str]
) -> dict[str, Record]:
    records: dict[str, Record] = {}
    for key, array in arrays.items():
        name = key.rpartition("/")[0]
        if name not in stypes:
            records[key] = array
        elif name not in records:
            parts = ["shape", "data", "indices"] + ["indptr"] * (stypes[name] == "csr")
            shape, *stored = (arrays[f"{name}/{part}"] for part in parts)
            if any(each.ndim != 1 or each.dtype.kind != "i" for each in (shape, *stored[1:])):
                raise FormatError(f"the indices of {name[:80]!r} are not a vector of integers")
            check_shape(sizes := tuple(shape[: limits.MOST_AXES + 1].tolist()))
            records[name] = checked_sparse(reader, Sparse(stypes[name], sizes, *stored))
    return records


def write_npz(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Unlike `numpy.savez`, this takes any name, even "file"."""
    check_room(len(arrays), MOST_MEMBERS, "arrays")
    text = sum(len(str(array.shape)) + 53 for array in arrays.values())
    check_room(text, _MOST_HEADER_TEXT, "characters of headers")
    listing = sum(len(name.encode()) + 80 for name in arrays)
    check_room(listing, MOST_DIRECTORY, "bytes in its list of members")
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(name + ".npy", "w", force_zip64=array.nbytes > 2**30) as stream:
                npy.write_array(stream, array, allow_pickle=False)
