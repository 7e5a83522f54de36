"""YOLOv3 (Redmon and Farhadi, 2018): one pass finds the objects in an image.

At three scales, every cell of a feature map adjusts a few preset boxes, its anchors. For each it
predicts whether an object is there, where in the cell its centre is, its size, and its class.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .... import autograd
from ...._core.errors import ArgumentError, ShapeError
from ...._mxnet.frontend.convert import tensor_from
from ... import nn
from ...block import HybridBlock
from .._pretrained import MissingWeightsError
from ._class_names import COCO, VOC
from ._darknet import conv_unit, darknet53
from ._parts import chain, finish, listed, norm_maker
from ._yolo_training import YOLOV3Loss, YOLOV3TargetMerger, encode_targets


class YOLOOutputV3(HybridBlock):
    """Predict at one scale. Rows run over the cells, and within each cell over its anchors."""

    def __init__(
        self,
        index: int,
        num_class: int,
        anchors: Sequence[float],
        stride: int,
        alloc_size: Sequence[int] = (128, 128),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self._sizes = np.array(anchors, np.float32).reshape(-1, 2)
        self._stride, self._per_anchor = stride, 5 + num_class
        cells = np.stack(np.meshgrid(range(alloc_size[1]), range(alloc_size[0])), axis=-1)
        with self.name_scope():
            self.prediction = nn.Conv2D(len(self._sizes) * self._per_anchor, 1)
            self.anchors = self.params.get_constant(f"anchor_{index}", self._sizes[None, None])
            self.offsets = self.params.get_constant(f"offset_{index}", cells[None, None])

    def hybrid_forward(self, F: Any, x: Any, anchors: Any, offsets: Any) -> Any:
        """The boxes in pixels; the raw objectness, centres, sizes and classes; and the grid."""
        raw = F.transpose(self.prediction(x), axes=(0, 2, 3, 1))
        raw = F.reshape(raw, shape=(0, -1, len(self._sizes), self._per_anchor))
        centers, scales, objectness, classes = (
            F.slice_axis(raw, axis=3, begin=begin, end=end)
            for begin, end in ((0, 2), (2, 4), (4, 5), (5, None))
        )
        cells = F.reshape(F.slice_like(offsets, x, axes=(2, 3)), shape=(1, -1, 1, 2))
        middle = F.broadcast_add(F.sigmoid(centers), cells) * self._stride
        half = F.broadcast_mul(F.exp(scales), anchors) / 2
        boxes = F.concat(middle - half, middle + half, dim=3)
        rows = [
            F.reshape(each, shape=(0, -3, 0))
            for each in (boxes, objectness, centers, scales, classes)
        ]
        grid = F.zeros_like(F.slice(x, begin=(0, 0), end=(1, 1)))
        return *rows, anchors, cells, grid


class YOLODetectionBlockV3(HybridBlock):
    """Refine features. Gives those to pass to the next finer scale, and those to predict from."""

    def __init__(
        self, channel: int, norm_layer: Any = None, norm_kwargs: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        unit = partial(conv_unit, norm_maker(norm_layer, norm_kwargs))
        with self.name_scope():
            self.body = chain()
            for _ in range(2):
                self.body.add(unit(channel, 1), unit(2 * channel, 3))
            self.body.add(unit(channel, 1))
            self.tip = unit(2 * channel, 3)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        route = self.body(x)
        return route, self.tip(route)


class YOLOV3(HybridBlock):
    """A detector. What a call returns depends on how it is made:

    - `net(images)` gives class ids (batch, n, 1), scores (batch, n, 1) and boxes (batch, n, 4) as
      (left, top, right, bottom), best first. Unused rows hold -1.
    - `net(images, boxes, *net.targets(images, boxes, ids))` gives the four losses of `YOLOV3Loss`.
    - `net(images)` in training mode gives every box before suppression; lists of each scale's
      anchors, cell offsets and empty grid; and the raw centres, sizes, objectness and classes.

    Parameters
    ----------
    stages : list of HybridBlock
        The backbone, cut where its features are wanted. Each stage halves the one before it.
    channels : list of int
        The width of the detection block at each scale, from coarse to fine.
    anchors, strides : list
        For each stage, from fine to coarse: widths and heights in turn, and the pixels per cell.
    classes : list of str
    alloc_size : (int, int)
        The most cells that a feature map can have.
    nms_thresh, nms_topk, post_nms
        See `set_nms`.
    ignore_iou_thresh : float
        A box that overlaps an object by more than this is not punished for claiming one.
    """

    def __init__(
        self,
        stages: Sequence[HybridBlock],
        channels: Sequence[int],
        anchors: Sequence[Sequence[float]],
        strides: Sequence[int],
        classes: Sequence[str],
        alloc_size: Sequence[int] = (128, 128),
        nms_thresh: float = 0.45,
        nms_topk: int = 400,
        post_nms: int = 100,
        ignore_iou_thresh: float = 0.7,
        norm_layer: Any = None,
        norm_kwargs: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not len(stages) == len(channels) == len(anchors) == len(strides):
            raise ArgumentError(
                f"each of {len(stages)} stages needs channels, anchors and a stride"
            )
        if isinstance(classes, (int, str)) or not classes:
            raise ArgumentError(f"classes must be a list of names, not {classes!r}")
        self._classes, self._most_pixels = list(classes), [n * strides[0] for n in alloc_size]
        self.set_nms(nms_thresh, nms_topk, post_nms)
        self._target_generator, self._loss = YOLOV3TargetMerger(ignore_iou_thresh), YOLOV3Loss()
        norm = norm_maker(norm_layer, norm_kwargs)
        with self.name_scope():
            self.stages = chain(*stages)
            self.transitions, self.yolo_blocks, self.yolo_outputs = chain(), chain(), chain()
            for i, channel in enumerate(channels):
                self.yolo_blocks.add(YOLODetectionBlockV3(channel, norm_layer, norm_kwargs))
                stage = len(stages) - 1 - i  # the outputs go from coarse to fine
                output = YOLOOutputV3(i, len(classes), anchors[stage], strides[stage], alloc_size)
                self.yolo_outputs.add(output)
                if i > 0:
                    self.transitions.add(conv_unit(norm, channel, 1))

    @property
    def classes(self) -> list[str]:
        """The name of each class id."""
        return self._classes

    @property
    def num_class(self) -> int:
        """How many classes there are."""
        return len(self._classes)

    def set_nms(self, nms_thresh: float = 0.45, nms_topk: int = 400, post_nms: int = 100) -> None:
        """Of the `nms_topk` best boxes, drop any that overlap a better one of their class by more
        than `nms_thresh`, and return `post_nms` rows. -1 turns a limit off; a threshold that is not
        between 0 and 1 turns off all three."""
        self.nms_thresh, self.nms_topk, self.post_nms = nms_thresh, nms_topk, post_nms

    def targets(self, images: Any, boxes: Any, ids: Any) -> list[Any]:
        """What each anchor should predict: objectness, centre, size, their weight, and classes.

        `boxes` (batch, objects, 4) are in pixels, and `ids` (batch, objects, 1) are their classes.
        Pad both with -1 where an image has fewer objects.
        """
        levels = [(output._stride, output._sizes) for output in self.yolo_outputs]
        boxes, ids = np.asarray(boxes, np.float64), np.asarray(ids)
        arrays = encode_targets(images.shape[2:], levels, self.num_class, boxes, ids)
        like = images._tensor
        return [images._wrap(tensor_from(each, like.dtype, like.device)) for each in arrays]

    def _predict(self, F: Any, x: Any) -> list[Any]:
        """Go down the backbone, then up again, joining coarse features to each finer stage's."""
        sides = x.shape[2:] if x._tensor.spec.known else ()
        if any(side > most for side, most in zip(sides, self._most_pixels, strict=False)):
            raise ShapeError(
                f"the images are {x.shape[2:]}, but can be at most {tuple(self._most_pixels)}",
                hint="Shrink them, or build the network with a larger alloc_size.",
            )
        routes, predictions = [], []
        for stage in self.stages:
            x = stage(x)
            routes.append(x)
        for i, route in enumerate(reversed(routes)):
            if i > 0:
                coarse = F.UpSampling(self.transitions[i - 1](x), scale=2, sample_type="nearest")
                route = F.concat(F.slice_like(coarse, route, axes=(2, 3)), route, dim=1)
            x, tip = self.yolo_blocks[i](route)
            predictions.append(self.yolo_outputs[i](tip))
        return [list(each) for each in zip(*predictions, strict=True)]

    def _detect(self, F: Any, boxes: Any, objectness: Any, classes: Any) -> Any:
        """Every box is a candidate for every class: a row of (id, score, box)."""
        scores = F.expand_dims(F.broadcast_mul(F.sigmoid(classes), F.sigmoid(objectness)), axis=3)
        ids = F.cumsum(F.ones_like(scores), axis=2) - 1
        boxes = F.repeat(F.expand_dims(boxes, axis=2), repeats=self.num_class, axis=2)
        rows = F.reshape(F.concat(ids, scores, boxes, dim=3), shape=(0, -1, 6))
        if 0 < self.nms_thresh < 1:
            limits = {
                "overlap_thresh": self.nms_thresh,
                "valid_thresh": 0.01,
                "topk": self.nms_topk,
            }
            rows = F.contrib.box_nms(rows, id_index=0, score_index=1, coord_start=2, **limits)
            if self.post_nms > 0:
                rows = F.slice(rows, begin=(None, 0), end=(None, self.post_nms))
        return tuple(
            F.slice_axis(rows, axis=2, begin=a, end=b) for a, b in ((0, 1), (1, 2), (2, 6))
        )

    def hybrid_forward(self, F: Any, x: Any, *truth: Any) -> Any:
        if len(truth) not in (0, 6):
            raise ArgumentError(
                f"training needs the true boxes and five targets, not {len(truth)} more inputs",
                hint="Call net(images, boxes, *net.targets(images, boxes, ids)).",
            )
        *parts, anchors, cells, grids = self._predict(F, x)
        boxes, objectness, centers, scales, classes = (F.concat(*each, dim=1) for each in parts)
        if truth:
            true_boxes, owned, *targets = truth
            wanted = self._target_generator(boxes, true_boxes, owned)
            return self._loss(objectness, centers, scales, classes, wanted, *targets)
        if autograd.is_training():
            return boxes, anchors, cells, grids, centers, scales, objectness, classes
        return self._detect(F, boxes, objectness, classes)


_ANCHORS = ((10, 13, 16, 30, 33, 23), (30, 61, 62, 45, 59, 119), (116, 90, 156, 198, 373, 326))


def _on_darknet53(
    name: str,
    classes: Sequence[str],
    pretrained: bool = False,
    pretrained_base: bool = True,
    **kwargs: Any,
) -> Any:
    shared = ("ctx", "device", "root", "norm_layer", "norm_kwargs")
    settings = {key: kwargs[key] for key in shared if key in kwargs}
    try:
        features = darknet53(pretrained_base and not pretrained, **settings).features
    except MissingWeightsError as error:
        error.hint += "\nTo train the backbone from scratch, pass pretrained_base=False."
        raise
    stages = [features[:15], features[15:24], features[24:]]
    build = partial(YOLOV3, stages, (512, 256, 128), _ANCHORS, (8, 16, 32), classes)
    return finish(build, name, pretrained, **kwargs)


def _listed(name: str, classes: Sequence[str]) -> Any:
    model = listed(name, _on_darknet53, name, classes=classes)
    model.__doc__ += "Unless `pretrained_base=False`, the backbone starts from trained weights."
    return model


yolo3_darknet53_coco = _listed("yolo3_darknet53_coco", COCO)
yolo3_darknet53_voc = _listed("yolo3_darknet53_voc", VOC)
