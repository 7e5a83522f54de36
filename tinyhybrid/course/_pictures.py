"""Arrays as pictures."""

from __future__ import annotations

import base64
import io
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from ..widgets._drawing import charts, svg
from ..widgets._drawing.text import number_text
from ..widgets._network.arguments import require_count
from ._figure import (
    Figure,
    checked_limits,
    moved,
    numbers,
    require_choice,
    titled,
    upright_label,
)

_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_COLOURS = {
    "grey": (_BLACK, _WHITE),
    "ink": (_WHITE, _BLACK),
    "heat": charts.CIVIDIS,
    "signed": charts.SIGNED,
}
_ROW, _GAP, _MOST = 880, 10, 200


def pictures(
    arrays: Any,
    *,
    title: str = "",
    size: int = 160,
    colours: str = "grey",
    limits: tuple[float, float] | None = None,
    letters: Sequence[str] = (),
    x: str = "",
    y: str = "",
    boxes: Any = None,
) -> Figure:
    """Matrices or photos in a row: `pictures({"before": a, "after": b})`.

    Parameters
    ----------
    arrays
        One array, a dict of them by caption, or pairs `(caption, array)`. Axes of size 1 are
        dropped. One of shape (rows, columns, 3) is a colour photo, with values from 0 to 255.
    size : int
        The longer side of each, in pixels.
    colours : {"grey", "ink", "heat", "signed"}
        "grey" runs from black to white and "ink" the other way, over each array's own range.
        "heat" and "signed" have one scale for all, which is shown. "signed" is blue below 0.
    limits : (low, high)
        The values at the ends of the scale.
    letters : strings
        They name the rows, and the columns, of square matrices.
    title, x, y : str
        Words for the whole, the columns and the rows.
    boxes : array (count, 4)
        Outlines to draw on each: left, top, right and bottom, in its pixels.
    """
    require_choice("colours", colours, _COLOURS)
    require_count("size", size)
    shown = _captioned(arrays)
    outlines = np.empty((0, 4)) if boxes is None else numbers(boxes, "boxes")
    if outlines.ndim != 2 or outlines.shape[1] != 4:
        raise ArgumentError(f"boxes must have the shape (count, 4), not {outlines.shape}")
    has_scale = colours in ("heat", "signed")
    if limits is not None:
        limits = checked_limits(limits)
    elif has_scale:
        low, high = _range([array for _, array in shown if array.ndim == 2])
        limits = (-max(-low, high), max(-low, high)) if colours == "signed" else (low, high)

    left = 18 * bool(y) + max((svg.text_width(str(each), 11) + 5 for each in letters), default=0)
    top, below = 18 * any(caption for caption, _ in shown), 14 * bool(letters) + 16 * bool(x)
    markup, across, down, width, height = "", 0.0, 0.0, 0.0, 0.0
    for caption, array in shown:
        zoom = size / max(array.shape[:2])
        tall, wide = (zoom * side for side in array.shape[:2])
        room = max(wide, svg.text_width(caption, 11))
        if across and across + left + room > _ROW:
            across, down = 0, height + _GAP
        one = _photo(array, wide, tall) if array.ndim == 3 else ""
        if array.ndim == 2:
            low, high = limits or _range([array])
            one = charts.heat_map(
                (array - low) / (high - low), _COLOURS[colours], (0, 0, wide, tall)
            )
        one += charts.rectangle(0, 0, wide, tall, "grid", fill="none")
        for x1, y1, x2, y2 in outlines * zoom:
            one += charts.rectangle(x1, y1, x2 - x1, y2 - y1, "series", stroke="#fff")
        one += _letters(letters, array, zoom) + charts.label(wide / 2, -6, caption, "middle")
        one += charts.label(wide / 2, tall + below - 3, str(x), "middle")
        one += upright_label(10 - left, tall / 2, str(y))
        markup += moved(one, across + left + (room - wide) / 2, down + top)
        across += left + room + _GAP
        width, height = max(width, across), max(height, down + top + tall + below)
    if has_scale and limits:
        markup += moved(_scale(colours, limits, tall), width, top)
        width += 66
    description = str(title) or ", ".join(caption for caption, _ in shown) or "A picture"
    return Figure(titled(title, svg.Drawing(markup, width, height)), description)


def _captioned(arrays: Any) -> list[tuple[str, Any]]:
    pairs = arrays.items() if isinstance(arrays, Mapping) else arrays
    is_pairs = isinstance(arrays, list) and all(isinstance(each, tuple) for each in arrays)
    if not (is_pairs or isinstance(arrays, (Mapping, Iterator))):
        pairs = [("", arrays)]
    shown = []
    for pair in pairs:
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ArgumentError(f"each picture must be a pair (caption, array), not {pair!r:.60}")
        title = f"the picture {pair[0]!r}" if str(pair[0]) else "the picture"
        given = numbers(pair[1], title)
        array = given if given.ndim == 2 else np.atleast_2d(given.squeeze())
        if array.shape[2:] not in ((), (3,)):
            raise ArgumentError(
                f"{title} must be (rows, columns) or (rows, columns, 3), not {given.shape}",
                hint="w.tensor shows an array of any shape.",
            )
        if array.ndim == 3 and not (array.min() >= 0 and array.max() <= 255):
            raise ArgumentError(f"{title} is in colour, so its values must be from 0 to 255")
        shown.append((str(pair[0]), array))
        if len(shown) > _MOST:
            break
    if not 0 < len(shown) <= _MOST:
        raise ArgumentError(f"a figure holds 1 to {_MOST} pictures")
    return shown


def _range(arrays: list[Any]) -> tuple[float, float]:
    values = np.concatenate([[], *(array[np.isfinite(array)] for array in arrays)])
    low, high = (values.min(), values.max()) if len(values) else (0, 1)
    return low, high if high > low else low + (abs(low) or 1)


def _photo(pixels: Any, width: float, height: float) -> str:
    from PIL import Image

    # In 256 colours, or a notebook would be several times as large.
    Image.fromarray(pixels.round().astype(np.uint8)).quantize().save(file := io.BytesIO(), "PNG")
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    return svg.element("image", href=source, width=width, height=height)


def _letters(letters: Sequence[str], array: Any, step: float) -> str:
    if len(letters) and array.shape != (len(letters), len(letters)):
        raise ArgumentError(f"{len(letters)} letters cannot name a picture of shape {array.shape}")
    markup = ""
    for number, letter in enumerate(map(str, letters)):
        markup += charts.label(-4, (number + 0.5) * step + 4, letter, "end")
        markup += charts.label((number + 0.5) * step, len(letters) * step + 12, letter, "middle")
    return markup


def _scale(colours: str, limits: tuple[float, float], height: float) -> str:
    markup = charts.heat_map(np.linspace(1, 0, 64)[:, None], _COLOURS[colours], (0, 0, 10, height))
    for at, value in ((height, limits[0]), (height / 2 + 4, sum(limits) / 2), (9, limits[1])):
        markup += charts.label(14, at, number_text(value))
    return markup
