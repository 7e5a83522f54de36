"""The operators of `mx.nd.image`. An image is (height, width, channels); a batch adds an axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.errors import ArgumentError, ShapeError
from ..._core.ops.image import METHODS, resize_image
from ..._core.spec import FLOAT32
from ..._core.tensor import Tensor
from .attrs import Floats, Shape
from .registry import Operator, operator
from .rules import as_float, choose, clamp

GREY = np.array([0.299, 0.587, 0.114])  # how bright red, green and blue look (ITU-R BT.601)
# The principal components of ImageNet's colours, as in AlexNet's training.
EIGENVALUES = np.array([55.46, 4.794, 1.148])
EIGENVECTORS = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
)


def _image_operator(function: Callable[..., Any]) -> Operator:
    name = f"_image_{function.__name__}"
    return operator(name, f"_npx_{name}")(function)


def _check_axes(data: Tensor, layout: str = "height, width, channels") -> None:
    if data.ndim not in (3, 4):
        raise ShapeError(
            f"an image is ({layout}) and a batch has one more axis, but the shape is {data.shape}"
        )


def _are_channels(size: int, far_side: int, middle: int) -> bool:
    """Is it plain that this end of a shape holds the channels, and not the other end?"""
    return size in (1, 3, 4) and far_side > 4 and middle != size


def check_channels_last(shape: Shape) -> None:
    if _are_channels(shape[-3], shape[-1], shape[-2]):
        raise ShapeError(
            f"this needs (height, width, channels), but the shape {shape} has its channels first",
            hint="Apply it before ToTensor.",
        )


def check_channels_first(shape: Shape) -> None:
    if _are_channels(shape[-1], shape[-3], shape[-2]):
        raise ShapeError(
            f"this needs (channels, height, width), but the shape {shape} has its channels last",
            hint="Use ToTensor first.",
        )


def _check(data: Tensor) -> None:
    _check_axes(data)
    check_channels_last(data.shape)


@_image_operator
def to_tensor(data: Tensor) -> Tensor:
    """Turn (height, width, channels) bytes into float32 (channels, height, width) in [0, 1]."""
    _check(data)
    axes = (2, 0, 1) if data.ndim == 3 else (0, 3, 1, 2)
    white = 65535 if data.dtype == np.uint16 else 255
    return ops.transpose(ops.astype(data, FLOAT32), axes=axes) / white


@_image_operator
def normalize(data: Tensor, *, mean: Floats = (0.0,), std: Floats = (1.0,)) -> Tensor:
    """`(data - mean) / std` on (channels, height, width), with one value or one per channel."""
    _check_axes(data, "channels, height, width")
    if not {len(mean), len(std)} <= {1, data.shape[-3]}:
        raise ShapeError(
            f"{len(mean)} mean(s) and {len(std)} std(s) do not fit {data.shape[-3]} channel(s)",
            hint="The channels must come first, so apply ToTensor before Normalize.",
        )
    if 0 in std:
        raise ArgumentError(f"std must not be 0, but it is {std}")
    x = as_float(data)
    shift, scale = (ops.literal(np.array(each, x.dtype)[:, None, None]) for each in (mean, std))
    return (x - shift) / scale


def method_of(interp: int, old: Shape, new: Shape) -> str:
    """The method that MXNet's number stands for. 9 chooses by the old and new (height, width)."""
    if interp == 9:
        grows, shrinks = (
            all(a * sign < b * sign for a, b in zip(old, new, strict=True)) for sign in (1, -1)
        )
        return "cubic" if grows else "area" if shrinks else "linear"
    if interp not in range(len(METHODS)):
        choices = ", ".join(f"{number} ({name})" for number, name in enumerate(METHODS))
        raise ArgumentError(f"the interpolation must be {choices} or 9 (automatic), not {interp}")
    return METHODS[interp]


@_image_operator
def resize(data: Tensor, *, size: Shape, keep_ratio: bool = False, interp: int = 1) -> Tensor:
    """Resize to (width, height), or to a square. With `keep_ratio`, one size is the short side."""
    _check(data)
    if len(size) not in (1, 2):
        raise ArgumentError(f"size must be a number or (width, height), not {size}")
    old, height, width = data.shape[-3:-1], size[-1], size[0]
    if keep_ratio and len(size) == 1 and min(old):
        height, width = (side * size[0] // min(old) for side in old)
    method = method_of(interp, old, (height, width))
    if old == (height, width):
        return data
    return resize_image(data, height=height, width=width, method=method)


@_image_operator
def crop(data: Tensor, *, x: int, y: int, width: int, height: int) -> Tensor:
    """Cut out the rectangle whose top left corner is (x, y)."""
    _check(data)
    rows, columns = data.shape[-3:-1]
    if min(x, y) < 0 or min(width, height) < 1 or x + width > columns or y + height > rows:
        raise ShapeError(
            f"a rectangle {width} wide and {height} high at x={x}, y={y} does not fit in an "
            f"image {columns} wide and {rows} high"
        )
    return ops.narrow(ops.narrow(data, data.ndim - 3, y, height), data.ndim - 2, x, width)


def _flipped(data: Tensor, axis: int) -> Tensor:
    _check(data)
    size = data.shape[axis]
    return ops.narrow(data, data.ndim + axis, size - 1, size, -1) if size else data


@_image_operator
def flip_left_right(data: Tensor) -> Tensor:
    """Mirror the image."""
    return _flipped(data, -2)


@_image_operator
def flip_top_bottom(data: Tensor) -> Tensor:
    """Turn the image upside down."""
    return _flipped(data, -3)


@_image_operator
def _either(first: Tensor, second: Tensor, *, p: float) -> Tensor:
    """`first` with probability `p`, or else `second`."""
    if first.spec != second.spec:
        raise ShapeError(f"a compiled choice needs two alike, not {first.spec} and {second.spec}")
    return ops.where(ops.random.uniform(()) < p, first, second)


@_image_operator
def random_flip_left_right(data: Tensor, *, p: float = 0.5) -> Tensor:
    """Mirror the image with probability `p`."""
    return _either(_flipped(data, -2), data, p=p)


@_image_operator
def random_flip_top_bottom(data: Tensor, *, p: float = 0.5) -> Tensor:
    """Turn the image upside down with probability `p`."""
    return _either(_flipped(data, -3), data, p=p)


# Colours. Each change takes floats in 0 to 255 and an amount.


def _like(data: Tensor, x: Tensor) -> Tensor:
    """Go back to the dtype of `data`, saturating rather than wrapping around."""
    if data.dtype.kind in "iu":
        limits = np.iinfo(data.dtype)
        x = clamp(x, limits.min, limits.max)
    return ops.astype(x, data.dtype)


def _has_colour(x: Tensor) -> bool:
    _check(x)
    if x.shape[-1] not in (1, 3):
        raise ShapeError(
            f"changing colours needs 1 or 3 channels on the last axis, but the shape is {x.shape}",
            hint="Apply it before ToTensor.",
        )
    return x.shape[-1] == 3


def _grey(x: Tensor) -> Tensor:
    if not _has_colour(x):
        return x
    pixels = ops.reshape(x, shape=(x.size // 3, 3))
    grey = ops.matmul(pixels, ops.literal(GREY[:, None].astype(x.dtype)))
    return ops.reshape(grey, shape=(*x.shape[:-1], 1))


def _brightness(x: Tensor, factor: Tensor) -> Tensor:
    return x * factor


def _contrast(x: Tensor, factor: Tensor) -> Tensor:
    total = ops.sum_to(_grey(x), shape=(*x.shape[:-3], 1, 1, 1))
    return x * factor + total * ((1 - factor) / max(math.prod(x.shape[-3:-1]), 1))


def _saturation(x: Tensor, factor: Tensor) -> Tensor:
    return x * factor + _grey(x) * (1 - factor)


def _hue(x: Tensor, turns: Tensor) -> Tensor:
    """Go round the colour wheel, keeping each pixel's largest and smallest channel."""
    if not _has_colour(x):
        return x
    red, green, blue = (ops.narrow(x, x.ndim - 1, channel, 1) for channel in range(3))
    top = ops.maximum(ops.maximum(red, green), blue)
    spread = top - ops.minimum(ops.minimum(red, green), blue)
    divisor = choose(spread > 0, spread, 1)
    not_red = ops.where(green >= top, (blue - red) / divisor + 2, (red - green) / divisor + 4)
    sixths = ops.where(red >= top, (green - blue) / divisor, not_red) + 6 * turns
    channels = []
    for offset in (5, 3, 1):
        angle = sixths + offset - 6 * ops.floor((sixths + offset) / 6)
        share = ops.relu(ops.minimum(ops.minimum(angle, 4 - angle), ops.scalar_like(x, 1)))
        channels.append(top - spread * share)
    return ops.concat(*channels, axis=x.ndim - 1)


def _at_random(change: Callable[..., Tensor], data: Tensor, low: float, high: float) -> Tensor:
    _check_axes(data)
    x = as_float(data)
    return _like(data, change(x, low + (high - low) * ops.random.uniform((), x.dtype)))


@_image_operator
def random_brightness(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Multiply by a random factor."""
    return _at_random(_brightness, data, min_factor, max_factor)


@_image_operator
def random_contrast(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Multiply the distance from the image's average grey by a random factor."""
    return _at_random(_contrast, data, min_factor, max_factor)


@_image_operator
def random_saturation(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Multiply each pixel's distance from its own grey by a random factor."""
    return _at_random(_saturation, data, min_factor, max_factor)


@_image_operator
def random_hue(data: Tensor, *, min_factor: float, max_factor: float) -> Tensor:
    """Rotate the colours by a random number of whole turns of the colour wheel."""
    return _at_random(_hue, data, min_factor, max_factor)


@_image_operator
def random_color_jitter(
    data: Tensor, *, brightness: float, contrast: float, saturation: float, hue: float
) -> Tensor:
    """Change the brightness, contrast, saturation and hue in turn, each by up to its amount."""
    for change, amount in (
        (_brightness, brightness),
        (_contrast, contrast),
        (_saturation, saturation),
    ):
        if amount:
            data = _at_random(change, data, max(0, 1 - amount), 1 + amount)
    return _at_random(_hue, data, -hue, hue) if hue else data


def _lit(data: Tensor, alpha: Tensor) -> Tensor:
    if not _has_colour(data):
        return data
    components = ops.literal((EIGENVECTORS * EIGENVALUES).T.astype(alpha.dtype))
    return _like(data, as_float(data) + ops.matmul(alpha, components))


@_image_operator
def adjust_lighting(data: Tensor, *, alpha: Floats) -> Tensor:
    """Add `alpha` times the three principal components of natural colours."""
    if len(alpha) != 3:
        raise ArgumentError(f"alpha must be three numbers, not {alpha}")
    return _lit(data, ops.literal(np.array([alpha], as_float(data).dtype)))


@_image_operator
def random_lighting(data: Tensor, *, alpha_std: float = 0.05) -> Tensor:
    """`adjust_lighting`, with a normally distributed `alpha`."""
    return _lit(data, ops.random.normal((1, 3), as_float(data).dtype) * alpha_std)
