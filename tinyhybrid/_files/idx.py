"""The IDX files of MNIST and Fashion-MNIST: a dtype code, a shape and bytes, often gzipped."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from . import reader as limits
from .atomic import PathLike, expand
from .reader import FormatError, Reader, check_expansion, check_shape, drain, impostor, naming


class _Rationed:
    """A file that allows only so many reads, since `gzip` crawls over padding and empty parts."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file, self.seek, self.reads_left = file, file.seek, 50_000 + size // 1000

    def read(self, count: int) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise gzip.BadGzipFile("its gzip data is mostly padding or empty parts")
        return self.file.read(count)


def load_idx(path: PathLike) -> NDArray[np.uint8]:
    name = expand(path)
    with open(name, "rb") as file, naming(name):
        stored, zipped = os.fstat(file.fileno()).st_size, file.peek(2)[:2] == b"\x1f\x8b"
        if accident := impostor(file.peek(64)[:64]):
            raise FormatError(accident)
        source: Any = _Rationed(file, stored)
        stream: Any = gzip.GzipFile(fileobj=source, mode="rb") if zipped else file
        try:
            reader = Reader(stream, 1032 * stored if zipped else stored)  # deflate's best ratio
            code, rank = divmod(reader.numbers(">I", "the header")[0], 256)
            if code != 8:
                raise FormatError("it is not an IDX file of bytes")
            shape = reader.numbers(f">{rank}I", "the shape")
            check_shape(shape)
            size = math.prod(shape)
            check_expansion(stored, size)
            if zipped and size > limits.FREE_EXPANSION:  # find damage before taking the memory
                reader.left = drain(stream)
                stream.seek(4 + 4 * rank)
            is_longer = reader.left > size and (not zipped or size > limits.FREE_EXPANSION)
            if not is_longer:
                array = reader.array(shape, np.dtype(np.uint8))
            if is_longer or stream.read(1):  # reaching the end also makes gzip check its sum
                raise FormatError(f"it is longer than its shape {shape} says")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(f"it is cut short or damaged ({error})") from None
        return array
