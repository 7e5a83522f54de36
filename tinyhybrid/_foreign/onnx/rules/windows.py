"""Rules that slide a window over (batch, channels, *spatial) arrays."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.spec import FLOAT64, INT64, Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.dense import with_bias
from .shapes import padded
from .table import rule

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


def _window(x: Tensor, kernel: Shape, strides: Shape, pads: Shape, dilations: Shape) -> ops.Window:
    rank, ones = len(kernel), (1,) * len(kernel)
    if x.ndim != rank + 2:
        raise ShapeError(f"a window of {kernel} needs {rank + 2} axes, but the input is {x.shape}")
    pads = pads or (0,) * 2 * rank
    return ops.Window(kernel, strides or ones, pads[:rank], pads[rank:], dilations or ones)


def _shared_out(window: ops.Window, totals: list[int], auto_pad: AutoPad) -> ops.Window:
    """With each axis's padding split between its ends. SAME_UPPER puts the odd one behind."""
    less, more = tuple(n // 2 for n in totals), tuple(n - n // 2 for n in totals)
    before, after = (less, more) if auto_pad == "SAME_UPPER" else (more, less)
    return window._replace(before=before, after=after)


def _auto_padded(window: ops.Window, size: Shape, auto_pad: AutoPad) -> ops.Window:
    if not auto_pad.startswith("SAME"):
        return window
    axes = zip(size, window.stride, window.reach, strict=True)
    totals = [max((math.ceil(n / s) - 1) * s + reach - n, 0) for n, s, reach in axes]
    return _shared_out(window, totals, auto_pad)


def _rounded_up(window: ops.Window, size: Shape) -> ops.Window:
    """With room for a last window that sticks out, unless it would start in the padding."""
    after = []
    axes = zip(size, window.stride, window.reach, window.before, window.after, strict=True)
    for n, stride, reach, front, back in axes:
        last = math.ceil((front + n + back - reach) / stride) * stride
        last -= stride * (last >= front + n)
        after.append(max(last + reach - front - n, 0))
    return window._replace(after=tuple(after))


@rule("Conv")
def _conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    window = _window(x, kernel_shape or weight.shape[2:], strides, pads, dilations)
    y = ops.conv(x, weight, window=_auto_padded(window, x.shape[2:], auto_pad), groups=group)
    return with_bias(y, bias, False, 1)


@rule("ConvTranspose")
def _conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Shape = (),
    group: int = 1,
    kernel_shape: Shape = (),
    output_padding: Shape = (),
    output_shape: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    """The padding is what is cut off the whole result."""
    window = _window(x, kernel_shape or weight.shape[2:], strides, pads, dilations)
    none, steps = (0,) * (x.ndim - 2), np.array(window.stride)
    whole = (np.array(x.shape[2:]) - 1) * steps + window.reach
    extra = np.array(output_padding or none)
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-len(none) :] or steps * x.shape[2:]
        totals = whole + extra - wanted
        window = _shared_out(window, np.maximum(totals, 0).tolist(), auto_pad)
        extra = extra - np.minimum(totals, 0)
    if (extra < steps).all():
        size = tuple((whole + extra - window.before - window.after).tolist())
        y = ops.conv_data_grad(x, weight, size=size, window=window, groups=group)
    else:
        bare = window._replace(before=none, after=none)
        y = ops.conv_data_grad(x, weight, size=tuple(whole.tolist()), window=bare, groups=group)
        y = padded(
            y, (0, 0, *[-n for n in window.before]), (0, 0, *(extra - window.after).tolist())
        )
    return with_bias(y, bias, False, 1)


@rule("MaxPool")
def _max_pool(
    x: Tensor,
    *,
    kernel_shape: Shape,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Shape = (),
    pads: Shape = (),
    storage_order: int = 0,
    strides: Shape = (),
    outputs: int = 1,
) -> Any:
    """The largest element of each window, and where it lies in the flattened input."""
    size = x.shape[2:]
    window = _auto_padded(_window(x, kernel_shape, strides, pads, dilations), size, auto_pad)
    window = _rounded_up(window, size) if ceil_mode else window
    wide = x if x.dtype.kind == "f" and outputs == 1 else ops.astype(x, FLOAT64)
    y = ops.max_pool(wide, window=window)
    if outputs == 1:
        return ops.astype(y, x.dtype)
    places = ops.iota(size=x.size, dtype=FLOAT64)
    if storage_order:
        backwards = ops.reshaped(places, x.shape[:2] + size[::-1])
        places = ops.transpose(backwards, axes=(0, 1, *range(x.ndim - 1, 1, -1)))
    winners = ops.repool(ops.reshaped(places, x.shape), wide, y, window=window)
    return ops.astype(y, x.dtype), ops.astype(winners, INT64)


@rule("AveragePool")
def _average_pool(
    x: Tensor,
    *,
    kernel_shape: Shape,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Shape = (),
    pads: Shape = (),
    strides: Shape = (),
) -> Tensor:
    size = x.shape[2:]
    window = _auto_padded(_window(x, kernel_shape, strides, pads, dilations), size, auto_pad)
    total = ops.sum_pool(ops.upcast(x), window=_rounded_up(window, size) if ceil_mode else window)
    counts = []  # for each axis, how many taps of each window count
    for n, windows, kernel, stride, front, back, gap in zip(
        size, total.shape[2:], *window, strict=True
    ):
        taps = np.arange(windows)[:, None] * stride + np.arange(kernel) * gap - front
        low, high = (-front, n + back) if count_include_pad else (0, n)
        counts.append(((low <= taps) & (taps < high)).sum(1))
    count = functools.reduce(np.multiply.outer, counts).astype(total.dtype)
    return ops.astype(total / ops.literal(count), x.dtype)


@rule("LRN")
def _local_response_norm(
    x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    """Divide by a power of the mean square of the neighbouring channels."""
    wide = ops.upcast(x)
    squares = ops.reshaped(wide * wide, (x.shape[0], 1, x.shape[1], math.prod(x.shape[2:])))
    window = ops.Window((size, 1), (1, 1), ((size - 1) // 2, 0), (size // 2, 0), (1, 1))
    total = ops.reshaped(ops.sum_pool(squares, window=window), x.shape)
    return ops.astype(wide / (bias + alpha / size * total) ** beta, x.dtype)
