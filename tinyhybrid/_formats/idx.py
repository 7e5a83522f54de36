"""The IDX files of MNIST and Fashion-MNIST: a dtype code, a shape and bytes, often gzipped."""

from __future__ import annotations

import gzip
import math
import os
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .atomic import PathLike, expand
from .reader import FormatError, Reader, check_expansion, impostor, naming


def load_idx(path: PathLike) -> NDArray[np.uint8]:
    name = expand(path)
    with open(name, "rb") as file, naming(name):
        stored, zipped = os.fstat(file.fileno()).st_size, file.peek(2)[:2] == b"\x1f\x8b"
        if accident := impostor(file.peek(64)[:64]):
            raise FormatError(accident)
        stream: Any = gzip.GzipFile(fileobj=file) if zipped else file
        try:
            reader = Reader(stream, 1032 * stored if zipped else stored)  # deflate's best ratio
            code, rank = divmod(reader.numbers(">I", "the header")[0], 256)
            if code != 8:
                raise FormatError("it is not an IDX file of bytes")
            shape = reader.numbers(f">{rank}I", "the shape")
            check_expansion(stored, math.prod(shape))
            array = reader.array(shape, np.dtype(np.uint8))
            if stream.read(1):  # reaching the end also makes gzip verify its checksum
                raise FormatError(f"it is longer than its shape {shape} says")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise FormatError(f"it is cut short or damaged ({error})") from None
        return array
