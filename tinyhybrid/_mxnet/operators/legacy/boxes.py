"""Bounding boxes: their overlap, their offsets from anchors, and choosing among them.

A "corner" box is left, top, right, bottom. A "center" box is x, y, width, height.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.boxes import match_greedily, suppress
from ...._core.tensor import Tensor
from ..attrs import Floats
from ..registry import operator
from ..rules import as_index, choose, is_equal, positions


def columns(x: Tensor, start: int, count: int = 1) -> Tensor:
    """Some positions of the last axis."""
    return ops.narrow(x, x.ndim - 1, start, count)


def column(x: Tensor, index: int) -> Tensor:
    return ops.reshape(columns(x, index), shape=x.shape[:-1])


def as_column(x: Tensor) -> Tensor:
    return ops.reshape(x, shape=(*x.shape, 1))


def join(*parts: Tensor) -> Tensor:
    return ops.concat(*parts, axis=parts[0].ndim - 1)


def rows_at(x: Tensor, order: Tensor) -> Tensor:
    """For (batch, n, k) and (batch, m): each sample's rows, in its order."""
    return ops.take_along(x, ops.broadcasted(as_column(order), (*order.shape, x.shape[2])), axis=1)


def _halves(boxes: Tensor) -> tuple[Tensor, Tensor]:
    if boxes.shape[-1:] != (4,):
        raise ShapeError(f"boxes need a last axis of size 4, but the shape is {boxes.shape}")
    return columns(boxes, 0, 2), columns(boxes, 2, 2)


def converted(boxes: Tensor, given: str, wanted: str) -> Tensor:
    a, b = _halves(boxes)
    if given == wanted:
        return boxes
    return join(a - b / 2, a + b / 2) if wanted == "corner" else join((a + b) / 2, b - a)


def rounded_like(boxes: Tensor, threshold: float) -> float:
    """So that an overlap of one fifth is equal to a threshold of 0.2, in any dtype."""
    return float(boxes.dtype.type(max(-1, min(threshold, 2))))


def overlap(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union, for corner boxes that broadcast together."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = ops.relu(high - low)
        return column(sides, 0) * column(sides, 1)

    (a_low, a_high), (b_low, b_high) = _halves(a), _halves(b)
    shared = area(ops.maximum(a_low, b_low), ops.minimum(a_high, b_high))
    union = area(a_low, a_high) + area(b_low, b_high) - shared
    return shared / choose(union > 0, union, 1)


def offsets_from(anchors: Tensor, boxes: Tensor) -> Tensor:
    """How to move and stretch corner anchors into corner boxes."""
    middle, size = _halves(converted(anchors, "corner", "center"))
    goal, goal_size = _halves(converted(boxes, "corner", "center"))
    return join((goal - middle) / size, ops.log(goal_size / size))


def offset_by(anchors: Tensor, offsets: Tensor, most: float = math.inf) -> Tensor:
    """Corner boxes, from center anchors. `most` caps the logarithm of the stretch."""
    (middle, size), (shift, stretch) = _halves(anchors), _halves(offsets)
    stretch = ops.minimum(stretch, ops.scalar_like(stretch, most))
    return converted(join(middle + shift * size, ops.exp(stretch) * size), "center", "corner")


def four(numbers: Floats, like: Tensor) -> Tensor:
    if len(numbers) != 4:
        raise ArgumentError(f"needs a number for each of a box's four, not {numbers}")
    return ops.literal(np.array(numbers, like.dtype))


def best_first(scores: Tensor, valid: Tensor) -> Tensor:
    """The order of each row of scores, with those that are not valid last."""
    return ops.argsort(choose(valid, scores, -math.inf), axis=1, descending=True)


@operator("_contrib_box_iou", "_npx_box_iou")
def box_iou(lhs: Tensor, rhs: Tensor, *, format: Literal["corner", "center"] = "corner") -> Tensor:
    """The intersection over union of each box of `lhs` with each box of `rhs`."""
    lhs, rhs = converted(lhs, format, "corner"), converted(rhs, format, "corner")
    spaced = ops.reshaped(lhs, (*lhs.shape[:-1], *[1] * (rhs.ndim - 1), 4))
    return overlap(spaced, rhs)


@operator("_contrib_box_nms", "_contrib_box_non_maximum_suppression", "_npx_box_nms")
def box_nms(
    data: Tensor,
    *,
    overlap_thresh: float = 0.5,
    valid_thresh: float = 0,
    topk: int = -1,
    coord_start: int = 2,
    score_index: int = 1,
    id_index: int = -1,
    background_id: int = -1,
    force_suppress: bool = False,
    in_format: Literal["corner", "center"] = "corner",
    out_format: Literal["corner", "center"] = "corner",
) -> Tensor:
    """Sort detections by score, and drop each that overlaps a better one. Rows of -1 fill the end.

    Only the `topk` best that score above `valid_thresh` take part. With an `id_index`, the class
    `background_id` is dropped, and classes do not compete unless `force_suppress` says so.
    """
    if data.ndim < 2:
        raise ShapeError(f"needs a row for each detection, but the shape is {data.shape}")
    ops.checks.floating(data.spec)
    count, width = data.shape[-2:]
    if not (0 <= coord_start <= width - 4 and 0 <= score_index < width and id_index < width):
        raise ArgumentError(f"coord_start, score_index or id_index is outside rows of {width}")
    rows = ops.reshaped(data, (math.prod(data.shape[:-2]), count, width))
    scores = column(rows, score_index)
    valid = scores > valid_thresh
    if id_index >= 0:
        valid = valid & ops.logical_not(is_equal(column(rows, id_index), background_id))
    order = ops.narrow(best_first(scores, valid), 1, 0, min(topk, count) if topk > 0 else count)
    rows = rows_at(rows, order)
    boxes = columns(rows, coord_start, 4)
    groups = ops.zeros_like(order) if force_suppress or id_index < 0 else column(rows, id_index)
    corners, valid = converted(boxes, in_format, "corner"), ops.take_along(valid, order, axis=1)
    kept = suppress(corners, groups, valid, threshold=rounded_like(data, overlap_thresh))
    if in_format != out_format:
        boxes = converted(boxes, in_format, out_format)
        rows = ops.update_slice(rows, boxes, starts=(0, 0, coord_start), steps=(1, 1, 1))
    packed = rows_at(choose(as_column(kept), rows, -1), ops.argsort(kept, axis=1, descending=True))
    filler = ops.full(
        shape=(rows.shape[0], count - order.shape[1], width), value=-1, dtype=data.dtype
    )
    return ops.reshaped(ops.concat(packed, filler, axis=1), data.shape)


@operator("_contrib_bipartite_matching", "_npx_bipartite_matching", outputs=("output0", "output1"))
def bipartite_matching(
    data: Tensor, *, is_ascend: bool = False, threshold: float, topk: int = -1
) -> tuple[Tensor, Tensor]:
    """Pair rows with columns, best score first. Gives each row's partner and each column's, or -1.

    Scores must be above `threshold`; with `is_ascend`, low ones are best and must be below it.
    """
    ops.checks.valid_axis(1, data.ndim)
    *batch, rows, count = data.shape
    sign = -1 if is_ascend else 1
    scores = ops.reshaped(data, (math.prod(batch), rows, count)) * sign
    of_rows = match_greedily(scores, threshold=threshold * sign, limit=topk)
    pairs = ops.equal(as_column(of_rows), ops.iota(size=count))
    of_columns = ops.sum_(ops.keep(pairs, positions(rows, 1, 3) + 1), axes=(1,)) - 1
    return (
        ops.reshaped(ops.astype(of_rows, data.dtype), (*batch, rows)),
        ops.reshaped(ops.astype(of_columns, data.dtype), (*batch, count)),
    )


@operator("_contrib_box_encode", "_npx_box_encode", outputs=("output0", "output1"))
def box_encode(
    samples: Tensor, matches: Tensor, anchors: Tensor, refs: Tensor, means: Tensor, stds: Tensor
) -> tuple[Tensor, Tensor]:
    """Standardised offsets from corner anchors to the `refs` they match, and a mask.

    Both are 0 for anchors whose entry in `samples` is not positive.
    """
    ops.checks.valid_axis(2, refs.ndim)
    positive = samples > 0.5
    offsets = offsets_from(anchors, rows_at(refs, ops.keep(positive, as_index(matches))))
    mask = ops.broadcasted(as_column(positive), offsets.shape)
    return ops.stop_gradient(ops.keep(mask, (offsets - means) / stds)), ops.astype(mask, refs.dtype)


@operator("_contrib_box_decode", "_npx_box_decode")
def box_decode(
    data: Tensor,
    anchors: Tensor,
    *,
    std0: float = 1,
    std1: float = 1,
    std2: float = 1,
    std3: float = 1,
    clip: float = -1,
    format: Literal["corner", "center"] = "center",
) -> Tensor:
    """Corner boxes, from offsets and their anchors. A positive `clip` caps the log of a stretch."""
    offsets = data * four((std0, std1, std2, std3), data)
    return offset_by(converted(anchors, format, "center"), offsets, clip if clip > 0 else math.inf)
