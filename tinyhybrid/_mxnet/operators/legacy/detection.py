"""The layers of detectors: SSD's anchors, targets and results, and pooling over regions."""

from __future__ import annotations

import math

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.boxes import cell_weights, match_greedily, region_argmax, suppress
from ...._core.ops.contain import filter_grad
from ...._core.spec import INT64
from ...._core.tensor import Tensor
from ..attrs import Floats, Shape
from ..registry import operator
from ..rules import as_index, choose, clamp, flat, has_axes, is_equal, positions
from .boxes import (
    as_column,
    best_first,
    column,
    columns,
    converted,
    four,
    join,
    offset_by,
    offsets_from,
    overlap,
    rounded_like,
    rows_at,
)
from .unary import round_half_away


@operator("_contrib_MultiBoxPrior", "_npx_multibox_prior")
def multibox_prior(
    data: Tensor,
    *,
    sizes: Floats = (1,),
    ratios: Floats = (1,),
    clip: bool = False,
    steps: Floats = (-1, -1),
    offsets: Floats = (0.5, 0.5),
) -> Tensor:
    """Corner anchors around each pixel of `data`, as fractions of the image: (1, anchors, 4).

    A pixel gets each size in the first ratio, then the first size in each other ratio.
    """
    _, _, height, width = has_axes("data", data, "batch", "channels", "height", "width")
    if not (sizes and ratios and min(ratios) > 0 and len(steps) == len(offsets) == 2):
        raise ArgumentError("needs sizes, positive ratios, and (y, x) pairs as steps and offsets")
    size, ratio = np.transpose(
        [(s, ratios[0]) for s in sizes] + [(sizes[0], r) for r in ratios[1:]]
    )
    half = np.stack([size * ratio**0.5 * height / max(width, 1), size / ratio**0.5], -1) / 2
    ys, xs = (
        (np.arange(count) + offset) * (step if step > 0 else 1 / max(count, 1))
        for count, offset, step in zip((height, width), offsets, steps, strict=True)
    )
    middles = np.stack(np.meshgrid(xs, ys), -1)[:, :, None]
    anchors = np.concatenate([middles - half, middles + half], -1).reshape(1, -1, 4)
    return ops.literal((anchors.clip(0, 1) if clip else anchors).astype(data.dtype))


@operator(
    "_contrib_MultiBoxTarget",
    "_npx_multibox_target",
    outputs=("loc_target", "loc_mask", "cls_target"),
)
def multibox_target(
    anchor: Tensor,
    label: Tensor,
    cls_pred: Tensor,
    *,
    overlap_threshold: float = 0.5,
    ignore_label: float = -1,
    negative_mining_ratio: float = -1,
    negative_mining_thresh: float = 0.5,
    minimum_negative_samples: int = 0,
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
) -> tuple[Tensor, ...]:
    """What each anchor should predict: offsets, a mask for those, and a class (0 is background).

    A row of `label` is a class and a corner box; the class -1 marks padding. Each object gets its
    best anchor, and other anchors get their best object if they overlap it enough. With negative
    mining, only the hardest of the rest are background, and the others get `ignore_label`.
    """
    batch, objects, _ = has_axes("label", label, "batch", "objects", "class and box")
    count = has_axes("cls_pred", cls_pred, "batch", "classes", "anchors")[2]
    ops.checks.has_shape("anchor", anchor.spec, (1, count, 4))
    real = ops.logical_not(is_equal(column(label, 0), -1))
    truth = ops.reshape(columns(label, 1, 4), shape=(batch, 1, objects, 4))
    overlaps = overlap(ops.reshape(anchor, shape=(1, count, 1, 4)), truth)
    overlaps = choose(ops.reshape(real, shape=(batch, 1, objects)), overlaps, -1)
    paired, best = match_greedily(overlaps, threshold=1e-6), ops.max_(overlaps, axes=(2,))
    positive = paired >= 0
    matched = rows_at(label, ops.where(positive, paired, ops.argmax(overlaps, axis=2)))
    if overlap_threshold > 0:
        positive = positive | (best > overlap_threshold)
    negative = best >= 0  # an image with no objects teaches nothing
    if negative_mining_ratio > 0:
        found = ops.sum_(ops.astype(positive, label.dtype), axes=(1,), keepdims=True)
        quota = as_index(clamp(found * negative_mining_ratio, minimum_negative_samples, math.inf))
        negative = negative & (best < negative_mining_thresh) & ops.logical_not(positive)
        background = column(ops.softmax(ops.move_axis(cls_pred, 1, 2), axis=2), 0)
        negative = negative & (ops.argsort(best_first(-background, negative), axis=1) < quota)
    others = choose(negative, ops.scalar_like(label, 0), ignore_label)
    mask = ops.broadcasted(as_column(positive), (batch, count, 4))
    offsets = offsets_from(anchor, columns(matched, 1, 4)) / four(variances, label)
    results = (
        ops.reshape(ops.keep(mask, offsets), shape=(batch, 4 * count)),
        ops.reshape(ops.astype(mask, label.dtype), shape=(batch, 4 * count)),
        ops.where(positive, column(matched, 0) + 1, others),
    )
    return tuple(map(ops.stop_gradient, results))


@operator("_contrib_MultiBoxDetection", "_npx_multibox_detection")
def multibox_detection(
    cls_prob: Tensor,
    loc_pred: Tensor,
    anchor: Tensor,
    *,
    clip: bool = True,
    threshold: float = 0.01,
    background_id: int = 0,
    nms_threshold: float = 0.5,
    force_suppress: bool = False,
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
    nms_topk: int = -1,
) -> Tensor:
    """A row of class, score and corner box for each anchor, best first.

    Classes are counted without the background. A suppressed detection has the class -1, and one
    that scores below `threshold` is all -1.
    """
    batch, classes, count = has_axes("cls_prob", cls_prob, "batch", "classes", "anchors")
    ops.checks.has_shape("anchor", anchor.spec, (1, count, 4))
    ops.checks.has_shape("loc_pred", loc_pred.spec, (batch, 4 * count))
    if not 0 <= background_id < classes:
        raise ArgumentError(f"background_id {background_id} is not one of {classes} classes")
    foreground = ops.literal(np.delete(np.arange(classes, dtype=INT64), background_id))
    chances = ops.take(cls_prob, foreground, axis=1)
    ids, scores = (
        ops.astype(ops.argmax(chances, axis=1), anchor.dtype),
        ops.max_(chances, axes=(1,)),
    )
    offsets = ops.reshape(loc_pred, shape=(batch, count, 4)) * four(variances, anchor)
    boxes = offset_by(converted(anchor, "corner", "center"), offsets)
    rows = join(as_column(ids), as_column(scores), clamp(boxes, 0, 1) if clip else boxes)
    valid, compete = scores >= threshold, 0 < nms_threshold <= 1
    order = best_first(scores if compete else ops.zeros_like(scores), valid)
    rows = rows_at(choose(as_column(valid), rows, -1), order)
    if compete:
        ids = column(rows, 0)
        entered = (ids >= 0) & (ops.iota(size=count) < (nms_topk if nms_topk > 0 else count))
        groups = ops.zeros_like(ids) if force_suppress else ids
        # Here, an overlap at the threshold loses.
        just_below = math.nextafter(rounded_like(rows, nms_threshold), 0)
        kept = suppress(columns(rows, 2, 4), groups, entered, threshold=just_below)
        rows = join(as_column(choose(kept, ids, -1)), columns(rows, 1, 5))
    return ops.stop_gradient(rows)


def _regions(data: Tensor, rois: Tensor, pooled_size: Shape) -> tuple[Tensor, Tensor]:
    """The number of each region's image, and its box."""
    has_axes("data", data, "batch", "channels", "height", "width")
    ops.checks.has_shape("rois", rois.spec, (*rois.shape[:1], 5))
    if len(pooled_size) != 2 or min(pooled_size) < 1:
        raise ArgumentError(f"pooled_size must be a positive height and width, not {pooled_size}")
    return as_index(columns(rois, 0)), ops.stop_gradient(columns(rois, 1, 4))


@operator("ROIPooling", "_npx_roi_pooling")
def roi_pooling(data: Tensor, rois: Tensor, *, pooled_size: Shape, spatial_scale: float) -> Tensor:
    """Max-pool each region to `pooled_size`. A row of `rois` is an image's number and a box.

    `spatial_scale` converts the corners of the box into pixels of `data`.
    """
    numbers, boxes = _regions(data, rois, pooled_size)
    regions = join(numbers, as_index(round_half_away(boxes * spatial_scale)))
    where = region_argmax(data, regions, grid=pooled_size)
    return ops.keep(where >= 0, ops.take(flat(data), where))


@operator("_contrib_ROIAlign", "_npx_roi_align")
def roi_align(
    data: Tensor,
    rois: Tensor,
    *,
    pooled_size: Shape,
    spatial_scale: float,
    sample_ratio: int = -1,
    position_sensitive: bool = False,
    aligned: bool = False,
) -> Tensor:
    """Like `ROIPooling`, but each cell is a mean of interpolated points, with nothing rounded.

    `aligned` puts the middles of pixels at the halves. With `position_sensitive`, each cell
    reads channels of its own.
    """
    numbers, boxes = _regions(data, rois, pooled_size)
    (batch, channels, height, width), count, (down, across) = data.shape, rois.shape[0], pooled_size
    boxes = boxes * spatial_scale - (0.5 if aligned else 0)

    def weights(axis: int, cells: int, size: int) -> Tensor:
        start = column(boxes, axis)
        length = clamp(column(boxes, axis + 2) - start, 0 if aligned else 1, math.inf)
        return cell_weights(start, length, cells=cells, size=size, samples=sample_ratio)

    # Interpolation is linear, so it is one product that mixes rows and one that mixes columns.
    numbers = ops.where(numbers < 0, numbers, ops.wrap_index(ops.relu(numbers), size=batch))
    own_image = ops.equal(ops.reshape(numbers, shape=(count, 1, 1, 1)), positions(batch, 2, 4))
    of_rows = ops.keep(
        own_image, ops.reshape(weights(1, down, height), shape=(count, down, 1, height))
    )
    of_columns = weights(0, across, width)

    def interpolated(images: Tensor) -> Tensor:
        depth = images.shape[1]
        rows = ops.reshape(ops.move_axis(images, 2, 1), shape=(batch * height, depth * width))
        strips = ops.matmul(ops.reshape(of_rows, shape=(count * down, batch * height)), rows)
        strips = ops.reshape(strips, shape=(count, down * depth, width))
        cells = ops.matmul(strips, of_columns, transpose_b=True)
        return ops.move_axis(ops.reshape(cells, shape=(count, down, depth, across)), 2, 1)

    # The products' zeros would spread NaN to every region. Only cells on such a pixel get it, and
    # in the backward pass only the pixels of such a cell, by way of a channel of zeros.
    finite = ops.absolute(data) < math.inf
    clean = ops.keep(finite, data)
    spoiled = ops.sum_(ops.astype(ops.logical_not(finite), data.dtype), axes=(1,), keepdims=True)
    zeros = ops.sum_(clean - ops.stop_gradient(clean), axes=(1,), keepdims=True)
    marks = interpolated(spoiled + filter_grad(zeros, part="nan"))
    values = filter_grad(interpolated(clean), part="finite") + filter_grad(marks, part="marks")
    pooled = choose(marks <= 0, values, math.nan)
    if not position_sensitive:
        return pooled
    area = down * across
    if channels % area:
        raise ShapeError(f"{channels} channels cannot be shared among {area} cells")
    pairs = ops.reshape(pooled, shape=(count, channels // area, area * area))
    own = ops.narrow(pairs, 2, 0, area, step=area + 1)
    return ops.reshape(own, shape=(count, channels // area, down, across))
