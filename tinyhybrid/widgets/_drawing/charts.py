"""The parts of charts: axes, hatching, and heat maps. The widget shows the same SVG as the page."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .arrays import Array
from .assets import asset
from .svg import Drawing, element, escape, text, text_width

CIVIDIS = ((0, 34, 78), (67, 78, 108), (125, 124, 120), (188, 174, 108), (254, 232, 56))
SIGNED = ((0, 114, 178), (232, 232, 232), (213, 94, 0))
_LEVELS = 127  # shades in a palette; as many again are faded, and one is transparent


def chart(markup: str, width: float, height: float) -> Drawing:
    """A drawing that carries the styles and the hatching that charts use."""
    stripe = element("path", d="M-1 1l2 -2M0 6l6 -6M5 7l2 -2", class_="hatch")
    pattern = element(
        "pattern", stripe, id="th-hatch", width=6, height=6, patternUnits="userSpaceOnUse"
    )
    return Drawing(element("style", escape(asset("charts.css"))) + pattern + markup, width, height)


def rectangle(x: float, y: float, width: float, height: float, style: str, **more: Any) -> str:
    x, y, width, height = map(float, (x, y, width, height))
    return element("rect", x=x, y=y, width=width, height=height, class_=style, **more)


def hatched(x: float, y: float, width: float, height: float) -> str:
    return rectangle(x, y, width, height, "hatched", fill="url(#th-hatch)")


def label(x: float, y: float, words: str, anchor: str = "", style: str = "small") -> str:
    return text(float(x), float(y), (words, style), text_anchor=anchor)


def line(x: float, y: float, right: float, down: float, style: str = "grid") -> str:
    return element("path", d=f"M{x:.1f} {y:.1f}l{right:.1f} {down:.1f}", class_=style)


def legend(x: float, y: float, entries: Sequence[tuple[str, str]]) -> str:
    """Swatches with their meanings. A style that ends in "hatched" is hatched."""
    markup = ""
    for style, meaning in entries:
        markup += rectangle(x, y - 10, 14, 11, style.removesuffix("hatched"))
        markup += hatched(x, y - 10, 14, 11) if style.endswith("hatched") else ""
        markup += label(x + 18, y, meaning)
        x += text_width(meaning, 11) + 28
    return markup


def ticks(low: float, high: float, count: int = 5) -> list[float]:
    """About `count` round numbers from `low` to `high`."""
    rough = (high - low) / count
    if not 1e-300 < rough < math.inf:
        return [low]
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
    return [i * step for i in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _in_units(units: Sequence[tuple[float, str]]) -> Callable[[float], str]:
    def written(amount: float) -> str:
        size, name = next((u for u in units if abs(amount) >= 0.9995 * u[0]), units[-1])
        return f"{amount / size:.3g} {name}" if amount else "0"

    return written


bytes_text = _in_units([(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")])
seconds_text = _in_units([(1, "s"), (1e-3, "ms"), (1e-6, "\N{MICRO SIGN}s")])


def shades(shares: Array, stops: Sequence[Sequence[int]]) -> Array:
    """Red, green and blue for shares from 0 to 1."""
    places = np.linspace(0, 1, len(stops))
    return np.stack([np.interp(shares, places, part) for part in zip(*stops, strict=True)], -1)


def heat_map(
    shares: Array, stops: Sequence[Sequence[int]], box: Sequence[float], faded: Any = False
) -> str:
    """Shares from 0 to 1 as an image in `box`. What is not finite is hatched."""
    from PIL import Image

    finite = np.isfinite(shares)
    levels = np.rint(np.where(finite, shares, 0).clip(0, 1) * (_LEVELS - 1)) + _LEVELS * faded
    image = Image.fromarray(np.where(finite, levels, 2 * _LEVELS).astype(np.uint8))
    colours = shades(np.linspace(0, 1, _LEVELS), stops).astype(np.uint8).tobytes()
    image.putpalette(colours * 2 + bytes(3))
    opacity = [255] * _LEVELS + [36] * _LEVELS + [0]
    image.save(file := io.BytesIO(), "PNG", transparency=bytes(opacity))
    x, y, width, height = map(float, box)
    source = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    place: dict[str, Any] = {"x": x, "y": y, "width": width, "height": height}
    behind = "" if finite.all() else hatched(x, y, width, height)
    return behind + element("image", href=source, preserveAspectRatio="none", **place)
