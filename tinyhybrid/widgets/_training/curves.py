"""The training monitor's picture: curves, a strip for each layer, and the decision map."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._drawing.arrays import Array, pooled
from .._drawing.charts import CIVIDIS, chart, heat_map, label, line, rectangle, ticks
from .._drawing.svg import Drawing, element, escape, text_width
from .._drawing.text import number_text, shortened

_LEFT, _TOP, _HEIGHT, _WHOLE = 84, 34, 180, 700
_MOST_POINTS, _MOST_LAYERS, _MOST_MARKS = 2000, 8, 40
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
_SHAPES = (
    "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0 -5 0",
    "m0 -3l3 5.5h-6z",
    "m-2 -2h4.5v4.5h-4.5z",
)
_DASHES = ("", "5 3", "2 3")


def thinned(values: Array, most: int) -> Array:
    """The positions of the lowest and the highest value of each stretch, so that spikes stay."""
    if len(values) <= most:
        return np.arange(len(values))
    stretch = math.ceil(len(values) / (most // 2 - 1))
    rows = np.pad(values, (0, -len(values) % stretch), "edge").reshape(-1, stretch)
    starts = np.arange(len(rows)) * stretch
    ends = [starts + rows.argmin(1), starts + rows.argmax(1), np.array([0, len(values) - 1])]
    return np.unique(np.concatenate(ends))


def draw(log: Any) -> Drawing:
    """Of a `TrainingLog`."""
    width = _WHOLE - (_HEIGHT + 24 if log._boundary is not None else 32)  # or a strip's number
    count = len(log.history["step"])
    span = max(count, log._steps or 0, 1)
    series = {
        name: np.array(values[:count], float)
        for name, values in list(log.history.items())
        if name not in ("step", "lr")
    }
    markup = _curves(series, width, span) + _marks(log.events[-_MOST_MARKS:], width / span)
    bottom = _TOP + _HEIGHT + 14.0
    for tick in ticks(0, span, min(span, 6)):
        markup += label(_LEFT + tick * width / span, bottom, f"{tick:,.0f}", "middle")
    markup += label(_LEFT - 14, bottom, "step", "end")
    if log._boundary is not None:
        markup += _decision_map(log._boundary, _LEFT + width + 24)
    for key, title in (("grad_norm", "gradient norm"), ("update", "update size ‖Δw‖ / ‖w‖")):
        if layers := dict(log.layers):
            strips, bottom = _strips(layers, key, title, bottom + 22, width * count / span, width)
            markup += strips
    return chart(markup, _LEFT + _WHOLE + 24, bottom + 6)


def _curves(series: Mapping[str, Array], width: float, span: int) -> str:
    markup = rectangle(_LEFT, _TOP, width, _HEIGHT, "grid", fill="none")
    finite = {name: np.flatnonzero(np.isfinite(values)) for name, values in series.items()}
    everything = np.concatenate([[], *[series[name][at] for name, at in finite.items()]])
    if not everything.size:
        return markup
    low, high = float(everything.min()), float(everything.max())
    logarithmic = low > 0 and high > 50 * low
    if logarithmic:
        low, high = math.log10(low), math.log10(high)
        marks = [(at, f"{10**at:g}") for at in ticks(low, high, 4) if at == int(at)]
    else:
        low, high = min(low, 0), high + 0.05 * abs(high) or 1
        marks = [(at, number_text(at)) for at in ticks(low, high, 4)]
    scale = _HEIGHT / (high - low)
    for level, words in marks:
        y = _TOP + (high - level) * scale
        markup += line(_LEFT, y, width, 0) + label(_LEFT - 6, y + 4, words, "end")
    x = float(_LEFT)
    for number, (name, at) in enumerate(finite.items()):
        at = at[thinned(series[name][at], max(_MOST_POINTS // max(len(series), 2), 8))]
        values = np.log10(series[name][at]) if logarithmic else series[name][at]
        xs, ys = _LEFT + (at + 1) * (width / span), _TOP + (high - values) * scale
        points = " ".join(map("{:.1f} {:.1f}".format, xs.tolist(), ys.tolist()))
        pen = {"stroke": _COLOURS[number % 7], "stroke_dasharray": _DASHES[number % 3]}
        markup += element("path", d=f"M{points}h0" if points else "", class_="curve", **pen)
        words = f"{shortened(name, 24)} {number_text(series[name][at[-1]]) if at.size else ''}"
        markup += element("path", d=f"M{x:.0f} 8h16", class_="curve", **pen)
        markup += label(x + 20, 12, words, style="")
        x += text_width(words) + 34
    return markup + (label(x, 12, "log scale") if logarithmic else "")


def _marks(events: Sequence[Any], scale: float) -> str:
    markup, free = "", math.inf
    for event in reversed(events):  # where labels would collide, the latest is kept
        x, words = _LEFT + event.step * scale, event.kind
        if event.kind == "lr":
            words = f"lr {number_text(event.value)}"
        if event.kind in ("resume", "step"):
            continue
        title = element("title", escape(f"step {event.step}: {event.text}"))
        markup += element("g", title + line(x, _TOP - 2, 0, _HEIGHT + 2, "mark"))
        if x + text_width(words, 11) / 2 < free:
            bad = event.kind in ("nan", "error")
            words = f"✗ {words.replace('nan', 'not finite')}" if bad else words
            x = min(x, _LEFT + _WHOLE + 16 - text_width(words) / 2)
            markup += label(x, _TOP - 6, words, "middle", "fail" if bad else "small")
            free = x - text_width(words, 11) / 2 - 4
    return markup


def _strips(
    layers: Mapping[str, Any], key: str, title: str, top: float, used: float, width: float
) -> tuple[str, float]:
    """A row for each layer, on one logarithmic colour scale. Also returns where they end."""
    names = list(layers)
    shown = np.unique(np.linspace(0, len(names) - 1, _MOST_LAYERS).round().astype(int))
    if len(shown) < len(names):
        title += f", {len(shown)} of {len(names)} layers"
    last = max(own["step"][-1] for own in layers.values())
    rows = {}
    for name in (names[index] for index in shown):
        pairs = zip(layers[name]["step"], layers[name][key], strict=False)
        known = np.array([pair for pair in pairs if pair[1] is not None], float)
        if known.size:  # each column shows the nearest sample
            columns = np.linspace(0, last, min(last, 480) + 1)[1:]
            at = np.searchsorted((known[1:, 0] + known[:-1, 0]) / 2, columns)
            rows[name] = pooled(known[at, 1], 0, 240)
    if not rows:
        return "", top - 22
    values = np.concatenate(list(rows.values()))
    positive = values[np.isfinite(values) & (values > 0)]
    low, high = (positive.min(), positive.max()) if positive.size else (1.0, 1.0)
    low = max(low, high * 1e-8)
    markup, y = label(_LEFT, top, title, style=""), top + 6
    scale = _LEFT + width - 130, top - 8, 80, 8
    if high > low:
        markup += heat_map(np.linspace(0, 1, 32)[None], CIVIDIS, scale)
        markup += label(scale[0] - 4, top, number_text(low), "end")
        markup += label(scale[0] + 84, top, number_text(high))
    shares = np.log(np.array(list(rows.values())).clip(min=low) / low) / (math.log(high / low) or 1)
    markup += heat_map(shares, CIVIDIS, (_LEFT, y, max(used, 2), 13 * len(rows)))
    for name, row in rows.items():
        caption = f"layer {name}" if name.isdigit() else shortened(name, 12)
        words = label(_LEFT - 6, y + 10, caption, "end")
        words += label(_LEFT + used + 7, y + 10, number_text(row[-1]), style="")
        markup += element("g", element("title", escape(name)) + words, data_layer=name)
        y += 13
    return markup, y


def _decision_map(boundary: Any, left: float) -> str:
    markup = label(left, _TOP - 6, "predicted class")
    if boundary.classes is not None:
        stops = [tuple(bytes.fromhex(each[1:])) for each in _COLOURS]
        image = heat_map(boundary.classes % 7 / 6, stops, (left, _TOP, _HEIGHT, _HEIGHT))
        markup += element("g", image, opacity="0.3")
    for kind in np.unique(boundary.labels):
        places = boundary.places[boundary.labels == kind] * _HEIGHT
        dots = (f"M{left + x:.0f} {_TOP + _HEIGHT - y:.0f}{_SHAPES[kind % 3]}" for x, y in places)
        markup += element("path", d="".join(dots), fill=_COLOURS[kind % 7])
    return markup + rectangle(left, _TOP, _HEIGHT, _HEIGHT, "grid", fill="none")
