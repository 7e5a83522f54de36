"""Finding nodes: by name, class, operator or shape, and the one that made the first NaN."""

from __future__ import annotations

import fnmatch
import math
from dataclasses import dataclass

import numpy as np

from .._drawing.arrays import position
from .._drawing.text import TIMES, op_title, shape_text
from .._network.model import Model
from .._network.nodes import Node, title_of
from .._network.run import Run, Step
from .._network.values import Values


def matching(nodes: list[Node], word: str, network: str) -> list[Node]:
    """`word` is in lower case, and `network` is the class of the whole."""
    key, _, pattern = word.partition(":")
    if key == "shape":
        texts = {n: [shape_text(s).replace(TIMES, "x") for s in n.shapes] for n in nodes}
        return [node for node in nodes if fnmatch.filter(texts[node], pattern)]
    if key == "op":
        return [n for n in nodes if pattern in f"{n.op} {n.attrs.get('act_type', '')}".lower()]
    return [n for n in nodes if word in _words(n) or (n.is_op and word == network.lower())]


def _words(node: Node) -> str:
    """All that its box, or a folded box around it, may be called."""
    names = [node.id, node.attrs.get("act_type", ""), node.attrs.get("op_type", "")]
    names += [op_title(node.op)] * node.is_op + [frame.kind for frame in node._frames]
    return " ".join(map(str, names)).lower()


def not_finite(values: Values, grads: bool) -> list[str]:
    """The nodes that hold NaN or infinity, in the order in which it spreads."""
    sizes = values.sizes(grads)
    found = [name for name in sizes if any(not math.isfinite(s or 0) for _, s in sizes[name])]
    return found[::-1] if grads else found


@dataclass
class FirstNan:
    """The `node` at which NaN first appears, in which `iteration`, and at which `index`."""

    node: str
    iteration: tuple[int, ...]
    index: tuple[int, ...]
    sentence: str


def first_nan(model: Model) -> FirstNan | None:
    if not model.saw_nan or model.no_values:
        return None
    steps = Run(model, backward=False).steps
    for number, step in enumerate(steps):
        for output in step.outputs:
            if output.dtype.kind == "f" and np.isnan(output.numpy()).any():
                index = position(output.numpy(), "nan")
                sentence = _account(model, step, index, steps[:number])
                return FirstNan(step.id, step.iteration, index, sentence)
    return None


def _account(model: Model, step: Step, index: tuple[int, ...], earlier: list[Step]) -> str:
    node, at = model.nodes[step.id], f" at {list(index)}" if index else ""
    if not node.is_op:
        return f"The {node.op} {node.id} already holds NaN{at}."
    words = f"The first NaN is made by {title_of(node)}"
    words += f" ({node.source.place})" if node.source else ""
    words += f" in iteration {', '.join(map(str, step.iteration))}" if step.iteration else ""
    words += f",{at}" if at else ""
    makers = {output: each for each in reversed(earlier) for output in each.outputs}
    cause = step
    while infinite := [t for t in cause.inputs if t in makers and np.isinf(t.numpy()).any()]:
        cause = makers[infinite[0]]
    if cause is not step:
        words += f", from an infinity that starts in {title_of(model.nodes[cause.id])}"
    return f"{words}."
