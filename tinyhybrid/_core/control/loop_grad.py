"""Backpropagation through time: the gradient of a loop is a loop that runs the other way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .. import ops
from ..apply import apply_all
from ..autodiff.reverse import backward_graph
from ..graph import Graph, Tensors
from ..spec import FLOAT16, FLOAT32
from ..state import using
from ..tensor import Tensor
from .branch import cond
from .build import build_loop, merge_steps
from .loop import Layout, loop


@loop.joint_grad
def loop_grad(
    wanted: Sequence[bool],
    dys: Sequence[Tensor | None],
    ys: Tensors,
    inputs: Tensors,
    *,
    body: Graph,
    layout: Layout,
) -> list[Tensor | None]:
    """Its sequences are the rows' gradients and the saved values; its states are the gradients of
    the states, and running totals for the constants."""
    _, states, constants = layout.inputs(range(len(inputs)))
    rows, _ = layout.outputs(range(len(ys)))
    floats = [i for i in states if inputs[i].dtype.kind == "f"]
    flowing = [dys[j] is not None for j in rows] + [i in floats for i in states]
    with using(recording=False):
        half = backward_graph(body, [w or i in floats for i, w in enumerate(wanted)], flowing)
    grad_of = dict(zip(half.reached, half.graph.outputs, strict=True))

    per_step = _stacked_values(
        [*half.saved, *body.inputs[layout.sequences :][: layout.stops]], ys, inputs, body, layout
    )
    row_grads = [dy for dy in dys[: len(rows)] if dy is not None]
    outer = dict(zip(body.inputs, inputs, strict=True))
    stacks = {
        symbol: per_step[x]
        for x, symbol in zip(half.saved, half.graph.inputs[sum(flowing) :], strict=True)
        if x in per_step
    }

    # A weight's gradient is a sum of products over the steps, and so one product of the stacks.
    products = {
        i: grad_of[i].node for i in constants if i in grad_of and _sums_rows(grad_of[i].node)
    }
    totals = [i for i in constants if i in grad_of and i not in products]
    emitted = [grad_of[i] for i in range(layout.sequences) if i in grad_of]
    emitted += [x for node in products.values() for x in node.inputs if x not in stacks]  # type: ignore[union-attr]
    emitted = list(dict.fromkeys(emitted))
    carried = [i for i in floats + totals if i in grad_of]
    inner = Graph.between(half.graph.inputs, emitted + [grad_of[i] for i in carried])

    def step_back(*args: Tensor) -> Sequence[Tensor]:
        given = iter(args)
        seeds = [next(given) for _ in row_grads]
        now = {tensor: next(given) for tensor in per_step}
        before = {i: next(given) for i in floats + totals}

        def work() -> list[Tensor]:
            saved = [now[x] if x in now else outer[x] for x in half.saved]
            results = inner.evaluate([*seeds, *[before[i] for i in floats], *saved])
            new = dict(zip(carried, results[len(emitted) :], strict=True))
            dstates = [new[i] if i in new else ops.zeros_like(before[i]) for i in floats]
            sums = [before[i] + ops.astype(new[i], before[i].dtype) for i in totals]
            return [*results[: len(emitted)], *dstates, *sums]

        if not layout.stops:
            return work()
        ran = now[body.inputs[layout.sequences]]  # steps after the end pass everything through
        return cond(ran, work, lambda: [*map(ops.zeros_like, emitted), *before.values()])

    last = [dys[len(rows) + i - layout.sequences] for i in floats] + [None] * len(totals)
    first = [
        ops.zeros_like(inputs[i]) if dy is None else dy
        for i, dy in zip(floats + totals, last, strict=True)
    ]
    # In float16, a long sum would stall.
    first[len(floats) :] = [
        ops.astype(x, FLOAT32) if x.dtype == FLOAT16 else x for x in first[len(floats) :]
    ]
    sequences = [*row_grads, *per_step.values()]
    backwards = Layout(layout.length, len(sequences), len(first), reverse=not layout.reverse)
    results = build_loop(step_back, sequences, first, backwards, for_backward=False)

    stacks.update(zip(emitted, results, strict=False))
    found = dict(zip(floats + totals, results[len(emitted) :], strict=True))
    found.update({i: ops.astype(found[i], inputs[i].dtype) for i in totals})
    found.update({i: stacks[grad_of[i]] for i in range(layout.sequences) if i in grad_of})
    for i, node in products.items():
        found[i] = node.op(*[merge_steps(stacks[x]) for x in node.inputs], **node.attrs)  # type: ignore[union-attr]
    return [found.get(i) if want else None for i, want in enumerate(wanted)]


def _sums_rows(node: Any) -> bool:
    """Is it `a.T @ b` of two matrices, or the sum of a matrix's rows, as for a bias?"""
    if node.op is ops.sum_:
        return node.inputs[0].ndim == 2 and node.attrs["axes"] == (0,)
    is_product = node.op is ops.matmul and node.specs[0].ndim == 2
    return is_product and node.attrs["transpose_a"] and not node.attrs["transpose_b"]


def _stacked_values(
    needed: Sequence[Tensor], ys: Tensors, inputs: Tensors, body: Graph, layout: Layout
) -> dict[Tensor, Tensor]:
    """For each value of the body that changes from step to step: that value at every step."""
    slices, _, constants = layout.inputs(body.inputs)
    rows, next_states = layout.outputs(body.outputs)
    known = {**dict(zip(rows, ys, strict=False)), **dict(zip(slices, inputs, strict=False))}
    changing = [tensor for tensor in dict.fromkeys(needed) if tensor not in constants]
    if missing := [tensor for tensor in changing if tensor not in known]:
        again = replace(body, outputs=(*missing, *next_states))
        known.update(
            zip(
                missing,
                apply_all(loop, tuple(inputs), {"body": again, "layout": layout}),
                strict=False,
            )
        )
    return {tensor: known[tensor] for tensor in changing}
