"""What YOLOv3 should have predicted for given boxes, and the loss for not having done so."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._core.errors import ArgumentError, ShapeError
from ...block import HybridBlock
from ...loss import Loss


def encode_targets(
    size: Sequence[int],
    levels: Sequence[tuple[int, Any]],
    num_class: int,
    boxes: Any,
    ids: Any,
) -> list[Any]:
    """Give each box to the anchor most like it in shape, in the cell that holds its centre.

    `levels` has the stride and the anchors (count, 2) of each output, in order. See
    `YOLOV3.targets` for the rest; here everything is a NumPy array.
    """
    if boxes.ndim != 3 or boxes.shape[2] != 4 or ids.size != boxes.size // 4:
        raise ShapeError(
            f"needs boxes (batch, objects, 4) and class ids (batch, objects, 1), "
            f"not {boxes.shape} and {ids.shape}"
        )
    ids, extent = ids.reshape(boxes.shape[:2]), np.array(size[::-1])
    owners, total = [], 0  # for each anchor: its row in the first cell, its grid, rows per cell
    for stride, anchors in levels:
        grid = -(-extent // stride)
        owners += [(total + i, grid, len(anchors)) for i in range(len(anchors))]
        total += grid.prod() * len(anchors)
    anchors = np.concatenate([anchors for _, anchors in levels])
    objectness, centers, scales, weights, classes = targets = [
        np.zeros((len(boxes), total, width), np.float32) for width in (1, 2, 2, 2, num_class)
    ]
    classes[...] = -1
    for image, index in np.argwhere((ids >= 0) & (boxes.max(axis=2, initial=-1) >= 0)):
        box, label = boxes[image, index], int(ids[image, index])
        center, sides = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        if label >= num_class:
            raise ArgumentError(f"class id {label} is out of range: there are {num_class} classes")
        if not ((sides >= 0) & (center >= 0) & (center <= extent)).all():
            raise ArgumentError(
                f"{box.tolist()} is not a box in an image {extent[0]} wide and {extent[1]} high",
                hint="Boxes are (left, top, right, bottom), in pixels.",
            )
        common = np.minimum(anchors, sides).prod(axis=1)
        best = np.argmax(common / (anchors.prod(axis=1) + sides.prod() - common))
        first, grid, per_cell = owners[best]
        place = center / extent * grid
        column, row = cell = np.minimum(place.astype(int), grid - 1)
        at = image, first + (row * grid[0] + column) * per_cell
        objectness[at], centers[at] = 1, place - cell
        scales[at] = np.log(np.maximum(sides, 1) / anchors[best])
        weights[at] = 2 - sides.prod() / extent.prod()  # a slip costs a small box more overlap
        classes[at] = np.arange(num_class) == label
    return targets


def _overlaps(F: Any, a: Any, b: Any) -> Any:
    """Intersection over union of boxes (batch, n, 4) with boxes (batch, m, 4): (batch, n, m, 1)."""

    def area(low: Any, high: Any) -> Any:
        width, height = F.split(F.relu(F.broadcast_sub(high, low)), num_outputs=2, axis=3)
        return width * height

    a_low, a_high = F.split(F.expand_dims(a, axis=2), num_outputs=2, axis=3)
    b_low, b_high = F.split(F.expand_dims(b, axis=1), num_outputs=2, axis=3)
    common = area(F.broadcast_maximum(a_low, b_low), F.broadcast_minimum(a_high, b_high))
    return common / (F.broadcast_add(area(a_low, a_high), area(b_low, b_high)) - common + 1e-15)


class YOLOV3TargetMerger(HybridBlock):
    """Excuse the anchors that own no object but overlap one well: their objectness becomes -1."""

    def __init__(self, ignore_iou_thresh: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._ignore_iou_thresh = ignore_iou_thresh

    def hybrid_forward(self, F: Any, boxes: Any, true_boxes: Any, objectness: Any) -> Any:
        best = F.max(_overlaps(F, F.stop_gradient(boxes), true_boxes), axis=2)
        zero = F.zeros_like(objectness)
        return F.where(
            objectness > 0, objectness, F.where(best > self._ignore_iou_thresh, zero - 1, zero)
        )


class YOLOV3Loss(Loss):
    """The losses of objectness, centres, sizes and classes, each summed over an image's anchors.

    An objectness target of -1 is left out; one between 0 and 1 is an object with that weight.
    """

    def hybrid_forward(
        self,
        F: Any,
        objectness: Any,
        centers: Any,
        scales: Any,
        classes: Any,
        objectness_t: Any,
        centers_t: Any,
        scales_t: Any,
        weights_t: Any,
        classes_t: Any,
    ) -> Any:
        def cross_entropy(logits: Any, target: Any) -> Any:
            return F.Activation(logits, act_type="softrelu") - logits * target

        def total(loss: Any, weight: Any) -> Any:
            weighted = F.broadcast_mul(loss, weight)
            return F.sum(weighted, axis=self._batch_axis, exclude=True) * self._factor()

        owned = F.relu(objectness_t)
        counted = F.where(objectness_t > 0, owned, objectness_t + 1)
        box_weights = F.broadcast_mul(weights_t, owned)
        return (
            total(cross_entropy(objectness, F.sign(owned)), counted),
            total(cross_entropy(centers, centers_t), box_weights),
            total(F.abs(scales - scales_t), box_weights),
            total(cross_entropy(classes, classes_t), owned),
        )
