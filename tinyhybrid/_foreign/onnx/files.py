"""An ONNX file's bytes and arrays. Its sizes may be lies, and its paths may lead anywhere."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from ..._core.errors import UnsupportedError
from ..._core.spec import DType
from ..._files.atomic import atomic_writes
from ..._files.reader import FormatError, check_expansion, check_shape, impostor

MOST_BYTES = 2**31 - 1  # in one protocol buffer
_PLAIN = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"
DTYPES: dict[int, DType] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in map(np.dtype, _PLAIN.split())
}


def quoted(name: Any) -> str:
    """A name from a file, fit for a message however long or strange it is."""
    return repr(name if len(name) <= 80 else f"{name[:77]}...")


def dtype_of(code: int) -> DType:
    if code not in DTYPES:
        kinds = onnx.TensorProto.DataType
        name = kinds.Name(code) if code in kinds.values() else code
        raise UnsupportedError(f"the element type {name}")
    return DTYPES[code]


def read_model(path: str) -> onnx.ModelProto:
    if os.path.exists(path) and not os.path.isfile(path):
        raise FormatError("it is a folder or a device, and not a file")
    if (size := os.path.getsize(path)) > MOST_BYTES:
        raise FormatError(f"it has {size:,} bytes, and an ONNX file can have at most 2 GiB")
    with open(path, "rb") as file:
        data = file.read()
    if data.startswith(b"PK\3\4"):
        raise FormatError("it is a zip archive, such as torch.save writes, and not ONNX")
    if other := impostor(data[:200]):
        raise FormatError(other)
    try:
        return onnx.ModelProto.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        raise FormatError("it is not ONNX, or is cut short, or is nested too deeply") from None


class Arrays:
    """Reads a model's arrays. Those that it keeps in other files must lie inside `folder`."""

    def __init__(self, folder: str | None) -> None:
        self.folder = folder
        self._file_sizes: dict[tuple[int, int], int] = {}
        self._bytes_read = self._bytes_copied = 0

    def read(self, tensor: onnx.TensorProto) -> NDArray[Any]:
        dtype, shape = dtype_of(tensor.data_type), tuple(tensor.dims)
        check_shape(shape)
        try:
            if tensor.data_location == tensor.EXTERNAL:
                return self._read_external(tensor, dtype, math.prod(shape)).reshape(shape)
            return onnx.numpy_helper.to_array(tensor)
        except FormatError:
            raise
        except ValueError:
            name = quoted(tensor.name)
            raise FormatError(f"the data of {name} is not an array of {shape} {dtype}") from None

    def copy(self, array: NDArray[Any]) -> NDArray[Any]:
        self._bytes_copied += array.nbytes
        check_expansion(array.nbytes, self._bytes_copied)
        return array.copy()

    def _read_external(self, tensor: onnx.TensorProto, dtype: DType, count: int) -> NDArray[Any]:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location, size = entries.get("location", ""), count * dtype.itemsize
        where = f"{quoted(tensor.name)} is kept in {quoted(location)}"
        if self.folder is None:
            raise FormatError(f"{where}, but a ModelProto has no folder", "Pass the model's path.")
        folder = os.path.realpath(self.folder)
        path = os.path.realpath(os.path.join(folder, str(location)))
        if not path.startswith(os.path.join(folder, "")):
            raise FormatError(
                f"{where}, which leads outside the model's folder",
                hint="If it is a link that you trust, put a copy of the file in its place.",
            )
        if not os.path.isfile(path):
            raise FormatError(f"{where}, which is missing", "Keep that file beside the model.")
        status, offset = os.stat(path), int(entries.get("offset", 0))
        if int(entries.get("length", size)) != size:
            raise ValueError
        if not 0 <= offset <= status.st_size - size:
            raise FormatError(f"{where}, which is cut short at {status.st_size:,} bytes")
        self._file_sizes[status.st_dev, status.st_ino] = status.st_size
        self._bytes_read += size
        check_expansion(sum(self._file_sizes.values()), self._bytes_read)  # arrays may overlap
        return np.fromfile(path, dtype.newbyteorder("<"), count, offset=offset)


def write_model(model: onnx.ModelProto, arrays: dict[str, NDArray[Any]], path: str) -> None:
    """Fill the initializers from `arrays`. If one file cannot hold them, they go to `path.data`."""
    outside = model.ByteSize() + sum(each.nbytes + 16 for each in arrays.values()) > MOST_BYTES
    with atomic_writes(*[f"{path}.data"] * outside, path) as files:
        for tensor in model.graph.initializer:
            if tensor.name not in arrays:
                continue
            array = arrays[tensor.name]
            data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
            if not outside:
                tensor.raw_data = data
                continue
            place = f"{os.path.basename(path)}.data", files[0].tell(), len(data)
            for key, value in zip(("location", "offset", "length"), place, strict=True):
                tensor.external_data.add(key=key, value=str(value))
            tensor.data_location = tensor.EXTERNAL
            files[0].write(data)
        files[-1].write(model.SerializeToString())
