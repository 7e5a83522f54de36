"""One page of the tensor viewer: a slice of each array, as heat maps above a histogram."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .._drawing.arrays import Array, pooled
from .._drawing.charts import CIVIDIS, SIGNED, chart, heat_map, label, rectangle, shades
from .._drawing.svg import Drawing, text_width
from .._drawing.text import number_text

if TYPE_CHECKING:
    from .view import TensorReport

SIDE = 256  # a page has at most this many cells squared
_PRINTED, _MOST_FACETS, _EXACT = 12, 64, 4096
_WIDTH, _HEIGHT, _GAP, _LEFT, _BINS_WIDTH = 720, 270, 4, 44, 320


class Sheet:
    """`axes` are those of the facets, rows and columns, or None. The others are fixed `at` indices.

    `window` zooms in on a range of rows and of columns. Values outside `brush` are faded.
    """

    def __init__(
        self,
        arrays: Mapping[str, TensorReport],
        axes: Sequence[int | None] | None = None,
        at: Sequence[int] | None = None,
        window: Sequence[Sequence[int]] | None = None,
        brush: Sequence[float] | None = None,
    ) -> None:
        self.arrays, self.first, self.brush = arrays, next(iter(arrays.values())), brush
        self.shape = shape = self.first.shape
        self.axes = list(axes or _usual_axes(shape))
        self.at = list(at or [0] * len(shape))
        self.ranges = [[index, index + 1] for index in self.at]
        for axis, chosen in zip(self.axes, [(), *(window or [(), ()])], strict=True):
            if axis is not None:
                self.ranges[axis] = list(chosen or [0, shape[axis]])
        if (facet := self.axes[0]) is not None:
            start = self.at[facet]
            self.ranges[facet] = [start, min(start + _MOST_FACETS, shape[facet])]
        self.spans = [[0, 1] if axis is None else self.ranges[axis] for axis in self.axes]
        self.sizes = [stop - start for start, stop in self.spans]
        self.panels: list[dict[str, Any]] = []
        room = SIDE * SIDE // max(self.sizes[0] * len(arrays), 1)
        rows = min(self.sizes[1], SIDE, max(math.isqrt(room), room // max(self.sizes[2], 1)))
        self.cells = rows, min(self.sizes[2], SIDE, room // max(rows, 1))

    def caption(self) -> str:
        ends = zip(self.ranges, self.shape, strict=True)
        index = [str(a) if b - a == 1 else ":" if b - a == n else f"{a}:{b}" for (a, b), n in ends]
        words = f"[{', '.join(index)}]" if len(index) > 2 or set(index) - {":"} else ""
        if self.cells != tuple(self.sizes[1:]):
            words += " Pooled: each cell shows the largest magnitude in it."
        return words.strip()

    def content(self) -> dict[str, Any]:
        """For the script, which needs to know where each cell is."""
        svg = self.draw().svg()
        names = ("axes", "at", "ranges", "spans", "cells", "panels")
        return {"svg": svg, "caption": self.caption(), **{n: getattr(self, n) for n in names}}

    def _tiles(self, array: Array) -> Array:
        part = np.asarray(array[tuple(slice(*each) for each in self.ranges)])
        used = [axis for axis in self.axes if axis is not None]
        part = np.moveaxis(part, used, range(len(used))).reshape(self.sizes)
        return pooled(part, *self.cells)

    def draw(self) -> Drawing:
        if 0 in self.shape:
            return Drawing("", 0, 0)
        facets, rows, columns = self.sizes
        tiles = {name: self._tiles(each._array) for name, each in self.arrays.items()}
        printed = max(rows, columns) <= _PRINTED and facets * rows * columns <= _PRINTED**2
        if printed:
            texts = [_cell_text(value) for each in tiles.values() for value in each.flat]
            size = columns * max(max(map(text_width, texts)) + 10, 30), rows * 22.0
            across = max(min(facets, int(_WIDTH // (size[0] + _GAP))), 1)
        else:
            across, size = _fitted(facets, rows, columns, _WIDTH / len(tiles) - _LEFT)
        width = _LEFT + across * (size[0] + _GAP)
        heading = 16 * (len(tiles) > 1) + 14
        height = heading + math.ceil(facets / across) * (size[1] + _GAP)
        beside = len(tiles) if width * len(tiles) < 1.4 * _WIDTH else 1
        markup, self.panels = "", []
        for number, (name, own) in enumerate(tiles.items()):
            left, top = _LEFT + number % beside * width, heading + number // beside * height
            markup += label(left, top - 18, name, style="name") if name else ""
            markup += self._numbering(left, top, size, printed)
            for facet, tile in enumerate(own):
                x = left + facet % across * (size[0] + _GAP)
                box = x, top + facet // across * (size[1] + _GAP), *size
                markup += self._panel(name, facet, tile, box, printed)
        bottom, right = height * math.ceil(len(tiles) / beside), _LEFT
        if self.first._array.size > 1:
            for name in list(tiles)[::2]:
                markup += self._histogram(name, right, bottom + 6)
                right += _BINS_WIDTH + 36
            bottom += 72
        return chart(markup, max(width * beside, right), bottom)

    def _numbering(self, x: float, y: float, size: Sequence[float], printed: bool) -> str:
        markup = ""
        for side, axis in enumerate(self.axes[1:]):
            start, stop = self.spans[side + 1]
            ends = [start, stop - 1][: 1 + (size[1 - side] > 50 and stop - start > 1)]
            for index in [] if axis is None else range(start, stop) if printed else ends:
                offset = (index - start + 0.5) / (stop - start) * size[1 - side]
                stored = self.first._stored_rows if axis == 0 else None
                if side:
                    markup += label(x + offset, y - 4, str(index), "middle")
                else:
                    absent = printed and stored is not None and index not in stored
                    markup += label(
                        x - 5, y + offset + 4, "absent" if absent else str(index), "end"
                    )
        return markup

    def _shares(self, name: str, values: Array) -> tuple[Array, Any]:
        """Places on the colour scale, and that scale. Two arrays share one."""
        names = ["a", "b"] if name in ("a", "b") else [name]
        ends = [self.arrays[each].stats[end] or 0 for each in names for end in ("min", "max")]
        shares = values.astype(float) / (max(map(abs, ends)) or 1)
        signed = min(ends) < 0 or name not in ("", "a", "b")
        return ((shares + 1) / 2, SIGNED) if signed else (shares, CIVIDIS)

    def _panel(self, name: str, facet: int, tile: Array, box: Sequence[Any], printed: bool) -> str:
        shares, stops = self._shares(name, tile)
        faded = np.zeros(tile.shape, bool)
        if self.brush is not None and name in ("", "a", "b"):
            faded = (tile < np.float64(self.brush[0])) | (tile > np.float64(self.brush[1]))
        markup = heat_map(shares, stops, box, faded)
        exact = self.cells == tuple(self.sizes[1:]) and math.prod(self.sizes) <= _EXACT
        values = list(map(str, tile.flat)) if exact else None
        self.panels.append({"array": name, "facet": facet, "box": box, "values": values})
        for (row, column), value in np.ndenumerate(tile) if printed else ():
            style = "halo"
            if np.isfinite(value) and not faded[row, column]:
                light = shades(shares[row, column], stops) @ [0.3, 0.59, 0.11] > 125
                style = "on-light" if light else "on-dark"
            x = box[0] + (column + 0.5) * box[2] / tile.shape[1]
            markup += label(x, box[1] + 22 * row + 15, _cell_text(value), "middle", style)
        return markup

    def _histogram(self, name: str, x: float, y: float) -> str:
        """It stands on the colour scale, and so is the legend too."""
        counts, edges = self.arrays[name].histogram
        if not counts.size or edges[0] == edges[-1]:
            return ""
        step, markup = _BINS_WIDTH / counts.size, ""
        for i, count in enumerate(counts):
            height = count and max(38 * math.sqrt(count / counts.max()), 1)
            inside = self.brush is not None and self.brush[0] <= edges[i] < self.brush[1]
            style = "forward" if inside and name in ("", "a") else "neutral"
            markup += rectangle(x + i * step, y + 38 - height, step - 1, height, style)
        markup += heat_map(*self._shares(name, edges[None]), (x, y + 40, _BINS_WIDTH, 7))
        markup += label(x, y + 61, number_text(edges[0]))
        markup += label(x + _BINS_WIDTH / 2, y + 61, name, "middle")
        markup += label(x + _BINS_WIDTH, y + 61, number_text(edges[-1]), "end")
        if name in ("", "a"):
            listed = " ".join(map(str, edges))
            markup += rectangle(x, y, _BINS_WIDTH, 48, "brush", data_edges=listed)
        return markup


def _usual_axes(shape: Sequence[int]) -> list[int | None]:
    """The last three. A batch of one-channel images is faceted by image, and channels come last."""
    axes: list[Any] = [None, None, None, *range(len(shape))][-3:]
    if len(shape) > 2 and shape[-1] <= 4 and min(shape[-3:-1]) > _PRINTED:
        axes = [axes[2], *axes[:2]]
    if len(shape) > 3 and shape[axes[0]] == 1:
        axes[0] = len(shape) - 4
    return axes


def _fitted(facets: int, rows: int, columns: int, width: float) -> tuple[int, tuple[float, float]]:
    """How many facets go side by side, and the size of each."""

    def cell(across: int) -> float:
        height = _HEIGHT / math.ceil(facets / across) - _GAP
        return min((width / across - _GAP) / columns, height / rows, 24)

    if facets == 1 and max(rows, columns) > 3 * min(rows, columns):  # no picture, so stretch it
        return 1, (min(max(24.0 * columns, 40), width), min(max(12.0 * rows, 40), _HEIGHT))
    across = max(range(facets, 0, -1), key=cell)
    thinnest = 40 if facets == 1 else 8
    return across, (max(columns * cell(across), thinnest), max(rows * cell(across), thinnest))


def _cell_text(value: Any) -> str:
    return number_text(float(value)) if value.dtype.kind == "f" else str(int(value))
