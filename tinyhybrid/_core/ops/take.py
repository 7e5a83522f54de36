"""Primitives that read or write whole slices, such as rows, at indices as in `index.py`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..op import Grads, primitive
from ..spec import INT64, Spec
from ..tensor import Tensor
from . import checks
from .constant import iota
from .elementwise import equal, keep
from .index import wrap_index
from .shape import reshaped
from .source import Array, full, widened, zeros_like


@primitive
def take(x: Array, indices: Array, *, axis: int = 0) -> Array:
    """Pick whole slices: the axes of `indices` take the place of `axis`."""
    return np.take(x, wrap_index.function(indices, size=x.shape[axis]), axis)


@take.infer
def _(x: Spec, indices: Spec, *, axis: int) -> Spec:
    checks.index_dtype(indices)
    checks.valid_axis(axis, x.ndim)
    return x.with_shape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


@take.grad
def _(dy: Tensor, y: Tensor, x: Tensor, indices: Tensor, *, axis: int) -> Grads:
    return lambda: scatter_add(dy, indices, axis=axis, size=x.shape[axis]), None


@primitive
def scatter_add(values: Array, indices: Array, *, axis: int = 0, size: int) -> Array:
    """The reverse of `take`: add slices into zeros whose `axis` has `size`."""
    shape = (*values.shape[:axis], size, *values.shape[axis + indices.ndim :])
    values = widened(values)
    result = np.zeros(shape, values.dtype)
    positions: Any = (*[slice(None)] * axis, wrap_index.function(indices, size=size))
    np.add.at(result, positions, values)
    return result


@scatter_add.infer
def _(values: Spec, indices: Spec, *, axis: int, size: int) -> Spec:
    checks.index_dtype(indices)
    checks.valid_axis(axis, values.ndim + 1)
    checks.valid_shape((size,))
    before, after = values.shape[:axis], values.shape[axis + indices.ndim :]
    checks.has_shape("the array of values", values, (*before, *indices.shape, *after))
    return values.with_shape(*before, size, *after)


@scatter_add.grad
def _(dy: Tensor, y: Tensor, values: Tensor, indices: Tensor, *, axis: int, size: int) -> Grads:
    return lambda: take(dy, indices, axis=axis), None


@primitive
def put(x: Array, indices: Array, values: Array, *, axis: int = 0) -> Array:
    """`x`, with `values` in place of the slices at `indices`. Of repeats, the last one stays.

    A kernel must allow the result to be the very memory of `x`.
    """
    result = x.copy()
    positions: Any = (*[slice(None)] * axis, wrap_index.function(indices, size=x.shape[axis]))
    result[positions] = values
    return result


@put.infer
def _(x: Spec, indices: Spec, values: Spec, *, axis: int) -> Spec:
    checks.same_dtype(x, values)
    checks.has_shape("the array of values", values, take.spec_rule(x, indices, axis=axis).shape)
    return x


@put.grad
def _(dy: Tensor, y: Tensor, x: Tensor, indices: Tensor, values: Tensor, *, axis: int) -> Grads:
    def of_values() -> Tensor:
        turn = reshaped(iota(size=math.prod(indices.shape)), indices.shape)
        blank = full(shape=(x.shape[axis],), value=0, dtype=INT64)
        stayed = equal(turn, take(put(blank, indices, turn), indices))
        stayed = reshaped(stayed, indices.shape + (1,) * (x.ndim - 1 - axis))
        return keep(stayed, take(dy, indices, axis=axis))

    return lambda: put(dy, indices, zeros_like(values), axis=axis), None, of_values
