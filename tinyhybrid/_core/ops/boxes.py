"""The steps of object detection that are loops over data. They give choices, not gradients.

A box is four numbers: left, top, right, bottom.
"""

from __future__ import annotations

import itertools

import numpy as np

from ..errors import BoundsError
from ..op import primitive
from ..spec import BOOL, INT64, Shape, Spec
from . import checks
from .source import Array


@primitive
def suppress(boxes: Array, groups: Array, candidates: Array, *, threshold: float) -> Array:
    """Non-maximum suppression: which of the candidates stay, in (batch, n) boxes, best first.

    Each box that stays removes later ones of its group, if their intersection over union with
    it is above the threshold.
    """
    kept = np.zeros_like(candidates)
    areas = np.prod(np.maximum(boxes[..., 2:] - boxes[..., :2], 0), axis=-1)
    for corners, area, group, open_, stays in zip(
        boxes, areas, groups, candidates, kept, strict=True
    ):
        for each in np.unique(group[open_]):
            rest = np.flatnonzero(open_ & (group == each))
            while rest.size:
                best, rest = rest[0], rest[1:]
                stays[best] = True
                low = np.maximum(corners[best, :2], corners[rest, :2])
                sides = np.maximum(np.minimum(corners[best, 2:], corners[rest, 2:]) - low, 0)
                shared = sides[:, 0] * sides[:, 1]
                overlap = shared / (area[best] + area[rest] - shared)
                rest = rest[~(overlap > np.float64(threshold))]
    return kept


@suppress.infer
def _(boxes: Spec, groups: Spec, candidates: Spec, *, threshold: float) -> Spec:
    checks.has_shape("the array of boxes", boxes, (*candidates.shape[:2], 4))
    checks.has_shape("the array of groups", groups, candidates.shape)
    return candidates.with_dtype(BOOL)


@primitive
def match_greedily(scores: Array, *, threshold: float, limit: int = -1) -> Array:
    """Pair rows with columns of (batch, rows, columns) scores, best pair first.

    Gives each row its column, or -1. Pairs must score above the threshold, and a `limit` above 0
    caps their number.
    """
    partners = np.full(scores.shape[:2], -1)
    most = min(*scores.shape[1:], limit if limit > 0 else scores.shape[1])
    for table, partner in zip(np.where(scores > threshold, scores, -np.inf), partners, strict=True):
        for _ in range(most):
            row, column = np.unravel_index(table.argmax(), table.shape)
            if table[row, column] == -np.inf:
                break
            partner[row] = column
            table[row] = table[:, column] = -np.inf
    return partners


@match_greedily.infer
def _(scores: Spec, *, threshold: float, limit: int) -> Spec:
    checks.valid_axis(2, scores.ndim)
    return Spec(scores.shape[:2], INT64)


def _cells(first: int, last: int, count: int, size: int) -> list[slice]:
    """Cut the pixels from `first` to `last` into cells, which may overlap, inside the image."""
    length = max(last - first + 1, 1)
    ends = [(i * length // count, -(-(i + 1) * length // count)) for i in range(count)]
    return [slice(*np.clip(np.add(pair, first), 0, size)) for pair in ends]


@primitive
def region_argmax(images: Array, regions: Array, *, grid: Shape) -> Array:
    """Where the largest pixel of each cell of each region lies in the flattened NCHW `images`.

    A region is an image's number and a box of whole pixels. An empty cell gives -1.
    """
    _, channels, height, width = images.shape
    found = np.full((len(regions), channels, *grid), -1)
    for (number, left, top, right, bottom), result in zip(regions, found, strict=True):
        if number >= len(images):
            raise BoundsError(f"a region is in image {number}, but there are {len(images)}")
        rows, columns = _cells(top, bottom, grid[0], height), _cells(left, right, grid[1], width)
        planes = number * channels + np.arange(channels)
        for (i, ys), (j, xs) in itertools.product(enumerate(rows), enumerate(columns)):
            if number >= 0 and (cell := images[number, :, ys, xs]).size:
                y, x = np.divmod(cell.reshape(channels, -1).argmax(1), cell.shape[2])
                result[:, i, j] = (planes * height + ys.start + y) * width + xs.start + x
    return found


@region_argmax.infer
def _(images: Spec, regions: Spec, *, grid: Shape) -> Spec:
    checks.index_dtype(regions)
    return Spec((regions.shape[0], images.shape[1], *grid), INT64)


@primitive
def cell_weights(starts: Array, lengths: Array, *, cells: int, size: int, samples: int) -> Array:
    """How much each of `size` pixels counts in the mean of each cell of each interval.

    A cell is interpolated at evenly spaced `samples`, or at about one per pixel if that is below 1.
    """
    weights = np.zeros((len(starts), cells, size))
    for start, length, result in zip(starts, lengths, weights, strict=True):
        count = (
            samples
            if samples > 0
            else int(np.clip(np.ceil(np.nan_to_num(length) / cells), 0, 4096))
        )
        points = start + length / cells * (
            np.arange(cells)[:, None] + (np.arange(count) + 0.5) / max(count, 1)
        )
        distance = np.abs(np.clip(points, 0, size - 1)[..., None] - np.arange(size))
        near = (points >= -1) & (points <= size)
        result[:] = (np.maximum(1 - distance, 0) * near[..., None]).sum(1) / max(count, 1)
    return weights


@cell_weights.infer
def _(starts: Spec, lengths: Spec, *, cells: int, size: int, samples: int) -> Spec:
    checks.has_shape("the array of lengths", lengths, starts.shape[:1])
    return starts.with_shape(*starts.shape, cells, size)
