"""Saying in the operators of MXNet 1.9.1 what our own operators do."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._core.node import GraphNode
from ..._core.spec import BOOL, UNKNOWN
from ..._core.trace import trace_function

USER_NOTE = "__user_"  # MXNet refuses an operator's other attributes, unless they are dunders
_KINDS = "maximum minimum hypot mod power equal not_equal lesser lesser_equal greater greater_equal"
#: For each operator of two arrays with one shape, the one that broadcasts.
BROADCASTING = {f"elemwise_{kind}": f"broadcast_{kind}" for kind in ("add", "sub", "mul", "div")}
BROADCASTING.update({f"_{kind}": f"broadcast_{kind}" for kind in _KINDS.split()})

_RENAMED = {"stop_gradient": "BlockGrad", "copy": "_copy", "transfer": "_copy"}
_RENAMED.update(_npi_positive="_copy", _npi_fabs="_npi_absolute")
_MIRRORED = {kind: kind for kind in ("add", "multiply", "maximum", "minimum", "equal", "not_equal")}
_MIRRORED.update(
    {kind: kind for kind in ("hypot", "lcm", "bitwise_and", "bitwise_or", "bitwise_xor")}
)
_MIRRORED.update(less="greater", greater="less")
_MIRRORED.update(less_equal="greater_equal", greater_equal="less_equal")

Value = Any  # an output of a node that has been written
#: `add(operator, *inputs, **settings)` writes one of MXNet's nodes, and gives its output.
Add = Callable[..., Value]
_SPELLERS: dict[str, Callable[..., Value | Sequence[Value] | None]] = {}


@functools.cache
def mxnet_operators() -> dict[str, dict[str, bool]]:
    """For each operator that MXNet has, whether each of its settings is required."""
    lines = Path(__file__).with_name("mxnet_operators.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    return {name: {key.rstrip("!"): key.endswith("!") for key in keys} for name, *keys in rows}


def spell(node: GraphNode, inputs: Sequence[Value], add: Add) -> list[Value] | None:
    """The outputs of `node`, made with MXNet's operators. None if there is no way."""
    name = node.op.name
    kind = name.removeprefix("_npi_r").removesuffix("_scalar")
    if name in _RENAMED:
        return [add(_RENAMED[name], *inputs)]
    if name == f"_npi_r{kind}_scalar" and kind in _MIRRORED:
        return [add(f"_npi_{_MIRRORED[kind]}_scalar", *inputs, **node.attrs)]
    if name not in _SPELLERS:
        return None
    result = _SPELLERS[name](add, node, *inputs, **{**node.op.defaults, **node.attrs})
    return result if result is None or isinstance(result, list) else [result]


def _spells(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        _SPELLERS.update(dict.fromkeys(names, function))
        return function

    return register


def is_typed(node: GraphNode) -> bool:
    return all(tensor.spec is not UNKNOWN for tensor in node.inputs)


@_spells("_getitem")
def _index(add: Add, node: GraphNode, x: Value, *arrays: Value, key: Any, legacy: bool) -> Value:
    whole = (None, None, None)
    if ... in key:
        spare = node.inputs[0].ndim + 1 - len(key) + key.count(None) if is_typed(node) else 0
        if key[-1] is not ... and not is_typed(node):
            return None
        key = (*key[: key.index(...)], *[whole] * spare, *key[key.index(...) + 1 :])
    if arrays:
        return _gather(add, node, x, arrays, key) if is_typed(node) else None
    axes = [item for item in key if item is not None]
    windows = [(i, i + 1 or None, None) if isinstance(i, int) else i for i in axes]
    if any(window != whole for window in windows):
        begin, end, step = zip(*windows, strict=True)
        x = add("slice", x, begin=begin, end=end, step=step)
    for axis in (axis for axis, item in enumerate(key) if item is None):
        x = add("expand_dims", x, axis=axis)
    if dropped := tuple(axis for axis, item in enumerate(key) if isinstance(item, int)):
        x = add("squeeze" if legacy else "_np_squeeze", x, axis=dropped)
    return x


def _gather(add: Add, node: GraphNode, x: Value, arrays: Sequence[Value], key: Any) -> Value:
    places = [axis for axis, item in enumerate(key) if item != (None, None, None)]
    specs = [tensor.spec for tensor in node.inputs[1:]]
    if len(places) != len(arrays):
        return None
    if any(spec.dtype == BOOL for spec in specs):
        if places != [0] or specs[0].ndim != 1:
            return None
        return add("_contrib_boolean_mask", x, add("Cast", arrays[0], dtype="int32"))
    if len(arrays) == 1:
        return add("take", x, arrays[0], axis=places[0], mode="wrap")
    if places != list(range(len(arrays))) or len({spec.shape for spec in specs}) > 1:
        return None
    rows = [add("Cast", array, dtype="int64") for array in arrays]
    return add("gather_nd", x, add("stack", *rows, axis=0, num_args=len(rows)))


@_spells("_moveaxis", "_npi_rollaxis", "_npi_matrix_transpose")
def _reorder(add: Add, node: GraphNode, x: Value, **attrs: Any) -> Value:
    if not is_typed(node):
        return None
    spec = node.inputs[0].spec
    distinct = spec.with_shape(*range(2, 2 + spec.ndim))
    graph, _ = trace_function(lambda data: [node.op(data, **attrs)], [distinct])
    return add("transpose", x, axes=tuple(size - 2 for size in graph.outputs[0].shape))


@_spells("_npi_ravel")
def _ravel(add: Add, node: GraphNode, x: Value, order: str = "C") -> Value:
    return add("Reshape", x, shape=(-1,)) if order == "C" else None


@_spells("_np_split", "_np_array_split", "_np_hsplit", "_np_vsplit", "_np_dsplit")
def _split(add: Add, node: GraphNode, x: Value, **attrs: Any) -> list[Value] | None:
    if not is_typed(node):
        return None
    shape = node.inputs[0].shape
    axis = attrs.get("axis", {"h": min(1, len(shape) - 1), "d": 2}.get(node.op.name[4], 0))
    sizes = [spec.shape[axis] for spec in node.specs]
    if sum(sizes) != shape[axis] or 0 in sizes:
        return None
    if len(set(sizes)) == 1 and not any(isinstance(each, tuple) for each in attrs.values()):
        first = add("SliceChannel", x, num_outputs=len(sizes), axis=axis)
        return [first._replace(output=index) for index in range(len(sizes))]
    starts = [sum(sizes[:index]) for index in range(len(sizes))]
    bounds = zip(starts, [*starts[1:], None], strict=True)
    return [add("slice_axis", x, axis=axis, begin=begin, end=end) for begin, end in bounds]


@_spells("_np_reshape")
def _reshape(add: Add, node: GraphNode, x: Value, *, newshape: Any, order: str) -> Value:
    if order == "C":
        return None
    # MXNet's operator takes the setting, and ignores it.
    return add(
        "_np_transpose", add("_np_reshape", add("_np_transpose", x), newshape=newshape[::-1])
    )


@_spells("_npi_concatenate", "_npi_append")
def _concatenate(
    add: Add, node: GraphNode, *parts: Value, axis: Any, dtype: Any = None, dim: Any = None
) -> Value:
    if dtype is not None or (is_typed(node) and len({x.dtype for x in node.inputs}) > 1):
        parts = tuple(
            add("Cast", x, dtype=node.specs[0].dtype if dtype is None else dtype) for x in parts
        )
    axis = axis if dim is None else dim
    # MXNet would flatten an input for all its readers.
    parts = tuple(along(add, x, axis)[0] for x in parts)
    return add("_npi_concatenate", *parts, axis=axis or 0, num_args=len(parts))


def along(add: Add, x: Value, axis: int | None) -> tuple[Value, int]:
    return (add("_np_reshape", x, newshape=(-1,)), 0) if axis is None else (x, axis)


@_spells("_np_sort", "_np_argsort")
def _sort(add: Add, node: GraphNode, x: Value, *, axis: Any, descending: bool, **_: Any) -> Value:
    x, axis = along(add, x, axis)
    positions = {"dtype": "int64"} if node.op.name == "_np_argsort" else {}
    return add(node.op.name[4:], x, axis=axis, is_ascend=not descending, **positions)


@_spells("_npi_repeat")
def _repeat(add: Add, node: GraphNode, x: Value, *, repeats: Any, axis: Any) -> Value:
    if not isinstance(repeats, int):
        return None
    x, axis = along(add, x, axis)
    return add("repeat", x, repeats=repeats, axis=axis)


@_spells("_npi_flipud", "_npi_fliplr")
def _flip(add: Add, node: GraphNode, x: Value) -> Value:
    return add("_npi_flip", x, axis=int(node.op.name == "_npi_fliplr"))


@_spells("_npi_outer", "_npi_vdot")
def _product_of_flattened(add: Add, node: GraphNode, *pair: Value) -> Value:
    vectors = [along(add, x, None)[0] for x in pair]
    return add("_npi_tensordot_int_axes", *vectors, axes=int(node.op.name == "_npi_vdot"))


@_spells("_npi_norm")
def _norm(add: Add, node: GraphNode, x: Value, *, ord: Any, flag: int, **axes: Any) -> Value:
    if ord in (float("inf"), -float("inf")):
        return None
    if flag != -1 or ord not in (None, "fro"):
        settings = {"flag": 2, "ord": 2} if ord == "nuc" else {"flag": flag, "ord": ord}
        return add("_npi_norm", x, **settings, **axes)
    return add("_npi_sqrt", add("_np_sum", add("_npi_square", x), **axes))


@_spells("_npi_linspace")
def _linspace(add: Add, node: GraphNode, *arrays: Value, axis: int, **settings: Any) -> Value:
    return None if arrays else add("_npi_linspace", **settings)


@_spells("_npi_full")
def _full(add: Add, node: GraphNode, *arrays: Value, shape: Any, dtype: Any, **_: Any) -> Value:
    if not arrays:
        return None
    x = arrays[0] if dtype is None else add("Cast", arrays[0], dtype=dtype)
    return add("_npi_broadcast_to", x, shape=shape)


@_spells("_npi_full_like")
def _full_like(add: Add, node: GraphNode, x: Value, *arrays: Value, **_: Any) -> Value:
    if not (arrays and is_typed(node)):
        return None
    return _full(add, node, *arrays, shape=node.specs[0].shape, dtype=node.specs[0].dtype)


@_spells("_npi_clip")
def _clip(add: Add, node: GraphNode, x: Value, *arrays: Value, a_min: Any, a_max: Any) -> Value:
    if not arrays:
        return None
    given = iter(arrays)
    for op, bound in ("_npi_maximum", a_min), ("_npi_minimum", a_max):
        if bound is None:
            x = add(op, x, next(given))
        elif abs(bound) != float("inf"):
            x = add(f"{op}_scalar", x, scalar=bound)
    return x


@_spells("_npi_number_beside")
def _number(add: Add, node: GraphNode, x: Value, *, number: float) -> Value:
    if not is_typed(node):
        return None
    return add("_npi_full", shape=(), value=number, dtype=node.specs[0].dtype)


def _in_dtype_of(node: GraphNode, add: Add, value: Value) -> Value:
    """`value` in the dtype of the node's result, if that is known."""
    return add("Cast", value, dtype=node.specs[0].dtype) if is_typed(node) else value


@_spells("_label_like")
def _label_like(add: Add, node: GraphNode, label: Value, pred: Value) -> Value:
    return add("reshape_like", _in_dtype_of(node, add, label), pred)


@_spells("_in_range")
def _in_range(add: Add, node: GraphNode, values: Value, *others: Value, **_: Any) -> Value:
    if is_typed(node):
        return add("Cast", values, dtype=node.specs[0].dtype)
    return add("_copy", values)


@_spells("_times_or_zero")
def _times_or_zero(add: Add, node: GraphNode, term: Value, factor: Value) -> Value:
    return add("broadcast_mul", term, _in_dtype_of(node, add, factor))


@_spells("_class_loss")
def _class_loss(
    add: Add, node: GraphNode, x: Value, label: Value, *weights: Value, axis: int, **attrs: Any
) -> Value:
    picked = add("pick", x, label, axis=axis, keepdims=True)
    return _weighted(add, node, picked, *weights, **{**attrs, "weight": -attrs["weight"]})


@_spells("_weighted_loss")
def _weighted(
    add: Add,
    node: GraphNode,
    loss: Value,
    *weights: Value,
    weight: float,
    batch_axis: int,
    average: bool = True,
) -> Value:
    if weights:
        if not is_typed(node) or node.inputs[-1].ndim != node.inputs[0].ndim:
            return None
        loss = add("broadcast_mul", loss, weights[0])
    if average:
        loss = add("mean", loss, axis=batch_axis, exclude=True)
    return add("_mul_scalar", loss, scalar=weight)


@_spells("_npi_expand_dims")
def _expand(add: Add, node: GraphNode, x: Value, *, axis: Any) -> Value:
    axes = axis if isinstance(axis, tuple) else (axis,)
    if len(axes) > 1 and min(axes) < 0:
        if not is_typed(node):
            return None
        axes = tuple(each % node.specs[0].ndim for each in axes)
    for each in sorted(axes):
        x = add("expand_dims", x, axis=each)
    return x


@_spells("_npi_logical_and", "_npi_logical_or", "_npi_logical_xor")
def _logical(add: Add, node: GraphNode, *operands: Value) -> Value:
    floats = [add("Cast", each, dtype="float64") for each in operands]
    return add("Cast", add(node.op.name.replace("_npi", "broadcast"), *floats), dtype="bool")


@_spells("masked_softmax")
def _masked_softmax(
    add: Add, node: GraphNode, x: Value, mask: Value, *, axis: int, temperature: Any, **_: Any
) -> Value:
    if not is_typed(node):
        return None
    dtype, heat = node.specs[0].dtype, temperature or 1
    kept = add("broadcast_add", add("Cast", mask, dtype=dtype), add("zeros_like", x))
    lowest = add("_plus_scalar", add("zeros_like", x), scalar=float(np.finfo(dtype).min) / 2)
    scores = add("where", kept, add("_div_scalar", x, scalar=heat), lowest)
    return add("elemwise_mul", add("softmax", scores, axis=axis), kept)
