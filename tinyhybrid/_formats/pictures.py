"""Image files, as (height, width, channels) bytes. Pillow does the decoding."""

from __future__ import annotations

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.errors import ArgumentError
from .reader import FormatError, check_count, impostor

EXTENSIONS = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
MOST_PIXELS = 80_000_000
# Pillow knows more, but opens some of those by running another program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


def decode(data: bytes, flag: int) -> NDArray[np.uint8]:
    """`flag` 1 gives RGB, 0 gives grey, and -1 keeps grey, colour and transparency as stored."""
    from PIL import Image, ImageOps, UnidentifiedImageError

    if flag not in (-1, 0, 1):
        raise ArgumentError(f"flag must be 1 (colour), 0 (grey) or -1 (as stored), not {flag!r}")
    try:
        with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
            check_count(image.width * image.height, MOST_PIXELS, "pixels")
            ImageOps.exif_transpose(image, in_place=True)
            pixels = np.array(_converted(image, flag))
    except UnidentifiedImageError:
        cause = impostor(data[:64]) or f"it is not an image in any of {', '.join(_FORMATS)}"
        raise FormatError(cause) from None
    except (FormatError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise FormatError(f"the image is damaged or too large ({error})") from None
    return pixels.reshape(*pixels.shape[:2], -1)


def _converted(image: Any, flag: int) -> Any:
    from PIL import Image

    if image.mode.startswith("I"):  # 16 bits, which Pillow would clip instead of scaling
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if flag == -1 and image.has_transparency_data:
        return image.convert("RGBA")
    if image.mode == "P" and image.has_transparency_data:
        image = image.convert("RGBA")
    mode = "L" if flag == 0 or (flag == -1 and image.mode in ("1", "L", "F")) else "RGB"
    return image if image.mode == mode else image.convert(mode)


def swap_red_and_blue(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Turn RGB into BGR, or back. Grey and transparency stay as they are."""
    return pixels if pixels.shape[2] < 3 else pixels.take([2, 1, 0, 3][: pixels.shape[2]], 2)
