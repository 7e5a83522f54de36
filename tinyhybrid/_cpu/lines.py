"""Kernels that see an array as lines along one axis, to reduce, normalise or pick from each."""

from __future__ import annotations

import itertools
import math
from functools import partial

from .._core import ops
from .._core.spec import FLOAT32, INT64, Shape, Spec
from .launch import Call, all_float32
from .registry import kernel

# How many numbers one pass combines: where several lanes share them, and where one lane does.
_ROW_CHUNK, _COLUMN_CHUNK = 1024, 256


def lines(shape: Shape | list[int], axis: int) -> tuple[int, int, int]:
    """Any array as three axes: all those before `axis`, itself, and all those after."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


# Reductions


def _reduction(name: str, x: Spec, *, axes: Shape, keepdims: bool) -> Call | None:
    if not all_float32(x):
        return None
    sizes: list[int] = []
    pending, groups = [], []
    real_axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    for reduced, neighbours in itertools.groupby(real_axes, lambda axis: axis in axes):
        if reduced:
            pending.append(len(sizes))
        sizes.append(math.prod(x.shape[axis] for axis in neighbours))
        groups += [sizes[-1], int(reduced)]

    passes: list[tuple[int, ...]] = []
    scratch = end = 0
    for axis in sorted(pending, key=lambda axis: -sizes[axis]):  # the longest leaves least to do
        while sizes[axis] > 1:
            outer, length, inner = lines(sizes, axis)
            chunk = min(length, _ROW_CHUNK if inner < 8 else _COLUMN_CHUNK)
            passes.append((outer, length, inner, chunk, end))
            sizes[axis] = -(-length // chunk)
            scratch, end = end, end + 4 * math.prod(sizes)
    if not passes:
        return Call("copy", [x.nbytes])
    front = [len(sizes), *groups] if name == "mean" else []
    return Call(name, [*front, len(passes), *itertools.chain(*passes)], scratch)


def _position(name: str, x: Spec, *, axis: int, keepdims: bool) -> Call | None:
    return Call(name, lines(x.shape, axis)) if all_float32(x) else None


for _op in ops.sum_, ops.mean_, ops.prod, ops.max_, ops.min_:
    kernel(_op)(partial(_reduction, _op.name))
for _op in ops.argmax, ops.argmin:
    kernel(_op)(partial(_position, _op.name))


# Softmax, its logarithm and their gradients


def _along_axis(name: str, *inputs: Spec, axis: int) -> Call | None:
    return Call(name, lines(inputs[0].shape, axis)) if all_float32(*inputs) else None


for _op in ops.softmax, ops.log_softmax, ops.softmax_grad, ops.log_softmax_grad:
    kernel(_op)(partial(_along_axis, _op.name))


# Positions that come from data. Each kernel gets the `Layout` of `index.c`.


def _picking(name: str, x: Spec, axis: int, count: int) -> Call:
    outer, size, inner = lines(x.shape, axis)
    return Call(name, [outer, size, count, inner, x.dtype.itemsize])


@kernel(ops.wrap_index)
def _(indices: Spec, *, size: int) -> Call:
    return _picking("wrap_index", indices.with_shape(size), 0, indices.size)


@kernel(ops.check_index)
def _(indices: Spec, *, size: int, noun: str, whole: bool) -> Call | None:
    if indices.dtype not in (FLOAT32, INT64):
        return None
    return Call("check_index", [size, indices.size, indices.dtype.itemsize, int(whole)])


@kernel(ops.take)
def _(x: Spec, indices: Spec, *, axis: int) -> Call:
    return _picking("take", x, axis, indices.size)


@kernel(ops.take_along)
def _(x: Spec, indices: Spec, *, axis: int) -> Call:
    return _picking("take_along", x, axis, indices.shape[axis])


@kernel(ops.put)
def _(x: Spec, indices: Spec, values: Spec, *, axis: int) -> Call:
    return _picking("put", x, axis, indices.size)


@kernel(ops.scatter_add)
def _(values: Spec, indices: Spec, *, axis: int, size: int) -> Call | None:
    result = ops.scatter_add.spec_rule(values, indices, axis=axis, size=size)
    return _picking("scatter_add", result, axis, indices.size) if all_float32(values) else None


@kernel(ops.scatter_along)
def _(values: Spec, indices: Spec, *, axis: int, size: int) -> Call | None:
    if not all_float32(values):
        return None
    result = ops.scatter_along.spec_rule(values, indices, axis=axis, size=size)
    return _picking("scatter_along", result, axis, indices.shape[axis])
