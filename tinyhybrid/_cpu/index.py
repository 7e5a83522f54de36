"""Kernels whose positions come from data. Each passes the `Layout` of `index.c`."""

from __future__ import annotations

from .._core import ops
from .._core.spec import FLOAT32, INT64, Spec
from .reduce import lines
from .registry import Call, all_float32, kernel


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
def _(x: Spec, indices: Spec, values: Spec) -> Call:
    return _picking("put", x, 0, indices.size)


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
