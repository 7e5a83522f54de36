"""NumPy's `.npy` and `.npz`, which MXNet 2 writes."""

from __future__ import annotations

import io
import warnings
import zipfile
from collections.abc import Mapping
from typing import IO, Any

from numpy.lib import format as npy
from numpy.typing import NDArray

from .reader import FormatError, Reader, check_count, check_expansion


def read_npy(reader: Reader) -> NDArray[Any]:
    start = reader.read(8, "the header")
    if not start.startswith(npy.MAGIC_PREFIX) or start[6] not in (1, 2, 3):
        raise FormatError("it holds something that is not a NumPy array")
    length = reader.read(2 if start[6] == 1 else 4, "the header")
    header = io.BytesIO(length + reader.read(int.from_bytes(length, "little"), "the header"))
    parse = npy.read_array_header_1_0 if start[6] == 1 else npy.read_array_header_2_0
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            shape, column_major, dtype = parse(header)
    except Exception as error:  # the parser lets many kinds through
        raise FormatError(f"an array's header is damaged ({str(error)[:200]})") from None
    if dtype.hasobject:
        raise FormatError("it holds pickled objects, which could run code and so are never loaded")
    if dtype.kind not in "fiub" or dtype.itemsize > 8:
        raise FormatError(f"it holds an array of {dtype}, not of real numbers")
    if column_major:
        return reader.array(shape[::-1], dtype).T.copy()
    return reader.array(shape, dtype)


def read_npz(reader: Reader) -> dict[str, NDArray[Any]]:
    arrays = {}
    try:
        with zipfile.ZipFile(reader.stream) as archive:
            members = [each for each in archive.infolist() if not each.is_dir()]
            check_count(len(members))
            check_expansion(reader.left, sum(each.file_size for each in members))
            for member in members:
                _check_member(member)
                with archive.open(member) as stream:
                    name = member.filename.removesuffix(".npy")
                    arrays[name] = read_npy(Reader(stream, member.file_size))
    except (FormatError, MemoryError):
        raise
    except Exception as error:  # zipfile and zlib let many kinds through
        raise FormatError(f"it is a zip archive that is cut short or damaged ({error})") from None
    return arrays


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
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(name + ".npy", "w", force_zip64=array.nbytes > 2**30) as stream:
                npy.write_array(stream, array, allow_pickle=False)
