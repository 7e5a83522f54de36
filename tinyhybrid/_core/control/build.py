"""Making a `loop` node, with as little work left inside it as can be."""

from __future__ import annotations

from collections.abc import Sequence

from .. import ops
from ..apply import apply_all
from ..assign import assign
from ..autodiff.reverse import backward_graph
from ..errors import ShapeError, TraceError
from ..graph import Graph, Tensors, reapply
from ..node import GraphNode
from ..state import using
from ..tensor import Tensor
from .loop import Layout, loop
from .subgraph import Body, trace_body


def check_states(before: Sequence[Tensor], after: Sequence[Tensor]) -> None:
    if len(before) != len(after):
        raise ShapeError(f"the loop has {len(before)} state(s), but its body returned {len(after)}")
    for position, (old, new) in enumerate(zip(before, after, strict=True)):
        if old.spec != new.spec:
            raise ShapeError(
                f"loop state {position} went in as {old.spec} and came out as {new.spec}",
                hint="A state must keep its shape and dtype from one step to the next.",
            )


def build_loop(
    step: Body,
    sequences: Sequence[Tensor],
    states: Sequence[Tensor],
    layout: Layout,
    for_backward: bool = True,
) -> Tensors:
    """Trace `step(*slices, *states)` once, and loop over it. It may use outer tensors.

    `for_backward` also stacks the inner values that a gradient would read, which saves it from
    running the loop again. The `trim` pass drops those that turn out not to be needed.
    """
    specs = [x.spec.with_shape(*x.shape[1:]) for x in sequences] + [x.spec for x in states]
    body, captured = trace_body(step, specs)
    slices, carried, constants = layout.inputs(body.inputs)
    rows, next_states = layout.outputs(body.outputs)
    outer = dict(zip(body.inputs, [*sequences, *states, *captured], strict=True))

    # What the body overwrites, such as the random counter, is carried along as more state.
    written = [body.inputs[position] for position, _ in body.updates]
    if not set(written) <= set(constants):
        raise TraceError("the body of a compiled loop cannot overwrite its own arguments")
    carried += written
    next_states += [value for _, value in body.updates]
    constants = [tensor for tensor in constants if tensor not in written]
    _hoist(body, slices, constants, outer)

    def closed(rows: list[Tensor]) -> Graph:
        return Graph.between([*slices, *carried, *constants], rows + next_states)

    inner = closed(rows)
    if for_backward and not loop.runs_eagerly({"body": inner}):
        inputs, outputs = (
            [x.dtype.kind == "f" for x in side] for side in (inner.inputs, inner.outputs)
        )
        at_hand = {*slices, *constants, *rows}
        with using(recording=False):
            saved = [*carried[: layout.stops], *backward_graph(inner, inputs, outputs).saved]
        inner = closed(rows + [tensor for tensor in dict.fromkeys(saved) if tensor not in at_hand])

    layout = layout._replace(sequences=len(slices), states=len(carried))
    results = apply_all(
        loop, tuple(outer[x] for x in inner.inputs), {"body": inner, "layout": layout}
    )
    stacks, finals = layout.outputs(results)
    for tensor, value in zip(written, finals[len(states) :], strict=True):
        assign(outer[tensor], value)
    return (*stacks[: len(rows)], *finals[: len(states)])


def _hoist(
    body: Graph, slices: list[Tensor], constants: list[Tensor], outer: dict[Tensor, Tensor]
) -> None:
    """Do outside the loop, once, what does not depend on the states.

    The results become further `constants` and `slices`, and `outer` gives their values.
    """
    fixed, sliced = set(constants), set(slices)
    numbers = {node.outputs[0]: node for node in body.nodes if node.op is ops.full}
    for node in Graph.between(body.inputs, body.results).nodes:
        if node.op.opaque or node.op is ops.full or node.op.runs_eagerly(node.attrs):
            continue
        with using(origin=node.origin):
            if all(tensor in fixed or tensor in numbers for tensor in node.inputs):
                inputs = [
                    outer[x] if x in fixed else reapply(numbers[x], ())[0] for x in node.inputs
                ]
                outer.update(zip(node.outputs, reapply(node, tuple(inputs)), strict=True))
                fixed.update(node.outputs)
                constants += node.outputs
            elif _projects(node, sliced, fixed):  # one tall product beats many short ones
                product = ops.matmul(
                    merge_steps(outer[node.inputs[0]]), outer[node.inputs[1]], **node.attrs
                )
                length = outer[node.inputs[0]].shape[0]
                outer[node.outputs[0]] = ops.reshape(product, shape=(length, *node.specs[0].shape))
                sliced.update(node.outputs)
                slices += node.outputs


def _projects(node: GraphNode, sliced: set[Tensor], fixed: set[Tensor]) -> bool:
    if node.op is not ops.matmul or node.attrs["transpose_a"] or node.specs[0].ndim != 2:
        return False
    return node.inputs[0] in sliced and node.inputs[1] in fixed


def merge_steps(stack: Tensor) -> Tensor:
    """(steps, rows, columns) as (steps * rows, columns)."""
    return ops.reshape(stack, shape=(stack.shape[0] * stack.shape[1], *stack.shape[2:]))
