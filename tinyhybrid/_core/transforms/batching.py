"""How each primitive runs on a whole batch of examples, whose axis is always the first.

A rule gets the node, its inputs, which of them are batched, and the batch size. Where there is no
rule, or the rule returns None, the node runs in a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .. import ops
from ..apply import apply_all
from ..control import foreach
from ..graph import Graph, Tensors, reapply
from ..op import as_tuple
from ..ops.contain import filter_grad
from ..tensor import Tensor
from ..trace import trace_function

Flags = Sequence[bool]
Rule = Callable[[Any, Tensors, Flags, int], Any]
RULES: dict[Any, Rule] = {}


def run_batched(graph: Graph, inputs: Sequence[Tensor], flags: Flags, size: int) -> Tensors:
    """Evaluate a graph of primitives for `size` examples. Every result has the batch axis."""
    batched = {symbol for symbol, flag in zip(graph.inputs, flags, strict=True) if flag}

    def rule(node: Any, values: Tensors) -> Sequence[Tensor]:
        own = [tensor in batched for tensor in node.inputs]
        if True not in own:
            return reapply(node, values)
        batched.update(node.outputs)
        found = _elementwise if node.op.elementwise else RULES.get(node.op, _expanded)
        results = found(node, values, own, size)
        return _in_a_loop(node, values, own, size) if results is None else as_tuple(results)

    results = graph.evaluate(inputs, rule)
    return _all_batched(results, [tensor in batched for tensor in graph.results], size)


def batching_rule(*primitives: Any) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(primitives, rule))
        return rule

    return register


def _all_batched(inputs: Tensors, flags: Flags, size: int) -> Tensors:
    pairs = zip(inputs, flags, strict=True)
    return tuple(x if flag else ops.broadcast_to(x, shape=(size, *x.shape)) for x, flag in pairs)


def _merged(x: Tensor, axis: int = 0) -> Tensor:
    """Two neighbouring axes as one."""
    before, (a, b), after = x.shape[:axis], x.shape[axis : axis + 2], x.shape[axis + 2 :]
    return ops.reshape(x, shape=(*before, a * b, *after))


def _shaped(result: Tensor, node: Any, size: int) -> Tensor:
    return ops.reshaped(result, (size, *node.specs[0].shape))


def _in_a_loop(node: Any, inputs: Tensors, flags: Flags, size: int) -> Sequence[Tensor]:
    def step(*rows: Tensor) -> Tensors:
        given = iter(rows)
        return reapply(
            node, tuple(next(given) if f else x for x, f in zip(inputs, flags, strict=True))
        )

    batches = [x for x, flag in zip(inputs, flags, strict=True) if flag]
    if not node.op.runs_eagerly(node.attrs):
        return foreach(step, batches, [])
    rows = [  # a compiled loop cannot hand over to Python
        step(*[ops.row(x, row) for x in batches]) for row in range(size)
    ]
    return [ops.stack(column) for column in zip(*rows, strict=True)]


def _expanded(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    if node.op.expansion is None:
        return None
    specs = [tensor.spec for tensor in node.inputs]
    graph, _ = trace_function(lambda *x: as_tuple(node.op.expansion(*x, **node.attrs)), specs, True)
    return run_batched(graph, inputs, flags, size)


@batching_rule(ops.copy, ops.stop_gradient, ops.wrap_index, ops.check_index, filter_grad)
def _elementwise(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    """Broadcasting lines axes up from the right, so the batch axis must stay clear of it."""
    ndim = node.specs[0].ndim + 1
    lined_up = [
        ops.reshaped(x, (size, *[1] * (ndim - x.ndim), *x.shape[1:])) if flag else x
        for x, flag in zip(inputs, flags, strict=True)
    ]
    return reapply(node, tuple(lined_up))


@batching_rule(ops.sum_, ops.max_, ops.min_, ops.prod, ops.argmax, ops.argmin, ops.argsort)
@batching_rule(ops.cumsum, ops.concat, ops.take_along, ops.scatter_along, ops.inject_grad)
@batching_rule(ops.mean_, ops.softmax, ops.log_softmax, ops.softmax_grad, ops.log_softmax_grad)
@batching_rule(ops.reshape, ops.slice_, ops.unslice, ops.update_slice)
def _one_more_axis(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    """The same operator, with every attribute that speaks of axes moved along by one."""
    moves = {
        "axis": lambda axis: axis + 1,
        "axes": lambda axes: tuple(axis + 1 for axis in axes),
        "shape": lambda shape: (size, *shape),
        "starts": lambda starts: (0, *starts),
        "steps": lambda steps: (1, *steps),
    }
    attrs = {key: moves[key](value) if key in moves else value for key, value in node.attrs.items()}
    return apply_all(node.op, _all_batched(inputs, flags, size), attrs)


@batching_rule(ops.transpose)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    return ops.transpose(*inputs, axes=(0, *[axis + 1 for axis in node.attrs["axes"]]))


@batching_rule(ops.broadcast_to)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    (x,), shape = inputs, node.attrs["shape"]
    lined_up = ops.reshaped(x, (size, *[1] * (len(shape) + 1 - x.ndim), *x.shape[1:]))
    return ops.broadcast_to(lined_up, shape=(size, *shape))


@batching_rule(ops.matmul)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    (a, b), flip_a, flip_b = inputs, node.attrs["transpose_a"], node.attrs["transpose_b"]
    *batch, rows, columns = node.specs[0].shape
    if not batch and flags == [True, False]:  # one tall product
        tall = _merged(ops.move_axis(a, 2, 1) if flip_a else a)
        return _shaped(ops.matmul(tall, b, transpose_b=flip_b), node, size)
    if not batch and flags == [False, True]:  # the same, for the transpose
        tall = ops.matmul(
            _merged(b if flip_b else ops.move_axis(b, 2, 1)), a, transpose_b=not flip_a
        )
        return ops.move_axis(ops.reshape(tall, shape=(size, columns, rows)), 2, 1)
    a, b = _all_batched(inputs, flags, size)
    if a.shape[-2 if flip_a else -1] == 1:  # an outer product, as one example's weight gradient is
        return ops.reshape(a, shape=(size, *batch, rows, 1)) * ops.reshape(
            b, shape=(size, *batch, 1, columns)
        )
    return reapply(node, (a, b))


@batching_rule(ops.max_pool, ops.unpool, ops.repool, ops.sum_pool, ops.sum_unpool)
def _more_images(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    return _shaped(
        reapply(node, tuple(map(_merged, _all_batched(inputs, flags, size))))[0], node, size
    )


@batching_rule(ops.conv, ops.conv_data_grad, ops.conv_weight_grad)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    """With one weight, the examples are more images. With one each, they are more groups."""
    gives_weight = node.op is ops.conv_weight_grad
    if not (gives_weight or flags[1]):
        return _shaped(reapply(node, (_merged(inputs[0]), inputs[1]))[0], node, size)
    if size == 0:
        return None
    x, other = _all_batched(inputs, flags, size)
    x = _merged(ops.move_axis(x, 0, 1), axis=1)
    other = _merged(ops.move_axis(other, 0, 1), axis=1) if gives_weight else _merged(other)
    result = node.op(x, other, **{**node.attrs, "groups": node.attrs["groups"] * size})
    if gives_weight:
        return _shaped(result, node, size)
    images, *rest = node.specs[0].shape
    return ops.move_axis(ops.reshape(result, shape=(images, size, *rest)), 1, 0)


@batching_rule(ops.normalize)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    if node.attrs["across"] or flags != [True, False, False]:
        return None
    return node.op(*inputs, **{**node.attrs, "axis": node.attrs["axis"] + 1})


@batching_rule(ops.take, ops.scatter_add)
def _(node: Any, inputs: Tensors, flags: Flags, size: int) -> Any:
    (x, indices), axis = inputs, node.attrs["axis"]
    if not flags[1]:
        return node.op(x, indices, **{**node.attrs, "axis": axis + 1})
    if node.op is ops.take and not flags[0]:
        return ops.move_axis(ops.take(x, indices, axis=axis), axis, 0)
    if axis != 0:
        return None
    # With the examples' tables end to end, each one's indices start further on.
    rows = node.attrs.get("size", node.inputs[0].shape[:1] and node.inputs[0].shape[0])
    starts = ops.reshape(ops.iota(size=size) * rows, shape=(size, *[1] * (indices.ndim - 1)))
    x, indices = _all_batched(inputs, flags, size)[0], ops.wrap_index(indices, size=rows) + starts
    if node.op is ops.take:
        return ops.take(_merged(x), indices)
    return _shaped(ops.scatter_add(x, indices, size=size * rows), node, size)
