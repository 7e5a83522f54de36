"""Pictures that need no browser: elements, tables, and the frame with the verdict on top."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from .assets import asset

#: Text with the CSS classes that style it.
Span = tuple[str, str]
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LINE, _MARGIN = 21, 12
_BOLD, _STRONG = 1.12, ("name", "changed", "fail")
GLYPHS = {"ok": "✓", "fail": "✗", "warn": "!"}


class Drawing(NamedTuple):
    markup: str
    width: float
    height: float

    def svg(self, style: str = "") -> str:
        width, height = round(self.width), round(self.height)
        return element(
            "svg",
            (element("style", escape(style)) if style else "") + self.markup,
            xmlns="http://www.w3.org/2000/svg",
            class_="th-picture",
            width=width,
            height=height,
            viewBox=f"0 0 {width} {height}",
        )


def escape(value: Any) -> str:
    return html.escape(_NOT_IN_XML.sub("\ufffd", str(value)))


def element(tag: str, markup: str = "", **attributes: Any) -> str:
    """`markup` must be escaped already. Attributes are escaped here; `data_id` is `data-id`."""
    listed = "".join(
        f" {name.rstrip('_').replace('_', '-')}="
        f'"{f"{value:.1f}" if isinstance(value, float) else escape(value)}"'
        for name, value in attributes.items()
        if value is not None and value != ""
    )
    return f"<{tag}{listed}>{markup}</{tag}>"


def text(x: float, y: float, *spans: Span, **attributes: Any) -> str:
    parts = [element("tspan", escape(words), class_=style) for words, style in spans if words]
    return element("text", "".join(parts), x=x, y=y, **attributes)


def text_width(words: str, size: float = 12) -> float:
    """A slightly generous guess. Measuring would make the layout depend on the machine's fonts."""
    ems = 0.0
    for letter in words:
        if letter in " .,:;il|'()[]ftrj":
            ems += 0.37
        elif letter in "mwMW…→" or unicodedata.east_asian_width(letter) in "WF":
            ems += 1.0
        elif letter in "+=<>#\N{MULTIPLICATION SIGN}\N{MINUS SIGN}":
            ems += 0.84
        else:
            ems += 0.72 if letter.isupper() else 0.64 if letter.isdigit() else 0.62
    return ems * size


def spans_width(spans: Sequence[Span]) -> float:
    return sum(text_width(words) * (_BOLD if style in _STRONG else 1) for words, style in spans)


def table(rows: Sequence[Sequence[Sequence[Span]]], right: Sequence[int] = ()) -> Drawing:
    """Rows of cells of spans. The columns in `right` are aligned to the right."""
    widths = [max(spans_width(cell) for cell in column) + 14 for column in zip(*rows, strict=True)]
    parts = []
    for number, row in enumerate(rows):
        x, y = 0.0, number * _LINE
        if number % 2:
            parts.append(element("rect", y=y, width=sum(widths), height=_LINE, class_="stripe"))
        for index, (cell, width) in enumerate(zip(row, widths, strict=True)):
            if cell and index in right:
                parts.append(text(x + width - 8, y + 15, *cell, text_anchor="end"))
            elif cell:
                parts.append(text(x + 6, y + 15, *cell))
            x += width
    return Drawing("".join(parts), sum(widths), len(rows) * _LINE)


def paragraph(words: str, style: str = "", width: float = 720, size: float = 12) -> Drawing:
    lines: list[str] = []
    for given in words.splitlines():
        lines.append("")
        for word in given.split(" "):
            if lines[-1].strip() and text_width(lines[-1] + word, size) > width:
                lines.append("")
            lines[-1] += word + " "
    markup = "".join(text(0, 14 + 18 * row, (line, style)) for row, line in enumerate(lines))
    return Drawing(markup, max((text_width(x, size) for x in lines), default=0), 18 * len(lines))


def notes(lines: Sequence[str]) -> Drawing:
    """The remarks below a verdict."""
    return paragraph("\n".join(lines), "muted")


def stacked(*drawings: Drawing) -> Drawing:
    """One below the other."""
    parts, y = [], 0.0
    for drawing in drawings:
        if drawing.height:
            parts.append(element("g", drawing.markup, transform=f"translate(0 {y:.0f})"))
            y += drawing.height + 8
    return Drawing("".join(parts), max(each.width for each in drawings), max(y - 8, 0))


def picture(verdict: str, status: str, drawing: Drawing) -> str:
    """A complete SVG file, on a light background of its own."""
    words = f"{GLYPHS[status]} {verdict}" if status in GLYPHS else verdict
    body = stacked(
        paragraph(words, f"verdict {status}", max(drawing.width, 680), 14 * _BOLD), drawing
    )
    markup = element("title", escape(verdict))
    markup += element("rect", width="100%", height="100%", class_="paper")
    markup += element("g", body.markup, transform=f"translate({_MARGIN} {_MARGIN})")
    size = body.width + 2 * _MARGIN, body.height + 2 * _MARGIN
    return Drawing(markup, *size).svg(asset("picture.css"))
