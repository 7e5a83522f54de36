"""Pooling, and undoing it."""

from __future__ import annotations

import functools
import math
from typing import Literal

import numpy as np

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.spec import FLOAT64
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator
from ...rules import choose, is_nonzero
from .layout import channels_back, channels_first, check_axes, per_axis


@functools.lru_cache(maxsize=256)
def _window(size: Shape, kernel: Shape, stride: Shape, pad: Shape, convention: str) -> ops.Window:
    """A convention is a rule for extra padding behind, which makes room for more windows."""
    rank = len(kernel)
    if len(pad) == 2 * rank and len(set(pad)) == 1:  # one for each side, as GluonCV gives it
        pad = pad[:rank]
    stride, pad = per_axis("stride", stride, rank, 1), per_axis("pad", pad, rank, 0)
    if min(kernel + stride) < 1:
        raise ArgumentError(f"the kernel {kernel} and the stride {stride} must be positive")
    after = []
    for n, k, s, p in zip(size, kernel, stride, pad, strict=True):
        padded = n + 2 * p
        last_start = {"valid": 0, "full": padded - k, "same": padded - s}[convention]
        reached = math.ceil(last_start / s) * s + k
        after.append(p if convention == "valid" else p + max(reached - padded, 0))
    return ops.Window(kernel, stride, pad, tuple(after), (1,) * rank)


@functools.lru_cache(maxsize=256)
def _refuse_empty_windows(size: Shape, window: ops.Window, count_padding: bool) -> None:
    """A window that holds nothing has neither a maximum nor a mean."""
    axes = zip(size, window.output_size(size), *window[:3], strict=True)
    for length, windows, kernel, stride, pad in axes:
        margin = pad if count_padding else 0
        if pad - margin >= kernel:
            raise ArgumentError(
                f"with a padding of {pad}, the first window of {kernel} holds only padding",
                hint="Make the padding smaller than the window.",
            )
        if (windows - 1) * stride - pad >= length + margin:
            raise ShapeError(
                f"the last of {windows} windows of {kernel}, with stride {stride} and padding "
                f"{pad}, lies past the end of an axis of size {length}",
                hint='Rounding up made it. Use ceil_mode=False, or pooling_convention="valid".',
            )


def _average(x: Tensor, window: ops.Window, count_padding: bool) -> Tensor:
    _refuse_empty_windows(x.shape[2:], window, count_padding)
    total = ops.sum_pool(x, window=window)
    if window.before == window.after and (count_padding or not any(window.before)):
        return total / math.prod(window.kernel)
    counts = []  # for each axis, how much of each window counts
    axes = zip(x.shape[2:], total.shape[2:], *window[:3], strict=True)
    for size, windows, kernel, stride, pad in axes:
        starts, margin = np.arange(windows) * stride - pad, pad if count_padding else 0
        inside = np.minimum(starts + kernel, size + margin) - np.maximum(starts, -margin)
        counts.append(inside)
    return total / ops.literal(functools.reduce(np.multiply.outer, counts).astype(x.dtype))


def _root(total: Tensor, p: int) -> Tensor:
    """The real `p`-th root. Where `total` is 0, so is the gradient."""
    return ops.sign(total) * choose(is_nonzero(total), ops.absolute(total), 1) ** (1 / p)


def _pool_everything(x: Tensor, pool_type: str) -> Tensor:
    spatial = tuple(range(2, x.ndim))
    if pool_type == "avg":
        return ops.mean(x, spatial, keepdims=True)
    if pool_type != "max":
        return ops.sum_(x, axes=spatial, keepdims=True)
    flat = ops.reshape(x, shape=(*x.shape[:2], math.prod(x.shape[2:])))
    first = ops.take_along(flat, ops.argmax(flat, axis=2, keepdims=True), axis=2)
    return ops.reshaped(first, ops.reduced_shape(x.shape, spatial, keepdims=True))


@operator("Pooling", "Pooling_v1", "_npx_pooling")
def pooling(
    data: Tensor,
    *,
    kernel: Shape = (),
    pool_type: Literal["max", "avg", "sum", "lp"] = "max",
    global_pool: bool = False,
    pooling_convention: Literal["valid", "full", "same"] = "valid",
    stride: Shape = (),
    pad: Shape = (),
    p_value: int | None = None,
    count_include_pad: bool | None = None,
    layout: str | None = None,
) -> Tensor:
    """Reduce each window of `data` to its maximum, mean, sum or Lp norm (with p = `p_value`).

    Each spatial size becomes `(size + 2 * pad - kernel) / stride + 1`, rounded down by the "valid"
    convention and up by "full"; "same" gives `size / stride`, rounded up. With `global_pool` the
    window is the whole input. The mean counts padding, unless `count_include_pad` is False.
    """
    if not (kernel or global_pool):
        raise ArgumentError("needs a kernel, or global_pool=True")
    rank = min(max(data.ndim - 2, 1), 3) if global_pool else len(kernel)
    if global_pool and layout and len(layout) in (3, 4, 5):
        rank = len(layout) - 2
    last = check_axes(data.shape, layout, rank)
    x = channels_first(data, last)
    p = p_value if pool_type == "lp" else 1
    if p is None or p < 1:
        raise ArgumentError(f"Lp pooling needs a p_value of 1 or more, not {p}")
    ops.checks.floating(x.spec)
    if p > 1:  # powers overflow long before their root does
        x = ops.astype(x, FLOAT64) ** p
    elif pool_type == "avg":
        x = ops.upcast(x)
    if global_pool:
        y = _pool_everything(x, pool_type)
    else:
        if pooling_convention == "same" and any(pad):
            raise ArgumentError(f"the convention 'same' pads by itself, so pad cannot be {pad}")
        window = _window(x.shape[2:], kernel, stride, pad, pooling_convention)
        if pool_type == "avg":
            y = _average(x, window, count_include_pad is not False)
        elif pool_type == "max":
            _refuse_empty_windows(x.shape[2:], window, count_padding=False)
            y = ops.max_pool(x, window=window)
        else:
            y = ops.sum_pool(x, window=window)
    return channels_back(ops.astype(y if p == 1 else _root(y, p), data.dtype), last)


@operator("Unpooling")
def unpooling(
    values: Tensor,
    before: Tensor,
    after: Tensor,
    *,
    kernel: Shape,
    stride: Shape = (),
    pad: Shape = (),
) -> Tensor:
    """Undo the max pooling that turned `before` into `after`.

    The result is zero, plus each of `values` at the first place that held its window's maximum.
    """
    check_axes(before.shape, None, len(kernel))
    window = _window(before.shape[2:], kernel, stride, pad, "valid")
    if values.shape != after.shape:
        raise ShapeError(f"the values {values.shape} must be shaped as the pooled {after.shape}")
    return ops.unpool(values, before, after, window=window)
