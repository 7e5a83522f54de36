"""From a block's graph to one that has only what the `writers` can write."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...._core import control, ops
from ...._core.apply import apply_all
from ...._core.compiler.passes.simplify import drop_dead_code
from ...._core.compiler.passes.trim import trim_loops
from ...._core.control.loop import loop
from ...._core.errors import UnsupportedError
from ...._core.graph import Graph, Tensors, reapply
from ...._core.node import GraphNode
from ...._core.op import Attrs, Op, as_tuple
from ...._core.spec import BOOL, FLOAT32, FLOAT64, INT64, UNKNOWN, Shape, Spec
from ...._core.tensor import PRIMITIVES, Tensor
from ...._core.trace import rewrite, trace_function
from ...._mxnet.operators.legacy.boxes import overlap
from ...._mxnet.operators.legacy.network.normalization import batch_norm, lined_up
from ...._mxnet.operators.rules import flat, is_equal, is_nonzero
from ..rules.shapes import padded
from .writers import COMPUTING, WRITERS


class _Layer(Op):
    """An ONNX operator that runtimes are quicker at, and that reads better, than its parts."""

    def infer_specs(self, inputs: Sequence[Spec], attrs: Attrs) -> tuple[Spec, ...]:
        return (inputs[0],)


_BATCH_NORM, _LAYER_NORM = (_Layer(name, lambda: None) for name in ("batch_norm", "layer_norm"))


def writable(graph: Graph) -> Graph:
    """One error names every operator that cannot be written, as the user knows it."""
    graph = drop_dead_code(graph)
    if found := [node for node in graph.nodes if UNKNOWN in node.specs]:
        raise _refusal(found[:1], ", since the size of its result depends on the data")

    def lower(*inputs: Tensor) -> Tensors:
        return graph.evaluate(inputs, _lowered)

    lowered, _ = trace_function(lower, [x.spec for x in graph.inputs], lowering=True)
    lacking: list[GraphNode] = []
    result = _expanded(lowered, lacking)
    by_origin = {node.origin: node for node in _every_node(graph)}
    if lacking:
        raise _refusal([by_origin.get(node.origin, node) for node in lacking])
    if lowered.updates:
        writers = [x for x in graph.nodes if x.op.overwritten(x.inputs, x.attrs, bool(x.training))]
        raise _refusal(
            writers or graph.nodes[-1:], ", since it overwrites an array that outlives the call"
        )
    return result


def _every_node(graph: Graph) -> list[GraphNode]:
    bodies = [x for node in graph.nodes for x in node.attrs.values() if isinstance(x, Graph)]
    return [*graph.nodes, *[node for body in bodies for node in _every_node(body)]]


def _refusal(nodes: Sequence[GraphNode], reason: str = "") -> UnsupportedError:
    titles = {node.op.title.replace("callback", "a custom operator in Python"): 0 for node in nodes}
    error = UnsupportedError(f"cannot write {', '.join(titles)} as ONNX{reason}")
    error.origin = nodes[0].origin or error.origin
    return error


def _lowered(node: GraphNode, inputs: Tensors) -> Tensors:
    attrs = {**node.op.defaults, **node.attrs}
    is_plain = len(node.specs) == 1 and not node.training and {x.dtype for x in inputs} == {FLOAT32}
    if node.op is not batch_norm or not is_plain or attrs["axis"] != 1:
        return reapply(node, inputs)
    x, gamma, *others = inputs
    gamma = ops.full_like(gamma, 1) if attrs["fix_gamma"] else gamma
    return (_BATCH_NORM(x, gamma, *others, epsilon=attrs["eps"]),)


def _expanded(graph: Graph, lacking: list[GraphNode]) -> Graph:
    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Tensor]:
        name, attrs = node.op.name, dict(node.attrs)
        expansion: Any = _EXPANSIONS.get(name)
        if name in COMPUTING and any(map(_is_narrow, inputs[name == "where" :])):
            expansion = _in_int32(node)
        elif expansion is None and name not in WRITERS:
            expansion = getattr(node.op, "expansion", None)
        if expansion is not None:  # whose own operators may need the same
            parts, _ = trace_function(
                lambda *xs: as_tuple(expansion(*xs, **attrs)), [x.spec for x in inputs], True
            )
            if [each.op for each in parts.nodes] != [node.op] or parts.nodes[0].attrs != attrs:
                return _expanded(parts, lacking).evaluate(inputs)
        if name not in WRITERS:
            lacking.append(node)
        for key, value in attrs.items():
            attrs[key] = _expanded(value, lacking) if isinstance(value, Graph) else value
        return apply_all(node.op, inputs, attrs)

    graph = drop_dead_code(graph)
    if any(node.op is loop for node in graph.nodes):
        graph = trim_loops(graph)
    return drop_dead_code(rewrite(graph, rule))


def _is_narrow(x: Tensor) -> bool:
    return x.dtype.kind != "f" and x.dtype.itemsize < 4


def _in_int32(node: GraphNode) -> Callable[..., Tensor]:
    """ONNX has little arithmetic for booleans, and runtimes have little for short integers."""

    def compute(*inputs: Tensor, **attrs: Any) -> Tensor:
        kept = node.op is ops.where
        wide = [ops.astype(x, np.dtype("int32")) for x in inputs[kept:]]
        return ops.astype(node.op(*inputs[:kept], *wide, **attrs), node.specs[0].dtype)

    return compute


# Each of these is a primitive in terms of others. One that applies only itself is written as it is.


def _expm1(x: Tensor) -> Tensor:
    half = ops.tanh(x / 2)
    return ops.where(ops.absolute(x) < 1, 2 * half / (1 - half), ops.exp(x) - 1)


def _log1p(x: Tensor) -> Tensor:
    """The last factor makes up for the rounding of `1 + x`."""
    total = 1 + x
    return ops.where(
        is_equal(total, 1) | is_equal(x, math.inf), x, ops.log(total) * (x / (total - 1))
    )


def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    if a.dtype.kind != "f":
        return ops.floor_divide(a, b)
    return ops.where(is_equal(b, 0), a / b, ops.rint((a - ops.remainder(a, b)) / b))


def _arctan2(a: Tensor, b: Tensor) -> Tensor:
    def is_negative(x: Tensor) -> Tensor:
        return (x < 0) | (1 / x < 0)  # as -0.0 is

    half_turn = ops.where(is_negative(a), ops.scalar_like(a, -math.pi), ops.scalar_like(a, math.pi))
    return ops.arctan(ops.where(is_equal(a, 0), a, a / b)) + ops.keep(is_negative(b), half_turn)


def _logical(op: Op) -> Callable[..., Tensor]:
    return lambda *inputs: op(*map(is_nonzero, inputs))


def _bitwise(name: str, of_booleans: Op) -> Callable[..., Tensor]:
    return lambda a, b: (of_booleans if a.dtype == BOOL else PRIMITIVES[name])(a, b)


def _check_index(indices: Tensor, *, size: int, **_: Any) -> Tensor:
    """A negative index would count from the end. One past the end makes a runtime complain."""
    indices = ops.astype(indices, INT64)
    return ops.where(indices < 0, ops.scalar_like(indices, size), indices)


def _by_element(indices: Tensor, values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Indices of slices, as an index for each element."""
    after = values.shape[axis + indices.ndim :]
    values = ops.reshape(values, shape=(*values.shape[:axis], indices.size, *after))
    return ops.broadcast_to(lined_up(flat(indices), axis, values.ndim), shape=values.shape), values


def _scatter_add(values: Tensor, indices: Tensor, *, axis: int, size: int) -> Tensor:
    return ops.scatter_along(*_by_element(indices, values, axis)[::-1], axis=axis, size=size)


def _update_slice(x: Tensor, part: Tensor, **window: Shape) -> Tensor:
    places = ops.slice_(ops.reshaped(ops.iota(size=x.size), x.shape), shape=part.shape, **window)
    return ops.reshaped(ops.put(flat(x), flat(places), flat(part)), x.shape)


def _unslice(x: Tensor, *, shape: Shape, **window: Shape) -> Tensor:
    if set(window["steps"]) == {1}:
        return ops.unslice(x, shape=shape, **window)
    return _update_slice(ops.full(shape=shape, value=0, dtype=x.dtype), x, **window)


def _normalize(
    x: Tensor, gamma: Tensor, beta: Tensor, *, axis: int, across: bool, eps: float
) -> Any:
    axes = tuple(each for each in range(x.ndim) if (each != axis) == across)
    mean = ops.mean(x, axes, keepdims=True)
    var = ops.mean((x - mean) * (x - mean), axes, keepdims=True)
    if across or axis != x.ndim - 1 or x.dtype != FLOAT32:
        scale, shift = (lined_up(each, axis, x.ndim) for each in (gamma, beta))
        y = (x - mean) / ops.sqrt(var + eps) * scale + shift
    else:
        y = _LAYER_NORM(x, gamma, beta, epsilon=eps)
    shape = ops.reduced_shape(x.shape, axes, keepdims=False)
    return y, ops.reshaped(mean, shape), ops.reshaped(var, shape)


def _sum_pool(x: Tensor, *, window: ops.Window) -> Tensor:
    """Runtimes do not pool float64, which Lp pooling works in."""
    if x.dtype != FLOAT64:
        return ops.sum_pool(x, window=window)
    wide = padded(x, (0, 0, *window.before), (0, 0, *window.after))
    shape, steps = (*x.shape[:2], *window.output_size(x.shape[2:])), (1, 1, *window.stride)
    starts = [
        (0, 0, *np.multiply(tap, window.dilation).tolist()) for tap in np.ndindex(window.kernel)
    ]
    return functools.reduce(
        ops.add, [ops.slice_(wide, starts=at, steps=steps, shape=shape) for at in starts]
    )


def _widen(codes: Tensor) -> Tensor:
    """ONNX cannot take bits for another type, so a table has every bfloat16."""
    if codes.dtype.kind == "i":
        return ops.astype(codes, FLOAT32)
    table = (np.arange(1 << 16, dtype=np.uint32) << 16).view(FLOAT32)
    return ops.take(ops.literal(table), ops.astype(codes, INT64))


def _suppress(boxes: Tensor, groups: Tensor, candidates: Tensor, *, threshold: float) -> Tensor:
    """Each box in turn, if it is still there, removes the later ones that it overlaps."""
    batch, count = candidates.shape
    ranks = ops.iota(size=count)

    def step(box: Tensor, group: Tensor, rank: Tensor, there: Tensor) -> list[Tensor]:
        close = overlap(ops.reshape(box, shape=(batch, 1, 4)), boxes) > threshold
        rival = ops.equal(ops.reshape(group, shape=(batch, 1)), groups) & (ranks > rank)
        removes = ops.take(there, ops.reshape(rank, shape=(1,)), axis=1)
        return [there & ops.logical_not(removes & rival & close)]

    sequences = [ops.move_axis(boxes, 1, 0), ops.move_axis(groups, 1, 0), ranks]
    return control.foreach(step, sequences, [candidates])[0]


def _passed_on(x: Tensor, *others: Tensor, **attrs: Any) -> Tensor:
    return x


_EXPANSIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("checked", "copy", "filter_grad", "inject_grad", "stop_gradient"), _passed_on),
    "arctan2": _arctan2,
    "bitwise_and": _bitwise("bitwise_and", ops.logical_and),
    "bitwise_or": _bitwise("bitwise_or", ops.logical_or),
    "bitwise_xor": _bitwise("bitwise_xor", ops.not_equal),
    "check_index": _check_index,
    "expm1": _expm1,
    "floor_divide": _floor_divide,
    "log1p": _log1p,
    "logical_and": _logical(ops.logical_and),
    "logical_not": _logical(ops.logical_not),
    "logical_or": _logical(ops.logical_or),
    "normalize": _normalize,
    "not_equal": lambda a, b: ops.logical_not(ops.equal(a, b)),
    "relu": lambda x: ops.relu(x) if x.dtype.kind == "f" else ops.keep(x > 0, x),
    "relu_grad": lambda dy, y: ops.keep(y > 0, dy),
    "scatter_add": _scatter_add,
    "sum_pool": _sum_pool,
    "suppress": _suppress,
    "trunc": lambda x: ops.where(x < 0, ops.ceil(x), ops.floor(x)),
    "unslice": _unslice,
    "update_slice": _update_slice,
    "widen": _widen,
    "wrap_index": lambda indices, *, size: ops.where(indices < 0, indices + size, indices),
}
