"""The training monitor's picture: curves, a strip for each layer, and the decision map."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._drawing.arrays import Array
from .._drawing.charts import CIVIDIS, chart, hatched, heat_map, label, line, rectangle, ticks
from .._drawing.svg import Drawing, element, escape, text, text_width
from .._drawing.text import number_text, shortened

_LEFT, _TOP, _HEIGHT, _WHOLE = 84, 34, 180, 700
_MOST_POINTS, _MOST_LAYERS, _MOST_MARKS = 700, 8, 40
_RATE_HEIGHT, _RIGHT, _NARROWEST = 36, 30, 200
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")
_SHAPES = (
    "m-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0 -5 0",
    "m0 -3l3 5.5h-6z",
    "m-2 -2h4.5v4.5h-4.5z",
)
_DASHES = ("", "5 3", "2 3")


class Curve(NamedTuple):
    """Each point stands for the values of one or more steps, with their mean and their range."""

    steps: Array
    means: Array
    lows: Array
    highs: Array
    starts: Array  # true where the line begins anew, after a value that was not finite
    gaps: Array  # the steps of such values


def curve(values: Sequence[float | None], most: int) -> Curve:
    """In about `most` points. None was not logged, so the line passes it; NaN breaks the line."""
    numbers = np.array(values, float)
    finite = np.isfinite(numbers)
    is_gap = ~finite
    if is_gap.any():
        is_gap &= np.not_equal(np.array(values, object), None)  # type: ignore[call-overload]
    at, gaps = np.flatnonzero(finite), np.flatnonzero(is_gap)
    stretch = np.arange(len(at)) // max(math.ceil(len(at) / most), 1)
    piece = np.cumsum(is_gap)[at]  # how many gaps came before
    breaks = np.diff(piece, prepend=-1) > 0
    is_first = np.diff(stretch, prepend=-1) > 0
    firsts = np.flatnonzero(is_first | breaks if breaks.sum() <= most else is_first)
    sizes, kept = np.diff(firsts, append=len(at)), numbers[at]
    return Curve(
        np.add.reduceat(at + 1, firsts) / sizes,
        np.add.reduceat(kept / np.repeat(sizes, sizes), firsts),
        np.minimum.reduceat(kept, firsts),
        np.maximum.reduceat(kept, firsts),
        np.diff(piece[firsts], prepend=-1) > 0,
        gaps + 1,
    )


def draw(log: Any, room: float = math.inf) -> Drawing:
    """Of a `TrainingLog`, within `room` pixels if that can be."""
    whole = min(max(room - _LEFT - _RIGHT, _NARROWEST), _WHOLE)
    map_beside = log._boundary is not None and whole >= 500
    width = whole - (_HEIGHT + 24 if map_beside else 32)  # or a strip's number
    count, columns = len(log._history), log._history.columns
    planned = log._steps if log._steps and log.state in ("running", "paused") else 0
    span = max(count, min(planned, max(4 * count, 1000)), 1)
    series = {name: values[:count] for name, values in list(columns.items()) if name != "step"}
    rates = series.pop("lr", [])
    markup, entries = _curves(series, width, span)
    legend, lowered = _legend(entries, _LEFT + whole + _RIGHT)
    markup += _marks(log._events[-_MOST_MARKS:], width / span, whole)
    bottom = _TOP + _HEIGHT + 14.0
    for tick in ticks(0, span, min(span, max(int(width) // 90, 2))):
        markup += label(_LEFT + tick * width / span, bottom, f"{tick:,.0f}", "middle")
    markup += label(_LEFT - 14, bottom, "step", "end")
    if map_beside:
        markup += _decision_map(log._boundary, _LEFT + width + 24)
    if len(set(rates) - {None}) > (log._steps is not None):  # a steady one is on the slider
        markup += _learning_rate(rates, bottom + 22, width, span)
        bottom += 30 + _RATE_HEIGHT
    cuts = [event.step for event in log._events if event.kind == "lr"]
    for key, title in (("grad_norm", "gradient norm"), ("update", "update size ‖Δw‖ / ‖w‖")):
        if layers := dict(log.layers):
            strips, bottom = _strips(layers, key, title, cuts, bottom + 22, width / span, width)
            markup += strips
    if log._boundary is not None and not map_beside:
        markup += _moved_down(_decision_map(log._boundary, _LEFT), bottom)
        bottom += _TOP + _HEIGHT
    size = _LEFT + whole + _RIGHT, lowered + bottom + 6
    return chart(legend + _moved_down(markup, lowered), *size)


def _moved_down(markup: str, distance: float) -> str:
    return element("g", markup, transform=f"translate(0 {distance:.0f})")


def _legend(entries: Sequence[tuple[str, Any]], right: float) -> tuple[str, float]:
    """Words, each with the pen of its curve or None. Also returns how far it wrapped."""
    markup, x, y = "", float(_LEFT), 0
    for words, pen in entries:
        width = text_width(words) + 20 if pen else text_width(words, 11)
        if x + width > right and x > _LEFT:
            x, y = _LEFT, y + 16
        if pen:
            markup += element("path", d=f"M{x:.0f} {y + 8}h16", class_="curve", **pen)
        markup += label(x + 20, y + 12, words, style="") if pen else label(x, y + 12, words)
        x += width + 14
    return markup, y


def _latest(values: Sequence[float | None]) -> str:
    return number_text(next((each for each in reversed(values) if each is not None), None))


def _curves(series: Mapping[str, Any], width: float, span: int) -> tuple[str, list[Any]]:
    """Also returns the entries of the legend."""
    markup = rectangle(_LEFT, _TOP, width, _HEIGHT, "grid", fill="none")
    most = _MOST_POINTS // max(len(series) // 2, 1)
    curves = {name: curve(values, max(most, 8)) for name, values in series.items()}
    markup += _gaps(np.concatenate([each.gaps for each in curves.values()]), width, span)
    everything = np.concatenate([[*each.lows, *each.highs] for each in curves.values()])
    if not everything.size:
        return markup, []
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

    def heights(values: Array) -> Array:
        return _TOP + (high - (np.log10(values) if logarithmic else values)) * scale

    entries: list[Any] = []
    for number, (name, each) in enumerate(curves.items()):
        if not (latest := _latest(series[name])):
            continue
        pen = {"stroke": _COLOURS[number % 7], "stroke_dasharray": _DASHES[number % 3]}
        markup += _plot(each, width / span, heights, pen)
        entries.append((f"{shortened(name, 24)} {latest}", pen))
    entries += [("log scale", None)] * logarithmic
    if any((each.lows < each.highs).any() for each in curves.values()):
        entries.append(("mean and range of nearby steps", None))
    return markup, entries


def _plot(curve: Curve, scale: float, heights: Callable[[Array], Array], pen: Any) -> str:
    """The line of the means, over a band from the lowest to the highest values."""
    xs, lines, bands = _LEFT + curve.steps * scale, "", ""

    def through(piece: Array, values: Array) -> str:
        ys = heights(values[piece])
        return " ".join(map("{:.1f} {:.1f}".format, xs[piece].tolist(), ys.tolist()))

    for piece in np.split(np.arange(len(xs)), np.flatnonzero(curve.starts))[1:]:
        dot = "m-1.5 0a1.5 1.5 0 1 0 3 0a1.5 1.5 0 1 0 -3 0" * (len(piece) == 1)
        lines += f"M{through(piece, curve.means)}{dot}"
        if (curve.lows[piece] < curve.highs[piece]).any():
            bands += f"M{through(piece, curve.highs)} {through(piece[::-1], curve.lows)}z"
    band = element("path", d=bands, class_="range", fill=pen["stroke"], stroke=pen["stroke"])
    return band * bool(bands) + element("path", d=lines, class_="curve", **pen)


def _gaps(steps: Array, width: float, span: int) -> str:
    """Hatching over the steps at which a value was not finite."""
    scale, markup = width / span, ""
    steps = np.unique(steps)
    for stretch in np.split(steps, np.flatnonzero(np.diff(steps) > max(3 / scale, 1)) + 1):
        if stretch.size:
            left, right = (stretch[0] - 0.5) * scale, min((stretch[-1] + 0.5) * scale, width)
            markup += hatched(_LEFT + left, _TOP, max(right - left, 3), _HEIGHT)
    return markup


def _learning_rate(rates: Sequence[float | None], top: float, width: float, span: int) -> str:
    drawn = curve(rates, _MOST_POINTS)
    high, floor = drawn.highs.max(initial=0) or 1, top + 6 + _RATE_HEIGHT
    markup = label(_LEFT, top, f"learning rate {_latest(rates)}", style="")
    markup += rectangle(_LEFT, top + 6, width, _RATE_HEIGHT, "grid", fill="none")
    markup += label(_LEFT - 6, top + 14, number_text(high), "end")
    markup += label(_LEFT - 6, floor, "0", "end")
    pen = {"stroke": _COLOURS[6]}
    return markup + _plot(drawn, width / span, lambda at: floor - at / high * _RATE_HEIGHT, pen)


def between_samples(steps: Array, values: Array, columns: Array, cuts: Sequence[int] = ()) -> Array:
    """A layer is measured only now and then. In between it changes evenly, on the colour scale.

    The learning rate was set after each step in `cuts`, and what that did must not show earlier.
    """
    cuts = [cut for cut in sorted({*cuts}) if steps[0] < cut < steps[-1] and cut not in steps]
    at = np.searchsorted(steps, cuts)
    steps, values = np.insert(steps, at, cuts), np.insert(values, at, values[at - 1])
    with np.errstate(all="ignore"):
        even = np.exp(np.interp(columns, steps, np.log(values)))
    nearest = values[np.searchsorted((steps[1:] + steps[:-1]) / 2, columns)]
    return np.where(np.isfinite(even) & (even > 0), even, nearest)  # beside a zero or a NaN


def _marks(events: Sequence[Any], scale: float, whole: float) -> str:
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
            x = min(x, _LEFT + whole + 16 - text_width(words) / 2)
            markup += label(x, _TOP - 6, words, "middle", "fail" if bad else "small")
            free = x - text_width(words, 11) / 2 - 4
    return markup


def _strips(
    layers: Mapping[str, Any],
    key: str,
    title: str,
    cuts: Sequence[int],
    top: float,
    step_width: float,
    width: float,
) -> tuple[str, float]:
    """A row for each layer, on one logarithmic colour scale. Also returns where they end."""
    names, remarks = list(layers), []
    shown = np.unique(np.linspace(0, len(names) - 1, _MOST_LAYERS).round().astype(int))
    if len(shown) < len(names):
        remarks.append(f"{len(shown)} of {len(names)} layers")
    last = max(own["step"][-1] for own in layers.values())
    rows, used, samples = {}, last * step_width, max(len(own["step"]) for own in layers.values())
    latest = {}
    if samples < last:
        remarks.append("measured at the ticks")
    for name in (names[index] for index in shown):
        pairs = zip(layers[name]["step"], layers[name][key], strict=False)
        known = np.array([pair for pair in pairs if pair[1] is not None], float)
        if known.size:
            columns = np.linspace(0, last, min(last, 240) + 1)[1:]
            rows[name] = between_samples(known[:, 0], known[:, 1], columns, cuts)
            at = np.searchsorted(columns, known[:, 0] - 1e-6)
            with np.errstate(invalid="ignore"):
                np.maximum.at(rows[name], at, known[:, 1])  # so that no spike or NaN is lost
            latest[name] = known[-1, 1]
    if not rows:
        return "", top - 22
    values = np.concatenate(list(rows.values()))
    positive = values[np.isfinite(values) & (values > 0)]
    low, high = (positive.min(), positive.max()) if positive.size else (1.0, 1.0)
    low = max(low, high * 1e-8)
    remark = ", ".join(remarks)
    markup = text(float(_LEFT), top, (f"{title}  ", ""), (remark * (width > 300), "small"))
    top += 14 * (text_width(title + remark) > width - 190)  # then the scale gets a row of its own
    y = top + 6
    scale = _LEFT + width - 130, top - 8, 80, 8
    if high > low:
        markup += heat_map(np.linspace(0, 1, 32)[None], CIVIDIS, scale)
        markup += label(scale[0] - 4, top, number_text(low), "end")
        markup += label(scale[0] + 84, top, number_text(high))
    shares = np.log(np.array(list(rows.values())).clip(min=low) / low) / (math.log(high / low) or 1)
    markup += heat_map(shares, CIVIDIS, (_LEFT, y, max(used, 2), 13 * len(rows)))
    for name in rows:
        caption = f"layer {name}" if name.isdigit() else shortened(name, 12)
        words = label(_LEFT - 6, y + 10, caption, "end")
        words += label(_LEFT + used + 7, y + 10, number_text(latest[name]), style="")
        markup += element("g", element("title", escape(name)) + words, data_layer=name)
        y += 13
    if samples < last:
        measured = np.concatenate([own["step"] for own in layers.values()])
        places = np.unique(np.rint(_LEFT + (measured - 0.5) * step_width))
        marks = "".join(f"M{x:.0f} {y + 1:.0f}v3" for x in places)
        markup += element("path", d=marks, class_="hatch")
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
