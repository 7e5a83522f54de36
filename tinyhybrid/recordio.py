"""RecordIO: many records of bytes in one file, which is how MXNet packs datasets of images."""

from __future__ import annotations

import io
import numbers
import os
import struct
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._core.errors import ArgumentError, ShapeError
from ._files import pictures
from ._files.atomic import PathLike, expand
from ._files.labels import check_fit_float32
from ._files.open_ended import OpenEnded, is_good_end
from ._files.reader import FormatError, Reader, naming
from ._files.table_numbers import whole_number
from ._files.tables import Table, is_heading
from ._mxnet.frontend.checks import one_of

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
    """A file of records, to read ("r") or write ("w").

    What is written replaces the old file at `close`, at the end of a `with` block, or when the
    writer is dropped or the program ends. If an error ends the writing, the old file stays.
    """

    is_open = False

    def __init__(self, uri: PathLike, flag: str) -> None:
        one_of("flag", flag, "r", "w")
        self.uri, self.flag, self.writable = expand(uri), flag, flag == "w"
        self.open()

    def _paths(self) -> list[str]:
        return [self.uri]

    def open(self) -> None:
        """Start at the beginning."""
        self.close()
        self._position = 0
        if self.writable:
            self._output = OpenEnded(*self._paths())
            self._when_dropped = weakref.finalize(self, self._output.finish, dropped=True)
        else:
            os.stat(self.uri)
        self.is_open = True

    reset = open

    def close(self) -> None:
        """Finish with the file."""
        was_open, self.is_open = self.is_open, False
        if was_open and self.writable:
            self._when_dropped.detach()
            self._output.finish()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        if self.writable and error is not None and not is_good_end(error):
            self._output.discard()
        self.close()

    def _require(self, writable: bool) -> None:
        if not self.is_open or self.writable != writable:
            raise ArgumentError(
                f"{self.uri} is not open for {'writing' if writable else 'reading'}"
            )
        if writable and not self._output.is_open:
            raise ArgumentError(f"{self.uri} is left as it was, because an earlier write failed")

    def tell(self) -> int:
        """Where the next record starts."""
        return self._position

    def write(self, buf: bytes) -> None:
        """Add a record."""
        self._write(buf)

    def _write(self, buf: bytes, *index_line: bytes) -> None:
        self._require(writable=True)
        if not isinstance(buf, (bytes, bytearray)) or len(buf) >= 2**29:
            raise ArgumentError("a record must be bytes, and fewer than 2**29 of them")
        words = np.frombuffer(buf, "V4", len(buf) // 4)
        cuts = (4 * np.flatnonzero(words == np.void(_MARK))).tolist()
        roles = [_FIRST, *[_MIDDLE] * (len(cuts) - 1), _LAST] if cuts else [_WHOLE]
        record = bytearray()
        for role, cut, end in zip(roles, [-4, *cuts], [*cuts, len(buf)], strict=True):
            piece = buf[cut + 4 : end]
            record += _MARK + struct.pack("<I", role << 29 | len(piece))
            record += piece + bytes(-len(piece) % 4)
        self._output.write(record, *index_line)
        self._position += len(record)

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

    def _paths(self) -> list[str]:
        return [self.uri, self.idx_path]

    def open(self) -> None:
        super().open()
        self.idx = {} if self.writable else _read_index(self.idx_path, self.key_type)
        self.keys = list(self.idx)

    reset = open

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
        self._require(writable=True)
        if key in self.idx:
            raise ArgumentError(f"the key {key!r} has a record already, which would be lost")
        if set(str(key)) & set("\t\r\n"):
            raise ArgumentError(f"a key cannot hold a tab or a line break, as {key!r} does")
        self._write(buf, f"{key}\t{position}\n".encode())
        self.idx[key] = position
        self.keys.append(key)


def _read_index(path: str, key_type: Callable[[Any], Any]) -> dict[Any, int]:
    """A line may go on after the position, as MXNet allows."""
    table = Table(path, quote='"' if key_type is int else None, errors="strict")
    table.separator = table.separator_after_key()
    index: dict[Any, int] = {}
    for line, cells in table.rows():
        if not any(cells) or (not index and is_heading(cells)):
            continue
        try:
            key = whole_number(cells[0]) if key_type is int else key_type(cells[0])
            position = whole_number(cells[1])
        except (ValueError, IndexError):
            key = position = None
        if key is None or position is None or position < 0:
            cause = f"it needs a key and a position, with a tab between them, but has {cells[:3]}"
            raise table.error(cause, line)
        if index.setdefault(key, position) != position:
            raise table.error(f"the key {key!r} already belongs to another record", line)
    if not index and not table.is_empty():
        raise table.error("it has no line with a key and a position")
    return index


def pack(header: Any, s: bytes) -> bytes:
    """Make a record of an `IRHeader`, whose label is a number or an array, and some bytes.

    Labels are kept as float32. A whole number that this would change is refused.
    """
    _, label, first_id, second_id = header
    hint = "Keep it in the header's id or id2, or pass numpy.float32(label) to accept the rounding."
    for each in label if isinstance(label, (list, tuple)) else [label]:
        check_fit_float32(np.asarray(each), hint)
    try:
        if isinstance(label, numbers.Real):
            return _HEADER.pack(0, label, first_id, second_id) + s
        labels = np.asarray(label, "<f4")
        return _HEADER.pack(labels.size, 0, first_id, second_id) + labels.tobytes() + s
    except (struct.error, OverflowError, ValueError) as error:
        cause = f"a header needs float32 labels, and ids that are integers from 0 ({error})"
        raise ArgumentError(cause) from None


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
    pixels, stream = _storable(np.asarray(img), img_fmt.lower()), io.BytesIO()
    image = Image.fromarray(
        pixels[..., 0] if pixels.shape[2] == 1 else pictures.swap_red_and_blue(pixels)
    )
    if img_fmt.lower() == ".png":
        image.save(stream, "PNG", compress_level=min(quality, 9))
    else:
        image.save(stream, "JPEG", quality=quality)
    return pack(header, stream.getvalue())


def _storable(img: Any, img_fmt: str) -> Any:
    """The pixels as bytes, or as 16-bit grey for a PNG."""
    pixels = np.atleast_3d(img)
    if img.ndim not in (2, 3) or pixels.shape[2] not in (1, 3, 4) or not img.size:
        raise ShapeError(f"an image is (height, width) and 1, 3 or 4 channels, not {img.shape}")
    if img.dtype == np.uint8 or (img.dtype, pixels.shape[2], img_fmt) == (np.uint16, 1, ".png"):
        return pixels
    low, high = pixels.min(), pixels.max()
    if img.dtype.kind == "f":  # a resized photo may overshoot a little
        fits = low > -64 and high < 320 and (high > 4 or not (pixels % 1).any())
    else:
        fits = low >= 0 and high <= 255
    if not fits:
        raise ArgumentError(
            f"pixels run from 0 to 255, but these {img.dtype} ones run from {low:g} to {high:g}",
            hint="Scale them and convert them to uint8. A PNG can also hold uint16 grey.",
        )
    return pixels.astype(np.float32).round().clip(0, 255).astype(np.uint8)


def unpack_img(s: bytes, iscolor: int = -1, *, upright: bool = True) -> tuple[IRHeader, Any]:
    """Undo `pack_img`. `iscolor` 1 gives BGR, 0 gives grey, and -1 whichever was stored."""
    header, data = unpack(s)
    pixels = pictures.decode(data, iscolor, upright, f"the record with the id {header.id}")
    return header, pixels[..., 0] if pixels.shape[2] == 1 else pictures.swap_red_and_blue(pixels)
