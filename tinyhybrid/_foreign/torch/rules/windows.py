"""Convolution, pooling and resizing, in one to three spatial axes, with or without a batch."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.spec import Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.network.dense import with_bias
from ...._mxnet.operators.rules import picked
from ..table import RULES, rule
from .common import per_axis
from .shape import flatten, pad_, squeeze, unsqueeze


def _in_each_rank(*names: str) -> Callable[[Callable[..., Any]], None]:
    """Enter `function(rank, x, ...)`, for which `x` always has a batch axis."""

    def enter(function: Callable[..., Any]) -> None:
        for rank in (1, 2, 3):
            own: Any = functools.wraps(function)(functools.partial(_with_batch, function, rank))
            own.__signature__ = inspect.signature(functools.partial(function, rank))
            RULES.update({name.format(rank): own for name in names})

    return enter


def _with_batch(function: Callable[..., Any], rank: int, x: Tensor, **others: Any) -> Any:
    if x.ndim == rank + 2:
        return function(rank, x, **others)
    if x.ndim != rank + 1:
        raise ShapeError(f"needs {rank + 2} dimensions, or {rank + 1} with no batch, not {x.shape}")
    result = function(rank, unsqueeze(x, 0), **others)
    return squeeze(result, 0) if isinstance(result, Tensor) else [squeeze(y, 0) for y in result]


def _check_weight(x: Tensor, weight: Tensor, in_channels: int) -> None:
    if weight.ndim != x.ndim:
        raise ShapeError(f"the weight {weight.shape} should have {x.ndim} dimensions")
    if x.shape[1] != in_channels:
        raise ShapeError(f"got {x.shape[1]} channels, but in_channels={in_channels}")


@_in_each_rank("conv{}d")
def conv(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: Any,
    dilation: Shape,
    groups: int,
) -> Tensor:
    _check_weight(x, weight, weight.shape[1] * groups)
    kernel, dilation = weight.shape[2:], per_axis(dilation, rank)
    if padding == "same":
        total = [d * (k - 1) for k, d in zip(kernel, dilation, strict=True)]
        before, after = tuple(n // 2 for n in total), tuple(n - n // 2 for n in total)
    else:
        before = after = per_axis((0,) if padding == "valid" else padding, rank)
    window = ops.Window(kernel, per_axis(stride, rank), before, after, dilation)
    return with_bias(ops.conv(x, weight, window=window, groups=groups), bias, False, 1)


@_in_each_rank("conv_transpose{}d")
def conv_transpose(
    rank: int,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    padding: Shape,
    output_padding: Shape,
    groups: int,
    dilation: Shape,
) -> Tensor:
    _check_weight(x, weight, weight.shape[0])
    stride, pad, extra = (per_axis(each, rank) for each in (stride, padding, output_padding))
    window = ops.Window(weight.shape[2:], stride, pad, pad, per_axis(dilation, rank))
    # Output padding of a whole stride or more would make room for one more window.
    beyond = [e - min(e, s - 1) for e, s in zip(extra, stride, strict=True)]
    axes = zip(x.shape[2:], stride, window.reach, pad, extra, strict=True)
    size = tuple((n - 1) * s + reach - 2 * p + e for n, s, reach, p, e in axes)
    if min(size) < 1:
        raise ShapeError(f"padding={pad} leaves nothing of the output")
    grown = [math.ceil(b / s) for b, s in zip(beyond, stride, strict=True)]
    x = pad_(x, tuple(n for each in grown[::-1] for n in (0, each)))
    y = ops.conv_data_grad(x, weight, size=size, window=window, groups=groups)
    return with_bias(y, bias, False, 1)


def _window(x: Tensor, kernel: Shape, stride: Shape, pad: Shape, dilation: Shape, up: bool) -> Any:
    """Rounding `up` adds padding behind, unless the last window would then begin in it."""
    rank = x.ndim - 2
    given = (per_axis(each, rank) for each in (kernel, stride or kernel, pad, pad, dilation))
    window = ops.Window(*given)
    if any(2 * p > reach for p, reach in zip(window.before, window.reach, strict=True)):
        raise ArgumentError(f"padding={pad} is more than half of kernel_size={kernel}")
    after = []
    for n, reach, s, p in zip(x.shape[2:], window.reach, window.stride, window.before, strict=True):
        last = math.ceil((n + 2 * p - reach) / s) * s
        after.append(max(last + reach - n - p, p) if up and 0 <= last < n + p else p)
    return window._replace(after=tuple(after))


def _taps(x: Tensor, window: ops.Window) -> list[Any]:
    """For each axis, the positions in each window. Those in the padding lie outside the input."""
    counts = window.output_size(x.shape[2:])
    axes = zip(counts, window.kernel, window.stride, window.before, window.dilation, strict=True)
    return [np.arange(n)[:, None] * s - p + np.arange(k) * d for n, k, s, p, d in axes]


@_in_each_rank("max_pool{}d")
def max_pool(
    rank: int,
    x: Tensor,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    ceil_mode: bool,
) -> Tensor:
    return ops.max_pool(x, window=_window(x, kernel_size, stride, padding, dilation, ceil_mode))


@_in_each_rank("max_pool{}d_with_indices")
def max_pool_with_indices(
    rank: int,
    x: Tensor,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    taps = _taps(x, _window(x, kernel_size, stride, padding, dilation, ceil_mode))
    for own, size in zip(taps, x.shape[2:], strict=True):
        inside = (own >= 0) & (own < size)
        own[:] = np.where(inside, own, np.take_along_axis(own, inside.argmax(1)[:, None], 1))
    return _largest(x, taps)


def _largest(x: Tensor, taps: list[Any]) -> tuple[Tensor, Tensor]:
    """The first largest element among these positions, and where it is in its channel."""
    at = ops.broadcasted(ops.reshaped(ops.iota(size=math.prod(x.shape[2:])), x.shape[2:]), x.shape)
    for axis, own in reversed(list(enumerate(taps, 2))):
        x, at = picked(x, own, axis), picked(at, own, axis)
        best = ops.argmax(x, axis=axis + 1, keepdims=True)
        x, at = (squeeze(ops.take_along(each, best, axis=axis + 1), axis + 1) for each in (x, at))
    return x, at


@_in_each_rank("avg_pool{}d")
def avg_pool(
    rank: int,
    x: Tensor,
    kernel_size: Shape,
    stride: Shape,
    padding: Shape,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None = None,
) -> Tensor:
    window = _window(x, kernel_size, stride, padding, (1,), ceil_mode)
    margins = window.before if count_include_pad else (0,) * rank
    axes = zip(_taps(x, window), x.shape[2:], margins, strict=True)
    inside = [((own >= -margin) & (own < size + margin)).sum(1) for own, size, margin in axes]
    counts, total = functools.reduce(np.multiply.outer, inside), ops.sum_pool(x, window=window)
    if divisor_override or counts.min() == counts.max():
        return total / (divisor_override or int(counts.max()))
    return total / ops.literal(counts.astype(x.dtype))


def _adaptive_taps(size: int, count: int) -> tuple[Any, Any]:
    """The positions in each window, with the last one repeated in a short one; and how many."""
    starts, ends = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
    steps = np.arange((ends - starts).max())
    return np.minimum(starts[:, None] + steps, ends[:, None] - 1), ends - starts


def _mixed(x: Tensor, axis: int, taps: Any, weights: Any) -> Tensor:
    """Along one axis, each new element is a weighted sum of a few old ones."""
    if taps.shape[1] == 1 and (weights == 1).all():
        return picked(x, taps[:, 0], axis)
    lined_up = weights.reshape(weights.shape + (1,) * (x.ndim - 1 - axis)).astype(x.dtype)
    return ops.sum_(picked(x, taps, axis) * ops.literal(lined_up), axes=(axis + 1,))


@_in_each_rank("adaptive_avg_pool{}d")
def adaptive_avg_pool(rank: int, x: Tensor, output_size: Shape) -> Tensor:
    sizes = per_axis(output_size, rank)
    if set(sizes) == {1}:
        return ops.mean(x, tuple(range(2, x.ndim)), keepdims=True)
    for axis, count in enumerate(sizes, 2):
        if count != x.shape[axis]:
            taps, lengths = _adaptive_taps(x.shape[axis], count)
            x = _mixed(
                x, axis, taps, (np.arange(taps.shape[1]) < lengths[:, None]) / lengths[:, None]
            )
    return x


@_in_each_rank("adaptive_max_pool{}d")
def adaptive_max_pool(rank: int, x: Tensor, output_size: Shape) -> tuple[Tensor, Tensor]:
    sizes = zip(x.shape[2:], per_axis(output_size, rank), strict=True)
    return _largest(x, [_adaptive_taps(*each)[0] for each in sizes])


def _resize(mode: str) -> Callable[..., Tensor]:
    def resize(
        x: Tensor, output_size: Any, scale_factors: Any, align_corners: Any = None
    ) -> Tensor:
        for number, axis in enumerate(range(2, x.ndim)):
            given = [
                None if each is None else each[number] for each in (output_size, scale_factors)
            ]
            x = _mixed(x, axis, *_resampling(mode, x.shape[axis], *given, align_corners))
        return x

    return resize


@functools.lru_cache(maxsize=64)
def _resampling(mode: str, old: int, size: Any, scale: Any, align_corners: Any) -> tuple[Any, Any]:
    """The taps and weights along one axis: what PyTorch makes of each position on its own."""
    impulses = torch.eye(old, dtype=torch.float32, device="cpu").reshape(old, 1, old, 1)
    sizes = {"size": (size, 1)} if size else {"scale_factor": (scale, 1.0)}
    resized = torch.nn.functional.interpolate(
        impulses, mode=mode, align_corners=align_corners, **sizes
    )
    matrix = resized[:, 0, :, 0].numpy().T
    taps = np.argsort(matrix == 0, 1, kind="stable")[:, : (matrix != 0).sum(1).max()]
    return taps, np.take_along_axis(matrix, taps, 1)


RULES.update({f"upsample_nearest{rank}d": _resize("nearest") for rank in (1, 2, 3)})
RULES.update({f"_upsample_nearest_exact{rank}d": _resize("nearest-exact") for rank in (1, 2, 3)})
RULES.update(
    {f"upsample_{n}": _resize("bilinear") for n in ("linear1d", "bilinear2d", "trilinear3d")}
)
RULES["upsample_bicubic2d"] = _resize("bicubic")


@rule()
def im2col(x: Tensor, kernel_size: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Tensor:
    if x.ndim == 3:
        return squeeze(im2col(unsqueeze(x, 0), kernel_size, dilation, padding, stride), 0)
    x = pad_(x, (padding[1], padding[1], padding[0], padding[0]))
    rows, columns = _taps(x, ops.Window(kernel_size, stride, (0, 0), (0, 0), dilation))
    taps = rows.T[:, None, :, None] * x.shape[3] + columns.T[None, :, None, :]
    patches = picked(flatten(x, 2, 3), taps.reshape(math.prod(kernel_size), -1), 2)
    return flatten(patches, 1, 2)
