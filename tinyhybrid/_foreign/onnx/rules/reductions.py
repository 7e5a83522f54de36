"""Rules that work along axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.ops.checks import normalize_axis
from ...._core.spec import FLOAT64, Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import positions
from .table import Rule, rule, single

Reduction = Callable[[Tensor, Shape], Tensor]  # it keeps the axes


def _sum(x: Tensor, axes: Shape) -> Tensor:
    return ops.sum_(x, axes=axes, keepdims=True)


def _extreme(op: Any, empty: int) -> Reduction:
    """Among no elements, it is the least or the greatest that the dtype has."""

    def reduce(x: Tensor, axes: Shape) -> Tensor:
        if x.size:
            return op(x, axes=axes, keepdims=True)
        ends: Any = {"f": (-math.inf, math.inf), "b": (False, True)}.get(x.dtype.kind)
        value = (ends or (np.iinfo(x.dtype).min, np.iinfo(x.dtype).max))[empty]
        return ops.full(shape=ops.reduced_shape(x.shape, axes, True), value=value, dtype=x.dtype)

    return reduce


def _in_floats(reduce: Reduction) -> Reduction:
    def wide(x: Tensor, axes: Shape) -> Tensor:
        return reduce(ops.upcast(x) if x.dtype.kind == "f" else ops.astype(x, FLOAT64), axes)

    return lambda x, axes: ops.astype(wide(x, axes), x.dtype)


def _log_sum_exp(x: Tensor, axes: Shape) -> Tensor:
    top = ops.stop_gradient(_extreme(ops.max_, 0)(x, axes))
    top = ops.keep(ops.absolute(top) < math.inf, top)
    return ops.log(_sum(ops.exp(x - top), axes)) + top


def _length(x: Tensor, axes: Shape) -> Tensor:
    """At 0 its gradient is 0, as in PyTorch."""
    total = _sum(x * x, axes)
    return ops.where(total <= 0, total, ops.sqrt(total + ops.astype(total <= 0, x.dtype)))


def _define(op_type: str, reduce: Reduction) -> None:
    def apply(
        x: Tensor, *, axes: Any = (), keepdims: int = 1, noop_with_empty_axes: int = 0
    ) -> Any:
        chosen = np.ravel(axes).tolist() or (() if noop_with_empty_axes else range(x.ndim))
        axes = tuple(sorted({normalize_axis(axis, x.ndim) for axis in chosen}))
        return ops.reshaped(reduce(x, axes), ops.reduced_shape(x.shape, axes, bool(keepdims)))

    Rule(op_type, apply, known="axes")


_define("ReduceL1", lambda x, axes: _sum(ops.absolute(x), axes))
_define("ReduceL2", _in_floats(_length))
_define("ReduceLogSum", _in_floats(lambda x, axes: ops.log(_sum(x, axes))))
_define("ReduceLogSumExp", _in_floats(_log_sum_exp))
_define("ReduceMax", _extreme(ops.max_, 0))
_define("ReduceMean", _in_floats(lambda x, axes: ops.mean(x, axes, keepdims=True)))
_define("ReduceMin", _extreme(ops.min_, 1))
_define("ReduceProd", lambda x, axes: ops.prod(x, axes=axes, keepdims=True))
_define("ReduceSum", _sum)
_define("ReduceSumSquare", lambda x, axes: _sum(x * x, axes))
Rule("GlobalAveragePool", lambda x: ops.mean(x, tuple(range(2, x.ndim)), keepdims=True))
Rule("GlobalMaxPool", lambda x: ops.max_(x, axes=tuple(range(2, x.ndim)), keepdims=True))


def _define_search(op_type: str, op: Any) -> None:
    def search(x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
        axis = normalize_axis(axis, x.ndim)
        found = op(
            ops.flip(x, axis) if select_last_index else x, axis=axis, keepdims=bool(keepdims)
        )
        return x.shape[axis] - 1 - found if select_last_index else found

    Rule(op_type, search)


_define_search("ArgMax", ops.argmax)
_define_search("ArgMin", ops.argmin)


def _define_softmax(op_type: str, op: Any) -> None:
    def normalize(x: Tensor, *, version: int, axis: int | None = None) -> Tensor:
        """Before opset 13 it took all the axes from `axis` on as one."""
        axis = normalize_axis((1 if version < 13 else -1) if axis is None else axis, x.ndim)
        shape = (*x.shape[:axis], math.prod(x.shape[axis:])) if version < 13 else x.shape
        return ops.reshaped(op(ops.reshaped(x, shape), axis=axis), x.shape)

    Rule(op_type, normalize)


def _hardmax(x: Tensor, *, axis: int) -> Tensor:
    first = ops.argmax(x, axis=axis, keepdims=True)
    return ops.astype(ops.equal(positions(x.shape[axis], axis, x.ndim), first), x.dtype)


_define_softmax("Softmax", ops.softmax)
_define_softmax("LogSoftmax", ops.log_softmax)
_define_softmax("Hardmax", _hardmax)


@rule("CumSum", known="axis")
def _cumsum(x: Tensor, *, axis: Any, exclusive: int = 0, reverse: int = 0) -> Tensor:
    axis = normalize_axis(single(axis), x.ndim)
    y = ops.cumsum(ops.flip(x, axis) if reverse else x, axis=axis)
    if exclusive and x.size:
        earlier = ops.narrow(y, axis, 0, x.shape[axis] - 1)
        y = ops.concat(ops.zeros_like(ops.narrow(y, axis, 0, 1)), earlier, axis=axis)
    return ops.flip(y, axis) if reverse else y


@rule("TopK", known="k")
def _top_k(x: Tensor, *, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1) -> Any:
    axis, k = normalize_axis(axis, x.ndim), single(k)
    if not 0 <= k <= x.shape[axis]:
        raise ArgumentError(f"cannot pick {k} of {x.shape[axis]} elements")
    order = ops.narrow(ops.argsort(x, axis=axis, descending=bool(largest)), axis, 0, k)
    return ops.take_along(x, order, axis=axis), order
