"""Reductions and scans. `axis=None` means all the axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.checks import normalize_axes
from ...._core.tensor import Tensor
from ..attrs import Axes, DType, Number, Shape
from ..legacy.reductions import roomy
from ..registry import operator
from ..rules import along, as_float, is_nan, numbered
from .arithmetic import as_bool, equals, promote, replaced, safe_sqrt
from .define import Indices, numpy_op

_TOTAL = "a axis dtype out keepdims initial where"
_EXTREME = "a axis out keepdims initial where"
_SPREAD = "a axis dtype out ddof keepdims where"


def widened(x: Tensor, dtype: DType | None = None) -> Tensor:
    """In `dtype`; or else in one that has room for a total."""
    return roomy(x) if dtype is None else ops.astype(x, dtype)


def _masked(x: Tensor, where: Tensor | None, neutral: Number) -> Tensor:
    if where is None:
        return x
    return ops.where(ops.broadcasted(as_bool(where), x.shape), x, ops.scalar_like(x, neutral))


def _count(x: Tensor, where: Tensor | None, axes: Shape, keepdims: bool) -> Any:
    if where is None:
        return math.prod(x.shape[axis] for axis in axes)
    ones = ops.broadcasted(ops.astype(as_bool(where), x.dtype), x.shape)
    return ops.sum_(ones, axes=axes, keepdims=keepdims)


def _define_total(name: str, verb: str, reduce: Any, combine: Any, neutral: int) -> Any:
    def total(
        a: Tensor,
        where: Indices | None = None,
        *,
        axis: Axes | None = None,
        dtype: DType | None = None,
        keepdims: bool = False,
        initial: Number | None = None,
    ) -> Tensor:
        chosen = _masked(widened(a, dtype), where, neutral)
        result = reduce(chosen, axes=normalize_axes(axis, a.ndim), keepdims=keepdims)
        return result if initial is None else combine(result, ops.scalar_like(result, initial))

    total.__doc__ = f"{verb} along `axis`, leaving out the elements for which `where` is false."
    first = name.split()[0]
    return numpy_op(f"_np_{first}", f"_npi_{first}", public=name, signature=_TOTAL)(total)


sum_ = _define_total("sum", "Add up", ops.sum_, ops.add, 0)
_define_total("prod product", "Multiply", ops.prod, ops.multiply, 1)


def _precise(x: Tensor, dtype: DType | None) -> tuple[Tensor, DType]:
    """The numbers to average, and the dtype of the average."""
    x = ops.astype(x, dtype) if dtype is not None and dtype.kind == "f" else as_float(x)
    return ops.upcast(x), x.dtype if dtype is None else dtype


@numpy_op(signature="a axis dtype out keepdims where")
def mean(
    a: Tensor,
    where: Indices | None = None,
    *,
    axis: Axes | None = None,
    dtype: DType | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The average along `axis`."""
    (a, dtype), axes = _precise(a, dtype), normalize_axes(axis, a.ndim)
    result = ops.mean(_masked(a, where, 0), axes, keepdims)
    if where is not None:
        result = result / (_count(a, where, axes, keepdims) / _count(a, None, axes, keepdims))
    return ops.astype(result, dtype)


def _variance(x: Tensor, scale: Tensor, where: Tensor | None, axes: Shape, ddof: Number) -> Tensor:
    gaps = ops.deviations(x, scale, lambda x: mean.function(x, where, axis=axes, keepdims=True))
    freedom = _count(x, where, axes, keepdims=True) - ddof
    freedom = max(freedom, 0) if where is None else ops.relu(freedom)
    return ops.mean_square(_masked(gaps, where, 0), scale, axes, freedom)


@numpy_op(signature=_SPREAD)
def var(
    a: Tensor,
    where: Indices | None = None,
    *,
    axis: Axes | None = None,
    dtype: DType | None = None,
    ddof: Number = 0,
    keepdims: bool = False,
) -> Tensor:
    """The sum of squared distances from the mean, over the count minus `ddof`."""
    (a, dtype), axes = _precise(a, dtype), normalize_axes(axis, a.ndim)
    a = _masked(a, where, 0)
    result = _variance(a, ops.exact_scale(a, axes), where, axes, ddof)
    return ops.astype(ops.reshaped(result, ops.reduced_shape(a.shape, axes, keepdims)), dtype)


@numpy_op(signature=_SPREAD)
def std(
    a: Tensor,
    where: Indices | None = None,
    *,
    axis: Axes | None = None,
    dtype: DType | None = None,
    ddof: Number = 0,
    keepdims: bool = False,
) -> Tensor:
    """The standard deviation: the square root of `var`."""
    a, dtype = _precise(a, dtype)
    axes = normalize_axes(axis, a.ndim)
    a = _masked(a, where, 0)
    scale = ops.exact_scale(a, axes)
    spread = safe_sqrt(_variance(a / scale, ops.scalar_like(a, 1), where, axes, ddof))
    result = ops.reshaped(spread * scale, ops.reduced_shape(a.shape, axes, keepdims))
    return ops.astype(result, dtype)


def _define_extreme(name: str, word: str, reduce: Any, combine: Any, locate: Any) -> Any:
    def extreme(
        a: Tensor,
        where: Indices | None = None,
        *,
        axis: Axes | None = None,
        keepdims: bool = False,
        initial: Number | None = None,
    ) -> Tensor:
        axes = normalize_axes(axis, a.ndim)
        if initial is None:
            if where is not None:
                raise ShapeError("`where` may leave nothing to choose from, so it needs `initial`")
            return reduce(a, axes=axes, keepdims=keepdims)
        if a.size == 0:
            shape = ops.reduced_shape(a.shape, axes, keepdims)
            return ops.full(shape=shape, value=initial, dtype=a.dtype)
        found = reduce(_masked(a, where, initial), axes=axes, keepdims=keepdims)
        return combine(found, ops.scalar_like(a, initial))

    def position(a: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
        x, only = along(a, axis)
        found = locate(x, axis=only, keepdims=keepdims)
        return ops.reshaped(found, [1] * a.ndim) if keepdims and axis is None else found

    extreme.__doc__ = f"The {word} element along `axis`. Each one that ties gets the gradient."
    position.__doc__ = f"Where along `axis` the first {word} element is, as int64."
    numpy_op(f"_npi_arg{name}", public=f"arg{name}", signature="a axis out keepdims")(position)
    names = f"_np_{name}", f"_npi_{name}"
    return numpy_op(*names, public=f"{name} a{name}", signature=_EXTREME)(extreme)


max_ = _define_extreme("max", "largest", ops.max_, ops.maximum, ops.argmax)
min_ = _define_extreme("min", "smallest", ops.min_, ops.minimum, ops.argmin)


@numpy_op(signature="a axis out keepdims")
def ptp(a: Tensor, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """The largest element minus the smallest."""
    axes = normalize_axes(axis, a.ndim)
    return ops.max_(a, axes=axes, keepdims=keepdims) - ops.min_(a, axes=axes, keepdims=keepdims)


@numpy_op()
def count_nonzero(a: Tensor, *, axis: Axes | None = None, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return sum_.function(as_bool(a), axis=axis, keepdims=keepdims)


@numpy_op("_np_any", "_npi_any", public="any sometrue", signature="a axis out keepdims where")
def any_(
    a: Tensor, where: Indices | None = None, *, axis: Axes | None = None, keepdims: bool = False
) -> Tensor:
    """Is any element along `axis` true?"""
    return sum_.function(as_bool(a), where, axis=axis, keepdims=keepdims) > 0


@numpy_op("_np_all", "_npi_all", public="all alltrue", signature="a axis out keepdims where")
def all_(
    a: Tensor, where: Indices | None = None, *, axis: Axes | None = None, keepdims: bool = False
) -> Tensor:
    """Is every element along `axis` true?"""
    return sum_.function(ops.logical_not(a), where, axis=axis, keepdims=keepdims) < 1


@numpy_op("_np_cumsum", "_npi_cumsum")
def cumsum(a: Tensor, *, axis: int | None = None, dtype: DType | None = None) -> Tensor:
    """Running totals along `axis`, or through the flattened array."""
    a, axis = along(widened(a, dtype), axis)
    return ops.cumsum(a, axis=axis)


@numpy_op()
def cumprod(a: Tensor, *, axis: int | None = None, dtype: DType | None = None) -> Tensor:
    """Running products along `axis`, or through the flattened array."""
    a, axis = along(widened(a, dtype), axis)
    size, reach, dtype, a = a.shape[axis], 1, a.dtype, ops.upcast(a)
    while reach < size:  # each round doubles how far back the products reach, and never divides
        later = ops.narrow(a, axis, reach, size - reach) * ops.narrow(a, axis, 0, size - reach)
        a, reach = ops.concat(ops.narrow(a, axis, 0, reach), later, axis=axis), 2 * reach
    return ops.astype(a, dtype)


@numpy_op(
    signature="a axis weights returned out keepdims",
    outputs=lambda attrs: numbered(1 + attrs["returned"]),
)
def average(
    a: Tensor,
    weights: Tensor | None = None,
    *,
    axis: Axes | None = None,
    returned: bool = False,
    keepdims: bool = False,
    weighted: bool | None = None,
) -> Any:
    """The weighted mean. With `returned`, the sum of the weights too."""
    a, axes = as_float(a), normalize_axes(axis, a.ndim)
    a, weights = promote(a, ops.full_like(a, 1) if weights is None else weights)
    if weights.shape != a.shape:
        if len(axes) != 1 or weights.shape != (a.shape[axes[0]],):
            raise ShapeError(f"weights {weights.shape} must match {a.shape}, or its one axis")
        lined_up = ops.reshaped(weights, (weights.size, *[1] * (a.ndim - axes[0] - 1)))
        weights = ops.broadcasted(lined_up, a.shape)
    total = ops.sum_(ops.upcast(weights), axes=axes, keepdims=keepdims)
    weighted_sum = ops.sum_(ops.upcast(a) * ops.upcast(weights), axes=axes, keepdims=keepdims)
    result = ops.astype(weighted_sum / total, a.dtype)
    return (result, ops.astype(total, a.dtype)) if returned else result


@numpy_op()
def nan_to_num(
    x: Tensor,
    *,
    copy: bool = True,
    nan: Number = 0.0,
    posinf: Number | None = None,
    neginf: Number | None = None,
) -> Tensor:
    """Replace NaN, and replace the infinities: by default with the dtype's extreme numbers."""
    if not copy:
        raise ArgumentError("the result is always a copy", hint="Write x[:] = nan_to_num(x).")
    if x.dtype.kind != "f":
        return x
    largest = float(np.finfo(x.dtype).max)
    y = replaced(equals(x, math.inf), largest if posinf is None else posinf, x)
    y = replaced(equals(x, -math.inf), -largest if neginf is None else neginf, y)
    return replaced(is_nan(x), nan, y)


@operator("_npi_nan_extreme")
def nan_extreme(
    a: Tensor, *, largest: bool, axis: Axes | None = None, keepdims: bool = False
) -> Tensor:
    """The largest or the smallest element that is not NaN, if there is one."""
    extreme = (max_ if largest else min_).function
    if a.dtype.kind != "f":
        return extreme(a, axis=axis, keepdims=keepdims)
    losing = replaced(is_nan(a), -math.inf if largest else math.inf, a)
    has_none = all_.function(is_nan(a), axis=axis, keepdims=keepdims)
    return replaced(has_none, math.nan, extreme(losing, axis=axis, keepdims=keepdims))
