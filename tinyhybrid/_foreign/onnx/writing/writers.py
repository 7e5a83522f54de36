"""Each primitive that ONNX has, or nearly has. `b` is the builder, and `y` the result's Spec."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._core.control.loop import Layout
from ...._core.ops import Window
from ...._core.spec import BOOL, INT64, DType, Shape, Spec
from .builder import WRITERS, Builder, Named, type_code
from .outline import Outline
from .sizes import Size

OPSET, IR_VERSION = 19, 9

_ARITHMETIC = {
    "absolute": "Abs",
    "add": "Add",
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "negative": "Neg",
    "power": "Pow",
    "sign": "Sign",
    "subtract": "Sub",
    "where": "Where",
}
_RENAMED = {
    **_ARITHMETIC,
    **{name: name.title() for name in ("ceil", "det", "erf", "exp", "floor", "log", "relu")},
    **{name: name.title() for name in ("sigmoid", "softmax", "softplus", "sqrt", "concat")},
    **{name: name.title() for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"A{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"logical_{name}": name.title() for name in ("and", "or", "not")},
    **{f"bitwise_{name}": f"Bitwise{name.title()}" for name in ("and", "or", "xor")},
    "batch_norm": "BatchNormalization",
    "divide": "Div",
    "layer_norm": "LayerNormalization",
    "log_softmax": "LogSoftmax",
    "rint": "Round",
    "take": "Gather",
    "take_along": "GatherElements",
}
_REDUCTIONS = {name: f"Reduce{name.title()}" for name in ("max", "mean", "min", "prod", "sum")}
#: Those that do arithmetic on their elements, and so do not take every dtype.
COMPUTING = {*_ARITHMETIC, *_REDUCTIONS, "argmax", "argmin", "argsort", "cumsum", "floor_divide"}
COMPUTING |= {"matmul", "remainder", "scatter_along", "unslice"}


def _renamed(op_type: str) -> Callable[..., str]:
    def write(b: Builder, y: Spec, *inputs: Named, **attrs: Any) -> str:
        if "epsilon" in attrs:
            attrs["epsilon"] = float(attrs["epsilon"])
        return b.add(op_type, *inputs, **attrs)

    return write


def _reduction(op_type: str) -> Callable[..., str]:
    def write(b: Builder, y: Spec, x: Named, *, axes: Shape, keepdims: bool) -> str:
        return b.add(op_type, x, b.sizes(axes), keepdims=int(keepdims)) if axes else x.name

    return write


def _search(op_type: str) -> Callable[..., str]:
    return lambda b, y, x, *, axis, keepdims: b.add(op_type, x, axis=axis, keepdims=int(keepdims))


WRITERS.update(
    {name: _renamed(op_type) for name, op_type in _RENAMED.items()},
    **{name: _reduction(op_type) for name, op_type in _REDUCTIONS.items()},
    argmax=_search("ArgMax"),
    argmin=_search("ArgMin"),
    broadcast_to=lambda b, y, x, *, shape: b.add("Expand", x, b.sizes(shape)),
    cast=lambda b, y, x, *, dtype: b.add("Cast", x, to=type_code(dtype)),
    cumsum=lambda b, y, x, *, axis: b.add("CumSum", x, b.number(axis)),
    sizes=lambda b, y, *, value: b.sizes(value),
    transpose=lambda b, y, x, *, axes: b.add("Transpose", x, perm=axes) if axes else x.name,
)


def writer(write: Callable[..., Any]) -> Callable[..., Any]:
    WRITERS[write.__name__.lstrip("_")] = write
    return write


@writer
def _constant(b: Builder, y: Spec, *, data: bytes, spec: Spec) -> str:
    return b.constant(np.frombuffer(data, spec.dtype).reshape(spec.shape), spec.dtype)


@writer
def _full(b: Builder, y: Spec, *, shape: Shape, value: Any, dtype: DType) -> str:
    number = b.number(value, dtype)
    return b.add("Expand", number, b.sizes(shape)) if shape else number


@writer
def _iota(b: Builder, y: Spec, *, size: Any, dtype: DType) -> str:
    steps = b.add("Range", b.number(0), b.number(size), b.number(1))
    return steps if dtype == INT64 else b.add("Cast", steps, to=type_code(dtype))


@writer
def _remainder(b: Builder, y: Spec, x: Named, divisor: Named) -> str:
    """For floats, ONNX has only the remainder with the sign of `x`."""
    if y.dtype.kind != "f":
        return b.add("Mod", x, divisor)
    rest = b.add("Mod", x, divisor, fmod=1)
    signs = b.add("Mul", b.add("Sign", rest), b.add("Sign", divisor))
    differ = b.add("Less", signs, b.number(0, y.dtype))
    return b.add("Where", differ, b.add("Add", rest, divisor), rest)


@writer
def _floor_divide(b: Builder, y: Spec, x: Named, divisor: Named) -> str:
    return b.add("Div", b.add("Sub", x, b.add("Mod", x, divisor)), divisor)


@writer
def _reshape(b: Builder, y: Spec, x: Named | str, *, shape: Shape) -> str:
    if 0 not in shape and sum(isinstance(size, Size) for size in shape) <= 1:
        return b.add("Reshape", x, b.sizes(-1 if isinstance(n, Size) else n for n in shape))
    return b.add("Reshape", x, b.sizes(shape), allowzero=1)


@writer
def _slice(b: Builder, y: Spec, x: Named, *, starts: Shape, steps: Shape, shape: Shape) -> str:
    cuts = []
    for axis, (start, step, size, limit) in enumerate(
        zip(starts, steps, shape, x.shape, strict=True)
    ):
        if (start, step, size) != (0, 1, limit):
            end = start + step * size  # going backwards it may be -1, so count it from the back
            cuts.append((start, end if step > 0 else end - limit, axis, step))
    return b.add("Slice", x, *map(b.sizes, zip(*cuts, strict=True))) if cuts else x.name


@writer
def _unslice(b: Builder, y: Spec, x: Named, *, starts: Shape, steps: Shape, shape: Shape) -> str:
    after = [size - start - own for size, start, own in zip(shape, starts, x.shape, strict=True)]
    return b.add("Pad", x, b.sizes([*starts, *after]))


@writer
def _put(b: Builder, y: Spec, x: Named, indices: Named, values: Named, *, axis: int) -> str:
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    line = b.add("Reshape", indices, b.sizes([-1] + [1] * len(after)))
    places = b.add("Expand", line, b.sizes([*before, 1, *after]))
    updates = b.add("Reshape", values, b.add("Shape", places), allowzero=1)
    return b.add("ScatterElements", x, places, updates, axis=axis)


@writer
def _scatter_along(b: Builder, y: Spec, values: Named, at: Named, *, axis: int, size: Any) -> str:
    zeros = _full(b, y, shape=y.shape, value=0, dtype=y.dtype)
    return b.add("ScatterElements", zeros, at, values, axis=axis, reduction="add")


@writer
def _argsort(b: Builder, y: Spec, x: Named, *, axis: int, descending: bool) -> str:
    everything = b.sizes([x.shape[axis]])
    _, order = b.add("TopK", x, everything, count=2, axis=axis, largest=int(descending))
    return order


@writer
def _matmul(b: Builder, y: Spec, *pair: Named, transpose_a: bool, transpose_b: bool) -> str:
    if y.ndim == 2 and y.dtype.kind == "f":
        return b.add("Gemm", *pair, transA=int(transpose_a), transB=int(transpose_b))
    swapped, flags = [*range(y.ndim - 2), y.ndim - 1, y.ndim - 2], (transpose_a, transpose_b)
    turned = [
        b.add("Transpose", x, perm=swapped) if t else x for x, t in zip(pair, flags, strict=True)
    ]
    return b.add("MatMul", *turned)


# Windows


def _sliding(window: Window) -> dict[str, Any]:
    pads = window.before + window.after
    return {
        "kernel_shape": window.kernel,
        "strides": window.stride,
        "pads": pads,
        "dilations": window.dilation,
    }


@writer
def _conv(b: Builder, y: Spec, x: Named, w: Named, *, window: Window, groups: int) -> str:
    return b.add("Conv", x, w, group=groups, **_sliding(window))


@writer
def _conv_data_grad(
    b: Builder, y: Spec, x: Named, w: Named, *, size: Shape, window: Window, groups: int
) -> str:
    axes = zip(
        size, x.shape[2:], window.stride, window.reach, window.before, window.after, strict=True
    )
    extra = [new + front + back - (old - 1) * s - reach for new, old, s, reach, front, back in axes]
    return b.add("ConvTranspose", x, w, group=groups, output_padding=extra, **_sliding(window))


def _pool(b: Builder, op_type: str, x: Named, window: Window, filler: float, **attrs: Any) -> str:
    """Runtimes refuse padding as wide as the window, so that is added beforehand."""
    name, none = x.name, (0,) * len(window.kernel)
    if any(
        pad >= k for pad, k in zip(window.before + window.after, window.kernel * 2, strict=True)
    ):
        pads = b.sizes([0, 0, *window.before, 0, 0, *window.after])
        name = b.add("Pad", x, pads, b.number(filler, x.dtype))
        window = window._replace(before=none, after=none)
    return b.add(op_type, name, **_sliding(window), **attrs)


@writer
def _max_pool(b: Builder, y: Spec, x: Named, *, window: Window) -> str:
    return _pool(b, "MaxPool", x, window, -math.inf)


@writer
def _sum_pool(b: Builder, y: Spec, x: Named, *, window: Window) -> str:
    means = _pool(b, "AveragePool", x, window, 0, count_include_pad=1)
    return b.add("Mul", means, b.number(math.prod(window.kernel), y.dtype))


# Control flow. A body uses outer values by their names.


@writer
def _branch(b: Builder, y: Spec, test: Named, *used: Named, if_true: Outline, if_false: Any) -> Any:
    then = b.body([], lambda: b.write(if_true, used))
    otherwise = b.body([], lambda: b.write(if_false, used))
    return b.add("If", test, count=len(if_true.outputs), then_branch=then, else_branch=otherwise)


@writer
def _loop(b: Builder, y: Spec, *inputs: Named, body: Outline, layout: Layout) -> list[str]:
    sequences, firsts, constants = layout.inputs(inputs)
    slices, states, _ = layout.inputs([Named(b.fresh("step"), *spec[:2]) for spec in body.inputs])
    rows = [body.specs[i] for i in layout.outputs(body.outputs)[0]]

    def step() -> list[Named]:
        made, following = layout.outputs(b.write(body, [*slices, *states, *constants]))
        return following + made

    if not layout.stops:
        counts = {"scan_input_directions": len(slices), "scan_output_directions": len(rows)}
        ways = {key: [1] * count for key, count in counts.items() if count and layout.reverse}
        attrs = {"body": b.body(states + slices, step), "num_scan_inputs": len(slices), **ways}
        results = b.add("Scan", *firsts, *sequences, count=len(body.outputs), **attrs)
        return results[len(states) :] + results[: len(states)]

    # ONNX's Loop has the flag too, but returns neither that nor rows for the steps that it skips.
    def flagged_step() -> list[Named]:
        results = step()
        return [results[0], *results]

    counters = [Named(b.fresh("turn"), (), INT64), Named(b.fresh("going"), (), BOOL)]
    graph = b.body(counters + states, flagged_step)
    results = b.add(
        "Loop", b.number(layout.length), firsts[0], *firsts, count=len(body.outputs), body=graph
    )
    stacks = []
    for name, row in zip(results[len(states) :], rows, strict=True):
        size = b.add("Concat", b.add("Shape", name, end=1), b.sizes(row.shape), axis=0)
        zeros = _full(b, row, shape=(layout.length, *row.shape), value=0, dtype=row.dtype)
        longer = b.add("Concat", b.add("Reshape", name, size, allowzero=1), zeros, axis=0)
        stacks.append(b.add("Slice", longer, b.sizes([0]), b.sizes([layout.length])))
    return stacks + results[: len(states)]
