"""`vmap` means a loop over examples whose results are stacked. It runs as one batch instead."""

from __future__ import annotations

from functools import partial
from typing import Any

from .. import ops
from ..errors import ArgumentError, ShapeError
from ..graph import Graph, Tensors
from ..jit import Untraceable
from ..spec import INT64, Spec
from ..state import state
from ..tensor import Tensor
from .batching import run_batched
from .staging import Flat, Function, Nest, inline, jitted, lowered


def vmap(function: Function, in_axes: Any = 0, out_axes: Any = 0) -> Function:
    """A function of batches, from a function of one example.

    `in_axes` is the batch axis of every positional argument, or a tuple with one for each. None
    marks an argument that all examples share, as keyword arguments are. An entry covers all the
    arrays in its argument, or is nested as that is. `out_axes` does the same for the results.
    """
    return jitted(vmap_, function, in_axes, out_axes)


def vmap_(function: Function, in_axes: Any, out_axes: Any, args: Any, kwargs: Any) -> Any:
    """One call of `vmap(function)`."""
    axes = _axis_of_each(in_axes, args, "in_axes")
    given = Nest(args)
    batches = {
        i: ops.move_axis(x, ops.checks.normalize_axis(axis, x.ndim), 0)
        for i, (x, axis) in enumerate(zip(given.tensors, axes, strict=True))
        if axis is not None
    }
    if len(sizes := {x.shape[0] for x in batches.values()}) != 1:
        problem = f"batches of the sizes {sorted(sizes)}" if sizes else "no array to map over"
        raise ShapeError(f"vmap was given {problem}", "Check in_axes.")
    flat, (size,) = Flat(partial(function, **kwargs), given), sizes
    inputs = [batches.get(i, x) for i, x in enumerate(given.tensors)]
    results = None
    if state.trace is not None or size == 0:
        results = _as_one_batch(flat, inputs, set(batches), size)
    if results is None:
        rows = [
            flat(*[ops.row(x, row) if i in batches else x for i, x in enumerate(inputs)])
            for row in range(size)
        ]
        results = [ops.stack(column) for column in zip(*rows, strict=True)]
    axes = _axis_of_each(out_axes, flat.returned.like(results), "out_axes")
    if None in axes:
        raise ArgumentError("every result has a batch axis, so out_axes cannot be None")
    pairs = zip(results, axes, strict=True)
    return flat.returned.like(
        [ops.move_axis(y, 0, ops.checks.normalize_axis(a, y.ndim)) for y, a in pairs]
    )


def _as_one_batch(flat: Flat, inputs: list[Tensor], batched: set[int], size: int) -> Any:
    """None if each example sees what the one before wrote, so that only a loop will do."""
    specs = [
        x.spec.with_shape(*x.shape[1:]) if i in batched else x.spec for i, x in enumerate(inputs)
    ]
    graph, captured = lowered(flat, specs, "vmap")
    is_counter = {i for i, x in enumerate(captured, len(inputs)) if x.spec == Spec((1,), INT64)}
    if not all(i in is_counter and _only_counts(graph, i, new) for i, new in graph.updates):
        if state.watch is not None and state.watch.strict:
            raise Untraceable("the function given to vmap overwrites an array")
        return None
    counters = [position for position, _ in graph.updates]

    def evaluate(values: list[Tensor]) -> Tensors:
        """Each example gets the random counter that it would have met in the loop."""
        ends = []
        for position, update in graph.updates:
            start = values[position]
            stride = Graph.between([graph.inputs[position]], [update]).evaluate([start])[0] - start
            values[position] = start + stride * ops.reshape(ops.iota(size=size), shape=(size, 1))
            ends.append(start + stride * size)
        flags = [i in batched or i in counters for i in range(len(values))]
        return (*run_batched(graph, values, flags, size)[: len(graph.outputs)], *ends)

    results = inline(graph, [*inputs, *captured], evaluate)
    return [ops.copy(y) if y in inputs else y for y in results]


def _only_counts(graph: Graph, position: int, update: Tensor) -> bool:
    """Is this update a random counter's, which gets a fixed number added to it?"""
    counter = graph.inputs[position]
    value = update
    while value is not counter:
        node: Any = value.node
        adds_number = node.op is ops.add and node.inputs[1].node.op is ops.full
        if not (adds_number or node.op in (ops.copy, ops.stop_gradient)):
            return False
        value = node.inputs[0]
    return True


def _axis_of_each(axes: Any, tree: Any, name: str) -> list[Any]:
    """An axis for each array of `tree`."""
    if axes is None or type(axes) is int:
        return [axes] * len(Nest(tree).tensors)
    if isinstance(axes, dict) and isinstance(tree, dict) and axes.keys() == tree.keys():
        return [axis for key in tree for axis in _axis_of_each(axes[key], tree[key], name)]
    if (
        isinstance(axes, (tuple, list))
        and isinstance(tree, (tuple, list))
        and len(axes) == len(tree)
    ):
        return [
            axis for pair in zip(axes, tree, strict=True) for axis in _axis_of_each(*pair, name)
        ]
    count = f" of {len(tree)}" if isinstance(tree, (tuple, list, dict)) else ""
    raise ArgumentError(f"{name}={axes!r} does not fit a {type(tree).__name__}{count}")
