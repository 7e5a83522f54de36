"""Following a size back to the nodes that set it."""

from __future__ import annotations

from .._drawing.text import shape_text
from .._network.nodes import Node, Nodes, title_of
from .sizes import Size, Sizes


def behind(nodes: Nodes, name: str) -> set[str]:
    """All the nodes that this one depends on."""
    found, pending = set(), list(nodes[name].inputs)
    while pending:
        if (each := pending.pop()) not in found:
            found.add(each)
            pending += nodes[each].inputs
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
