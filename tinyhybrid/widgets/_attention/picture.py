"""The static picture of the attention view: one head and the prediction, above all the heads."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._drawing import svg
from .._drawing.arrays import Array
from .._drawing.charts import CIVIDIS, chart, heat_map, label, rectangle
from .._drawing.svg import Drawing, text_width
from .._drawing.text import number_text
from . import panels
from .experiment import Experiment

_CELL, _MOST_NAMED, _WIDTH, _LENS_ROWS = 13, 48, 780, 16


def picture(now: Experiment, layer: int, head: int, position: int) -> Drawing:
    parts = [_head(now, layer, head)]
    if forecast := panels.forecast(now, layer, position):
        name = panels.axis_names(now, layer)[0][position]
        parts.append(_next_tokens(f"After token {position}, {name}", forecast["next"]))
        parts += [_lens(forecast["lens"])] if forecast["lens"] else []
    whole = svg.stacked(_side_by_side(parts), _all_heads(now, layer, head))
    return chart(*whole)


def _side_by_side(parts: list[Drawing]) -> Drawing:
    markup, x = "", 0.0
    for part in parts:
        markup += svg.element("g", part.markup, transform=f"translate({x:.0f} 0)")
        x += part.width + 24
    return Drawing(markup, x - 24, max(part.height for part in parts))


def _map(shares: Array, box: tuple[float, ...]) -> str:
    return heat_map(shares, CIVIDIS, box, faded=shares < 0)


def _head(now: Experiment, layer: int, head: int) -> Drawing:
    weights = panels.marked_weights(now, layer)[head]
    largest = float(np.fmax.reduce(weights, axis=None, initial=1e-9))
    rows, columns = ([n or str(i) for i, n in enumerate(a)] for a in panels.axis_names(now, layer))
    left, top = (max(text_width(name, 11) for name in each) + 6 for each in (rows, columns))
    cell = _CELL * min(max(12 / max(weights.shape), 1), 2.5, _MOST_NAMED / max(weights.shape))
    top, every = top + 22, int(np.ceil(_CELL / cell))
    width, height = cell * len(columns), cell * len(rows)
    off = ", switched off" * (head in panels.switched_off(now, layer))
    markup = label(0, 12, f"Layer {layer}, head {head}{off}", style="name")
    markup += _map(panels.shrunk(weights, 256) / largest, (left, top, width, height))
    for i in range(0, len(rows), every):
        markup += label(left - 4, top + (i + 0.5) * cell + 4, rows[i], "end")
    for i in range(0, len(columns), every):
        if max(map(len, columns)) == 1:
            markup += label(left + (i + 0.5) * cell, top - 4, columns[i], "middle")
            continue
        turned = f"translate({left + (i + 0.5) * cell + 4:.1f} {top - 4:.1f}) rotate(-90)"
        markup += svg.element("g", label(0, 0, columns[i]), transform=turned)
    y = top + height + 8
    markup += label(0, y + 9, "0") + _map(np.linspace(0, 1, 32)[None], (11, y, 60, 10))
    words = f"{number_text(largest)}   A row shows where its token looks."
    markup += label(75, y + 9, words)
    return Drawing(markup, max(left + width, 75 + text_width(words, 11)), y + 14)


def _next_tokens(title: str, rows: list[Any]) -> Drawing:
    markup, left = label(0, 12, title, style="name"), max(text_width(r[1]) for r in rows) + 6
    for number, (_, name, share, words, before) in enumerate(rows):
        y, length = 34 + 18 * number, max(60 * share, 1)
        markup += label(0, y, name, style="") + rectangle(left, y - 9, length, 10, "likely")
        markup += label(left + length + 4, y, f"{words} (was {before})" if before else words)
    width = max(left + (170 if rows[0][4] else 100), 1.12 * text_width(title))
    return Drawing(markup, width, 22 + 18 * len(rows))


def _lens(rows: list[Any]) -> Drawing:
    markup = label(0, 12, "After each layer", style="name")
    width = max(text_width(row[0], 11) for row in rows) + 72
    for layer, (name, words, *_) in enumerate(rows):
        x, y = layer // _LENS_ROWS * (width + 14), 32 + _CELL * (layer % _LENS_ROWS)
        markup += label(x + 16, y, str(layer), "end") + label(x + 24, y, name, style="small token")
        markup += label(x + width, y, words, "end")
    return Drawing(markup, max(x + width, 112), 24 + _CELL * min(len(rows), _LENS_ROWS))


def _all_heads(now: Experiment, shown_layer: int, shown_head: int) -> Drawing:
    """A column for each layer."""
    layers = panels.thumbnails(now)
    pitch, most = min(max(_WIDTH // len(layers), 22), 66), max(map(len, layers))
    markup = label(0, 12, "All heads: a column for each layer", style="name")
    markup += "".join(label(14, 40 + (h + 0.5) * pitch, str(h), "end") for h in range(most))
    sheet, side = np.full((most * pitch, len(layers) * pitch), float(panels.HIDDEN)), pitch - 2
    gaps = "".join(f"M19 {36 + h * pitch}h{sheet.shape[1]}" for h in range(1, most + 1))
    marks = ""
    for layer, heads in enumerate(layers):
        x = 20 + layer * pitch
        markup += label(x + side / 2, 32, str(layer), "middle")
        gaps += f"M{x + pitch - 1} 37v{len(sheet)}"
        for head, shares in enumerate(heads):
            small = panels.shrunk(shares, side)
            stretched = small[np.ix_(*[np.arange(side) * n // side for n in small.shape])]
            sheet[head * pitch :, layer * pitch :][:side, :side] = stretched
            box = x, 37 + head * pitch, side, side
            if head in panels.switched_off(now, layer):
                marks += rectangle(*box, "off")
                marks += label(x + side / 2, box[1] + side / 2 + 4, "✗", "middle", "name")
            if (layer, head) == (shown_layer, shown_head):
                marks += rectangle(*box, "on-show")
    markup += _map(sheet, (20, 37, *sheet.shape[::-1]))  # one image: each would bring its palette
    markup += svg.element("path", d=gaps, class_="gaps") + marks
    return Drawing(markup, max(20 + sheet.shape[1], 240), 37 + len(sheet))
