"""How the size of the gradient changes with depth, and with time inside a loop."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field

from .._drawing.text import counted
from .._network.nodes import title_of
from .._network.run import Step
from .reference import Reference

_RANGE = 1e4  # a gradient this many times smaller or larger than at the end is flagged


@dataclass
class Point:
    """The `norm` of the gradient at one layer or step, which has an `id` and a `label`.

    Its `flag` is "", "vanishing", "exploding", "dead" or "disconnected".
    """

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
    return f"{counted(len(points), unit)}, {' and '.join(found) or 'none vanishing or exploding'}."


def flow_of(run: Reference, unused: list[str]) -> Flow:
    """`unused` are parameters that the network holds but never reads."""
    nodes, flow, grad_norm = run.model.nodes, Flow(), run.norms.__getitem__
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
