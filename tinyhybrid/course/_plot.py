"""Curves, dots and bars."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import ArgumentError
from ..widgets._drawing import charts, svg
from ..widgets._drawing.text import counted
from ._figure import Figure, checked_limits, numbers, require_choice, titled, upright_label

_WIDTH, _HEIGHT, _MOST_POINTS = 320, 190, 100_000
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
# Series differ by more than their colour.
_DASHES = ("", "6 3", "2 3", "8 3 2 3")
_MARKERS = (
    "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0 -6 0",
    "m-2.7 -2.7h5.4v5.4h-5.4z",
    "m0 -3.5l3.5 6h-7z",
    "m0 -3.5l3.5 3.5l-3.5 3.5l-3.5 -3.5z",
)


class _Series(NamedTuple):
    name: str
    style: str  # or "level", for one number
    xs: Any
    ys: Any
    categories: list[str]


class _Axis:
    """From values to pixels, with round numbers to label it."""

    def __init__(self, values: Any, length: float, log: bool, limits: Any = None) -> None:
        self._length, self._log = length, log
        scaled = self._scaled(values if limits is None else np.array(checked_limits(limits)))
        scaled = scaled[np.isfinite(scaled)]
        if limits is not None and len(scaled) < 2:
            raise ArgumentError(f"the limits of a log axis must be above 0, not {limits}")
        low, high = (scaled.min(), scaled.max()) if len(scaled) else (0, 1)
        room = 0 if limits is not None else 0.05 * (high - low) or 0.5 * (abs(low) or 1)
        self._low, self._high = low - room, high + room
        ticks = charts.ticks(self._low, self._high, 6)
        whole = [each for each in ticks if each == round(each)]
        if not log:
            self.ticks = whole if len(whole) > 1 and (values % 1 == 0).all() else ticks
        elif len(whole) > 2 or self._high - self._low > 3:
            self.ticks = [10.0**each for each in whole]
        else:
            powers = range(math.floor(self._low), math.ceil(self._high))
            ticks = [digit * 10.0**power for power in powers for digit in (1, 2, 5)]
            ticks = [each for each in ticks if 0 <= self(each) <= length]
            self.ticks = ticks if len(ticks) > 1 else charts.ticks(10**self._low, 10**self._high)

    def _scaled(self, values: Any) -> Any:
        return np.log10(values) if self._log else values

    def __call__(self, values: Any) -> Any:
        return (self._scaled(values) - self._low) / (self._high - self._low) * self._length


@np.errstate(all="ignore")  # what has no place on an axis is left out, and counted
def plot(
    series: Any,
    *,
    title: str = "",
    x: str = "",
    y: str = "",
    style: str | Sequence[str] = "line",
    log: str = "",
    limits: tuple[float, float] | None = None,
    marks: Mapping[str, float] | None = None,
) -> Figure:
    """A chart: `plot(losses, x="step", y="loss")`, or `plot({"sine": (xs, ys), "zero": 0})`.

    Parameters
    ----------
    series
        Values, a tuple `(xs, ys)`, or a dict of those by name. One number draws a level line.
        The `xs` may be strings, which then label evenly spaced places.
    title, x, y : str
        Words for the chart and its axes.
    style : {"line", "dots", "both", "bars"}
        Or a list, with one for each series.
    log : {"", "x", "y", "xy"}
        The axes that are logarithmic.
    limits : (low, high)
        Of the y axis.
    marks : dict
        Upright lines, as `{words: x}`.
    """
    require_choice("log", log, ("", "x", "y", "xy"))
    named = series if isinstance(series, Mapping) else {"": series}
    styles: list[Any] = list(style) if isinstance(style, (list, tuple)) else [style] * len(named)
    if not named or len(styles) != len(named):
        raise ArgumentError(f"there are {len(named)} series, and {counted(len(styles), 'style')}")
    if marks is not None and not isinstance(marks, Mapping):
        raise ArgumentError(f"marks must be a dict of words and places, not {marks!r:.60}")
    places = {str(words): numbers(at, "a mark").mean() for words, at in (marks or {}).items()}
    drawn = [_series(str(name), named[name], how) for name, how in zip(named, styles, strict=True)]
    categories = drawn[0].categories
    if any(each.categories != categories for each in drawn if each.style != "level"):
        raise ArgumentError("if the xs of one series are strings, all must have the same ones")
    bars = [each for each in drawn if each.style == "bars"]
    if len(bars) > 1 or (bars and log):
        raise ArgumentError("only one series can be bars, and not on a log axis")
    xs, ys = [each.xs for each in drawn], [each.ys for each in drawn]
    for each in bars:  # they start at 0, and need room for their width and their numbers
        xs, ys = [*xs, each.xs - 0.5, each.xs + 0.5], [*ys, [0], 1.06 * each.ys]
    across = _Axis(np.concatenate([*xs, list(places.values())]), _WIDTH, "x" in log)
    up = _Axis(np.concatenate(ys), _HEIGHT, "y" in log, limits)

    labels = [f"{each:.6g}" for each in up.ticks]
    left = 24 + max(map(lambda words: svg.text_width(words, 11), labels), default=0)
    markup = upright_label(10, _HEIGHT / 2, str(y))
    for at, words in zip(_HEIGHT - up(np.array(up.ticks)), labels, strict=True):
        markup += charts.line(left, at, _WIDTH, 0) + charts.label(left - 5, at + 4, words, "end")
    for tick, words in enumerate(categories) if categories else _labelled(across.ticks):
        markup += charts.line(left + across(tick), _HEIGHT, 0, 4)
        markup += charts.label(left + across(tick), _HEIGHT + 16, words, "middle")
    markup += charts.line(left, _HEIGHT, _WIDTH, 0)
    markup += charts.label(left + _WIDTH / 2, _HEIGHT + 33, str(x), "middle")

    inside, right, lost = "", left + _WIDTH + 12, 0
    for number, each in enumerate(drawn):
        points = np.stack([across(each.xs), _HEIGHT - up(each.ys)] if len(each.xs) else [[]] * 2, 1)
        lost += int((~np.isfinite(points)).any(axis=1).sum())
        if each.style == "level":
            points = np.array([[0, _HEIGHT - up(each.ys[0])], [_WIDTH, _HEIGHT - up(each.ys[0])]])
        if each.style == "bars":
            inside += _bars(points, each.ys, 0.8 * (across(1) - across(0)), _HEIGHT - up(0), number)
        else:
            inside += _path(points, each.style, number)
        if each.name:
            at = 10 + 18 * number
            sample = np.array(
                [[right, at], [right + 22, at]] if each.style != "dots" else [[right + 11, at]]
            )
            markup += _path(sample, each.style, number)
            markup += charts.label(right + 30, at + 4, each.name)
    for words, place in places.items():
        inside += charts.line(across(place), 0, 0, _HEIGHT, "mark")
        fits = across(place) + 4 + svg.text_width(words, 11) < _WIDTH
        side, anchor = (4, "start") if fits else (-4, "end")
        inside += charts.label(across(place) + side, 12, words, anchor, "halo")
    markup += svg.element("svg", inside, x=left, width=_WIDTH, height=_HEIGHT)  # which clips it
    longest = max(svg.text_width(each.name, 11) for each in drawn)
    height = max(_HEIGHT + 38, 18 * len(drawn))
    chart = svg.Drawing(markup, right + (30 + longest if longest else 0), height)
    note = f"Left out, with no place on these axes: {counted(lost, 'point')}." if lost else ""
    chart = svg.stacked(chart, svg.paragraph(note, "muted"))
    return Figure(titled(title, chart), str(title) or f"A chart of {y or 'y'} against {x or 'x'}")


def _series(name: str, given: Any, style: str) -> _Series:
    require_choice("style", style, ("line", "dots", "both", "bars"))
    title = f"the series {name!r}" if name else "the series"
    xs, given = given if isinstance(given, tuple) and len(given) == 2 else (None, given)
    ys, categories = numbers(given, title), list[str]()
    if xs is None and not ys.ndim:
        return _Series(name, "level", np.empty(0), ys.ravel(), [])
    if isinstance(xs, (list, tuple)) and xs and all(isinstance(each, str) for each in xs):
        xs, categories = range(len(xs)), list(map(str, xs))
    xs = np.arange(ys.size, dtype=float) if xs is None else numbers(xs, f"the xs of {title}")
    if xs.size != ys.size or max(xs.squeeze().ndim, ys.squeeze().ndim) > 1:
        raise ArgumentError(f"{title} needs one y for each x, but has the shape {ys.shape}")
    if ys.size > _MOST_POINTS:
        raise ArgumentError(f"{title} has {ys.size:,} points, and {_MOST_POINTS:,} can be drawn")
    return _Series(name, style, xs.ravel(), ys.ravel(), categories)


def _labelled(ticks: list[float]) -> list[tuple[Any, str]]:
    return [(each, f"{each:.6g}") for each in ticks]


def _path(points: Any, style: str, number: int) -> str:
    colour = "#888" if style == "level" else _COLOURS[number % len(_COLOURS)]
    line, dots, pen, marker = [], [], "M", _MARKERS[number % len(_MARKERS)]
    for x, y in np.where(np.isfinite(points), points.clip(-1e5, 1e5), np.nan).tolist():
        if not math.isnan(x + y):
            line.append(f"{pen}{x:.1f} {y:.1f}" + "h0" * (pen == "M"))  # a lone point shows too
            dots.append(f"M{x:.1f} {y:.1f}{marker}")
        pen = "M" if math.isnan(x + y) else "L"
    dashes = {"level": _DASHES[1], "line": _DASHES[number % len(_DASHES)]}.get(style, "")
    look = {"class_": "curve", "stroke": colour, "stroke_dasharray": dashes}
    markup = "" if style == "dots" else svg.element("path", d="".join(line), **look)
    if style in ("dots", "both"):
        markup += svg.element("path", d="".join(dots), fill=colour, opacity=0.8)
    return markup


def _bars(tops: Any, values: Any, width: float, floor: float, number: int) -> str:
    markup, colour = "", _COLOURS[number % len(_COLOURS)]
    for (x, y), value in zip(tops, values, strict=True):
        if np.isfinite(x + y):
            box = x - width / 2, min(y, floor), width, abs(floor - y)
            markup += charts.rectangle(*box, "", fill=colour)
            if svg.text_width(words := f"{value:.3g}", 11) < 1.25 * width:
                markup += charts.label(x, y - 3 if value >= 0 else y + 11, words, "middle")
    return markup
