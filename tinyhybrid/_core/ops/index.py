"""Primitives that get positions from data. Indices are int64; negative ones count from the end."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..errors import BoundsError, ShapeError
from ..op import Grads, primitive
from ..spec import FLOAT32, INT64, UNKNOWN, Spec
from ..tensor import Tensor
from . import checks
from .elementwise import astype, equal, keep
from .shape import reshaped
from .source import Array, full, iota, widened, zeros_like

NOT_WHOLE = "is not the number of a class. For probabilities, pass sparse_label=False."


@primitive
def wrap_index(indices: Array, *, size: int) -> Array:
    """Check positions along an axis of `size`, and count them all from the front."""
    wrong = indices[(indices < -size) | (indices >= size)]
    if wrong.size:
        raise BoundsError(f"index {wrong[0]} is out of range for an axis of size {size}")
    return np.where(indices < 0, indices + size, indices)


@wrap_index.infer
def _(indices: Spec, *, size: int) -> Spec:
    checks.index_dtype(indices)
    return indices


@primitive
def check_index(indices: Array, *, size: int, noun: str, whole: bool = False) -> Array:
    """Numbers that must lie in `range(size)`, such as class labels, as int64."""
    wrong = indices[~((indices > -1) & (indices < size))]
    if wrong.size:
        shown = f"{wrong[0]:.12g}" if wrong.dtype.kind == "f" else wrong[0]
        raise BoundsError(f"{noun} {shown} is out of range: there are {size}, from 0 to {size - 1}")
    if whole and (parts := indices[indices % 1 != 0]).size:
        raise BoundsError(f"{noun} {parts[0]:.6g} {NOT_WHOLE}")
    return indices.astype(INT64)


@check_index.infer
def _(indices: Spec, *, size: int, noun: str, whole: bool) -> Spec:
    return indices.with_dtype(INT64)


def checked_indices(indices: Tensor, size: int, noun: str, whole: bool = False) -> Tensor:
    """`check_index`, in a dtype that it has kernels for. Fractions are cut off, unless `whole`."""
    as_it_is = indices.dtype == FLOAT32 or (whole and indices.dtype.kind == "f")
    indices = indices if as_it_is else astype(indices, INT64)
    return check_index(indices, size=size, noun=noun, whole=whole)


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


def _check_along(x: Spec, indices: Spec, axis: int) -> None:
    checks.index_dtype(indices)
    checks.valid_axis(axis, x.ndim)
    others = [spec.shape[:axis] + spec.shape[axis + 1 :] for spec in (x, indices)]
    if x.ndim != indices.ndim or others[0] != others[1]:
        raise ShapeError(f"indices {indices.shape} must match {x.shape} except on axis {axis}")


@primitive
def take_along(x: Array, indices: Array, *, axis: int) -> Array:
    """Pick single elements: each line along `axis` has its own indices."""
    return np.take_along_axis(x, wrap_index.function(indices, size=x.shape[axis]), axis)


@take_along.infer
def _(x: Spec, indices: Spec, *, axis: int) -> Spec:
    _check_along(x, indices, axis)
    return x.with_shape(*indices.shape)


@take_along.grad
def _(dy: Tensor, y: Tensor, x: Tensor, indices: Tensor, *, axis: int) -> Grads:
    return lambda: scatter_along(dy, indices, axis=axis, size=x.shape[axis]), None


@primitive
def scatter_along(values: Array, indices: Array, *, axis: int, size: int) -> Array:
    """The reverse of `take_along`: add elements into zeros whose `axis` has `size`."""
    values = widened(values)
    result = np.zeros((*values.shape[:axis], size, *values.shape[axis + 1 :]), values.dtype)
    positions: list[Any] = list(np.indices(values.shape, sparse=True))
    positions[axis] = wrap_index.function(indices, size=size)
    np.add.at(result, tuple(positions), values)
    return result


@scatter_along.infer
def _(values: Spec, indices: Spec, *, axis: int, size: int) -> Spec:
    _check_along(values, indices, axis)
    checks.has_shape("the array of values", values, indices.shape)
    checks.valid_shape((size,))
    return values.with_shape(*values.shape[:axis], size, *values.shape[axis + 1 :])


@scatter_along.grad
def _(dy: Tensor, y: Tensor, values: Tensor, indices: Tensor, *, axis: int, size: int) -> Grads:
    return lambda: take_along(dy, indices, axis=axis), None


@primitive
def put(x: Array, indices: Array, values: Array) -> Array:
    """`x`, with `values` in place of the rows at `indices`. Of repeats, the last one stays."""
    result = x.copy()
    result[wrap_index.function(indices, size=len(x))] = values
    return result


@put.infer
def _(x: Spec, indices: Spec, values: Spec) -> Spec:
    checks.same_dtype(x, values)
    checks.has_shape("the array of values", values, take.spec_rule(x, indices, axis=0).shape)
    return x


@put.grad
def _(dy: Tensor, y: Tensor, x: Tensor, indices: Tensor, values: Tensor) -> Grads:
    def of_values() -> Tensor:
        turn = reshaped(iota(size=math.prod(indices.shape)), indices.shape)
        last_turn = take(put(full(shape=x.shape[:1], value=0, dtype=INT64), indices, turn), indices)
        stayed = reshaped(equal(turn, last_turn), indices.shape + (1,) * (x.ndim - 1))
        return keep(stayed, take(dy, indices))

    return lambda: put(dy, indices, zeros_like(values)), None, of_values


@primitive
def argsort(x: Array, *, axis: int, descending: bool = False) -> Array:
    """The positions that would sort each line. Equal elements keep their order."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@argsort.infer
def _(x: Spec, *, axis: int, descending: bool) -> Spec:
    checks.valid_axis(axis, x.ndim)
    return x.with_dtype(INT64)


@primitive
def nonzero(x: Array) -> Array:
    """The flat positions of the elements that are not zero. Only the data can tell how many."""
    return np.flatnonzero(x).astype(INT64)


nonzero.infer(lambda x: UNKNOWN)
