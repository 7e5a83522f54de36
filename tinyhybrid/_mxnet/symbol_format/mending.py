"""Operators that MXNet 1.9.1 has, but that would fail there or give other results.

Each rule writes the operator in another way, raises `Unequal`, or returns None if all is well.
`tools/compare_exports.py` finds such operators.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._core.node import GraphNode
from .nodes import COPY
from .spelling import Add, Value, along, is_typed

_RULES: dict[str, Callable[..., Any]] = {}


class Unequal(Exception):
    """With a reason, and perhaps a hint: MXNet cannot be made to do what we do."""


def mend(node: GraphNode, inputs: Sequence[Value], add: Add) -> list[Value] | None:
    if node.op.name not in _RULES:
        return None
    result = _RULES[node.op.name](add, node, *inputs, **{**node.op.defaults, **node.attrs})
    return result if result is None or isinstance(result, list) else [result]


def _mends(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        _RULES.update(dict.fromkeys(names, function))
        return function

    return register


def _shape(node: GraphNode, position: int = 0) -> tuple[int, ...]:
    if not is_typed(node):
        raise Unequal("MXNet needs its input's shape, which here depends on the data")
    return node.inputs[position].shape


def _refuse(names: str, reason: str, test: Callable[..., Any]) -> None:
    """`test` gets the inputs' shapes, if they are known, and the settings."""

    @_mends(*names.split())
    def rule(add: Add, node: GraphNode, *inputs: Value, **attrs: Any) -> None:
        if is_typed(node) and test(*[x.shape for x in node.inputs], **attrs):
            raise Unequal(f"MXNet's operator {reason}")


_refuse(
    "_np_sum _np_prod _npi_mean _npi_var _npi_std _np_max _np_min _np_any _np_all",
    "has no argument where, and no initial value for an empty array",
    lambda x, *where, initial=None, **_: where or (initial is not None and 0 in x),
)
_refuse(
    "RNN",
    "ignores the lengths of sequences on a CPU",
    lambda *shapes, use_sequence_length, **_: use_sequence_length,
)
_refuse(
    "_image_adjust_lighting _image_random_lighting _image_random_brightness _image_random_hue "
    "_image_random_contrast _image_random_saturation _image_random_color_jitter",
    "takes one image, not a batch",
    lambda x, **_: len(x) == 4,
)
_refuse(
    "_image_random_flip_left_right",
    "takes only one image, of even width",
    lambda x, **_: len(x) == 4 or x[-2] % 2,
)
_refuse(
    "_image_random_flip_top_bottom",
    "takes only one image, of even height",
    lambda x, **_: len(x) == 4 or x[-3] % 2,
)
_refuse("_image_normalize", "takes 1 or 3 channels", lambda x, **_: x[-3] not in (1, 3))
_refuse("im2col col2im", "needs a kernel of 2 axes", lambda x, kernel, **_: len(kernel) == 1)
_refuse("gather_nd", "needs indices of 2 or more axes", lambda x, indices: len(indices) < 2)
_refuse("_scatter_set_nd fill_element_0index", "cannot be used in a graph", lambda *_, **__: True)
_refuse("_npi_linspace", "rounds integers otherwise", lambda *_, dtype, **__: "int" in str(dtype))
_refuse("batch_dot", "needs 3 or more axes", lambda a, b, **_: len(a) < 3)
_refuse(
    "_linalg_gemm _linalg_gemm2",
    "has no rows on the last axis",
    lambda a, *_, axis, **__: axis in (-1, len(a) - 1),
)
_refuse("_npi_solve", "needs a and b of one shape", lambda a, b: a != b and len(a) + len(b) > 3)


@_mends("_image_flip_left_right", "_image_flip_top_bottom")
def _flip(add: Add, node: GraphNode, x: Value) -> Value:
    """MXNet never writes the middle line of an image of odd size."""
    return add("reverse", x, axis=len(_shape(node)) - (2 if "left" in node.op.name else 3))


@_mends("zeros_like", "ones_like")
def _filled_like(add: Add, node: GraphNode, x: Value, *, dtype: Any) -> Value:
    """MXNet ignores the dtype."""
    return None if dtype is None else add("Cast", add(node.op.name, x), dtype=dtype)


@_mends("pick")
def _pick(add: Add, node: GraphNode, *inputs: Value, mode: str, **attrs: Any) -> Value:
    return add("pick", *inputs, mode="clip", **attrs) if mode == "minus_one" else None


@_mends("Activation")
def _activation(add: Add, node: GraphNode, x: Value, *, act_type: str) -> Value:
    if act_type == "log_sigmoid":
        return add("negative", add("Activation", add("negative", x), act_type="softrelu"))
    if act_type == "mish":
        return add("elemwise_mul", x, add("tanh", add("Activation", x, act_type="softrelu")))
    return None


@_mends("FullyConnected")
def _dense(add: Add, node: GraphNode, *inputs: Value, **_: Any) -> Value:
    if len(inputs) < 3 or not is_typed(node) or node.inputs[2].ndim == 1:
        return None
    return add("FullyConnected", *inputs[:2], add("Reshape", inputs[2], shape=(-1,)), **node.attrs)


@_mends("Convolution", "Deconvolution")
def _convolution(add: Add, node: GraphNode, *inputs: Value, layout: Any, **attrs: Any) -> Value:
    """On a CPU, MXNet only takes the channels first."""
    count = len(attrs["kernel"])
    strides = attrs["stride"] or (1,) * count
    if any(extra >= step for extra, step in zip(attrs.get("adj") or (), strides, strict=False)):
        raise Unequal("MXNet's operator needs adj to be less than stride")
    if any(attrs.get("target_shape") or ()):
        raise Unequal("MXNet's operator treats target_shape otherwise", "Give pad and adj.")
    if not layout or not layout.endswith("C"):
        return None
    moved = [add("transpose", x, axes=(0, count + 1, *range(1, count + 1))) for x in inputs[:2]]
    settings = {key: value for key, value in node.attrs.items() if key != "layout"}
    result = add(node.op.name, *moved, *inputs[2:], **settings)
    return add("transpose", result, axes=(0, *range(2, count + 2), 1))


@_mends("GroupNorm")
def _group_norm(
    add: Add, node: GraphNode, x: Value, gamma: Value, beta: Value, *, num_groups: int, **_: Any
) -> Value:
    """MXNet 1 has one scale and one shift for each group, not for each channel."""
    if _shape(node, 1) == (num_groups,):
        return None
    plain = [add(op, shape=(num_groups,), dtype=node.inputs[0].dtype) for op in ("_ones", "_zeros")]
    first = y = add("GroupNorm", x, *plain, **node.attrs)
    for op, vector in ("broadcast_mul", gamma), ("broadcast_add", beta):
        if node.inputs[1].dtype != node.inputs[0].dtype:
            vector = add("Cast", vector, dtype=node.inputs[0].dtype)
        y = add(op, y, add("Reshape", vector, shape=(1, -1, *[1] * (len(_shape(node)) - 2))))
    return [y, *[first._replace(output=index) for index in range(1, len(node.specs))]]


@_mends("softmax")
def _softmax(add: Add, node: GraphNode, x: Value, *length: Value, **_: Any) -> Value:
    if not length or (is_typed(node) and node.inputs[1].dtype.kind == "i"):
        return None
    return add("softmax", x, add("Cast", length[0], dtype="int32"), **node.attrs)


@_mends("SequenceReverse")
def _reverse(add: Add, node: GraphNode, x: Value, *length: Value, axis: int, **attrs: Any) -> Value:
    if axis == 0:
        return None
    result = add("SequenceReverse", add("SwapAxis", x, dim1=0, dim2=axis), *length, **attrs)
    return add("SwapAxis", result, dim1=0, dim2=axis)


@_mends("_square_sum")
def _square_sum(add: Add, node: GraphNode, x: Value, **_: Any) -> Value:
    return add("sum", add("square", x), **node.attrs)


@_mends("amp_cast", "amp_multicast")
def _casts(add: Add, node: GraphNode, *inputs: Value, **_: Any) -> Value:
    _shape(node)
    return [add("Cast", x, dtype=spec.dtype) for x, spec in zip(inputs, node.specs, strict=True)]


@_mends("_contrib_arange_like")
def _arange_like(add: Add, node: GraphNode, x: Value, **_: Any) -> Value:
    """MXNet counts in the array's dtype."""
    if not is_typed(node) or node.specs[0].dtype in ("float32", "float64"):
        return None
    numbers = add("_contrib_arange_like", add("Cast", x, dtype="float64"), **node.attrs)
    return add("Cast", numbers, dtype=node.specs[0].dtype)


@_mends("_npi_identity")
def _identity(add: Add, node: GraphNode, **_: Any) -> Value:
    return add("_npi_identity", shape=node.specs[0].shape, dtype=node.specs[0].dtype)


@_mends("_npi_column_stack")
def _column_stack(add: Add, node: GraphNode, *parts: Value) -> Value:
    """MXNet's infers wrong shapes for vectors that were computed."""
    columns = [
        x if len(_shape(node, k)) > 1 else add("_np_reshape", x, newshape=(-1, 1))
        for k, x in enumerate(parts)
    ]
    return add("_npi_concatenate", *columns, axis=1, num_args=len(columns))


@_mends("_getitem")
def _index(add: Add, node: GraphNode, *inputs: Value, key: Any, **_: Any) -> None:
    if not (is_typed(node) and node.specs[0].known) or len(inputs) > 1:
        return
    items, shape = [item for item in key if item is not None], node.inputs[0].shape
    if ... in items:
        place = items.index(...)
        items[place : place + 1] = [None] * (len(shape) + 1 - len(items))
    for item, size in zip(items, shape, strict=False):
        if not (isinstance(item, tuple) and size):
            continue
        if not range(size)[slice(*item)] or min(item[0] or 0, item[1] or 0) < -size:
            raise Unequal("MXNet has no slices that are empty or reach before the start")


@_mends("reverse", "_npi_flip", "_np_cumsum", "cumsum", "_contrib_boolean_mask")
def _from_the_front(add: Add, node: GraphNode, *inputs: Value, axis: Any, **_: Any) -> Value:
    """These take no negative axis."""
    axes = axis
    if axis is not None and np.min(axis, initial=0) < 0:
        axes = np.mod(axis, max(1, len(_shape(node)))).tolist()
    if axes and node.op.name == "_contrib_boolean_mask":
        raise Unequal("MXNet's operator only masks axis 0")
    if axes is axis:
        return None
    return add(node.op.name, *inputs, **{**node.attrs, "axis": axes})


@_mends("broadcast_like")
def _broadcast_like(add: Add, node: GraphNode, x: Value, like: Value, **attrs: Any) -> Value:
    """MXNet's adds no axes."""
    if not is_typed(node) or any(attrs.values()) or node.inputs[0].ndim == node.inputs[1].ndim:
        return None
    for _ in range(node.inputs[1].ndim - node.inputs[0].ndim):
        x = add("expand_dims", x, axis=0)
    return add("broadcast_like", x, like)


@_mends("_npi_percentile")
def _percentile(add: Add, node: GraphNode, *inputs: Value, **_: Any) -> None:
    if is_typed(node) and node.inputs[0].dtype == "float16":
        raise Unequal("MXNet's operator turns float16 into float32")


@_mends("_npi_rint")
def _rint(add: Add, node: GraphNode, x: Value) -> Value:
    """MXNet's rounds halves down."""
    return add("_npi_around", x, decimals=0)


@_mends("_npi_around")
def _around(add: Add, node: GraphNode, x: Value, *, decimals: int) -> Value:
    if decimals >= 0 or not is_typed(node) or node.inputs[0].dtype.kind == "f":
        return None
    rounded = add("_npi_around", add("Cast", x, dtype="float64"), decimals=decimals)
    return add("Cast", rounded, dtype=node.inputs[0].dtype)


@_mends("_npi_unique")
def _unique(add: Add, node: GraphNode, x: Value, **attrs: Any) -> Value:
    """MXNet's inverse is flat."""
    if attrs["axis"] is not None and is_typed(node) and node.inputs[0].dtype.kind == "b":
        raise Unequal("MXNet's operator cannot compare rows or columns of booleans")
    if not attrs["return_inverse"] or attrs["axis"] is not None or not attrs["equal_nan"]:
        return None
    first = add("_npi_unique", x, **{k: v for k, v in node.attrs.items() if k != "equal_nan"})
    outputs = [first._replace(output=index) for index in range(len(node.specs))]
    inverse = 1 + attrs["return_index"]
    outputs[inverse] = add("reshape_like", outputs[inverse], x)
    return outputs


@_mends("_npi_take")
def _take(add: Add, node: GraphNode, x: Value, indices: Value, *, axis: Any, mode: str) -> Value:
    """MXNet takes a missing axis for 0."""
    x, axis = along(add, x, axis)
    return add("take", x, indices, axis=axis, mode="clip" if mode == "clip" else "wrap")


@_mends("_npi_average")
def _average(add: Add, node: GraphNode, x: Value, *weights: Value, **attrs: Any) -> Value:
    weight = weights[0] if weights else add("ones_like", x)
    axis, shape = attrs["axis"], _shape(node)
    if weights and _shape(node, 1) != shape:
        later = len(shape) - 1 - np.ravel(axis or 0)[0] % len(shape)
        weight = add("_np_reshape", weight, newshape=(-1, *[1] * later))
        weight = add("_npi_multiply", weight, add("ones_like", x))
    axes = {"axis": axis, "keepdims": attrs["keepdims"]}
    weighted = add("_np_sum", add("_npi_multiply", x, weight), **axes)
    total = add("_np_sum", weight, **axes)
    return [add("_npi_true_divide", weighted, total), total][: len(node.specs)]


@_mends("_npi_bincount")
def _bincount(add: Add, node: GraphNode, *inputs: Value, minlength: int, **_: Any) -> Value:
    return add("_npi_bincount", *inputs, minlength=minlength, has_weights=len(inputs) > 1)


@_mends("_npi_where_scalar2")
def _where(add: Add, node: GraphNode, condition: Value, *, x: Any, y: Any) -> Value:
    result = add("_npi_where_scalar2", condition, x=float(x), y=float(y))
    return add("Cast", result, dtype="bool") if type(x) is type(y) is bool else result


@_mends("_npi_pad")
def _pad(add: Add, node: GraphNode, x: Value, *, pad_width: Any, mode: str, **attrs: Any) -> Value:
    """With slices and joins, since MXNet's operator takes few forms of its settings."""
    shape = _shape(node)
    fill = attrs["constant_values"] if attrs["constant_value"] is None else attrs["constant_value"]
    widths, fills = (np.broadcast_to(each, (len(shape), 2)).tolist() for each in (pad_width, fill))
    if mode != "constant" or 0 in shape:
        raise Unequal("MXNet's operator is only right for a constant border")
    for axis, (width, numbers) in enumerate(zip(widths, fills, strict=True)):
        if any(width):
            zeros = add("zeros_like", add("slice_axis", x, axis=axis, begin=0, end=1))
            before, after = (
                [add("repeat", add("_plus_scalar", zeros, scalar=number), repeats=size, axis=axis)]
                if size
                else []
                for size, number in zip(width, numbers, strict=True)
            )
            x = add("Concat", *before, x, *after, dim=axis, num_args=len(before + after) + 1)
    return x if np.any(widths) else add("_copy", x, **{COPY: True})
