"""Reductions other than the sum, and scans."""

from __future__ import annotations

import math

import numpy as np

from ..errors import ShapeError
from ..op import Grads, primitive
from ..spec import FLOAT16, FLOAT32, FLOAT64, INT64, DType, Shape, Spec
from ..tensor import Tensor
from . import checks
from .broadcast import broadcasted, reduced_spec, sum_, unreduced
from .elementwise import astype, equal, keep, where
from .shape import narrow
from .source import Array, scalar_like


def upcast(x: Tensor) -> Tensor:
    """float16 as float32, for work whose sums or squares outgrow it long before the result does."""
    return astype(x, FLOAT32) if x.dtype == FLOAT16 else x


@primitive
def mean_(x: Array, *, axes: Shape, keepdims: bool = False) -> Array:
    """The average of floats along `axes`. It is right even if their sum would overflow."""
    count = np.float64(math.prod(x.shape[axis] for axis in axes))
    result = np.sum(x, axes, np.float64, keepdims=keepdims) / count
    if not np.isfinite(result).all():
        result = np.where(np.isfinite(result), result, np.sum(x / count, axes, keepdims=keepdims))
    return np.asarray(result)


mean_.infer(reduced_spec)


@mean_.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axes: Shape, keepdims: bool) -> Grads:
    count = math.prod(x.shape[axis] for axis in axes)
    return [lambda: broadcasted(unreduced(dy / count, x, axes), x.shape)]


def mean(x: Tensor, axes: Shape, keepdims: bool = False) -> Tensor:
    if x.size == 0:  # the mean of nothing is 0 / 0
        return astype(sum_(upcast(x), axes=axes, keepdims=keepdims) / 0.0, x.dtype)
    return astype(mean_(upcast(x), axes=axes, keepdims=keepdims), x.dtype)


@primitive
def max_(x: Array, *, axes: Shape, keepdims: bool = False) -> Array:
    """The largest element along `axes`."""
    return np.max(x, axes, keepdims=keepdims)


@primitive
def min_(x: Array, *, axes: Shape, keepdims: bool = False) -> Array:
    """The smallest element along `axes`."""
    return np.min(x, axes, keepdims=keepdims)


@max_.infer
@min_.infer
def _extreme_spec(x: Spec, *, axes: Shape, keepdims: bool) -> Spec:
    result = reduced_spec(x, axes=axes, keepdims=keepdims)
    if any(x.shape[axis] == 0 for axis in axes):
        raise ShapeError(f"an empty axis of {x.shape} has no largest or smallest element")
    return result


@max_.grad
@min_.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axes: Shape, keepdims: bool) -> Grads:
    """Every element that ties for the extreme gets the whole gradient."""
    return [lambda: keep(equal(x, unreduced(y, x, axes)), unreduced(dy, x, axes))]


def _total_dtype(x: Array) -> DType:
    """As in `sum_`: long totals in a narrow float drift, stall or overflow on their way."""
    return FLOAT64 if x.dtype.kind == "f" else x.dtype


@primitive
def prod(x: Array, *, axes: Shape, keepdims: bool = False) -> Array:
    """Multiply along `axes`."""
    return np.prod(x, axes, _total_dtype(x), keepdims=keepdims)


prod.infer(reduced_spec)


@prod.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axes: Shape, keepdims: bool) -> Grads:
    def product_of_the_others() -> Tensor:
        """`y / x`, but right where `x` is zero too."""
        is_zero, wide = equal(x, scalar_like(x, 0)), upcast(x)
        zeros = astype(is_zero, wide.dtype)
        other_zeros = sum_(zeros, axes=axes, keepdims=True) - zeros
        safe = where(is_zero, scalar_like(wide, 1), wide)
        return keep(other_zeros < 1, prod(safe, axes=axes, keepdims=True) / safe)

    return [lambda: astype(upcast(unreduced(dy, x, axes)) * product_of_the_others(), x.dtype)]


@primitive
def argmax(x: Array, *, axis: int, keepdims: bool = False) -> Array:
    """The position of the first largest element along one axis."""
    return np.argmax(x, axis, keepdims=keepdims)


@primitive
def argmin(x: Array, *, axis: int, keepdims: bool = False) -> Array:
    """The position of the first smallest element along one axis."""
    return np.argmin(x, axis, keepdims=keepdims)


@argmax.infer
@argmin.infer
def _(x: Spec, *, axis: int, keepdims: bool) -> Spec:
    return _extreme_spec(x, axes=(axis,), keepdims=keepdims).with_dtype(INT64)


@primitive
def cumsum(x: Array, *, axis: int) -> Array:
    """Running totals along one axis."""
    return np.cumsum(x, axis, _total_dtype(x))


@cumsum.infer
def _(x: Spec, *, axis: int) -> Spec:
    checks.valid_axis(axis, x.ndim)
    return x


@cumsum.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axis: int) -> Grads:
    return [lambda: flip(cumsum(flip(dy, axis), axis=axis), axis)]


def flip(x: Tensor, axis: int) -> Tensor:
    return narrow(x, axis, x.shape[axis] - 1, x.shape[axis], step=-1)
