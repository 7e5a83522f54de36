"""Rules that read images between their pixels, and that choose among boxes."""

from __future__ import annotations

import itertools
import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.ops.boxes import suppress
from ...._core.ops.checks import normalize_axis
from ...._core.spec import FLOAT32, INT64, Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.legacy.boxes import columns, converted, join, rounded_like, rows_at
from ...._mxnet.operators.rules import as_index, clamp, has_axes, picked
from .indexing import coordinates_of
from .table import rule, single

Mapping = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def _cubic(near: Any, far: Any, a: float) -> tuple[Any, Any]:
    """Keys's weights, for distances up to 1 and for those from 1 to 2."""
    return ((a + 2) * near - (a + 3)) * near * near + 1, a * (far - 1) * (far - 2) * (far - 2)


def _sources(mapping: Mapping, old: int, new: int, scale: float, crop: Any) -> NDArray[Any]:
    """Where among the old pixels each new one lies."""
    steps = np.arange(new)
    if mapping in ("align_corners", "tf_crop_and_resize"):
        start, end = crop if mapping != "align_corners" else (0, 1)
        lone = (start + end) / 2 if mapping != "align_corners" else 0
        if new == 1:
            return np.array([lone * (old - 1)])
        return start * (old - 1) + steps * (end - start) * (old - 1) / (new - 1)
    if mapping == "pytorch_half_pixel" and new == 1:
        return np.zeros(1)
    if mapping in ("asymmetric", "tf_half_pixel_for_nn"):
        return (steps + 0.5 * (mapping != "asymmetric")) / scale
    shift = old / 2 * (1 - new / (old * scale)) if mapping == "half_pixel_symmetric" else 0
    return shift + (steps + 0.5) / scale - 0.5


def _nearest(places: NDArray[Any], rounding: Rounding) -> NDArray[Any]:
    places = places.astype(FLOAT32)  # a file's scales are no more exact, and a tie must stay one
    if rounding.startswith("round"):
        return np.ceil(places - 0.5) if rounding.endswith("floor") else np.floor(places + 0.5)
    return np.floor(places) if rounding == "floor" else np.ceil(places)


def _taps(places: NDArray[Any], cubic_a: float | None, stretch: float) -> tuple[Any, Any]:
    """The old pixels that each new one reads, and their weights. Both are (new, taps)."""
    reach = math.ceil((1 if cubic_a is None else 2) * stretch)
    taps = np.floor(places)[:, None] + np.arange(1 - reach, 1 + reach)
    gap = np.abs(taps - places[:, None]) / stretch
    if cubic_a is None:
        return taps, np.maximum(1 - gap, 0)
    return taps, np.select([gap <= 1, gap < 2], _cubic(gap, gap, cubic_a))


def _new_sizes(old: Shape, scales: Any, sizes: Shape, policy: str) -> tuple[Any, Any]:
    if bool(scales) == bool(sizes):
        raise ArgumentError("needs either scales or sizes")
    if scales:
        return [
            int(np.float32(n) * np.float32(s)) for n, s in zip(old, scales, strict=True)
        ], scales
    scales = [new / n for n, new in zip(old, sizes, strict=True)]
    if policy == "stretch":
        return sizes, scales
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [int(n * scale + 0.5) for n in old], [scale] * len(old)


@rule("Resize", "Upsample", known="roi scales sizes")
def _resize(
    x: Tensor,
    *,
    version: int,
    roi: tuple[float, ...] = (),
    scales: tuple[float, ...] = (),
    sizes: Shape = (),
    antialias: int = 0,
    axes: Any = (),
    coordinate_transformation_mode: Mapping = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
) -> Tensor:
    """Along one axis after another, each new pixel is a weighted sum of a few old ones."""
    mapping: Mapping = coordinate_transformation_mode if version > 10 else "asymmetric"
    axes = [normalize_axis(axis, x.ndim) for axis in axes or range(x.ndim)]
    olds, crops = tuple(x.shape[axis] for axis in axes), mapping == "tf_crop_and_resize"
    news, scales = _new_sizes(olds, scales, sizes, keep_aspect_ratio_policy)
    y = x if mode == "nearest" or x.dtype.kind == "f" else ops.astype(x, FLOAT32)
    for i, (axis, old, new, scale) in enumerate(zip(axes, olds, news, scales, strict=True)):
        crop = roi[i :: len(axes)] if crops and roi else (0, 1)
        if (new, scale, crop) == (old, 1, (0, 1)):
            continue
        places, trailing = _sources(mapping, old, new, scale, crop), (1,) * (x.ndim - 1 - axis)
        if mode == "nearest":
            rounding: Rounding = nearest_mode if version > 10 else "floor" if scale >= 1 else "ceil"
            y = picked(y, _nearest(places, rounding).clip(0, old - 1), axis)
        else:
            stretch = max(1 / scale, 1) if antialias else 1
            taps, weights = _taps(places, cubic_coeff_a if mode == "cubic" else None, stretch)
            weights *= ((taps >= 0) & (taps < old)) | (not exclude_outside)
            weights /= np.where(weights.any(1), weights.sum(1), 1)[:, None]
            shares = ops.literal(weights.astype(y.dtype).reshape(weights.shape + trailing))
            y = ops.sum_(picked(y, taps.clip(0, old - 1), axis) * shares, axes=(axis + 1,))
        if crops:
            inside = ops.literal(((places >= 0) & (places <= old - 1)).reshape(new, *trailing))
            y = ops.where(inside, y, ops.scalar_like(y, extrapolation_value))
    if y.dtype != x.dtype:
        y = ops.astype(clamp(ops.rint(y), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max), x.dtype)
    return y


def _brought_inside(at: Tensor, size: int, padding: str, align_corners: int) -> Tensor:
    low, span = (0, size - 1) if align_corners else (-0.5, size)
    if padding == "reflection" and span:
        at = (
            low + span - ops.absolute(ops.remainder(at - low, ops.scalar_like(at, 2 * span)) - span)
        )
    return at if padding == "zeros" else clamp(at, 0, size - 1)


def _neighbours(at: Tensor, mode: str) -> list[tuple[Tensor, Tensor | float]]:
    """Along one axis: the pixels around each point, and their weights."""
    if mode == "nearest":
        return [(ops.rint(at), 1)]
    first = ops.floor(at)
    part = at - first
    if mode.endswith("linear"):
        return [(first, 1 - part), (first + 1, part)]
    (b, a), (c, d) = _cubic(part, 1 + part, -0.75), _cubic(1 - part, 2 - part, -0.75)
    return [(first - 1, a), (first, b), (first + 1, c), (first + 2, d)]


@rule("GridSample")
def _grid_sample(
    x: Tensor,
    grid: Tensor,
    *,
    align_corners: int = 0,
    mode: Literal["nearest", "linear", "bilinear", "cubic", "bicubic"] = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
) -> Tensor:
    """Read `x` at the grid's points, whose coordinates go from -1 to 1, last axis first."""
    (batch, channels, *sizes), count = x.shape, math.prod(grid.shape[1:-1])
    points = ops.reshaped(ops.upcast(grid), (batch, 1, count, len(sizes)))
    by_axis = []
    for axis, size in enumerate(sizes):
        unit = ops.reshaped(columns(points, len(sizes) - 1 - axis), (batch, 1, count))
        at = (unit + 1) / 2 * (size - 1) if align_corners else ((unit + 1) * size - 1) / 2
        if not mode.endswith("cubic"):
            at = _brought_inside(at, size, padding_mode, align_corners)
        taps = []
        for pixel, weight in _neighbours(at, mode):
            pixel = _brought_inside(pixel, size, padding_mode, align_corners)
            inside = (pixel >= 0) & (pixel <= size - 1)
            offset = as_index(ops.keep(inside, pixel)) * math.prod(sizes[axis + 1 :])
            taps.append((offset, ops.astype(inside, at.dtype) * weight))
        by_axis.append(taps)
    pixels = ops.astype(ops.reshaped(x, (batch, channels, math.prod(sizes))), points.dtype)
    total: Any = 0
    for corner in itertools.product(*by_axis):
        offsets, weights = zip(*corner, strict=True)
        places = ops.broadcasted(sum(offsets[1:], offsets[0]), (batch, channels, count))
        total = total + ops.take_along(pixels, places, axis=2) * math.prod(weights)
    return ops.astype(ops.reshaped(total, (batch, channels, *grid.shape[1:-1])), x.dtype)


@rule("NonMaxSuppression", known="max_output_boxes_per_class iou_threshold score_threshold")
def _non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    *,
    max_output_boxes_per_class: Any = 0,
    iou_threshold: Any = 0.0,
    score_threshold: Any = -math.inf,
    center_point_box: int = 0,
) -> Tensor:
    """A row of (example, class, box) for each box that stays."""
    batch, classes, count = has_axes("the scores", scores, "batch", "classes", "boxes")
    boxes = converted(boxes, "center" if center_point_box else "corner", "corner")
    a, b = columns(boxes, 0, 2), columns(boxes, 2, 2)
    corners = ops.reshaped(join(ops.minimum(a, b), ops.maximum(a, b)), (batch, 1, count, 4))
    corners = ops.broadcasted(corners, (batch, classes, count, 4))
    rows = ops.reshaped(scores, (batch * classes, count))
    order = ops.argsort(rows, axis=1, descending=True)
    kept = suppress(
        rows_at(ops.reshaped(corners, (*rows.shape, 4)), order),
        ops.zeros_like(order),
        ops.take_along(rows, order, axis=1) > single(score_threshold),
        threshold=rounded_like(boxes, single(iou_threshold)),
    )
    kept = kept & (
        ops.cumsum(ops.astype(kept, INT64), axis=1) <= single(max_output_boxes_per_class)
    )
    example, kind, rank = coordinates_of(ops.reshaped(kept, scores.shape))
    box = ops.take(ops.reshaped(order, (order.size,)), (example * classes + kind) * count + rank)
    return ops.stack([example, kind, box], 1)
