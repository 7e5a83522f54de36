"""Sorting, and what is built on it: searching, quantiles, sets and histograms."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, DTypeError, ShapeError
from ...._core.op import Attrs
from ...._core.ops import integer
from ...._core.ops.checks import normalize_axes
from ...._core.spec import BOOL, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import Axes, Floats, Number
from ..registry import operator
from ..rules import along, as_float, flat, is_nan, numbered
from .arithmetic import equals, promote, replaced
from .creation import linspace, parameters
from .define import Indices, numpy_op
from .reduce import all_, any_, widened


def _vector(name: str, x: Tensor) -> Tensor:
    if x.ndim != 1:
        raise ShapeError(f"{name} must be a vector, not of shape {x.shape}")
    return x


@numpy_op("_np_argsort", signature="a axis kind order * stable descending")
def argsort(
    a: Tensor,
    *,
    axis: int | None = -1,
    kind: Literal["quicksort", "mergesort", "heapsort", "stable"] | None = None,
    order: Literal[None,] = None,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """The positions that would sort each line. Whatever the `kind`, ties keep their order."""
    a, axis = along(a, axis)
    return ops.argsort(a, axis=axis, descending=descending)


@numpy_op("_np_sort", signature="a axis kind order * stable descending")
def sort(
    a: Tensor,
    *,
    axis: int | None = -1,
    kind: Literal["quicksort", "mergesort", "heapsort", "stable"] | None = None,
    order: Literal[None,] = None,
    stable: bool | None = None,
    descending: bool = False,
) -> Tensor:
    """A copy with each line along `axis` in rising order, and NaN last."""
    a, axis = along(a, axis)
    return ops.take_along(a, ops.argsort(a, axis=axis, descending=descending), axis=axis)


@numpy_op()
def argpartition(a: Tensor, *, kth: Axes, axis: int | None = -1) -> Tensor:
    """Positions that put the `kth` element in its sorted place, with the smaller ones before."""
    a, axis = along(a, axis)
    ops.wrap_index.function(np.atleast_1d(kth), size=a.shape[axis])
    return ops.argsort(a, axis=axis)


@numpy_op()
def partition(a: Tensor, *, kth: Axes, axis: int | None = -1) -> Tensor:
    """A copy with the `kth` element in its sorted place, and the smaller ones before it."""
    a, axis = along(a, axis)
    return ops.take_along(a, argpartition.function(a, kth=kth, axis=axis), axis=axis)


def _unsorted(values: Tensor, order: Tensor) -> Tensor:
    """Undo `take(..., order)`."""
    return ops.scatter_add(values, order, size=order.size)


@numpy_op(signature="a v side sorter")
def searchsorted(
    a: Tensor, v: Tensor, sorter: Indices | None = None, *, side: Literal["left", "right"] = "left"
) -> Tensor:
    """Where each element of `v` would go in the sorted vector `a`: before its equals, or after."""
    a = _vector("a", a if sorter is None else ops.take(a, ops.astype(sorter, INT64)))
    a, sought = promote(a, flat(v))
    # Sort both together, and count the elements of `a` that come before each one of `v`.
    order = ops.argsort(ops.concat(*(sought, a) if side == "left" else (a, sought), axis=0), axis=0)
    is_from_a = order >= v.size if side == "left" else order < a.size
    counts = _unsorted(ops.cumsum(ops.astype(is_from_a, INT64), axis=0), order)
    return ops.reshaped(ops.narrow(counts, 0, 0 if side == "left" else a.size, v.size), v.shape)


@numpy_op()
def digitize(x: Tensor, bins: Tensor, *, right: bool = False) -> Tensor:
    """The number of the bin that each element is in. The edges `bins` may rise or fall."""
    edges = sort.function(_vector("bins", bins))
    rising, falling = (all_.function(ops.equal(edges, e)) for e in (bins, ops.flip(bins, 0)))
    edges = integer.checked(edges, rising | falling, message="bins must rise or fall throughout")
    found = searchsorted.function(edges, x, side="left" if right else "right")
    return ops.where(rising, found, bins.size - found)


@numpy_op()
def isin(
    element: Tensor, test_elements: Tensor, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """Is each element among `test_elements`?"""
    known = sort.function(test_elements, axis=None)
    first, last = (searchsorted.function(known, element, side=side) for side in ("left", "right"))
    found = (first < last) & ops.equal(element, element)
    return ops.logical_not(found) if invert else found


def _unique_outputs(attrs: Attrs) -> list[str]:
    return numbered(1 + attrs["return_index"] + attrs["return_inverse"] + attrs["return_counts"])


@numpy_op(outputs=_unique_outputs)
def unique(
    ar: Tensor,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    equal_nan: bool = True,
) -> list[Tensor]:
    """The distinct elements, or slices along `axis`, in order.

    It can also give where each first occurs, which of them each original is, and their counts.
    """
    x, along_axis = along(ar, axis)
    rows = ops.move_axis(ops.stop_gradient(x), along_axis, 0)
    count, width = rows.shape[0], math.prod(rows.shape[1:])
    rows, order = ops.reshaped(rows, (count, width)), ops.iota(size=count)
    for column in reversed(range(width)):  # stable sorts, the most significant key last
        keys = ops.take(flat(ops.narrow(rows, 1, column, 1)), order)
        order = ops.take(order, ops.argsort(keys, axis=0))
    ordered = ops.take(rows, order)
    previous = ops.take(ordered, ops.iota(size=count) - 1)
    differs = ops.not_equal(ordered, previous)
    if equal_nan and x.ndim == 1:
        differs = differs & ops.logical_not(is_nan(ordered) & is_nan(previous))
    is_new = any_.function(differs, axis=1) | (ops.iota(size=count) < 1)
    firsts = ops.take(order, ops.nonzero(is_new))
    groups = ops.cumsum(ops.astype(is_new, INT64), axis=0) - 1
    results = [ops.take(x, firsts, axis=along_axis), *[firsts] * return_index]
    if return_inverse:
        results.append(
            ops.reshaped(_unsorted(groups, order), ar.shape if axis is None else [count])
        )
    if return_counts:
        results.append(integer.tally(groups))
    return results


@numpy_op(signature="x weights minlength")
def bincount(
    x: Indices, weights: Tensor | None = None, *, minlength: int = 0, has_weights: bool = False
) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in `x`; or the sum of its weights."""
    if x.dtype.kind == "f" and x.size:
        raise DTypeError(f"needs integers, not {x.dtype}", hint="Convert with .astype('int64').")
    ops.checks.valid_shape((minlength,))
    x = ops.astype(_vector("x", x), INT64)
    size = max(integer.tally(x).size, minlength)
    return ops.scatter_add(
        ops.full_like(x, 1) if weights is None else widened(weights), x, size=size
    )


@numpy_op(
    "_np_histogram",
    signature="a bins range density weights",
    flexible="bins weights",
    optional="weights",
    outputs=["hist", "bin_edges"],
)
def histogram(
    a: Tensor,
    *arrays: Tensor,
    bins: int | None = 10,
    range: Floats | None = None,
    density: bool = False,
    weights: Number | None = 1,
) -> Any:
    """How many elements are in each bin, and the edges. The last bin includes its upper edge.

    `bins` gives the edges, or how many equal bins to make of `range`.
    """
    values = flat(as_float(a))
    edges = _vector("bins", arrays[0]) if bins is None else _equal_bins(values, bins, range)
    count = edges.size - 1
    lower, upper = ops.narrow(edges, 0, 0, count), ops.narrow(edges, 0, 1, count)
    edges = integer.checked(edges, lower <= upper, message="the edges must be numbers that rise")
    slots = searchsorted.function(edges, values, side="right")
    slots = replaced(ops.equal(*promote(values, ops.narrow(edges, 0, count, 1))), count, slots)
    shares = parameters((), INT64, weights)[0] if weights is not None else widened(arrays[-1])
    totals = ops.scatter_add(flat(ops.broadcasted(shares, a.shape)), slots, size=count + 2)
    totals = ops.narrow(totals, 0, 1, count)  # the first and last slots are outside
    if density:
        totals, widths = promote(as_float(totals), upper - lower)
        totals = totals / widths / ops.sum_(totals, axes=(0,))
    return totals, edges


def _equal_bins(values: Tensor, bins: int, limits: Floats | None) -> Tensor:
    if bins < 1 or (limits is not None and len(limits) != 2):
        raise ArgumentError(f"cannot make {bins} bins of the range {limits}")
    if limits is None and values.size:
        low, high = (ops.stop_gradient(f(values, axes=(0,))) for f in (ops.min_, ops.max_))
    else:
        low, high = parameters((), FLOAT64, *limits or (0, 1))
    margin = ops.astype(ops.equal(low, high), low.dtype) * 0.5
    ends = low - margin, high + margin
    return linspace.function(*ends, start=None, stop=None, num=bins + 1, dtype=values.dtype)


@numpy_op(signature="x xp fp left right")
def interp(
    x: Tensor, xp: Tensor, fp: Tensor, *, left: float | None = None, right: float | None = None
) -> Tensor:
    """Read off at `x` the straight lines between the points `(xp, fp)`. `xp` must rise."""
    x, xp, fp = map(as_float, promote(x, _vector("xp", xp), _vector("fp", fp)))
    if xp.shape != fp.shape or not xp.size:
        raise ShapeError(f"xp {xp.shape} and fp {fp.shape} must be equally long, and not empty")
    above = searchsorted.function(xp, x, side="right")
    ends = ops.relu(above - 1), ops.minimum(above, ops.scalar_like(above, xp.size - 1))
    (x0, x1), (y0, y1) = ([ops.take(each, end) for end in ends] for each in (xp, fp))
    is_outside = ops.equal(*ends)
    y = y0 + (y1 - y0) * replaced(is_outside, 0, x - x0) / replaced(is_outside, 1, x1 - x0)
    y = y if left is None else replaced(x < x0, left, y)
    y = y if right is None else replaced(x > x1, right, y)
    return ops.where(is_nan(x), x, y)


def _quantiles(a: Tensor, q: Tensor, axis: Axes | None, method: str, keepdims: bool) -> Tensor:
    """`q` is float64, and in [0, 1]."""
    a, axes = as_float(a), normalize_axes(axis, a.ndim)
    others = [each for each in range(a.ndim) if each not in axes]
    count = math.prod(a.shape[each] for each in axes)
    shape = q.shape + ops.reduced_shape(a.shape, axes, keepdims)
    if count == 0:
        return ops.full(shape=shape, value=math.nan, dtype=a.dtype)
    lines = ops.reshaped(ops.transpose(a, axes=(*axes, *others)), (count, a.size // count))
    lines, place = sort.function(lines, axis=0), flat(q) * (count - 1)
    rounding = {"lower": ops.floor, "higher": ops.ceil, "nearest": ops.rint}
    if method == "midpoint":
        place = (ops.floor(place) + ops.ceil(place)) / 2
    elif method in rounding:
        place = rounding[method](place)
    below = ops.floor(place)
    low, high = (ops.take(lines, ops.astype(each, INT64)) for each in (below, ops.ceil(place)))
    share = ops.reshaped(ops.astype(place - below, a.dtype), (q.size, 1))
    last = ops.narrow(lines, 0, count - 1, 1)  # NaN, if the line has one
    between = ops.where(equals(share, 0), low, low * (1 - share) + high * share)
    return ops.reshaped(ops.where(is_nan(last), last, between), shape)


def _define_quantile(name: str, whole: int) -> None:
    def quantile(
        a: Tensor,
        *arrays: Tensor,
        q_scalar: Number | None = None,
        axis: Axes | None = None,
        overwrite_input: bool | None = False,
        interpolation: Literal["linear", "lower", "higher", "midpoint", "nearest"] = "linear",
        keepdims: bool = False,
    ) -> Tensor:
        q = parameters(arrays, FLOAT64, q_scalar)[0]
        q = integer.checked(q, (q >= 0) & (q <= whole), message=f"q must be from 0 to {whole}")
        return _quantiles(a, q / whole, axis, interpolation, keepdims)

    quantile.__doc__ = f"The value that a share `q`, from 0 to {whole}, of the elements is below."
    signature = "a q:q_scalar axis out overwrite_input method:interpolation keepdims"
    numpy_op(f"_npi_{name}", public=name, signature=signature, flexible="q_scalar")(quantile)


_define_quantile("quantile", 1)
_define_quantile("percentile", 100)


@numpy_op(signature="a axis out overwrite_input keepdims")
def median(
    a: Tensor, *, axis: Axes | None = None, overwrite_input: bool = False, keepdims: bool = False
) -> Tensor:
    """The middle value along `axis`, or the mean of the two in the middle."""
    return _quantiles(a, ops.full(shape=(), value=0.5, dtype=FLOAT64), axis, "linear", keepdims)


@operator("_npx_constraint_check")
def constraint_check(data: Tensor, *, msg: str = "a constraint is violated") -> Tensor:
    """True, or an error that says `msg` if any element is false."""
    return integer.checked(ops.full(shape=(), value=True, dtype=BOOL), data, message=msg)
