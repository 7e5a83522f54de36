"""A folded tree, drawn as boxes and arrows."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import Any

from .._drawing.svg import Drawing, Span, element, escape, spans_width, text, text_width
from .._drawing.text import MINUS, counted, shape_text, shortened
from .._network.nodes import Node
from .folding import Box, Tree
from .layout import Cluster, Point, Rectangle, layout

_HEIGHT, _PAD, _TOGGLE, _MARGIN = 37, 10, 16, 6
_MARKS = {"failed": "✗", "removed": MINUS, "added": "+", "fused": "⊕"}


class Diagram:
    """What shows of `top` when the groups in `opened` are open."""

    def __init__(self, tree: Tree, opened: Collection[str], top: Box | None = None) -> None:
        self.tree, self.opened, self.top = tree, opened, top or tree.root
        self.boxes = tree.visible(opened, self.top)
        self.holder = {node.id: i for i, box in enumerate(self.boxes) for node in box.nodes}
        #: For each pair of boxes that an arrow joins, the node whose value it carries.
        self.edges: dict[tuple[int, int], str] = {}
        for head, box in enumerate(self.boxes):
            for name in (name for node in box.nodes for name in node._drawn_inputs):
                if self.holder.get(name, head) < head:
                    self.edges[self.holder[name], head] = name
        self.groups: list[Box] = []
        self._members = self._nest(self.top, {box: i for i, box in enumerate(self.boxes)})

    def _nest(self, group: Box, numbers: dict[Box, int]) -> list[Any]:
        members: list[Any] = []
        for box in group.children:
            if box in numbers:
                members.append(numbers[box])
            else:
                self.groups.append(box)
                width = spans_width(_heading(box)) + _TOGGLE
                members.append(Cluster(len(self.groups) - 1, width, self._nest(box, numbers)))
        return members

    def parameters(self, box: Box) -> list[Node]:
        read = dict.fromkeys(name for node in box.nodes for name in node._drawn_inputs)
        found = [self.tree.nodes[name] for name in read]
        return [node for node in found if node.op in ("parameter", "constant")]

    def _chips(self, box: Box) -> list[str]:
        found = self.parameters(box)
        if len(found) > 2 or (found and box.role not in ("node", "layer")):
            count = sum(node._parameter_count for node in found)
            return [counted(count, "parameter")] * bool(count)
        names = [shortened(node.id.rpartition(".")[2].rpartition("_")[2], 14) for node in found]
        shapes = ["" if node.shape is None else shape_text(node.shape) for node in found]
        return [f"{name} {shape}".strip() for name, shape in zip(names, shapes, strict=True)]

    def draw(self) -> Drawing:
        chips = list(map(self._chips, self.boxes))
        sizes = []
        for box, own in zip(self.boxes, chips, strict=True):
            second = text_width(_result(box)) + sum(text_width(chip, 11) + 14 for chip in own)
            first = spans_width(_heading(box)) + (0 if box.node else _TOGGLE)
            sizes.append((max(first, second, 60) + 2 * _PAD, _HEIGHT))
        in_order = list(pairwise(range(len(sizes))))  # with no arrows, still go down the page
        found = layout(sizes, self._members, list(self.edges) or in_order)
        parts = []
        for (tail, head), name in self.edges.items():
            ends = {"data_from": self.boxes[tail].id, "data_to": self.boxes[head].id}
            parts.append(_arrow(found.curves[tail, head], data_value=name, **ends))
        parts += [_frame(self.groups[key], place) for key, place in sorted(found.clusters.items())]
        parts += map(_box, self.boxes, found.boxes, chips)
        markup = element("g", "".join(parts), transform=f"translate({_MARGIN} {_MARGIN})")
        return Drawing(markup, found.width + 2 * _MARGIN, found.height + 2 * _MARGIN)


def _marks(box: Box) -> Counter[str]:
    return Counter(node._mark for node in box.nodes if node._mark)


def _heading(box: Box) -> list[Span]:
    kind = box.kind
    if box.role == "layer" and box.nodes[-1].op == "Activation":
        kind += f" + {box.nodes[-1].attrs.get('act_type')}"
    elif box.role == "layer" and any("runs_in" in node.attrs for node in box.nodes):
        kind += ", partly in PyTorch"
    elif box.node and box.node.op == "with_epilogue":  # whose name would crowd out its steps
        kind = _main_setting(box.node)
    elif box.node and (setting := _main_setting(box.node)):
        kind = f"{kind} {setting}".strip()
    spans = [
        (shortened(box.title, 36), "name"),
        (f"  {shortened(kind, 40)}" if kind else "", "muted"),
    ]
    for mark, count in _marks(box).items():
        spans.append((f"  {_MARKS[mark]}{'' if box.node or mark == 'failed' else count}", mark))
    return spans


def _main_setting(node: Node) -> str:
    if node.op in ("fused", "with_epilogue"):
        return " ".join(node.attrs["members"])
    if "runs_in" in node.attrs:
        return f"{node.attrs.get('op_type', '')}, runs in {node.attrs['runs_in']}".lstrip(", ")
    if "op_type" in node.attrs:
        return f"{node.attrs['op_type']}, runs in Python"
    if node.op == "Pooling" and node._frames and "Pool" in node._frames[-1].kind:
        return ""
    if node.subgraphs:
        return "result"
    return next(
        (str(node.attrs[k]) for k in ("act_type", "pool_type", "scalar") if k in node.attrs), ""
    )


def _result(box: Box) -> str:
    last, *others = box.results
    if box.nodes[-1]._mark == "failed":
        return "failed"
    shapes = ", ".join(map(shape_text, last.shapes[:3])) + (", …" if last.shapes[3:] else "")
    if last.dtype not in (None, "float32"):
        shapes += f" {last.dtype}"
    if others:
        shapes += f" and {len(others)} more"
    if box.role in ("node", "layer") or last._node is None:
        return shapes
    return f"{shapes}  ·  {counted(sum(node.is_op for node in box.nodes), 'op')}"


def _toggle(x: float, y: float, is_open: bool) -> str:
    sign = f"M{x + 3:.0f} {y + 6:.0f}h6" + ("" if is_open else "m-3 -3v6")
    square = element("rect", x=round(x), y=round(y), width=12, height=12, rx=2)
    return element("g", square + element("path", d=sign), class_="toggle")


def _outline(place: Rectangle, style: str, shift: float = 0.0, radius: int = 6) -> str:
    x, y, width, height = map(float, place)
    return element(
        "rect", x=x + shift, y=y + shift, width=width, height=height, rx=radius, class_=style
    )


def _frame(box: Box, place: Rectangle) -> str:
    markup = _outline(place, "outline", radius=8) + _toggle(place.x + 7, place.y + 6, True)
    markup += text(place.x + 8 + _TOGGLE, place.y + 16, *_heading(box))
    return element("g", markup, class_=f"frame {box.role}", data_id=box.id)


def _box(box: Box, place: Rectangle, chips: list[str]) -> str:
    x, is_entry = place.x + _PAD, box.node is not None and not box.node.is_op
    markup = element("title", escape(f"{box.title} {box.kind}"))
    if box.role == "stack":
        markup += _outline(place, "behind", 5) + _outline(place, "behind", 2.5)
    markup += _outline(place, "outline", radius=14 if is_entry else 6)
    if not box.node:
        markup += _toggle(x, place.y + 5, False)
    markup += text(x + (0 if box.node else _TOGGLE + 1), place.y + 15, *_heading(box))
    markup += text(x, place.y + 30, (_result(box), "shape"))
    x = place.x + place.width - _PAD + 4
    for chip in reversed(chips):
        width = text_width(chip, 11) + 8
        x -= width + 4
        markup += _outline(Rectangle(x, place.y + 19, width, 14), "chip", radius=4)
        markup += text(x + width / 2, place.y + 30, (chip, "small"), text_anchor="middle")
    styles = ["box", "entry" if is_entry else box.role, *_marks(box)]
    return element("g", markup, class_=" ".join(styles), data_id=box.id)


def _arrow(points: list[Point], **attributes: str) -> str:
    start, *rest = (f"{x:.1f} {y:.1f}" for x, y in points)
    markup = element("path", d=f"M{start}C{' '.join(rest)}", class_="line")
    markup += _head(points[::-1], "head") + _head(points, "tail")
    return element("g", markup, class_="edge", **attributes)


def _head(points: list[Point], style: str) -> str:
    """A triangle whose tip is the first point."""
    x, y = points[0]
    toward = next((each for each in points if math.dist(each, (x, y)) > 3), (x, y - 1))
    angle = math.degrees(math.atan2(toward[1] - y, toward[0] - x))
    turned = f"translate({x:.1f} {y:.1f})rotate({angle:.0f})"
    return element("path", d="M0 0l7 3.5v-7z", transform=turned, class_=style)
