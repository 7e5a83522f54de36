"""Reading, resizing, cropping and rotating. Sizes are (width, height), as in MXNet."""

from __future__ import annotations

import math
import numbers
import random
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, DTypeError, Error, ShapeError
from .._core.tensor import from_numpy
from .._files import pictures
from .._files.atomic import PathLike, expand
from .._mxnet.frontend.arguments import store
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.numpy_array import default_kind
from .._mxnet.operators.image import check_channels_first, check_channels_last
from ..ndarray import image as _operators

operators: Any = _operators  # its functions are made on first use

Size = tuple[int, int]
Box = tuple[int, int, int, int]  # x, y, width, height


class _MissingImage(Error, FileNotFoundError):
    """MXNet's users catch an MXNetError here, and Python's a FileNotFoundError."""


def imread(
    filename: PathLike, flag: int = 1, to_rgb: bool = True, out: Any = None, *, upright: bool = True
) -> Any:
    """Read an image file as uint8 (height, width, channels), turned upright as its EXIF data says.

    `flag` 1 gives three channels and 0 gives one. -1 keeps the file's channels, and the dtype of
    16-bit, 32-bit or float grey. Without `to_rgb`, colours are in the order BGR. Without `upright`,
    the pixels stay as they are stored, which is what MXNet gives.
    """
    name = expand(filename)
    try:
        with open(name, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        raise _MissingImage(f"there is no file {name}") from None
    return decoded(data, name, flag, upright, to_rgb, out)


def imdecode(
    buf: Any, flag: int = 1, to_rgb: bool = True, out: Any = None, *, upright: bool = True
) -> Any:
    """As `imread`, from the bytes of a file."""
    if isinstance(buf, (Handle, np.ndarray)) and buf.dtype == np.uint8:
        buf = np.asarray(buf).tobytes()
    if not isinstance(buf, (bytes, bytearray, memoryview)):
        raise ArgumentError(f"buf must be bytes or an array of uint8, not {buf!r:.60}")
    return decoded(bytes(buf), "the buffer", flag, upright, to_rgb, out)


def decoded(
    data: bytes, name: str, flag: int, upright: bool, to_rgb: bool = True, out: Any = None
) -> Any:
    pixels = pictures.decode(data, flag, upright, name)
    image = default_kind()._wrap(
        from_numpy(pixels if to_rgb else pictures.swap_red_and_blue(pixels))
    )
    return store(image, out)


def size_of(src: Any) -> Size:
    if not isinstance(src, Handle):
        raise ArgumentError(
            f"an image must be an array, not {type(src).__name__}",
            "Convert it with mx.nd.array(...).",
        )
    if src.ndim not in (3, 4) or not src.size:
        raise ShapeError(f"an image is (height, width, channels), but the shape is {src.shape}")
    check_channels_last(src.shape)
    return src.shape[-2], src.shape[-3]


def as_size(size: Any) -> Size:
    """(width, height), from that or from the side of a square."""
    sides = tuple(size) if isinstance(size, (tuple, list)) else (size, size)
    if len(sides) != 2 or not all(isinstance(n, (int, np.integer)) and n > 0 for n in sides):
        raise ArgumentError(f"size must be a positive integer or (width, height), not {size!r}")
    return int(sides[0]), int(sides[1])


def _method(interp: int) -> int:
    return random.randint(0, 4) if interp == 10 else interp


def imresize(src: Any, w: int, h: int, interp: int = 1, out: Any = None) -> Any:
    """Resize to a width of `w` and a height of `h`.

    `interp` is 0 (nearest), 1 (linear), 2 (cubic), 3 (area), 4 (Lanczos), 9 (cubic to enlarge and
    area to shrink) or 10 (a random one).
    """
    return operators.resize(src, size=(w, h), interp=_method(interp), out=out)


def resize_short(src: Any, size: int, interp: int = 2) -> Any:
    """Resize so that the shorter side is `size`."""
    return operators.resize(src, size=size, keep_ratio=True, interp=_method(interp))


def scale_down(src_size: Size, size: Size) -> Size:
    """Shrink `size`, keeping its proportions, until it fits in `src_size`."""
    width, height = map(float, size)
    if height > src_size[1]:
        width, height = width * src_size[1] / height, src_size[1]
    if width > src_size[0]:
        width, height = src_size[0], height * src_size[0] / width
    return max(int(width), 1), max(int(height), 1)


def fixed_crop(
    src: Any, x0: int, y0: int, w: int, h: int, size: Any = None, interp: int = 2
) -> Any:
    """Cut out the rectangle whose top left corner is (x0, y0), and resize it to `size` if given."""
    part = operators.crop(src, x=x0, y=y0, width=w, height=h)
    return part if size is None else imresize(part, *as_size(size), interp)


def center_crop(src: Any, size: Any, interp: int = 2) -> tuple[Any, Box]:
    """The middle of an image, and its (x, y, width, height). If it is too small it is enlarged."""
    full = size_of(src)
    width, height = scale_down(full, as_size(size))
    box = (full[0] - width) // 2, (full[1] - height) // 2, width, height
    return fixed_crop(src, *box, size, interp), box


def random_crop(src: Any, size: Any, interp: int = 2) -> tuple[Any, Box]:
    """As `center_crop`, at a random place. Python's `random.seed` fixes it."""
    return _crop_anywhere(src, scale_down(size_of(src), as_size(size)), size, interp)


def _crop_anywhere(src: Any, part: Size, size: Any, interp: int) -> tuple[Any, Box]:
    x, y = (random.randint(0, whole - side) for whole, side in zip(size_of(src), part, strict=True))
    return fixed_crop(src, x, y, *part, size, interp), (x, y, *part)


def random_size_crop(
    src: Any, size: Any, area: Any, ratio: Any, interp: int = 2
) -> tuple[Any, Box]:
    """Cut out a random rectangle and resize it to `size`.

    `area` is the range of its share of the image, or the least share. `ratio` is the range of its
    width over its height. If ten such rectangles do not fit, the middle is taken.
    """
    width, height = size_of(src)
    shares: Any = (area, 1.0) if isinstance(area, numbers.Real) else area
    if min(shares) < 0 or min(ratio) <= 0:
        raise ArgumentError(f"the area {area} and the ratio {ratio} must be positive")
    for _ in range(10):
        pixels = random.uniform(*shares) * width * height
        aspect = math.exp(random.uniform(*map(math.log, ratio)))
        part = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < part[0] <= width and 0 < part[1] <= height:
            return _crop_anywhere(src, part, size, interp)
    return center_crop(src, size, interp)


def like(src: Any, values: Any) -> Any:
    """An array of the same kind as `src`, on its device, that takes over `values`."""
    return src._wrap(from_numpy(values, src._tensor.device))


def color_normalize(src: Any, mean: Any, std: Any = None) -> Any:
    """`(src - mean) / std`, in floating point. Either may be None."""
    x = src if np.dtype(src.dtype).kind == "f" else src.astype("float32")
    if any(np.ndim(each) == 1 and len(each) > 1 for each in (mean, std)) and x.ndim >= 3:
        check_channels_last(x.shape)
    if mean is not None:
        x = x - like(x, np.array(mean, x.dtype, ndmin=1))
    return x if std is None else x / like(x, np.array(std, x.dtype, ndmin=1))


def copyMakeBorder(
    src: Any,
    top: int,
    bot: int,
    left: int,
    right: int,
    type: int = 0,
    value: float = 0,
    values: Any = None,
    out: Any = None,
) -> Any:
    """Add a border: `type` 0 is `value`, or the colour `values`; 1 repeats the edge; 2 mirrors the
    image; 3 wraps around; and 4 mirrors without the edge."""
    size_of(src)
    if type not in range(5) or min(top, bot, left, right) < 0:
        raise ArgumentError("a border needs a type from 0 to 4, and widths of 0 or more")
    mode: Any = ("constant", "edge", "symmetric", "wrap", "reflect")[type]
    pixels = np.pad(
        src.asnumpy(), [(0, 0)] * (src.ndim - 3) + [(top, bot), (left, right), (0, 0)], mode
    )
    if type == 0:
        border = np.pad(
            np.zeros(src.shape[-3:-1], bool), [(top, bot), (left, right)], constant_values=1
        )
        pixels[..., border, :] = value if values is None else values
    return store(like(src, pixels), out)


def imrotate(src: Any, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False) -> Any:
    """Rotate float32 (channels, height, width) anticlockwise. A batch may have an angle for each.

    With `zoom_in` no empty corner shows, and with `zoom_out` nothing is cut off.
    """
    if zoom_in and zoom_out:
        raise ArgumentError("zoom_in and zoom_out exclude each other")
    if src.dtype != np.float32:
        raise DTypeError(
            f"only float32 can be rotated, not {np.dtype(src.dtype)}", "Use ToTensor first."
        )
    if src.ndim not in (3, 4):
        raise ShapeError(f"rotating needs (channels, height, width) or a batch, not {src.shape}")
    check_channels_first(src.shape)
    images = src.asnumpy().reshape(-1, *src.shape[-3:])
    angles = np.radians(np.asarray(rotation_degrees, np.float64))
    if angles.ndim and (src.ndim == 3 or angles.shape != (len(images),)):
        raise ArgumentError(f"angles of shape {angles.shape} do not fit images of {src.shape}")
    for image, angle in zip(images, np.broadcast_to(angles, len(images)), strict=True):
        image[...] = _rotated(image, angle, zoom_in, zoom_out)
    return like(src, images.reshape(src.shape))


def _rotated(image: Any, angle: float, zoom_in: bool, zoom_out: bool) -> Any:
    from scipy.ndimage import map_coordinates

    _, height, width = image.shape
    cos, sin = math.cos(angle), math.sin(angle)
    overhang = abs(cos) + abs(sin) * max(width / height, height / width)
    scale = overhang if zoom_out else 1 / overhang if zoom_in else 1
    middle_y, middle_x = (height - 1) / 2, (width - 1) / 2
    y, x = np.arange(height)[:, None] - middle_y, np.arange(width) - middle_x
    # Where each new pixel comes from.
    rows = scale * (x * sin + y * cos) + middle_y
    columns = scale * (x * cos - y * sin) + middle_x
    outside = "nearest" if zoom_in else "grid-constant"
    return [map_coordinates(channel, (rows, columns), order=1, mode=outside) for channel in image]


def random_rotate(
    src: Any, angle_limits: Any, zoom_in: bool = False, zoom_out: bool = False
) -> Any:
    """`imrotate`, by an angle between two limits that is drawn for each image."""
    low, high = angle_limits
    return imrotate(src, np.random.uniform(low, high, src.shape[:-3]), zoom_in, zoom_out)
