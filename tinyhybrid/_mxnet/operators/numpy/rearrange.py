"""Reversing, repeating, padding, and the parts of a matrix."""

from __future__ import annotations

import ast
from typing import Any, Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, BoundsError, ShapeError
from ...._core.ops.checks import normalize_axes, normalize_axis
from ...._core.ops.factor import diagonal_numbers
from ...._core.spec import INT64
from ...._core.tensor import Tensor
from ..attrs import Axes, Bounds, DType, Shape
from ..indexing import fitted
from ..legacy import shape as legacy
from ..legacy.lookup import diagonal_of
from ..registry import operator
from ..rules import along, flat, picked
from .define import numpy_op
from .order import median
from .reduce import max_, mean, min_, sum_
from .shape import moveaxis, swapaxes, with_axes


@numpy_op()
def flip(m: Tensor, *, axis: Axes | None = None) -> Tensor:
    """Reverse the order along the given axes, or along all."""
    return legacy.reverse.function(m, axis=axis)


@numpy_op()
def flipud(m: Tensor) -> Tensor:
    """Reverse the order of the rows."""
    return flip.function(m, axis=0)


@numpy_op()
def fliplr(m: Tensor) -> Tensor:
    """Reverse the order of the columns."""
    return flip.function(m, axis=1)


@numpy_op()
def rot90(m: Tensor, *, k: int = 1, axes: Shape = (0, 1)) -> Tensor:
    """Turn by `k` right angles, from the first of `axes` towards the second."""
    if len(normalize_axes(axes, m.ndim)) != 2:
        raise ArgumentError(f"a plane has two axes, not {axes}")
    for _ in range(k % 4):
        m = swapaxes.function(flip.function(m, axis=axes[1]), dim1=axes[0], dim2=axes[1])
    return m


@numpy_op("_np_roll", "_npi_roll")
def roll(a: Tensor, *, shift: Shape, axis: Shape | None = None) -> Tensor:
    """Shift along `axis`, or through the flattened array. What falls off the end comes round."""
    x, axes = (flat(a), (0,)) if axis is None else (a, axis)
    if len(shift) != len(axes) and 1 not in (len(shift), len(axes)):
        raise ArgumentError(f"the shifts {shift} and the axes {axes} differ in length")
    for by, each in np.broadcast(shift, axes):
        each = normalize_axis(int(each), x.ndim)
        size = x.shape[each]
        tail = int(by) % max(size, 1)
        parts = ops.narrow(x, each, size - tail, tail), ops.narrow(x, each, 0, size - tail)
        x = ops.concat(*parts, axis=each)
    return ops.reshaped(x, a.shape)


@numpy_op()
def tile(A: Tensor, *, reps: Shape) -> Tensor:
    """Repeat the whole array, `reps[i]` times along each of the last axes."""
    return legacy.tile.function(A, reps=reps)


@numpy_op("_npi_repeat", "_npi_repeats")
def repeat(a: Tensor, *, repeats: Axes, axis: int | None = None) -> Tensor:
    """Repeat each slice along `axis`, or each element: all equally often, or each by its count."""
    a, axis = along(a, axis)
    size = a.shape[axis]
    counts = (repeats,) if isinstance(repeats, int) else repeats
    if len(counts) not in (1, size) or min(counts, default=0) < 0:
        raise ArgumentError(f"repeats must be one count, or {size} of them, not {repeats}")
    if len(counts) != 1:
        return picked(a, np.repeat(np.arange(size), np.array(counts, INT64)), axis)
    return legacy.repeat.function(a, repeats=counts[0], axis=axis)


@numpy_op()
def resize(a: Tensor, *, new_shape: Shape) -> Tensor:
    """Fill another shape with the elements of `a`, starting over when they run out."""
    ops.checks.valid_shape(new_shape)
    if a.size == 0:
        return ops.full(shape=new_shape, value=0, dtype=a.dtype)
    return picked(flat(a), np.resize(np.arange(a.size), new_shape), 0)


def _positions(size: int, obj: Axes | None, span: Bounds | None) -> Any:
    return np.arange(size)[slice(*span)] if span else np.array(obj, INT64)


@operator("_np_delete")
def delete(
    arr: Tensor, *, obj: Axes | None = None, span: Bounds | None = None, axis: int | None = None
) -> Tensor:
    """Leave out the slices at the positions `obj`, or those in `slice(*span)`."""
    arr, axis = along(arr, axis)
    size = arr.shape[axis]
    gone = ops.wrap_index.function(_positions(size, obj, span).ravel(), size=size)
    return picked(arr, np.delete(np.arange(size), gone), axis)


@operator("_np_insert")
def insert(
    arr: Tensor,
    values: Tensor,
    *,
    obj: Axes | None = None,
    span: Bounds | None = None,
    axis: int | None = None,
) -> Tensor:
    """Put `values` before the slices at the positions `obj`, or those in `slice(*span)`."""
    arr, axis = along(arr, axis)
    size, values = arr.shape[axis], with_axes(ops.astype(values, arr.dtype), arr.ndim)
    places = _positions(size, obj, span)
    if np.any(np.abs(places) > size):
        raise BoundsError(f"cannot insert at {obj} in an axis of size {size}")
    values = ops.move_axis(values, 0, axis) if places.ndim == 0 else values
    count = values.shape[axis] if places.size == 1 else places.size
    values = fitted(values, (*arr.shape[:axis], count, *arr.shape[axis + 1 :]))
    order = np.insert(np.arange(size), places.ravel(), size + np.arange(count))
    return picked(ops.concat(arr, values, axis=axis), order, axis)


def _pairs(name: str, value: Any, ndim: int) -> list[Any]:
    """A before and an after for each axis."""
    try:
        value = ast.literal_eval(value) if isinstance(value, str) else value
        if np.asarray(value).dtype.kind in ("iu" if name == "pad_width" else "iufb"):
            return np.broadcast_to(value, (ndim, 2)).tolist()
    except (ValueError, SyntaxError):
        pass
    raise ArgumentError(f"{name} must be a number, a pair, or {ndim} pairs, not {value!r}")


_STATISTICS = {"maximum": max_, "minimum": min_, "mean": mean, "median": median}


@numpy_op(signature="array pad_width mode * constant_values reflect_type")
def pad(
    array: Tensor,
    *,
    pad_width: Any,
    mode: Literal[
        "constant", "edge", "reflect", "symmetric", "wrap", "maximum", "minimum", "mean", "median"
    ] = "constant",
    constant_values: Any = 0,
    reflect_type: Literal["even"] = "even",
    constant_value: float | None = None,
) -> Tensor:
    """Add a border, as wide as `pad_width` says before and after each axis.

    `mode` fills it with `constant_values`, with the array's own elements ("edge", "reflect",
    "symmetric", "wrap"), or with each line's "maximum", "minimum", "mean" or "median".
    """
    x, fill = array, constant_values if constant_value is None else constant_value  # 1.x's name
    if fill != 0 and mode != "constant":
        raise ArgumentError(f"mode {mode!r} has no use for constant_values")
    widths, fills = _pairs("pad_width", pad_width, x.ndim), _pairs("constant_values", fill, x.ndim)
    for axis, (width, numbers) in enumerate(zip(widths, fills, strict=True)):
        if min(width) < 0 or (any(width) and mode != "constant" and not x.shape[axis]):
            raise ArgumentError(f"cannot pad axis {axis} of {array.shape} by {tuple(width)}")
        if not any(width):
            continue
        if mode == "constant":
            sides = [ops.scalar_like(x, number) for number in numbers]
        elif mode in _STATISTICS:
            side = _STATISTICS[mode].function(x, axis=axis, keepdims=True)
            sides = [side if side.dtype == x.dtype else ops.astype(ops.rint(side), x.dtype)] * 2
        else:
            x = picked(x, np.pad(np.arange(x.shape[axis]), width, mode), axis)
            continue
        shapes = [(*x.shape[:axis], size, *x.shape[axis + 1 :]) for size in width]
        before, after = map(ops.broadcasted, sides, shapes)
        x = ops.concat(before, x, after, axis=axis)
    return x


def _numbered(m: Tensor) -> Tensor:
    if m.ndim == 0:
        raise ShapeError("an array with no axes has no triangles")
    return diagonal_numbers(*(m.shape * 2)[-2:])


@numpy_op()
def tril(m: Tensor, *, k: int = 0) -> Tensor:
    """With zeros above diagonal `k`."""
    return ops.keep(_numbered(m) <= k, m)


@numpy_op()
def triu(m: Tensor, *, k: int = 0) -> Tensor:
    """With zeros below diagonal `k`."""
    return ops.keep(_numbered(m) >= k, m)


@numpy_op("_np_diagonal", "_npi_diagonal")
def diagonal(a: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
    """The elements `a[i, i + offset]`. They become the last axis."""
    return diagonal_of(moveaxis.function(a, source=(axis1, axis2), destination=(-2, -1)), offset)


@numpy_op("_np_trace", "_npi_trace")
def trace(
    a: Tensor, *, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: DType | None = None
) -> Tensor:
    """The sum of a diagonal."""
    line = diagonal.function(a, offset=offset, axis1=axis1, axis2=axis2)
    return sum_.function(line, axis=-1, dtype=dtype)


@numpy_op("_np_diagflat", "_npi_diagflat")
def diagflat(v: Tensor, *, k: int = 0) -> Tensor:
    """The square matrix with the elements of `v` on diagonal `k`."""
    size = v.size + abs(k)
    start = (k if k > 0 else -k * size) if v.size else 0
    spread = ops.unslice(flat(v), starts=(start,), steps=(size + 1,), shape=(size * size,))
    return ops.reshape(spread, shape=(size, size))


@numpy_op("_np_diag", "_npi_diag")
def diag(v: Tensor, *, k: int = 0) -> Tensor:
    """Diagonal `k` of a matrix; or, for a vector, the matrix with that diagonal."""
    if v.ndim not in (1, 2):
        raise ShapeError(f"needs a vector or a matrix, not the shape {v.shape}")
    return diagflat.function(v, k=k) if v.ndim == 1 else diagonal.function(v, offset=k)
