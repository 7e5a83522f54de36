"""NumPy's `.npy` and `.npz`, which MXNet 2 writes."""

from __future__ import annotations

import io
import re
import warnings
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from . import reader as limits
from .reader import FormatError, Reader, check_count, check_room, check_shape, drain

MOST_MEMBERS = 10_000
MOST_DIRECTORY = 4 << 20  # bytes in a zip's list of members
_LONGEST_HEADER = 10_000
_MOST_UNUSUAL_TEXT = 200_000
#: As NumPy and MXNet write it. NumPy's parser reads any other, but takes ten times as long.
_USUAL_HEADER = re.compile(
    rb"\{'descr': ?'([<>|](?:[fiu][248]|[biu]1))', ?'fortran_order': ?(False|True), ?"
    rb"'shape': ?\(((?:\d{1,18}, ?){0,32}\d{0,18})\),? ?\}"
)


class _Headers:
    """Reads the headers of one file's arrays."""

    unusual_text = 0

    def read(self, reader: Reader) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
        """The shape, whether the order is Fortran's, and the dtype."""
        start = reader.read(8, "the header")
        if not start.startswith(npy.MAGIC_PREFIX) or start[6] not in (1, 2, 3):
            raise FormatError("it holds something that is not a NumPy array")
        length = reader.read(2 if start[6] == 1 else 4, "the header")
        check_count(int.from_bytes(length, "little"), _LONGEST_HEADER, "bytes of header")
        text = reader.read(int.from_bytes(length, "little"), "the header")
        if usual := _USUAL_HEADER.fullmatch(text.rstrip()):
            shape = tuple(map(int, usual[3].replace(b",", b" ").split()))
            return shape, usual[2] == b"True", np.dtype(usual[1].decode())
        self.unusual_text += len(text)
        check_count(self.unusual_text, _MOST_UNUSUAL_TEXT, "bytes of unusual headers")
        parse = npy.read_array_header_1_0 if start[6] == 1 else npy.read_array_header_2_0
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                shape, column_major, dtype = parse(io.BytesIO(length + text))
        except Exception as error:  # the parser lets many kinds through
            raise FormatError(f"an array's header is damaged ({str(error)[:200]})") from None
        if dtype.hasobject:
            raise FormatError(
                "it holds pickled objects, which could run code and so are never loaded"
            )
        if dtype.kind not in "fiub" or dtype.itemsize > 8:
            raise FormatError(f"it holds an array of {dtype}, not of real numbers")
        return shape, column_major, dtype


def read_npy(reader: Reader) -> NDArray[Any]:
    return np.asarray(_read_as_stored(reader, _Headers()), order="C")


def _read_as_stored(reader: Reader, headers: _Headers) -> NDArray[Any]:
    shape, column_major, dtype = headers.read(reader)
    return reader.array(shape[::-1], dtype).T if column_major else reader.array(shape, dtype)


def read_npz(reader: Reader) -> dict[str, NDArray[Any]]:
    arrays, headers = {}, _Headers()
    file: Any = _Bounded(reader.stream)
    try:
        with zipfile.ZipFile(file) as archive:
            file.is_listing = False
            members = [each for each in archive.infolist() if not each.is_dir()]
            check_count(len(members), MOST_MEMBERS)
            for member in members:
                _check_member(member)
            total = sum(each.file_size for each in members)
            reader.expand(total)
            if total > limits.FREE_EXPANSION:
                _rehearse(archive, members)
            for member in members:
                with archive.open(member) as stream:
                    name = member.filename.removesuffix(".npy")
                    arrays[name] = _read_as_stored(Reader(stream, member.file_size), headers)
    except (FormatError, MemoryError):
        raise
    except zipfile.LargeZipFile as error:
        raise FormatError(
            f"its list of members takes {error.args[0]:,} bytes, and the limits are "
            f"{MOST_DIRECTORY:,} bytes and {MOST_MEMBERS:,} arrays"
        ) from None
    except Exception as error:  # zipfile and zlib let many kinds through
        raise FormatError(f"it is a zip archive that is cut short or damaged ({error})") from None
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


class _Bounded:
    """A file that refuses long reads, since `zipfile` takes in a list of members of any length."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.stream, self.seek, self.tell = stream, stream.seek, stream.tell
        self.seekable, self.is_listing = stream.seekable, True

    def read(self, count: int = -1) -> bytes:
        if self.is_listing and count > MOST_DIRECTORY:
            raise zipfile.LargeZipFile(count)
        return self.stream.read(count)


def _rehearse(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> None:
    """Find any damage in a large archive before taking the memory for it."""
    headers = _Headers()
    for member in members:
        with archive.open(member) as stream:
            reader = Reader(stream, member.file_size)
            shape, _, dtype = headers.read(reader)
            check_shape(shape)
            reader.claim(shape, dtype)
    for member in members:
        with archive.open(member) as stream:
            drain(stream)


def _check_member(member: zipfile.ZipInfo) -> None:
    if member.filename.endswith(".pkl"):
        raise FormatError(
            "it is a PyTorch checkpoint, which could run code and so is never loaded",
            hint="Convert it to safetensors.",
        )
    # The other methods decompress without a bound on what one read produces.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise FormatError(f"{member.filename} is compressed in a way that NumPy does not write")


def write_npz(file: IO[bytes], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Unlike `numpy.savez`, this takes any name, even "file"."""
    check_room(len(arrays), MOST_MEMBERS, "arrays")
    listing = sum(len(name.encode()) + 80 for name in arrays)
    check_room(listing, MOST_DIRECTORY, "bytes in its list of members")
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(name + ".npy", "w", force_zip64=array.nbytes > 2**30) as stream:
                npy.write_array(stream, array, allow_pickle=False)
