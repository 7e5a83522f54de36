"""Sharing a loop among threads: each takes some rows of the batch through all the steps.

The other way, sharing every kernel of every step, makes the threads wait for each other and
pass their results from cache to cache many times in each step.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import ops
from .._core.graph import Graph, Tensors, reapply
from .._core.tensor import Tensor
from .._core.trace import trace_function

_FEWEST_ROWS = 8  # each thread reads all the weights, which fewer rows would not pay for
_LEAST_WORK = 1 << 18  # multiplications in one step


class _RowsMixError(Exception):
    """Some operator lets one row of the batch affect another, or may do."""


def bodies_for_shares(body: Graph, changing: int, threads: int) -> list[Graph] | None:
    """`body` for each thread's part of the batch, or None if that cannot be, or pay.

    Its first `changing` inputs are cut along their first axis, and so are all its outputs.
    Every row rounds exactly as it does in the whole batch. Only the last part may be smaller.
    """
    sizes = {tensor.shape[:1] for tensor in body.inputs[:changing] + body.outputs}
    if threads < 2 or len(sizes) != 1 or () in sizes:
        return None
    ((batch,),) = sizes
    rows = -(-batch // threads)
    work = sum(batch * n.inputs[1].size for n in body.nodes if n.op is ops.matmul_panels)
    if rows < _FEWEST_ROWS or work < _LEAST_WORK:
        return None
    parts = [min(rows, batch - first) for first in range(0, batch, rows)]
    try:
        bodies = {part: _for_rows(body, changing, batch, part) for part in set(parts)}
    except _RowsMixError:
        return None
    return [bodies[part] for part in parts]


def _for_rows(body: Graph, changing: int, batch: int, rows: int) -> Graph:
    def cut(tensor: Tensor) -> Tensor:
        """One number in every place is the same in every share."""
        if tensor.shape[0] == rows:
            return tensor
        if tensor.node is None or tensor.node.op is not ops.full:
            raise _RowsMixError
        return ops.full(**{**tensor.node.attrs, "shape": (rows, *tensor.shape[1:])})

    def rule(node: Any, inputs: Tensors) -> Sequence[Tensor]:
        is_cut = [new.shape != old.shape for new, old in zip(inputs, node.inputs, strict=True)]
        if not any(is_cut):
            return reapply(node, inputs)
        by_row = _read_by_row(node, batch)
        if any(one and not other for one, other in zip(is_cut, by_row, strict=True)):
            raise _RowsMixError
        inputs = tuple(cut(x) if wanted else x for x, wanted in zip(inputs, by_row, strict=True))
        attrs = dict(node.attrs)
        if "shape" in attrs:
            attrs["shape"] = (rows, *attrs["shape"][1:])
        return (node.op(*inputs, **attrs),)

    specs = [tensor.spec for tensor in body.inputs]
    specs[:changing] = [spec.with_shape(rows, *spec.shape[1:]) for spec in specs[:changing]]
    return trace_function(lambda *x: [*map(cut, body.evaluate(x, rule))], specs, True)[0]


def _read_by_row(node: Any, batch: int) -> list[bool]:
    """For each input: does row i of the result need just its row i?"""
    op, attrs, result = node.op, node.attrs, node.specs[0]
    whole_batch = [x.shape[:1] == result.shape[:1] == (batch,) for x in node.inputs]
    if op is ops.matmul_panels:
        return [True, False]
    if (getattr(op, "elementwise", False) and op is not ops.fused) or op is ops.broadcast_to:
        pairs = zip(whole_batch, node.inputs, strict=True)
        return [whole and x.ndim == result.ndim for whole, x in pairs]
    keeps_rows = (
        op in (ops.reshape, ops.copy, ops.stop_gradient)
        or (op is ops.concat and attrs["axis"] > 0)
        or (op in (ops.slice_, ops.unslice) and attrs["steps"][0] == 1)
    )
    return [whole and keeps_rows for whole in whole_batch]
