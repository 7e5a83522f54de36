"""Where boxes and arrows go. Graphviz only sees sizes, never names, so fonts play no part."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._core.errors import Error
from ..._files.dot import run_dot

Point = tuple[float, float]
#: Graphviz's time grows with the ranks that edges cross, and it cannot be interrupted.
_MOST_CROSSED = 1500
_HEADER = 16


class Rectangle(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Cluster(NamedTuple):
    key: int
    width: float  # at least
    members: Sequence[Any]  # the numbers of boxes, and other clusters


class Layout(NamedTuple):
    boxes: list[Rectangle]
    clusters: dict[int, Rectangle]
    curves: dict[tuple[int, int], list[Point]]  # cubic Bézier points
    width: float
    height: float


def layout(
    sizes: Sequence[Point], members: Sequence[Any], edges: Sequence[tuple[int, int]]
) -> Layout:
    """Arrange boxes from top to bottom. Each edge goes from a lower number to a higher."""
    given = _affordable(edges)
    drawn = _run_graphviz(_dot(sizes, members, given))
    found = _column(sizes) if drawn is None else _read(drawn, sizes)
    for tail, head in edges:
        if (tail, head) not in found.curves:
            found.curves[tail, head] = _curve(found.boxes[tail], found.boxes[head])
    return found


def _affordable(edges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """All the edges, or the shortest ones."""
    ranks: dict[int, int] = {}
    for tail, head in sorted(edges, key=lambda edge: edge[1]):
        ranks[head] = max(ranks.get(head, 0), ranks.setdefault(tail, 0) + 1)
    kept, total = set(), 0
    for crossed, edge in sorted(
        (ranks[head] - ranks[tail] - 1, (tail, head)) for tail, head in edges
    ):
        total += crossed
        if total <= _MOST_CROSSED:
            kept.add(edge)
    return [edge for edge in edges if edge in kept]


def _dot(sizes: Sequence[Point], members: Sequence[Any], edges: Sequence[tuple[int, int]]) -> str:
    import graphviz

    def fill(graph: Any, content: Sequence[Any]) -> None:
        for member in content:
            if not isinstance(member, Cluster):
                width, height = sizes[member]
                graph.node(str(member), width=f"{width / 72:.3f}", height=f"{height / 72:.3f}")
                continue
            with graph.subgraph(name=f"cluster{member.key}") as inner:
                size = f'fixedsize="true" width="{member.width:.0f}" height="{_HEADER}"'
                inner.attr(label=f'<<table {size} border="0"><tr><td></td></tr></table>>')
                fill(inner, member.members)

    dot = graphviz.Digraph(
        graph_attr={"ranksep": "0.21", "nodesep": "0.3", "nslimit": "4", "mclimit": "0.5"},
        node_attr={"shape": "box", "fixedsize": "true", "label": ""},
        edge_attr={"arrowhead": "none"},
    )
    fill(dot, members)
    for tail, head in edges:
        dot.edge(str(tail), str(head), weight="8" if head == tail + 1 else "1")
    return dot.source


def _run_graphviz(source: str) -> Any:
    try:
        return json.loads(run_dot(source, "json0"))
    except Error:  # `tinyhybrid doctor` says why
        return None


def _read(drawn: Any, sizes: Sequence[Point]) -> Layout:
    _, _, width, height = map(float, drawn["bb"].split(","))

    def point(words: str) -> Point:
        x, y = words.split(",")
        return float(x), height - float(y)

    boxes, clusters, numbers = {}, {}, {}
    for item in drawn.get("objects", []):
        if item["name"].startswith("cluster"):
            left, low, right, high = map(float, item["bb"].split(","))
            clusters[int(item["name"][7:])] = Rectangle(
                left, height - high, right - left, high - low
            )
        else:
            number = numbers[item["_gvid"]] = int(item["name"])
            (x, y), (w, h) = point(item["pos"]), sizes[number]
            boxes[number] = Rectangle(x - w / 2, y - h / 2, w, h)
    curves = {
        (numbers[edge["tail"]], numbers[edge["head"]]): list(map(point, edge["pos"].split()))
        for edge in drawn.get("edges", [])
        if "pos" in edge
    }
    return Layout([boxes[number] for number in range(len(sizes))], clusters, curves, width, height)


def _column(sizes: Sequence[Point]) -> Layout:
    """Without Graphviz: one box below the other."""
    boxes, y, widest = [], 0.0, max((width for width, _ in sizes), default=0)
    for width, height in sizes:
        boxes.append(Rectangle((widest - width) / 2, y, width, height))
        y += height + 18
    return Layout(boxes, {}, {}, widest + 50, y)


def _curve(tail: Rectangle, head: Rectangle) -> list[Point]:
    if 0 < head.y - tail.y - tail.height < 40:
        start, end = (
            (tail.x + tail.width / 2, tail.y + tail.height),
            (head.x + head.width / 2, head.y),
        )
        return [start, start, end, end]
    start, end = ((box.x + box.width, box.y + box.height / 2) for box in (tail, head))
    side = max(start[0], end[0]) + 50
    return [start, (side, start[1]), (side, end[1]), end]
