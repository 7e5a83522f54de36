"""One gradient for many like uses of a value, where their sum would cost far more.

A recurrent network multiplies by one weight at each of its T steps, and takes T slices of one
sequence. Step by step, that makes T gradients as large as the weight, or the whole sequence, and
adds them up. Instead each use hands its `dy` to a *join*, which makes the sum in one go.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from ..node import Node, TapeNode
from ..op import Primitive, Tensors
from ..ops import astype, concat, full, matmul, slice_, unslice
from ..spec import FLOAT16, FLOAT32, Shape
from ..tensor import PRIMITIVES, Tensor

#: A node to go back through, and which of its inputs want a gradient.
Step = tuple[Node, list[bool]]
FEWEST_USES = 4


def join_uses(steps: list[Step]) -> tuple[list[Step], dict[Node, tuple[Node, int]]]:
    """The steps with joins among them, and for each joined use, where its `dy` is to go."""
    groups: dict[Any, list[Step]] = {}
    for step in steps:
        node, wanted = step
        if node.op is slice_ and wanted[0]:
            axis = _cut_axis(node.inputs[0].spec.shape, node.attrs["shape"], node.attrs["steps"])
            groups.setdefault((node.inputs[0], axis), []).append(step)
        elif node.op is matmul and wanted[1] and _is_thin(node):
            groups.setdefault((node.inputs[1], node.attrs["transpose_b"], matmul), []).append(step)

    handed: dict[Node, tuple[Node, int]] = {}
    before: dict[Node, Step] = {}
    for (value, how, *_), uses in groups.items():
        if len(uses) >= FEWEST_USES and how is not None:
            join = _join(value, how, [node for node, _ in uses])
            before[uses[0][0]] = join, [True] + [False] * (len(join.inputs) - 1)
            for index, (node, wanted) in enumerate(uses):
                handed[node], wanted[-1] = (join, index), False
    joined = []
    for step in steps:
        if step[0] in before:
            joined.append(before[step[0]])
        joined.append(step)
    return joined, handed


@lru_cache(maxsize=256)
def _cut_axis(whole: Shape, part: Shape, steps: Shape) -> int | None:
    """The one axis that a slice cuts, without a stride."""
    cut = [axis for axis, size in enumerate(part) if size != whole[axis]]
    return cut[0] if len(cut) == 1 and set(steps) == {1} else None


def _is_thin(node: Node) -> bool:
    """Is keeping this product's `x` and `dy` cheaper than making its gradient?"""
    x, weight = node.inputs
    plain = x.spec.ndim == 2 and not node.attrs["transpose_a"] and x.written[0] < node.time
    return plain and x.spec.size + node.specs[0].size < weight.spec.size


def _join(value: Tensor, how: int, uses: list[Node]) -> Node:
    """A node whose outputs are those of all the uses."""
    first, specs = uses[0], [node.specs[0] for node in uses]
    attrs: dict[str, Any]
    if first.op is matmul:
        op, attrs = _products, {"transposed": how}
        inputs = (value, *[node.inputs[0] for node in uses])
    else:
        op, attrs = _slices, {"axis": how, "starts": [node.attrs["starts"] for node in uses]}
        inputs = (value,)
    join = TapeNode(op, inputs, attrs, specs, first.device, first.origin)
    join.results = []
    return join


def _never_applied(*inputs: Any) -> None:
    """A join only has a gradient."""


_products, _slices = Primitive("products", _never_applied), Primitive("slices", _never_applied)
del PRIMITIVES["products"], PRIMITIVES["slices"]


@_products.joint_grad
def _(
    wanted: Any, dys: Sequence[Tensor | None], ys: Any, inputs: Tensors, *, transposed: bool
) -> list[Tensor | None]:
    """`x1.T @ dy1 + x2.T @ dy2` is one product of the stacked rows."""
    pairs = [(x, dy) for x, dy in zip(inputs[1:], dys, strict=True) if dy is not None]
    x, dy = (concat(*parts, axis=0) for parts in zip(*pairs, strict=True))
    total = matmul(dy, x, transpose_a=True) if transposed else matmul(x, dy, transpose_a=True)
    return [total] + [None] * len(dys)


@_slices.joint_grad
def _(
    wanted: Any, dys: Sequence[Tensor | None], ys: Any, inputs: Tensors, *, axis: int, starts: Any
) -> list[Tensor | None]:
    """The slices' gradients, side by side, with zeros between. Any that overlap are added."""
    spec, end = inputs[0].spec, 0
    parts, overlapping = [], []

    def gap(until: int) -> None:
        if until > end:
            shape = (*spec.shape[:axis], until - end, *spec.shape[axis + 1 :])
            parts.append(full(shape=shape, value=0, dtype=spec.dtype))

    for start, dy in sorted(zip(starts, dys, strict=True), key=lambda pair: pair[0]):
        if dy is not None and start[axis] < end:
            overlapping.append((start, dy))
        elif dy is not None:
            gap(start[axis])
            parts.append(dy)
            end = start[axis] + dy.spec.shape[axis]
    gap(spec.shape[axis])
    total = concat(*parts, axis=axis)
    wide = FLOAT32 if spec.dtype == FLOAT16 else spec.dtype
    for start, dy in overlapping:
        padded = unslice(dy, starts=start, steps=(1,) * spec.ndim, shape=spec.shape)
        total = astype(total, wide) + astype(padded, wide)
    return [astype(total, spec.dtype)]
