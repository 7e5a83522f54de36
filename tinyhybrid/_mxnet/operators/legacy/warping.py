"""Reading images at other places than their pixels: warps, patches and displacements."""

from __future__ import annotations

import itertools
import math
from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.spec import INT64
from ...._core.tensor import Tensor
from ..attrs import Shape
from ..registry import operator
from ..rules import has_axes, neighbours
from .network.pooling import pooling

_NCHW = ("batch", "channels", "height", "width")


@operator("GridGenerator")
def grid_generator(
    data: Tensor, *, transform_type: Literal["affine", "warp"], target_shape: Shape = (0, 0)
) -> Tensor:
    """The grid for `BilinearSampler`, from (batch, 6) affine maps or a flow measured in pixels."""
    affine = transform_type == "affine"
    sizes = target_shape if affine else has_axes("the flow", data, *_NCHW)[2:]
    if len(sizes) != 2 or min(sizes) < 1:
        raise ArgumentError(f"the grid needs a positive height and width, not {sizes}")
    batch, (height, width) = data.shape[0], sizes
    grid = np.stack(np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height)))
    ops.checks.has_shape("data", data.spec, (batch, 6) if affine else (batch, 2, *sizes))
    if not affine:
        pixel = 2 / np.maximum([[[width - 1]], [[height - 1]]], 1)
        return data * ops.literal(pixel.astype(data.dtype)) + ops.literal(grid.astype(data.dtype))
    points = np.vstack([grid.reshape(2, -1), np.ones(height * width)]).astype(data.dtype)
    moved = ops.matmul(ops.reshape(data, shape=(2 * batch, 3)), ops.literal(points))
    return ops.reshape(moved, shape=(batch, 2, height, width))


@operator("BilinearSampler")
def bilinear_sampler(data: Tensor, grid: Tensor) -> Tensor:
    """Interpolate images at a grid's two channels, x and y, which span an image from -1 to 1.

    Pixels beyond the edge count as 0.
    """
    batch, channels, height, width = has_axes("data", data, *_NCHW)
    sizes = has_axes("the grid", grid, *_NCHW)[2:]
    ops.checks.has_shape("the grid", grid.spec, (batch, 2, *sizes))
    points = ops.reshape(grid, shape=(batch, 2, math.prod(sizes)))
    pixels = ops.reshape(data, shape=(batch, channels, height * width))
    columns, rows = (
        neighbours((ops.narrow(points, 1, channel, 1) + 1) * ((size - 1) / 2), size)
        for channel, size in enumerate((width, height))
    )
    terms = []
    for (x, across, x_inside), (y, down, y_inside) in itertools.product(columns, rows):
        where = ops.broadcasted(y * width + x, (batch, channels, points.shape[2]))
        inside = x_inside & y_inside  # a weight of 0 alone would make NaN of an infinity
        value = ops.keep(inside, ops.take_along(pixels, where, axis=2))
        terms.append(ops.keep(inside, value * (across * down)))
    return ops.reshape(sum(terms[1:], terms[0]), shape=(batch, channels, *sizes))


@operator("SpatialTransformer")
def spatial_transformer(
    data: Tensor,
    loc: Tensor,
    *,
    target_shape: Shape = (0, 0),
    transform_type: Literal["affine"],
    sampler_type: Literal["bilinear"],
) -> Tensor:
    """Resample each image through its own affine map, a row of six numbers in `loc`."""
    grid = grid_generator(loc, transform_type=transform_type, target_shape=target_shape)
    return bilinear_sampler(data, grid)


def _patch_places(sizes: Shape, kernel: Shape, stride: Shape, dilate: Shape, pad: Shape) -> Tensor:
    """For each tap and each patch, a flat position in the image; for padding, one past its end."""
    count = len(sizes)
    stride, dilate, pad = stride or (1,) * count, dilate or (1,) * count, pad or (0,) * count
    if {*map(len, (kernel, stride, dilate, pad))} != {count} or min(kernel + stride + dilate) < 1:
        raise ArgumentError(
            f"kernel, stride and dilate need {count} positive sizes, and pad {count}"
        )
    numbers = np.arange(math.prod(sizes), dtype=INT64).reshape(sizes)
    padded = np.pad(numbers, [(each, each) for each in pad], constant_values=numbers.size)
    spans = [(size - 1) * gap + 1 for size, gap in zip(kernel, dilate, strict=True)]
    if any(np.greater(spans, padded.shape)):
        raise ShapeError(f"the kernel {kernel} does not fit in an image of {sizes}")
    windows = np.lib.stride_tricks.sliding_window_view(padded, spans)
    patches = windows[tuple(slice(None, None, step) for step in stride + dilate)]
    return ops.literal(patches.reshape(-1, math.prod(kernel)).T.copy())


@operator("im2col")
def im2col(
    data: Tensor, *, kernel: Shape, stride: Shape = (), dilate: Shape = (), pad: Shape = ()
) -> Tensor:
    """Each patch that a convolution would see, as a column: (batch, channels * taps, patches)."""
    places = _patch_places(data.shape[2:], kernel, stride, dilate, pad)
    batch, channels = data.shape[:2]
    lines = ops.reshape(data, shape=(batch, channels, math.prod(data.shape[2:])))
    padded = ops.concat(
        lines, ops.full(shape=(batch, channels, 1), value=0, dtype=data.dtype), axis=2
    )
    taps, patches = places.shape
    return ops.reshape(ops.take(padded, places, axis=2), shape=(batch, channels * taps, patches))


@operator("col2im")
def col2im(
    data: Tensor,
    *,
    output_size: Shape,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
) -> Tensor:
    """Add columns like those of `im2col` back into images. Where patches overlap, they add up."""
    places, size = _patch_places(output_size, kernel, stride, dilate, pad), math.prod(output_size)
    batch, rows, _ = has_axes("data", data, "batch", "channels * taps", "patches")
    channels = rows // places.shape[0]
    patches = ops.reshape(data, shape=(batch, channels, *places.shape))
    lines = ops.narrow(ops.scatter_add(patches, places, axis=2, size=size + 1), 2, 0, size)
    return ops.reshape(lines, shape=(batch, channels, *output_size))


@operator("Correlation")
def correlation(
    data1: Tensor,
    data2: Tensor,
    *,
    kernel_size: int = 1,
    max_displacement: int = 1,
    stride1: int = 1,
    stride2: int = 1,
    pad_size: int = 0,
    is_multiply: bool = True,
) -> Tensor:
    """Compare patches of `data1` with displaced ones of `data2`: a channel for each displacement.

    A score is the mean product, or without `is_multiply` the mean absolute difference. `stride1`
    spaces the patches, and `stride2` the displacements.
    """
    batch, channels, *sizes = has_axes("data1", data1, *_NCHW)
    ops.checks.has_shape("data2", data2.spec, data1.shape)
    if kernel_size % 2 == 0 or min(stride1, stride2) < 1 or min(max_displacement, pad_size) < 0:
        raise ArgumentError("needs an odd kernel_size, positive strides and no negative sizes")
    padded = (batch, channels, *[size + 2 * pad_size for size in sizes])
    inner = (batch, channels, *[size - 2 * max_displacement for size in padded[2:]])

    def displaced(x: Tensor, down: int, across: int) -> Tensor:
        x = ops.unslice(x, starts=(0, 0, pad_size, pad_size), steps=(1,) * 4, shape=padded)
        starts = (0, 0, max_displacement + down, max_displacement + across)
        return ops.slice_(x, starts=starts, steps=(1,) * 4, shape=inner)

    reach = max_displacement // stride2 * stride2
    first, scores = displaced(data1, 0, 0), []
    for shift in itertools.product(range(-reach, reach + 1, stride2), repeat=2):
        second = displaced(data2, *shift)
        scores.append(
            ops.mean(first * second if is_multiply else ops.absolute(first - second), (1,))
        )
    window = {"kernel": (kernel_size,) * 2, "stride": (stride1,) * 2}
    return pooling(ops.stack(scores, 1), pool_type="avg", **window)
