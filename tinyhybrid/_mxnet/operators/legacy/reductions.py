"""Reductions and scans. Reducing every axis leaves the shape (1,)."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.spec import FLOAT32, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import Axes, DType, Shape
from ..registry import Operator, operator
from ..rules import along, as_float, at_least_1d, choose, is_nonzero, largest_exact, numbered

Reduction = Callable[..., Tensor]


def _axes(data: Tensor, axis: Axes | None, exclude: bool = False) -> Shape:
    """No axis at all means every axis, with or without `exclude`."""
    if axis is None or axis == ():
        return tuple(range(data.ndim))
    named = ops.checks.normalize_axes(axis, data.ndim)
    return tuple(each for each in range(data.ndim) if each not in named) if exclude else named


def roomy(x: Tensor) -> Tensor:
    """Booleans and short integers as int64, since their totals outgrow them."""
    return x if x.dtype.kind == "f" or x.dtype.itemsize >= 4 else ops.astype(x, INT64)


def _in_floats(x: Tensor) -> tuple[Tensor, DType]:
    """The numbers to work on, and the dtype of a result that has a fraction."""
    x = as_float(x)
    return ops.upcast(x), x.dtype


def _sum(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    return ops.sum_(roomy(x), axes=axes, keepdims=keepdims)


def _prod(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    return ops.prod(roomy(x), axes=axes, keepdims=keepdims)


def _mean(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    x, dtype = _in_floats(x)
    return ops.astype(ops.mean(x, axes, keepdims), dtype)


def _skipping_nan(reduce: Reduction, neutral: int) -> Reduction:
    def reduction(x: Tensor, **how: Any) -> Tensor:
        return reduce(choose(ops.equal(x, x), x, neutral) if x.dtype.kind == "f" else x, **how)

    return reduction


def _define(names: str, reduce: Reduction, words: str) -> None:
    def reduction(
        data: Tensor, *, axis: Axes | None = None, keepdims: bool = False, exclude: bool = False
    ) -> Tensor:
        axes = _axes(data, axis, exclude)
        return at_least_1d(reduce(data, axes=axes, keepdims=keepdims) if axes else data)

    reduction.__doc__ = f"""{words} along `axis`, or with `exclude` along all the other axes.

    By default every axis is reduced. With `keepdims`, reduced axes stay, with size 1.
    """
    name, *aliases = names.split()
    Operator(name, reduction, aliases)


_define("sum sum_axis", _sum, "The sum")
_define("mean", _mean, "The mean")
_define("prod", _prod, "The product")
_define("max max_axis", ops.max_, "The largest element")
_define("min min_axis", ops.min_, "The smallest element")
_define("nansum", _skipping_nan(_sum, 0), "The sum of all but the NaNs")
_define("nanprod", _skipping_nan(_prod, 1), "The product of all but the NaNs")
_define("_square_sum", lambda x, **how: _sum(roomy(x) * roomy(x), **how), "The sum of squares")


def _define_search(name: str, search: Reduction, words: str) -> None:
    def position(data: Tensor, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
        line, line_axis = along(data, axis)
        found = search(line, axis=line_axis, keepdims=keepdims)
        if axis is None and keepdims:
            found = ops.reshaped(found, (1,) * data.ndim)
        # As in MXNet it has the dtype of the data, unless that is too small for a position.
        last = line.shape[line_axis] - 1
        dtype = next(each for each in (data.dtype, FLOAT32, FLOAT64) if last <= largest_exact(each))
        return at_least_1d(ops.astype(found, dtype))

    position.__doc__ = f"The position of the first {words} element along `axis`, or among all."
    Operator(name, position)


_define_search("argmax", ops.argmax, "largest")
_define_search("argmin", ops.argmin, "smallest")


@operator("argmax_channel")
def argmax_channel(data: Tensor) -> Tensor:
    """`argmax` along axis 1."""
    return ops.astype(ops.argmax(data, axis=1), data.dtype)


def euclidean_length(x: Tensor, axes: Shape, keepdims: bool) -> Tensor:
    """Scaled, so that squares neither overflow nor vanish. Its slope at the origin is 0."""
    if x.size == 0:
        return ops.sum_(x, axes=axes, keepdims=keepdims)
    scale = ops.exact_scale(x, axes)
    scaled = x / scale
    squares = ops.sum_(scaled * scaled, axes=axes, keepdims=keepdims)
    scale = ops.reshaped(scale, squares.shape)
    moved = is_nonzero(squares)
    return ops.keep(moved, scale * ops.sqrt(choose(moved, squares, 1)))


@operator("norm")
def norm(
    data: Tensor,
    *,
    ord: int = 2,
    axis: Axes | None = None,
    out_dtype: DType | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The Euclidean length along `axis`, or with `ord=1` the sum of absolute values."""
    if ord not in (1, 2):
        raise ArgumentError(f"ord must be 1 or 2, not {ord}")
    axes, (x, dtype) = _axes(data, axis), _in_floats(data)
    dtype = dtype if out_dtype is None else out_dtype
    result = (
        euclidean_length(x, axes, keepdims) if ord == 2 else _sum(ops.absolute(x), axes, keepdims)
    )
    return at_least_1d(ops.astype(result, dtype))


@operator("moments", outputs=numbered(2))
def moments(
    data: Tensor, *, axes: Axes | None = None, keepdims: bool = False
) -> tuple[Tensor, Tensor]:
    """The mean and the (biased) variance along `axes`."""
    over = _axes(data, axes)
    x, dtype = _in_floats(data)
    scale, average = ops.exact_scale(x, over), partial(ops.mean, axes=over, keepdims=True)
    count = math.prod(x.shape[axis] for axis in over)
    var = ops.mean_square(ops.deviations(x, scale, average), scale, over, count)
    mean = average(x / scale) * scale
    shape = ops.reduced_shape(x.shape, over, keepdims) or (1,)
    mean, var = (ops.astype(ops.reshaped(each, shape), dtype) for each in (mean, var))
    return mean, var


@operator("cumsum")
def cumsum(a: Tensor, *, axis: int | None = None, dtype: DType | None = None) -> Tensor:
    """Running totals along `axis`, or of the flattened array."""
    a, axis = along(roomy(a) if dtype is None else ops.astype(a, dtype), axis)
    return ops.cumsum(a, axis=axis)
