"""RecordIO: many records of bytes in one file, which is how MXNet packs datasets of images."""

from __future__ import annotations

import contextlib
import io
import numbers
import os
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._core.errors import ArgumentError
from ._formats import pictures
from ._formats.atomic import PathLike, atomic_write, expand
from ._formats.reader import FormatError, Reader, naming
from ._frontend.checks import one_of

__all__ = [
    "IRHeader",
    "MXIndexedRecordIO",
    "MXRecordIO",
    "pack",
    "pack_img",
    "unpack",
    "unpack_img",
]
__dir__ = __all__.copy

# A record is this mark, a word of 3 bits of role and 29 of length, and bytes padded to a multiple
# of 4. One that holds the mark itself is cut there into pieces, whose roles say how they join.
_MARK = struct.pack("<I", 0xCED7230A)
_WHOLE, _FIRST, _MIDDLE, _LAST = range(4)
_HEADER = struct.Struct("<IfQQ")


class IRHeader(NamedTuple):
    """What precedes an image in a record. With several labels, `flag` is their number."""

    flag: int
    label: Any
    id: int
    id2: int


class MXRecordIO:
    """A file of records, to read ("r") or write ("w"). Writing takes effect at `close`."""

    is_open = False  # also for `__del__`, after a constructor that failed

    def __init__(self, uri: PathLike, flag: str) -> None:
        one_of("flag", flag, "r", "w")
        self.uri, self.flag, self.writable = expand(uri), flag, flag == "w"
        self.open()

    def open(self) -> None:
        """Start at the beginning."""
        self.close()
        self._position = 0
        if self.writable:
            self._files = contextlib.ExitStack()
            self._file = self._files.enter_context(atomic_write(self.uri))
        else:
            os.stat(self.uri)
        self.is_open = True

    reset = open

    def close(self) -> None:
        """Finish with the file."""
        was_open, self.is_open = self.is_open, False
        if was_open and self.writable:
            self._files.close()

    def __del__(self) -> None:
        self.close()

    def _require(self, writable: bool) -> None:
        if not self.is_open or self.writable != writable:
            raise ArgumentError(
                f"{self.uri} is not open for {'writing' if writable else 'reading'}"
            )

    def tell(self) -> int:
        """Where the next record starts."""
        return self._position

    def write(self, buf: bytes) -> None:
        """Add a record."""
        self._require(writable=True)
        if not isinstance(buf, (bytes, bytearray)) or len(buf) >= 2**29:
            raise ArgumentError("a record must be bytes, and fewer than 2**29 of them")
        words = np.frombuffer(buf, "V4", len(buf) // 4)
        cuts = (4 * np.flatnonzero(words == np.void(_MARK))).tolist()
        roles = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
        for role, cut, end in zip(roles, [-4, *cuts], [*cuts, len(buf)], strict=True):
            piece = buf[cut + 4 : end]
            start = _MARK + struct.pack("<I", role << 29 | len(piece))
            self._position += self._file.write(start + piece + bytes(-len(piece) % 4))

    def read(self) -> bytes | None:
        """The next record, or None after the last."""
        record, self._position = self._read_at(self._position)
        return record

    def _read_at(self, position: int) -> tuple[bytes | None, int]:
        """Opens the file anew, so that threads and worker processes share no position in it."""
        self._require(writable=False)
        with open(self.uri, "rb") as file, naming(self.uri):
            reader = Reader(file, max(os.fstat(file.fileno()).st_size - file.seek(position), 0))
            if not reader.left:
                return None, position
            pieces, role = [], _FIRST
            while role in (_FIRST, _MIDDLE):
                if reader.read(4, "a record") != _MARK:
                    raise FormatError(f"there is no record at byte {position}")
                role, length = divmod(reader.numbers("<I", "a record")[0], 2**29)
                pieces.append(reader.read(length + -length % 4, "a record")[:length])
            return _MARK.join(pieces), file.tell()


class MXIndexedRecordIO(MXRecordIO):
    """Records by key. The text file `idx_path` has a key and a position on each line."""

    def __init__(
        self, idx_path: PathLike, uri: PathLike, flag: str, key_type: Callable[[Any], Any] = int
    ) -> None:
        self.idx_path, self.key_type = expand(idx_path), key_type
        super().__init__(uri, flag)

    def open(self) -> None:
        super().open()
        self.idx: dict[Any, int] = {}
        if not self.writable:
            with open(self.idx_path, encoding="utf-8-sig") as lines:
                try:
                    rows = (line.split("\t") for line in lines if line.strip())
                    self.idx = {self.key_type(key): int(position) for key, position in rows}
                except ValueError as error:
                    raise FormatError(f"cannot read {self.idx_path}: {error}") from None
        self.keys = list(self.idx)

    reset = open

    def close(self) -> None:
        was_writing = self.is_open and self.writable
        super().close()
        if was_writing:
            with atomic_write(self.idx_path) as file:
                file.writelines(f"{key}\t{place}\n".encode() for key, place in self.idx.items())

    def seek(self, idx: Any) -> None:
        """Make the record with this key the next one that `read` gives."""
        self._require(writable=False)
        self._position = self.idx[idx]

    def read_idx(self, idx: Any) -> bytes:
        """The record with this key."""
        record, self._position = self._read_at(self.idx[idx])
        if record is None:
            raise FormatError(f"cannot read {self.uri}: it ends before the record {idx!r}")
        return record

    def write_idx(self, idx: Any, buf: bytes) -> None:
        """Add a record under a key."""
        key, position = self.key_type(idx), self._position
        self.write(buf)
        self.idx[key] = position
        self.keys.append(key)


def pack(header: Any, s: bytes) -> bytes:
    """Make a record of an `IRHeader`, whose label is a number or an array, and some bytes."""
    _, label, first_id, second_id = header
    if isinstance(label, numbers.Real):
        return _HEADER.pack(0, label, first_id, second_id) + s
    labels = np.asarray(label, "<f4")
    return _HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + s


def unpack(s: bytes) -> tuple[IRHeader, bytes]:
    """Undo `pack`."""
    reader = Reader(io.BytesIO(s), len(s))
    with naming("the record"):
        header = IRHeader(*reader.numbers(_HEADER.format, "its header"))
        if header.flag:
            header = header._replace(label=reader.array((header.flag,), np.dtype("<f4")))
    return header, reader.stream.read()


def pack_img(header: Any, img: Any, quality: int = 95, img_fmt: str = ".jpg") -> bytes:
    """`pack` a NumPy image, grey or BGR. `quality` is up to 100 for .jpg, and up to 9 for .png."""
    from PIL import Image

    if img_fmt.lower() not in (".jpg", ".jpeg", ".png"):
        raise ArgumentError(f"img_fmt must be '.jpg' or '.png', not {img_fmt!r}")
    pixels, stream = np.atleast_3d(np.asarray(img)).clip(0, 255).astype(np.uint8), io.BytesIO()
    image = Image.fromarray(
        pixels[..., 0] if pixels.shape[2] == 1 else pictures.swap_red_and_blue(pixels)
    )
    if img_fmt.lower() == ".png":
        image.save(stream, "PNG", compress_level=min(quality, 9))
    else:
        image.save(stream, "JPEG", quality=quality)
    return pack(header, stream.getvalue())


def unpack_img(s: bytes, iscolor: int = -1) -> tuple[IRHeader, Any]:
    """Undo `pack_img`. `iscolor` 1 gives BGR, 0 gives grey, and -1 whichever was stored."""
    header, data = unpack(s)
    with naming("the record"):
        pixels = pictures.decode(data, iscolor)
    return header, pixels[..., 0] if pixels.shape[2] == 1 else pictures.swap_red_and_blue(pixels)
