"""Operators that change the size of images: padding, cropping and resampling."""

from __future__ import annotations

import functools
from typing import Any, Literal

import numpy as np

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from ...rules import picked
from .convolution import deconvolution
from .layout import check_axes, per_axis


def _sides(images: Tensor) -> Shape:
    check_axes(images.shape, None, 2)
    if 0 in images.shape[2:]:
        raise ShapeError(f"the images {images.shape} have no pixels")
    return images.shape[2:]


@operator("Pad", "pad")
def pad(
    data: Tensor,
    *,
    mode: Literal["constant", "edge", "reflect"],
    pad_width: Shape,
    constant_value: float = 0.0,
) -> Tensor:
    """Extend `data` with a constant, with copies of its edge, or with its mirror image.

    `pad_width` has two numbers for each axis: how much to add before it, and how much after.
    """
    if len(pad_width) != 2 * data.ndim or min(pad_width, default=0) < 0:
        raise ShapeError(f"{data.shape} needs {2 * data.ndim} widths of 0 or more, not {pad_width}")
    widths = list(zip(pad_width[::2], pad_width[1::2], strict=True))
    if mode == "constant":
        shape = tuple(size + sum(pair) for size, pair in zip(data.shape, widths, strict=True))
        window = {"starts": pad_width[::2], "steps": (1,) * data.ndim}
        if constant_value == 0:
            return ops.unslice(data, shape=shape, **window)
        ground = ops.full(shape=shape, value=constant_value, dtype=data.dtype)
        return ops.update_slice(ground, data, **window)
    for axis, (size, pair) in enumerate(zip(data.shape, widths, strict=True)):
        if any(pair):
            if size == 0 or (mode == "reflect" and max(pair) >= size):
                raise ShapeError(f"axis {axis} of size {size} is too short to pad by {max(pair)}")
            data = picked(data, np.pad(np.arange(size), pair, mode), axis)
    return data


@operator("Crop")
def crop(
    data: Tensor,
    crop_like: Tensor | None = None,
    *,
    offset: Shape = (0, 0),
    h_w: Shape = (0, 0),
    center_crop: bool = False,
) -> Tensor:
    """Cut images to the size `h_w`, or to that of `crop_like`: from `offset`, or in the centre."""
    whole = _sides(data)
    size = per_axis("h_w", h_w, 2, 0) if crop_like is None else _sides(crop_like)
    spare = [n - part for n, part in zip(whole, size, strict=True)]
    start = tuple(n // 2 for n in spare) if center_crop else per_axis("offset", offset, 2, 0)
    if min(size) < 1 or not all(0 <= at <= n for at, n in zip(start, spare, strict=True)):
        raise ShapeError(f"cannot cut {size} at {start} out of images of size {whole}")
    return ops.slice_(data, starts=(0, 0, *start), steps=(1,) * 4, shape=data.shape[:2] + size)


def _repeat_pixels(x: Tensor, size: Shape) -> Tensor:
    (height, width), lead = _sides(x), x.shape[:2]
    if size[0] % height or size[1] % width:
        raise ShapeError(f"{size} is not a whole multiple of the size {(height, width)}")
    spread = ops.reshape(x, shape=(*lead, height, 1, width, 1))
    blocks = ops.broadcasted(spread, (*lead, height, size[0] // height, width, size[1] // width))
    return ops.reshape(blocks, shape=lead + size)


@operator("_resize_nearest")
def resize_nearest(data: Tensor, *, size: Shape) -> Tensor:
    """Resize images to any size: each pixel takes the value of the one at its upper left."""
    for axis, old, new in zip((2, 3), _sides(data), per_axis("size", size, 2, 1), strict=True):
        data = picked(data, np.arange(new) * old // new, axis)
    return data


def _bilinear_kernel(scale: int) -> Shape:
    return (2 * scale - scale % 2,) * 2


@operator("UpSampling", needs={"weight": lambda attrs: attrs["sample_type"] == "bilinear"})
def upsampling(
    data: Tensor,
    weight: Tensor | None = None,
    *others: Tensor,
    scale: int,
    num_filter: int = 0,
    sample_type: Literal["nearest", "bilinear"],
    multi_input_mode: Literal["concat", "sum"] = "concat",
) -> Tensor:
    """Enlarge images `scale` times.

    "nearest" repeats pixels. Further inputs are brought to the same size as the first, and joined
    along the channels or summed. "bilinear" is a transposed convolution of each channel with
    `weight`, which `init.Bilinear` makes an interpolation.
    """
    if scale < 1:
        raise ArgumentError(f"the scale must be 1 or more, not {scale}")
    size = tuple(side * scale for side in _sides(data))
    inputs = [each for each in (data, weight, *others) if each is not None]
    if sample_type == "nearest":
        parts = [_repeat_pixels(each, size) for each in inputs]
        if multi_input_mode == "concat" and len(parts) > 1:
            return ops.concat(*parts, axis=1)
        return functools.reduce(ops.add, parts)
    if len(inputs) != 2:
        raise ArgumentError(f"'bilinear' takes the data and a weight, not {len(inputs)} inputs")
    channels = num_filter or data.shape[1]
    window = {"kernel": _bilinear_kernel(scale), "stride": (scale,) * 2, "pad": (scale // 2,) * 2}
    return deconvolution.function(*inputs, num_filter=channels, num_group=channels, **window)


@upsampling.relate
def _(data: Shape, *, scale: int, sample_type: str, **_: Any) -> dict[str, Shape]:
    return {"weight": (data[1], 1, *_bilinear_kernel(scale))} if sample_type == "bilinear" else {}


@operator("_contrib_AdaptiveAvgPooling2D")
def adaptive_average_pooling(data: Tensor, *, output_size: Shape = ()) -> Tensor:
    """Average pooling, with windows chosen to give `output_size` (by default 1 by 1)."""
    sizes = per_axis("output_size", output_size * 2 if len(output_size) == 1 else output_size, 2, 1)
    if min(sizes) < 1:
        raise ArgumentError(f"output_size must be positive, not {output_size}")
    ops.checks.floating(data.spec)
    dtype, data = data.dtype, ops.upcast(data)
    for axis, old, new in zip((2, 3), _sides(data), sizes, strict=True):
        edges = np.arange(new + 1) * old
        starts, ends = edges[:-1] // new, -(-edges[1:] // new)
        # Each window is read at the same number of places; those past its end are left out.
        places = starts[:, None] + np.arange((ends - starts).max())
        trailing = (1,) * (3 - axis)
        inside = ops.literal((places < ends[:, None]).reshape(places.shape + trailing))
        windows = ops.keep(inside, picked(data, np.minimum(places, old - 1), axis))
        counts = ops.literal((ends - starts).astype(data.dtype).reshape(-1, *trailing))
        data = ops.sum_(windows, axes=(axis + 1,)) / counts
    return ops.astype(data, dtype)


def _resized(old: int, mode: str, size: int, scale: float | None) -> int:
    if mode.startswith("to_"):
        fits = old % 2 == mode.startswith("to_odd")
        return old if fits else old + (1 if mode.endswith("up") else -1)
    if scale is None:
        if mode == "odd_scale":
            raise ArgumentError("the mode 'odd_scale' needs scale_height and scale_width")
        return size
    odd = old % 2 if mode == "odd_scale" else 0
    return int(np.float32(old - odd) * np.float32(scale)) + odd


@operator("_contrib_BilinearResize2D", needs={"like": lambda attrs: attrs["mode"] == "like"})
def bilinear_resize(
    data: Tensor,
    like: Tensor | None = None,
    *,
    height: int = 1,
    width: int = 1,
    scale_height: float | None = None,
    scale_width: float | None = None,
    mode: Literal[
        "size", "like", "odd_scale", "to_even_down", "to_even_up", "to_odd_down", "to_odd_up"
    ] = "size",
    align_corners: bool = True,
) -> Tensor:
    """Resize images by linear interpolation: to a size, by a scale, or to the size of `like`.

    "odd_scale" turns an odd size into `(size - 1) * scale + 1`. The "to_" modes move each side to
    the next even or odd size. With `align_corners` the centres of the corner pixels stay in place;
    without, their outer edges do.
    """
    if like is not None and mode != "like":
        raise ArgumentError(f"got the input like, but the mode is {mode!r}")
    ops.checks.floating(data.spec)
    sides, scales = _sides(data), (scale_height, scale_width or scale_height)
    wanted = (height, width) if like is None else _sides(like)
    dtype, data = data.dtype, ops.upcast(data)
    for axis, old, size, scale in zip((2, 3), sides, wanted, scales, strict=True):
        new = _resized(old, mode, size, scale if like is None else None)
        if new < 1:
            raise ShapeError(f"cannot resize a side of {old} pixels to {new}")
        if align_corners:
            places = np.arange(new) * (old - 1) / max(new - 1, 1)  # exact where it is whole
        else:
            places = np.clip((np.arange(new) + 0.5) * old / new - 0.5, 0, old - 1)
        share = ops.literal((places % 1).astype(data.dtype).reshape(-1, *[1] * (3 - axis)))
        low, high = picked(data, np.floor(places), axis), picked(data, np.ceil(places), axis)
        data = low * (1 - share) + ops.keep(share > 0, high * share)  # 0 times inf is NaN
    return ops.astype(data, dtype)
