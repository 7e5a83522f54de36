"""The gradient's flow, drawn."""

from __future__ import annotations

import math

from .._drawing import svg
from .._drawing.charts import label, line
from .._drawing.text import number_text, shortened
from .flow import Point

_COLOURS = ("#CC79A7", "#0072B2", "#009E73", "#D55E00", "#E69F00", "#56B4E9")
_DASHES = ("", "6 3", "2 3")
_GLYPHS = {"vanishing": "↓", "exploding": "↑", "dead": "0", "disconnected": "✗"}
_LEFT, _TOP, _WIDTH, _HEIGHT = 52.0, 26.0, 520.0, 170.0


def flow_chart(series: dict[str, list[Point]], axis: str) -> svg.Drawing:
    """Lines on a logarithmic axis. A gradient of zero, or none, sits below it."""
    axes = _Axes(series)
    markup = label(0, 12, f"gradient norm by {axis}", style="name")
    markup += axes.draw("layer, from input to output" if axis == "depth" else axis)
    for number, (name, points) in enumerate(series.items()):
        markup += _series(axes, number, name, points)
    height = max(_TOP + _HEIGHT + 54, 34.0 * len(series) + _TOP)
    return svg.Drawing(markup, _LEFT + _WIDTH + 210, height)


class _Axes:
    """Across, the points of the longest series. Up, the powers of ten from `low` to `high`."""

    def __init__(self, series: dict[str, list[Point]]) -> None:
        points = [point for each in series.values() for point in each]
        norms = [point.norm for point in points if point.norm and math.isfinite(point.norm)]
        self.low = math.floor(math.log10(min(norms, default=1)))
        self.high = max(math.ceil(math.log10(max(norms, default=1))), self.low + 1)
        self.labels = [shortened(point.label, 16) for point in max(series.values(), key=len)]

    def place(self, index: int, norm: float | None) -> tuple[float, float]:
        x = _LEFT + _WIDTH * (index + 0.5) / len(self.labels)
        if not norm:
            return x, _TOP + _HEIGHT + 12
        if not math.isfinite(norm):
            return x, _TOP - 6
        return x, _TOP + _HEIGHT * (self.high - math.log10(norm)) / (self.high - self.low)

    def draw(self, caption: str) -> str:
        markup, bottom = "", _TOP + _HEIGHT
        for power in range(self.high, self.low - 1, -math.ceil((self.high - self.low) / 6)):
            y = _TOP + _HEIGHT * (self.high - power) / (self.high - self.low)
            markup += line(_LEFT, y, _WIDTH, 0) + label(_LEFT - 6, y + 4, f"1e{power}", "end")
        widest = max(svg.text_width(words, 11) for words in self.labels) + 8
        for index in range(0, len(self.labels), math.ceil(len(self.labels) * widest / _WIDTH)):
            markup += label(self.place(index, 0)[0], bottom + 32, self.labels[index], "middle")
        return markup + label(_LEFT + _WIDTH / 2, bottom + 48, caption, "middle")


def _series(axes: _Axes, number: int, name: str, points: list[Point]) -> str:
    """A line, its points, and its entry in the legend."""
    colour, radius = _COLOURS[number % len(_COLOURS)], 3.5 if len(axes.labels) < 60 else 2
    pen = {"class_": "series", "stroke": colour, "stroke_dasharray": _DASHES[number % 3]}
    placed = [(point, *axes.place(index, point.norm)) for index, point in enumerate(points)]
    path = "L".join(f"{x:.1f} {y:.1f}" for point, x, y in placed if point.norm)
    markup = svg.element("path", d=f"M{path}", **pen) if path else ""
    for point, x, y in placed:
        tip = svg.escape(f"{point.label}: {number_text(point.norm)} {point.flag}")
        mark = svg.element("title", tip) + svg.element("circle", cx=x, cy=y, r=radius, fill=colour)
        mark += label(x, y - 7, _GLYPHS[point.flag], "middle", "fail") if point.flag else ""
        markup += svg.element("g", mark, class_="point", data_id=point.id)
    flags = ", ".join(dict.fromkeys(f"{_GLYPHS[p.flag]} {p.flag}" for p in points if p.flag))
    x, y = _LEFT + _WIDTH + 12, _TOP + 10 + 34 * number
    markup += svg.element("path", d=f"M{x} {y - 4}h18", **pen)
    markup += label(x + 24, y, shortened(name, 24), style="")
    return markup + label(x + 24, y + 14, flags, style="fail")
