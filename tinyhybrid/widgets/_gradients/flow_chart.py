"""The gradient's flow, drawn."""

from __future__ import annotations

import math

from .._drawing import svg
from .._drawing.text import number_text, shortened
from .flow import Point

_COLOURS = ("#CC79A7", "#0072B2", "#009E73", "#D55E00", "#E69F00", "#56B4E9")


def flow_chart(series: dict[str, list[Point]], axis: str) -> svg.Drawing:
    """Lines on a logarithmic axis. A gradient of zero, or none, sits below it."""
    element, text = svg.element, svg.text
    left, top, width, height = 52.0, 26.0, 520.0, 170.0
    norms = [p.norm for each in series.values() for p in each if p.norm and math.isfinite(p.norm)]
    low = math.floor(math.log10(min(norms, default=1)))
    high = max(math.ceil(math.log10(max(norms, default=1))), low + 1)
    longest = max(series.values(), key=len, default=[])

    def place(index: int, value: float | None) -> tuple[float, float]:
        x = left + width * (index + 0.5) / len(longest)
        if not value or not math.isfinite(value):
            return x, top + height + 12 if not value else top - 6
        return x, top + height * (high - math.log10(value)) / (high - low)

    parts = [text(0, 12, (f"gradient norm by {axis}", "name"))]
    for power in range(high, low - 1, -math.ceil((high - low) / 6)) if longest else ():
        y = place(0, 10.0**power)[1]
        parts.append(element("path", d=f"M{left} {y:.1f}h{width}", class_="grid"))
        parts.append(text(left - 6, y + 4, (f"1e{power}", "small"), text_anchor="end"))
    widest = max((svg.text_width(shortened(p.label, 16), 11) for p in longest), default=0) + 8
    for index in range(0, len(longest), max(math.ceil(len(longest) * widest / width), 1)):
        label = shortened(longest[index].label, 16), "small"
        parts.append(text(place(index, 0)[0], top + height + 32, label, text_anchor="middle"))
    caption = "layer, from input to output" if axis == "depth" else axis
    parts.append(
        text(left + width / 2, top + height + 48, (caption, "small"), text_anchor="middle")
    )
    for number, (name, points) in enumerate(series.items()):
        colour, places = (
            _COLOURS[number % len(_COLOURS)],
            [place(i, p.norm) for i, p in enumerate(points)],
        )
        line = "L".join(
            f"{x:.1f} {y:.1f}" for (x, y), p in zip(places, points, strict=True) if p.norm
        )
        dashes = ("", "6 3", "2 3")[number % 3]
        if line:
            parts.append(
                element(
                    "path", d=f"M{line}", class_="series", stroke=colour, stroke_dasharray=dashes
                )
            )
        for point, (x, y) in zip(points, places, strict=True):
            tip = element(
                "title", svg.escape(f"{point.label}: {number_text(point.norm)} {point.flag}")
            )
            mark = element("circle", cx=x, cy=y, r=3.5 if len(longest) < 60 else 2, fill=colour)
            if point.flag:
                mark += text(x, y - 7, (_GLYPHS[point.flag], "fail"), text_anchor="middle")
            parts.append(element("g", tip + mark, class_="point", data_id=point.id))
        flags = ", ".join(dict.fromkeys(f"{_GLYPHS[p.flag]} {p.flag}" for p in points if p.flag))
        x, y = left + width + 12, top + 10 + 34 * number
        parts.append(
            element(
                "path",
                d=f"M{x} {y - 4}h18",
                class_="series",
                stroke=colour,
                stroke_dasharray=dashes,
            )
        )
        parts += [text(x + 24, y, (shortened(name, 24), "")), text(x + 24, y + 14, (flags, "fail"))]
    return svg.Drawing(
        "".join(parts), left + width + 210, max(top + height + 54, 34.0 * len(series) + top)
    )


_GLYPHS = {"vanishing": "↓", "exploding": "↑", "dead": "0", "disconnected": "✗"}
