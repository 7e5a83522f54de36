"""Differences, sums and products of neighbouring elements, and covariance."""

from __future__ import annotations

from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.checks import normalize_axis
from ...._core.ops.factor import transposed
from ...._core.spec import BOOL, FLOAT32
from ...._core.tensor import Tensor
from ..attrs import DType, Floats
from ..rules import as_float, clamp
from .arithmetic import beside, promote
from .define import numpy_op
from .shape import with_axes


def _neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """All but the last along `axis`, and all but the first."""
    count = max(x.shape[axis] - 1, 0)
    return ops.narrow(x, axis, 0, count), ops.narrow(x, axis, 1, count)


@numpy_op(signature="a n axis prepend append", flexible="prepend append", optional="prepend append")
def diff(
    a: Tensor,
    *arrays: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Floats | None = (),
    append: Floats | None = (),
) -> Tensor:
    """Each element minus the one before it, `n` times over, after adding any values at the ends."""
    if n < 0:
        raise ArgumentError(f"n cannot be negative, but it is {n}")
    axis, given, parts = normalize_axis(axis, a.ndim), iter(arrays), []
    for end in prepend, append:
        if end is None:
            parts.append([next(given)])
        else:
            parts.append(
                [beside(ops.scalar_like(a, 0), int(x) if x % 1 == 0 else x)[1] for x in end]
            )
    edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
    if n and (parts[0] or parts[1]):
        pieces = promote(*parts[0], a, *parts[1])
        a = ops.concat(*[x if x.ndim else ops.broadcasted(x, edge) for x in pieces], axis=axis)
    for _ in range(min(n, a.shape[axis])):
        earlier, later = _neighbours(a, axis)
        a = ops.not_equal(later, earlier) if a.dtype == BOOL else later - earlier
    return a


@numpy_op(public="trapezoid trapz", signature="y x dx axis")
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: float = 1.0, axis: int = -1) -> Tensor:
    """The area under straight lines between the values `y`, which are at `x` or `dx` apart."""
    y = as_float(y)
    if x is None:
        widths = ops.scalar_like(y, dx)
    else:
        x = x if x.ndim == 1 else ops.move_axis(x, normalize_axis(axis, x.ndim), -1)
        y, widths = promote(y, diff.function(x))
    left, right = _neighbours(ops.move_axis(y, normalize_axis(axis, y.ndim), -1), y.ndim - 1)
    areas = widths * (left + right) / 2
    return ops.sum_(areas, axes=(areas.ndim - 1,))


@numpy_op()
def convolve(a: Tensor, v: Tensor, *, mode: Literal["full", "same", "valid"] = "full") -> Tensor:
    """Slide one vector, reversed, along the other: over all overlaps, the middle, or whole ones."""
    a, v = sorted((with_axes(x, 1) for x in promote(a, v)), key=lambda x: -x.size)
    if a.ndim != 1 or v.ndim != 1 or not v.size:
        raise ShapeError(f"needs two vectors that are not empty, not {a.shape} and {v.shape}")
    # Row i holds v[i] * a. Reading the rows one place short shifts each one further to the right.
    length, products = a.size + v.size - 1, ops.reshaped(v, (v.size, 1)) * a
    rows = ops.unslice(products, starts=(0, 0), steps=(1, 1), shape=(v.size, length + 1))
    shifted = ops.narrow(ops.reshaped(rows, (rows.size,)), 0, 0, v.size * length)
    full = ops.sum_(ops.reshaped(shifted, (v.size, length)), axes=(0,))
    size = {"full": length, "same": a.size, "valid": a.size - v.size + 1}[mode]
    return ops.narrow(full, 0, (length - size) // 2, size)


@numpy_op()
def correlate(a: Tensor, v: Tensor, *, mode: Literal["full", "same", "valid"] = "valid") -> Tensor:
    """As `convolve`, without reversing."""
    a, v = with_axes(a, 1), with_axes(v, 1)
    if a.size < v.size:
        return ops.flip(convolve.function(v, ops.flip(a, 0), mode=mode), 0)
    return convolve.function(a, ops.flip(v, 0), mode=mode)


@numpy_op()
def polyval(p: Tensor, x: Tensor) -> Tensor:
    """The polynomial with coefficients `p`, the highest power's first, at `x`."""
    p, x = promote(with_axes(p, 1), x)
    y = ops.zeros_like(x)
    for power in range(p.shape[0]):
        y = y * x + ops.reshaped(ops.narrow(p, 0, power, 1), p.shape[1:])
    return y


def _variables(m: Tensor, y: Tensor | None, rowvar: bool) -> tuple[Tensor, Tensor, DType]:
    """A row for each variable, minus its mean and over a scale; that scale; and their dtype."""
    rows = []
    for x in promote(as_float(m), *[] if y is None else [y]):
        if x.ndim > 2:
            raise ShapeError(f"needs vectors or matrices, not the shape {x.shape}")
        rows.append(with_axes(x, 2) if rowvar or x.ndim < 2 else transposed(x))
    x = ops.upcast(ops.concat(*rows, axis=0))
    scale = ops.exact_scale(x, (1,))
    x = x / scale
    return x - ops.mean(x, (1,), keepdims=True), scale, rows[0].dtype


def _unwrapped(matrix: Tensor) -> Tensor:
    return ops.reshaped(matrix, ()) if matrix.size == 1 else matrix


@numpy_op(signature="m y rowvar bias ddof")
def cov(
    m: Tensor,
    y: Tensor | None = None,
    *,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
) -> Tensor:
    """The covariance of each pair of variables: the rows, or else the columns, of `m` and `y`."""
    x, scale, dtype = _variables(m, y, rowvar)
    freedom = max(x.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    products = ops.matmul(x, x, transpose_b=True) / freedom
    return _unwrapped(ops.astype(products * scale * transposed(scale), dtype))


@numpy_op(signature="x y rowvar")
def corrcoef(x: Tensor, y: Tensor | None = None, *, rowvar: bool = True) -> Tensor:
    """The correlation of each pair of variables, which are given as for `cov`."""
    rows, _, dtype = _variables(x, y, rowvar)
    rows = rows / ops.sqrt(ops.sum_(rows * rows, axes=(1,), keepdims=True))
    cosines = ops.matmul(rows, rows, transpose_b=True)
    return _unwrapped(ops.astype(clamp(cosines, -1, 1), dtype))


def _define_window(name: str) -> None:
    def window(*, M: int, dtype: DType = FLOAT32) -> Tensor:
        return ops.literal(getattr(np, name)(M).astype(dtype))

    window.__doc__ = f"The {name.title()} window of `M` points, for tapering a signal."
    numpy_op(f"_npi_{name}", public=name, signature="M dtype ctx")(window)


for _name in "hanning", "hamming", "blackman", "bartlett":
    _define_window(_name)
