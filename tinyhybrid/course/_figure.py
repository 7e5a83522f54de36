"""The lessons' figures. They need no matplotlib, which a browser may not have."""

from __future__ import annotations

import base64
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from ..widgets._drawing import charts, svg
from ..widgets._drawing.assets import asset
from ..widgets._network.arguments import as_numpy

_MARGIN, _MOST_NUMBERS = 10, 1 << 22


class Figure:
    """What `plot` and `pictures` give. It shows as a cell's last line, or with `display`.

    `a + b` puts two side by side, and `a / b` one above the other.
    """

    def __init__(self, drawing: svg.Drawing, description: str) -> None:
        self._drawing, self._description = drawing, description

    def __add__(self, other: Figure) -> Figure:
        if not isinstance(other, Figure):
            return NotImplemented
        left, right = self._drawing, other._drawing
        markup = left.markup + moved(right.markup, left.width + 20, 0)
        both = svg.Drawing(markup, left.width + 20 + right.width, max(left.height, right.height))
        return Figure(both, f"{self._description}; {other._description}")

    def __truediv__(self, other: Figure) -> Figure:
        if not isinstance(other, Figure):
            return NotImplemented
        both = svg.stacked(self._drawing, other._drawing)
        return Figure(both, f"{self._description}; {other._description}")

    def __repr__(self) -> str:
        return "<Figure>"

    def _repr_html_(self) -> str:
        """An image inside HTML, which shows even in a notebook that is not trusted."""
        markup, width, height = self._drawing
        paper = svg.element("rect", width="100%", height="100%", class_="paper")
        markup = paper + moved(markup, _MARGIN, _MARGIN)
        whole = charts.chart(markup, width + 2 * _MARGIN, height + 2 * _MARGIN)
        content = base64.b64encode(whole.svg(asset("picture.css")).encode()).decode()
        source = f"data:image/svg+xml;base64,{content}"
        return f'<img alt="{svg.escape(self._description)}" style="max-width:100%" src="{source}">'


def moved(markup: str, x: float, y: float) -> str:
    return svg.element("g", markup, transform=f"translate({x:.1f} {y:.1f})")


def titled(title: Any, drawing: svg.Drawing) -> svg.Drawing:
    return svg.stacked(svg.paragraph(str(title), "name", max(drawing.width, 300)), drawing)


def upright_label(x: float, y: float, words: str) -> str:
    text = charts.label(0, 0, words, "middle")
    return svg.element("g", text, transform=f"translate({x:.1f} {y:.1f}) rotate(-90)")


def numbers(value: Any, title: str) -> Any:
    array = as_numpy(value, title)
    if not 0 < array.size <= _MOST_NUMBERS:
        raise ArgumentError(f"{title} must have 1 to {_MOST_NUMBERS:,} numbers, not {array.size:,}")
    return array.astype(np.float64)


def require_choice(name: str, value: Any, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ArgumentError(f"{name} must be one of {listed}, not {value!r:.60}")


def checked_limits(limits: Any) -> tuple[float, float]:
    found = numbers(limits, "limits")
    if found.shape != (2,) or not -np.inf < found[0] < found[1] < np.inf:
        raise ArgumentError(f"limits must be a low and a higher number, not {limits!r:.60}")
    return found[0], found[1]
