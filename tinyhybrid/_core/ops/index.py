"""Primitives that check indices, and pick single elements by them.

Indices are int64, and negative ones count from the end.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import BoundsError, ShapeError
from ..op import Grads, primitive
from ..spec import FLOAT32, INT64, Spec
from ..tensor import Tensor
from . import checks
from .elementwise import astype
from .source import Array, widened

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
