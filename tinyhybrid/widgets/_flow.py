"""How the size of the gradient changes with depth, and with time inside a loop."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from . import _svg
from ._diagram import title_of
from ._run import Run, Step
from ._text import counted, number_text, shortened
from ._values import norm

_RANGE = 1e4  # a gradient this many times smaller or larger than at the end is flagged


@dataclass
class Point:
    """Its `flag` is "", "vanishing", "exploding", "dead" or "disconnected"."""

    id: str
    label: str
    norm: float | None
    flag: str = ""


@dataclass
class Flow:
    """`depth` has the gradient at each learning layer's output; `time` that at each loop step."""

    depth: list[Point] = field(default_factory=list)
    time: dict[str, list[Point]] = field(default_factory=dict)

    @property
    def flags(self) -> dict[str, str]:
        """What is amiss, by node."""
        points = [*self.depth, *[point for each in self.time.values() for point in each[::-1]]]
        return {point.id: point.flag for point in points if point.flag}

    def summary(self) -> str:
        """A sentence for the layers, and one for each loop."""
        sentences = [_summary(self.depth, "layer")] * bool(self.depth)
        sentences += [f"In {name}, {_summary(each, 'step')}" for name, each in self.time.items()]
        return " ".join(sentences) or "no layer learns."


def _summary(points: list[Point], unit: str) -> str:
    found = []
    for flag in dict.fromkeys(point.flag for point in points if point.flag):
        labels = [point.label for point in points if point.flag == flag]
        which = ", ".join(labels if len(labels) < 4 else [labels[0], "…", labels[-1]])
        found.append(f"{len(labels)} {flag} ({which})")
    return f"{counted(len(points), unit)}, {' and '.join(found) or 'steady'}."


def grad_norm(step: Step) -> float | None:
    found = [norm(grad.numpy()) for grad in step.grads if grad is not None]
    return math.hypot(*found) if found else None


def flow_of(run: Run, unused: list[str]) -> Flow:
    """`unused` are parameters that the network holds but never reads."""
    nodes, flow = run.model.nodes, Flow()
    steps: dict[str, list[Step]] = defaultdict(list)
    for step in run.steps:
        steps[step.id].append(step)
    learned = {
        n for n, node in nodes.items() if node.op == "parameter" and steps[n][0].outputs[0].node
    }
    uses: dict[str, list[str]] = defaultdict(list)
    for node in nodes.ops():
        own = [name for name in node.inputs if name in learned]
        if own and not node.subgraphs:
            uses[own[0]].append(node.id)
            if len(uses[own[0]]) == 1:
                found = [each for each in map(grad_norm, steps[node.id]) if each is not None]
                size = math.hypot(*found) if found else None
                flow.depth.append(Point(node.id, title_of(node).removeprefix("layer "), size))
    for node in nodes.values():
        if node.op == "port" and node._title == "state" and "/cond/" not in node.id:
            flow.time[node.id] = [
                Point(node.id, str(t), grad_norm(step)) for t, step in enumerate(steps[node.id])
            ]
    for names in uses.values():  # a layer that is called again and again is an unrolled loop
        if len(names) > 2 and all(steps[name] for name in names):
            flow.time[title_of(nodes[names[0]])] = [
                Point(name, str(t), grad_norm(steps[name][0])) for t, name in enumerate(names)
            ]
    flow.time = {name: each for name, each in flow.time.items() if any(p.norm for p in each)}
    _flag(flow.depth, layers=True)
    for points in flow.time.values():
        _flag(points, layers=False)
    flow.depth += [Point(name, name, None, "disconnected") for name in unused]
    return flow


def _flag(points: list[Point], layers: bool) -> None:
    last = next((p.norm for p in reversed(points) if p.norm and math.isfinite(p.norm)), 1.0)
    for point in points:
        if not point.norm:
            point.flag = ("disconnected" if point.norm is None else "dead") if layers else ""
        elif not point.norm < last * _RANGE:
            point.flag = "exploding"
        elif point.norm < last / _RANGE:
            point.flag = "vanishing"


_COLOURS = ("#CC79A7", "#0072B2", "#009E73", "#D55E00", "#E69F00", "#56B4E9")


def chart(series: dict[str, list[Point]], axis: str) -> _svg.Drawing:
    """Lines on a logarithmic axis. A gradient of zero, or none, sits below it."""
    element, text = _svg.element, _svg.text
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
    widest = max((_svg.text_width(shortened(p.label, 16), 11) for p in longest), default=0) + 8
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
                "title", _svg.escape(f"{point.label}: {number_text(point.norm)} {point.flag}")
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
    return _svg.Drawing(
        "".join(parts), left + width + 210, max(top + height + 54, 34.0 * len(series) + top)
    )


_GLYPHS = {"vanishing": "↓", "exploding": "↑", "dead": "0", "disconnected": "✗"}
