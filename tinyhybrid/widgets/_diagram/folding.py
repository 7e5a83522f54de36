"""Nodes arranged as a tree of blocks, so that a large graph can be drawn as a few boxes."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from .._drawing.text import TIMES, op_title
from .._network.nodes import Frame, Node, Nodes

OPENING_BOXES, MOST_BOXES = 40, 400
_LONGEST_PATTERN = 8


@dataclass(eq=False)
class Box:
    """One node, or a group that can be open or folded."""

    id: str
    title: str
    kind: str
    role: str  # "node", or a `Frame`'s role
    node: Node | None = None
    children: list[Box] = field(default_factory=list)
    parent: Box | None = None

    @cached_property
    def nodes(self) -> list[Node]:
        return [self.node] if self.node else [n for child in self.children for n in child.nodes]

    @cached_property
    def signature(self) -> int:
        """Equal for boxes that do the same to the same shapes."""
        return hash(tuple((n.op, str(n.attrs), n.shape, n._mark) for n in self.nodes))

    @cached_property
    def results(self) -> list[Node]:
        """The nodes whose values leave a block, largest first. Else just the last node."""
        if self.role != "block":
            return self.nodes[-1:]
        inside = set(self.nodes)
        outside = [node for node in (self.above() or [self])[0].nodes if node not in inside]
        read = {name for node in outside for name in node._drawn_inputs}
        leaving = [node for node in reversed(self.nodes) if node.id in read]
        return sorted(leaving, key=lambda node: -math.prod(node.shape or [0])) or self.nodes[-1:]

    def above(self) -> list[Box]:
        """The groups around it, outermost first."""
        found, box = [], self.parent
        while box is not None:
            found.append(box)
            box = box.parent
        return found[::-1]


class Tree:
    """Parameters and constants are not in it: they are drawn on the operators that read them."""

    def __init__(self, nodes: Nodes, name: str) -> None:
        self.nodes, self._ids = nodes, Counter[str]()
        self.root = Box(self._group_id(""), name, "", "block")
        path: list[tuple[Frame, Box]] = []
        for node in nodes.values():
            if node.op in ("parameter", "constant"):
                continue
            shared = 0
            while shared < min(len(path), len(node._frames)):
                if path[shared][0] != node._frames[shared]:
                    break
                shared += 1
            del path[shared:]
            for frame in node._frames[shared:]:
                group = Box(self._group_id(frame.id), frame.title, frame.kind, frame.role)
                (path[-1][1] if path else self.root).children.append(group)
                path.append((frame, group))
            title = node._title or (op_title(node.op) if node.is_op else node.id)
            kind = op_title(node.op) if title != op_title(node.op) else ""
            (path[-1][1] if path else self.root).children.append(
                Box(node.id, title, kind, "node", node)
            )
        self._arrange(self.root)
        self.boxes = {box.id: box for box in self._linked(self.root)}

    def _group_id(self, name: str) -> str:
        self._ids[name] += 1
        return f"[{name}]" + (f"#{self._ids[name]}" if self._ids[name] > 1 else "")

    def _linked(self, box: Box) -> Iterator[Box]:
        yield box
        for child in box.children:
            child.parent = box
            yield from self._linked(child)

    def _arrange(self, group: Box) -> Box:
        children = [child if child.node else self._arrange(child) for child in group.children]
        if len(children) == 1 and group is not self.root and group.role != "body":
            only = children[0]  # a block around one thing is just a name for that thing
            if only.node and not only.kind:
                whole_layer = group.role == "layer" and ":" not in only.id  # not once compiled
                only.title, only.kind = (
                    group.title,
                    group.kind if whole_layer else only.title,
                )
            return only
        group.children = self._in_ranges(self._stacked(children))
        return group

    def _stacked(self, boxes: list[Box]) -> list[Box]:
        """Repeats of a block become one box. In a long list, so do repeats of a few boxes."""
        signatures, long = [box.signature for box in boxes], len(boxes) > OPENING_BOXES // 2
        found, start = [], 0
        while start < len(boxes):
            for period in range(1, _LONGEST_PATTERN + 1 if long else 2):
                pattern, count = signatures[start : start + period], 1
                while signatures[start + count * period :][:period] == pattern:
                    count += 1
                members = boxes[start : start + count * period]
                is_block = period == 1 and members[0].role == "block"
                if count >= (2 if is_block else 4) and members[0].nodes[0].is_op:
                    kinds = ", ".join(box.kind or box.title for box in members[:period])
                    stack = self._group(members, f"{kinds} {TIMES}{count}", "stack")
                    stack.children = self._in_ranges(members)
                    found.append(stack)
                    start += len(members)
                    break
            else:
                found.append(boxes[start])
                start += 1
        return found

    def _in_ranges(self, boxes: list[Box]) -> list[Box]:
        while len(boxes) > OPENING_BOXES:
            size = min(math.ceil(math.sqrt(len(boxes))), OPENING_BOXES // 2)
            runs = [boxes[start : start + size] for start in range(0, len(boxes), size)]
            boxes = [self._group(run, "", "range") if run[1:] else run[0] for run in runs]
        return boxes

    def _group(self, members: list[Box], kind: str, role: str) -> Box:
        first, last = (
            box.id if box.node and not box.kind else box.title for box in (members[0], members[-1])
        )
        first, last = first.partition(" … ")[0], last.rpartition(" … ")[2]
        prefix = first[: first.rfind(".") + 1]
        title = f"{first} … {last.removeprefix(prefix)}"
        return Box(self._group_id(title), title, kind, role, children=members)

    def visible(self, opened: Iterable[str], top: Box | None = None) -> list[Box]:
        """The nodes and folded groups that show when just the groups in `opened` are open."""
        opened, found, pending = set(opened), [], (top or self.root).children[::-1]
        while pending:
            box = pending.pop()
            if box.id in opened and not box.node:
                pending += box.children[::-1]
            else:
                found.append(box)
        return found

    def opening(self, top: Box | None = None, layers: bool = False) -> set[str]:
        """The deepest folding that is small enough to take in, with the way to any failure open."""
        opened: set[str] = set()
        roles = ("block", "body", "range", "layer" if layers else "")
        while True:
            boxes = self.visible(opened, top)
            groups = [box for box in boxes if box.role in roles]
            if not groups or len(boxes) + sum(len(g.children) - 1 for g in groups) > OPENING_BOXES:
                break
            opened.update(group.id for group in groups)
        failed = [node.id for node in self.nodes.values() if node._mark == "failed"]
        return opened | self.way_to(failed)

    def way_to(self, ids: Iterable[str]) -> set[str]:
        return {box.id for each in ids if each in self.boxes for box in self.boxes[each].above()}
