"""Image files, as arrays of (height, width, channels). Pillow does the decoding."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import ArgumentError, warn
from .reader import FormatError, check_count, impostor, naming

EXTENSIONS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jfi", ".jif", ".pjpeg", ".pjp", ".mpo", ".png", ".apng"),
    *(".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".pbm", ".pnm"),
)
#: Pictures in formats that are not read.
OTHER_EXTENSIONS = (
    *(".heic", ".heif", ".avif", ".jxl", ".jp2", ".j2k", ".jpx", ".tga", ".pcx", ".exr", ".hdr"),
    *(".dcm", ".psd", ".svg", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".raf", ".rw2"),
)
MOST_PIXELS = 80_000_000
# Pillow knows more, but opens some of those by running another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"
_BITS_PER_SAMPLE, _ORIENTATION, _SAMPLE_FORMAT = 258, 274, 339  # tags of TIFF and EXIF
# For each orientation, Pillow's number for the turn or flip that shows the picture upright.
_TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}
# The first colours of Pascal VOC's masks, which labelling tools have taken over.
_VOC_PALETTE = [*(128 * (n >> bit & 1) for n in range(8) for bit in range(3)), 64, 0, 0]
_AS_STORED = "flag=-1 gives the numbers as they are stored."


def is_picture(path: str) -> bool:
    """Does the file begin like an image that we read, whatever its name?"""
    from PIL import Image

    try:
        with Image.open(path, formats=_FORMATS):
            return True
    except (OSError, ValueError):
        return False


def decode(data: bytes, flag: int, upright: bool = True, name: str = "the image") -> NDArray[Any]:
    """`flag` 1 gives RGB bytes and 0 grey bytes. -1 keeps the channels and the depth of grey."""
    if flag not in (-1, 0, 1):
        raise ArgumentError(f"flag must be 1 (colour), 0 (grey) or -1 (as stored), not {flag!r}")
    with naming(name):
        try:
            return _decode(data, flag, upright)
        except FormatError as error:
            if not (data.startswith(_JPEG_START) and "truncated" in error.message):
                raise
        pixels = _decode(data + _JPEG_END, flag, upright)  # libjpeg then makes up the rest
    warn(f"{name} is cut short. What is missing of the picture is grey or blurred.")
    return pixels


def _decode(data: bytes, flag: int, upright: bool) -> NDArray[Any]:
    from PIL import Image, UnidentifiedImageError

    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            check_count(image.width * image.height, MOST_PIXELS, "pixels")
            _check_one_page(image)
            is_deep = any(";16" in str(tile[3]) for tile in image.tile) and image.format != "BMP"
            dtype = _stored_dtype(image)
            pixels = _pixels(_oriented(image, upright), flag, is_deep, dtype)
    except UnidentifiedImageError:
        cause = impostor(data[:64]) or f"it is not an image in any of {', '.join(_FORMATS)}"
        if data.startswith((b"II*\0", b"MM\0*")):
            cause = "it is a damaged TIFF, or one of 64-bit floats, float colours or many channels"
        raise FormatError(cause) from None
    except (FormatError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise FormatError(f"the image is damaged or too large ({error})") from None
    return pixels.reshape(*pixels.shape[:2], -1)


def _check_one_page(image: Any) -> None:
    if image.format == "TIFF" and image.is_animated:
        size = image.size
        image.seek(1)
        if image.size == size:  # a smaller one is a preview
            raise FormatError("it is a stack of several pages", "Save each as a file of its own.")
        image.seek(0)


def _stored_dtype(image: Any) -> Any:
    """For deep grey. Pillow's mode "I" stands for several kinds of integer."""
    if image.mode == "F":
        return np.float32
    if image.mode != "I" or image.format != "TIFF":
        return np.uint16
    if image.tag_v2.get(_SAMPLE_FORMAT, (1,))[0] == 1:
        return np.uint32
    return np.int16 if image.tag_v2[_BITS_PER_SAMPLE][0] == 16 else np.int32


def _orientation(image: Any) -> Any:
    try:
        return image.getexif().get(_ORIENTATION, 1)
    except SyntaxError:  # Pillow's word for damaged EXIF data, which leaves the pixels whole
        return 1


def _oriented(image: Any, upright: bool) -> Any:
    if image.format == "TIFF":  # Pillow turns these upright by itself
        orientation = 1 if upright else _orientation(image)
        orientation = {6: 8, 8: 6}.get(orientation, orientation)
        image.load()
    else:
        image.load()
        orientation = _orientation(image) if upright else 1
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _pixels(image: Any, flag: int, is_deep: bool, dtype: Any) -> NDArray[Any]:
    if image.mode[0] in "IF":  # grey of more than 8 bits, which Pillow would clip
        values = np.asarray(image).astype(dtype)
        return values if flag == -1 else np.dstack([_as_bytes(values)] * (3 if flag else 1))
    if is_deep and np.asarray(image.convert("RGB")).max() < 16:  # Pillow kept the upper 8 bits
        hint = "Save it with 8 bits, or as 16-bit grey with no transparency."
        raise FormatError("its 16-bit channels hold small numbers, which would turn black", hint)
    if flag != 1 and _has_palette_of_classes(image):
        return np.array(image)
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if flag == -1:
            return np.array(image)
        *colours, opacity = image.getextrema()
        if opacity[0] < opacity[1] and all(low == high for low, high in colours):
            raise FormatError(
                "it has one colour, and the picture is in its transparency", _AS_STORED
            )
    mode = "L" if flag == 0 or (flag == -1 and image.mode in ("1", "L")) else "RGB"
    return np.array(image if image.mode == mode else image.convert(mode))


def _has_palette_of_classes(image: Any) -> bool:
    """Then its numbers are classes, and the grey of their colours would mean nothing."""
    colours = image.getpalette()[: len(_VOC_PALETTE)] if image.mode == "P" else []
    return len(colours) >= 6 and colours == _VOC_PALETTE[: len(colours)]


def _as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Numbers that fit a byte stay, as a mask's classes must. A 16-bit photo is scaled down."""
    low, high = values.min(), values.max()
    if low >= 0 and high <= 255 and not (values % 1).any():
        return values.astype(np.uint8)
    if values.dtype == np.uint16 and high >= 4096:
        levels = np.flatnonzero(np.bincount(values.ravel()))
        shades = len(np.unique(levels >> 8))
        if shades >= 32 or shades > 0.75 * len(levels):  # else it is a mask, or nearly blank
            return (values >> 8).astype(np.uint8)
    kind = "float" if values.dtype.kind == "f" else "integer"
    raise FormatError(
        f"its pixels are {8 * values.itemsize}-bit {kind}s from {low:g} to {high:g}, "
        "and there is no safe way to make bytes of them",
        _AS_STORED,
    )


def swap_red_and_blue(pixels: NDArray[Any]) -> NDArray[Any]:
    """Turn RGB into BGR, or back. Grey and transparency stay as they are."""
    return pixels if pixels.shape[2] < 3 else pixels.take([2, 1, 0, 3][: pixels.shape[2]], 2)
