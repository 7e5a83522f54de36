"""Convolutions whose taps read the image at learned offsets (Dai et al. 2017, Zhu et al. 2019)."""

from __future__ import annotations

import itertools
import math
from typing import Any, Literal

import numpy as np

from ....._core import ops
from ....._core.errors import ShapeError
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from ...rules import choose, has_axes, neighbours
from .convolution import check_weight, convolution, related_shapes, window_of
from .dense import NEEDS_BIAS


def _usual_places(window: ops.Window, sizes: Shape, axis: int, like: Tensor) -> Tensor:
    """Where along one axis each tap reads for each output, with no offset: (taps, 1, outputs)."""
    taps = np.indices(window.kernel)[axis].reshape(-1, 1, 1) * window.dilation[axis]
    starts = np.indices(sizes)[axis].reshape(-1) * window.stride[axis] - window.before[axis]
    return ops.literal((taps + starts).astype(like.dtype))


def _ending_sharply(place: Tensor, size: int) -> Tensor:
    """Without a mask, an image does not fade into the zeros around it, but ends at 0 and `size`."""
    last = ops.scalar_like(place, size - 1)
    return choose((place >= 0) & (place < size), ops.minimum(place, last), -2)


def _patches(
    data: Tensor, offset: Tensor, mask: Tensor | None, window: ops.Window, groups: int
) -> Tensor:
    """What each tap reads, as images with `channels * taps` channels."""
    batch, channels, height, width = data.shape
    if groups < 1 or channels % groups:
        raise ShapeError(f"{channels} channels do not split into {groups} deformable groups")
    sizes, taps = window.output_size((height, width)), math.prod(window.kernel)
    images, outputs, depth = batch * groups, math.prod(sizes), channels // groups
    ops.checks.has_shape("the offset", offset.spec, (batch, groups * taps * 2, *sizes))
    shifts = ops.reshape(offset, shape=(images, taps, 2, outputs))

    def around(axis: int, size: int) -> list[tuple[Tensor, Tensor, Tensor]]:
        place = ops.narrow(shifts, 2, axis, 1) + _usual_places(window, sizes, axis, offset)
        return neighbours(_ending_sharply(place, size) if mask is None else place, size)

    rows, columns = around(0, height), around(1, width)
    # With its channels last, one lookup fetches a pixel for a whole group.
    pixels = ops.reshape(data, shape=(images, depth, height * width))
    pixels = ops.reshape(
        ops.transpose(pixels, axes=(0, 2, 1)), shape=(images * height * width, depth)
    )
    first = ops.reshape(ops.iota(size=images), shape=(images, 1, 1, 1)) * (height * width)
    each, terms = (images, taps, outputs, 1), []
    for (y, down, y_inside), (x, across, x_inside) in itertools.product(rows, columns):
        values = ops.take(pixels, ops.reshape(first + y * width + x, shape=each[:3]), axis=0)
        inside = ops.reshape(y_inside & x_inside, shape=each)  # 0 times infinity would be NaN
        terms.append(ops.keep(inside, values) * ops.reshape(down * across, shape=each))
    read = sum(terms[1:], terms[0])
    if mask is not None:
        ops.checks.has_shape("the mask", mask.spec, (batch, groups * taps, *sizes))
        read = read * ops.reshape(mask, shape=each)
    return ops.reshape(
        ops.transpose(read, axes=(0, 3, 1, 2)), shape=(batch, channels * taps, *sizes)
    )


def _convolve(
    data: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    weight: Tensor,
    bias: Tensor | None,
    window: ops.Window,
    deformable_groups: int,
    **settings: Any,
) -> Tensor:
    """Once the patches are read, what is left is a convolution of size 1."""
    has_axes("data", data, "batch", "channels", "height", "width")
    filters, groups = settings["num_filter"], settings["num_group"]
    check_weight(data.shape, weight.shape, filters, window.kernel, groups, False, back=False)
    patches = _patches(data, offset, mask, window, deformable_groups)
    weight = ops.reshape(weight, shape=(filters, math.prod(weight.shape[1:]), 1, 1))
    return convolution(
        patches, weight, *([] if bias is None else [bias]), kernel=(1, 1), **settings
    )


@operator("_contrib_DeformableConvolution", needs=NEEDS_BIAS)
def deformable_convolution(
    data: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """`Convolution` of images, with each tap moved by `offset` and read by interpolation.

    `offset` has the output's height and width. Its channels are a step down and one across, for
    each tap of each of the `num_deformable_group` groups of input channels.
    """
    window = window_of(kernel, stride, dilate, pad)
    settings = {"num_filter": num_filter, "num_group": num_group, "no_bias": no_bias}
    return _convolve(data, offset, None, weight, bias, window, num_deformable_group, **settings)


@operator("_contrib_ModulatedDeformableConvolution", needs=NEEDS_BIAS)
def modulated_deformable_convolution(
    data: Tensor,
    offset: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    kernel: Shape,
    stride: Shape = (),
    dilate: Shape = (),
    pad: Shape = (),
    num_filter: int,
    num_group: int = 1,
    num_deformable_group: int = 1,
    no_bias: bool = False,
    im2col_step: int = 64,
    layout: Literal["NCHW"] | None = None,
) -> Tensor:
    """`DeformableConvolution`, with what each tap reads multiplied by its channel of `mask`.

    `im2col_step` tuned MXNet's use of memory, and never changes the result.
    """
    window = window_of(kernel, stride, dilate, pad)
    settings = {"num_filter": num_filter, "num_group": num_group, "no_bias": no_bias}
    return _convolve(data, offset, mask, weight, bias, window, num_deformable_group, **settings)


for _operator in deformable_convolution, modulated_deformable_convolution:
    _operator.relate(lambda data, **attrs: related_shapes(data, attrs, transposed=False))
