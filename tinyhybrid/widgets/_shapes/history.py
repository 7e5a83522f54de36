"""Following a size back to the nodes that set it, and choosing the likeliest to be wrong."""

from __future__ import annotations

import math
from collections import Counter

from .._drawing.text import shape_text
from .._network.nodes import Node, Nodes, title_of
from .sizes import TRANSPOSES, Size, Sizes, family, settings_of


class Suspects:
    """The nodes that ran before the one that `failed`, and which of them to blame for a size."""

    def __init__(self, nodes: Nodes, failed: str) -> None:
        self.nodes, self.failed = nodes, failed
        self.order = {name: number for number, name in enumerate(nodes)}

    def last_setter(self, sizes: Sizes) -> str:
        """The latest node to have set one of these sizes."""
        origins = [each.origin for size in sizes for each in through_regrouping(size)]
        return max(origins, key=self.order.__getitem__, default=self.failed)

    def last_transpose(self) -> str:
        found = [node.id for node in self.nodes.values() if family(node) in TRANSPOSES]
        return found[-1] if found else ""

    def culprit(self, pairs: list[tuple[Size, Size]]) -> str:
        """Of the nodes that set the clashing sizes, the likeliest to be wrong.

        First comes a window that lost a border, then the node behind most axes, then the latest.
        """
        votes: Counter[str] = Counter()
        for pair in pairs:
            histories = [history_of(size) for size in pair]
            for own, other in (histories, histories[::-1]):
                for size in own:
                    if size not in other and self.loses_border(size):
                        votes[size.origin] += 10
            latest = [each for size in pair for each in through_regrouping(size)]
            made = [size for size in latest if self.nodes[size.origin].is_op] or latest
            votes[max((size.origin for size in made), key=self.order.__getitem__)] += 1
        return max(votes, key=lambda name: (votes[name], self.order[name]), default=self.failed)

    def loses_border(self, size: Size) -> bool:
        """Did a window make it smaller than its stride alone would have?"""
        node = self.nodes[size.origin]
        if family(node) not in ("convolution", "deconvolution", "pooling") or not size._parents:
            return False
        strides, before = settings_of(node).get("stride") or (1,), size._parents[0].value
        return all(size.value not in (before / each, before * each) for each in strides) and (
            size.value not in [math.ceil(before / each) for each in strides]
        )

    def behind(self, name: str) -> set[str]:
        """All the nodes that this one depends on."""
        found, pending = set(), list(self.nodes[name].inputs)
        while pending:
            if (each := pending.pop()) not in found:
                found.add(each)
                pending += self.nodes[each].inputs
        return found


def through_regrouping(size: Size) -> Sizes:
    """Flattening only multiplies sizes that others have set."""
    found, pending = [], [size]
    while pending:
        size = pending.pop()
        if size._regroups:
            pending += size._parents[::-1]
        else:
            found.append(size)
    return found


def history_of(size: Size) -> Sizes:
    """The size, and all that it was computed from."""
    found, pending = dict[Size, None](), [size]
    while pending:
        if (size := pending.pop()) not in found:
            found[size] = None
            pending += size._parents
    return list(found)


def roots_of(sizes: Sizes) -> list[str]:
    return [each.origin for size in sizes for each in history_of(size) if not each._parents]


def story(sizes: Sizes, axes: list[int], nodes: dict[str, Node]) -> str:
    """Who set the clashing sizes of one operand, and how."""
    by_origin: dict[str, Sizes] = {}
    for size in (each for axis in axes for each in through_regrouping(sizes[axis])):
        by_origin.setdefault(size.origin, []).append(size)
    parts = []
    for origin, own in by_origin.items():
        node, how = nodes[origin], "; ".join(dict.fromkeys(size.why for size in own if size.why))
        if node.is_op:
            told = f"set by {title_of(node)}" + (f" ({how})" if how else "")
        else:
            told = f"unchanged since {origin}" if node.op == "input" else f"as {origin} was made"
        parts.append(f"{shape_text(own)} {told}" if len(by_origin) > 1 else told)
    return "; ".join(parts)
