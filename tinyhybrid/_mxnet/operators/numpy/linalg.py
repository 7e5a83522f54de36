"""`mx.np.linalg`. The matrices are in the last two axes, and any others are a batch."""

from __future__ import annotations

import math
from collections import namedtuple
from typing import Any, Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.checks import broadcast_shapes, normalize_axes
from ...._core.ops.factor import complement, diagonal_numbers, mirrored, transposed
from ...._core.spec import FLOAT16, INT64
from ...._core.tensor import Tensor
from ..attrs import Axes, Number
from ..legacy.reductions import euclidean_length
from ..registry import operator
from ..rules import as_float, flat, numbered
from .arithmetic import as_bool, equals, promote, replaced
from .creation import eye
from .define import numpy_op
from .shape import moveaxis

SlogdetResult = namedtuple("SlogdetResult", "sign logabsdet")
EighResult = namedtuple("EighResult", "eigenvalues eigenvectors")
QRResult = namedtuple("QRResult", "Q R")
SVDResult = namedtuple("SVDResult", "U S Vh")


def _matrix(a: Tensor, square: bool = False) -> Tensor:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        kind = "a square matrix" if square else "a matrix"
        raise ShapeError(f"needs {kind}, or a batch of them, not the shape {a.shape}")
    return as_float(a)


def _from_triangle(a: Tensor, lower: bool) -> Tensor:
    """Only one triangle is read, but the gradient is symmetric, as a step from `a` should be."""
    a = _matrix(a, square=True)
    return a + ops.stop_gradient(mirrored(a if lower else transposed(a)) - a)


@numpy_op(public="linalg.inv")
def inv(a: Tensor) -> Tensor:
    """The inverse of a matrix."""
    return ops.inv(as_float(a))


@numpy_op(public="linalg.det")
def det(a: Tensor) -> Tensor:
    """The determinant."""
    return ops.det(as_float(a))


@numpy_op(public="linalg.slogdet", outputs=SlogdetResult._fields, returns=SlogdetResult)
def slogdet(a: Tensor) -> Any:
    """The sign of the determinant, and the logarithm of its size."""
    return ops.slogdet(as_float(a))


@numpy_op(public="linalg.solve")
def solve(a: Tensor, b: Tensor) -> Tensor:
    """The `x` for which `a @ x` is `b`, a vector or a matrix."""
    a, b = promote(_matrix(a, square=True), b)
    columns = b if b.ndim > 1 else ops.reshape(b, shape=(b.size, 1))
    batch = broadcast_shapes(a.shape[:-2], columns.shape[:-2])
    x = ops.solve(*[ops.broadcasted(each, batch + each.shape[-2:]) for each in (a, columns)])
    return x if b.ndim > 1 else ops.reshape(x, shape=x.shape[:-1])


@numpy_op(public="linalg.cholesky")
def cholesky(a: Tensor, *, upper: bool = False, lower: bool = True) -> Tensor:
    """The lower triangle `L` with `L @ L.T` equal to the positive definite `a`, or else `L.T`."""
    lower = lower and not upper
    factor = ops.cholesky(_from_triangle(a, lower))
    return factor if lower else transposed(factor)


@numpy_op(public="linalg.eigh", outputs=EighResult._fields, returns=EighResult)
def eigh(a: Tensor, *, UPLO: Literal["L", "U"] = "L") -> Any:
    """The eigenvalues of a symmetric matrix, rising, and its eigenvectors as columns."""
    return ops.eigh(_from_triangle(a, UPLO == "L"))


@numpy_op(public="linalg.eigvalsh")
def eigvalsh(a: Tensor, *, UPLO: Literal["L", "U"] = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix, rising."""
    return eigh.function(a, UPLO=UPLO)[0]


def _completed(columns: Tensor) -> Tensor:
    if columns.shape[-1] == columns.shape[-2]:
        return columns
    return ops.concat(columns, complement(columns), axis=columns.ndim - 1)


@numpy_op(
    public="linalg.qr",
    returns=QRResult,
    outputs=lambda attrs: ["r"] if attrs["mode"] == "r" else ["q", "r"],
)
def qr(a: Tensor, *, mode: Literal["reduced", "complete", "r"] = "reduced") -> Any:
    """Orthonormal columns `q` and an upper triangle `r`, with `q @ r` equal to `a`."""
    a = _matrix(a)
    m, n = a.shape[-2:]
    q, r = ops.qr(ops.narrow(a, a.ndim - 1, 0, min(m, n)))
    if m < n:
        r = ops.keep(diagonal_numbers(m, n) >= 0, ops.matmul(q, a, transpose_a=True))
    elif mode == "complete":
        q, r = (
            _completed(q),
            ops.unslice(r, starts=(0,) * a.ndim, steps=(1,) * a.ndim, shape=a.shape),
        )
    return r if mode == "r" else (q, r)


@numpy_op(
    public="linalg.svd",
    returns=SVDResult,
    outputs=lambda attrs: numbered(3 if attrs["compute_uv"] else 1),
)
def svd(a: Tensor, *, full_matrices: bool = False, compute_uv: bool = True) -> Any:
    """`u`, the falling singular values `s`, and `vt`, with `u * s @ vt` equal to `a`.

    As in MXNet, and unlike NumPy, `u` and `vt` are made square only if `full_matrices` asks.
    """
    u, s, vt = ops.svd(as_float(a))
    if not compute_uv:
        return s
    return (
        (_completed(u), s, transposed(_completed(transposed(vt)))) if full_matrices else (u, s, vt)
    )


@numpy_op(public="linalg.svdvals")
def svdvals(x: Tensor) -> Tensor:
    """The singular values, falling."""
    return ops.svd(as_float(x))[1]


def _cutoff(a: Tensor, rcond: float | None) -> float:
    """By default, what rounding alone could make of a singular value of zero."""
    if rcond is not None and rcond >= 0:
        return rcond
    return float(np.finfo(a.dtype).eps) * (max(a.shape[-2:]) if rcond is None else 1)


@numpy_op("_npi_pinv_scalar_rcond", public="linalg.pinv")
def pinv(a: Tensor, *, rcond: float | None = None, hermitian: bool = False) -> Tensor:
    """The pseudo-inverse. Singular values below `rcond` times the largest count as zero."""
    a = _from_triangle(a, lower=True) if hermitian else _matrix(a)
    return ops.pinv(a, rcond=_cutoff(a, rcond))


def _count_above(s: Tensor, threshold: Any) -> Tensor:
    return ops.sum_(ops.astype(s > threshold, INT64), axes=(s.ndim - 1,))


@numpy_op(public="linalg.matrix_rank")
def matrix_rank(A: Tensor, *, tol: float | None = None, hermitian: bool = False) -> Tensor:
    """How many singular values are above `tol`; by default, above rounding error."""
    a = as_float(A if A.ndim > 1 else ops.reshape(A, shape=(1, A.size)))
    s = ops.svd(_from_triangle(a, lower=True) if hermitian else a)[1]
    return _count_above(
        s, ops.narrow(s, s.ndim - 1, 0, 1) * _cutoff(a, None) if tol is None else tol
    )


@numpy_op(public="linalg.lstsq", outputs=["x", "residuals", "rank", "s"])
def lstsq(a: Tensor, b: Tensor, *, rcond: float | None = None) -> Any:
    """The shortest `x` that brings `a @ x` nearest to `b`.

    Also the squared distances (none, unless `a` is tall and of full rank), the rank of `a`, and
    its singular values.
    """
    if a.ndim != 2 or b.ndim not in (1, 2) or a.shape[0] != b.shape[0]:
        raise ShapeError(f"{a.shape} and {b.shape} must be a matrix and as many rows of targets")
    a, b = promote(as_float(a), b)
    columns = ops.reshaped(b, (b.shape[0], math.prod(b.shape[1:])))
    x, s = ops.matmul(ops.pinv(a, rcond=_cutoff(a, rcond)), columns), ops.svd(a)[1]
    rank = _count_above(s, ops.narrow(s, 0, 0, 1) * _cutoff(a, rcond))
    errors = ops.matmul(a, x) - columns
    squares = ops.sum_(errors * errors, axes=(0,))
    is_reported = rank >= (a.shape[1] if a.shape[0] > a.shape[1] else a.shape[1] + 1)
    residuals = ops.take(squares, ops.nonzero(ops.broadcasted(is_reported, squares.shape)))
    return ops.reshaped(x, a.shape[1:] + b.shape[1:]), residuals, rank, s


@numpy_op(public="linalg.matrix_power")
def matrix_power(a: Tensor, *, n: int) -> Tensor:
    """`a @ a @ ...`, `n` times. A negative `n` uses the inverse."""
    as_floats = _matrix(a, square=True)
    if n < 0:
        a, n = ops.inv(as_floats), -n
    result = ops.broadcasted(eye.function(N=a.shape[-1], dtype=a.dtype), a.shape)
    for digit in f"{n:b}":
        result = ops.matmul(result, result)
        result = ops.matmul(result, a) if digit == "1" else result
    return result


def _vector_norm(x: Tensor, ord: Number, axes: tuple[int, ...]) -> Tensor:
    if x.dtype == FLOAT16:
        return ops.astype(_vector_norm(ops.upcast(x), ord, axes), FLOAT16)
    if ord == 2:
        return euclidean_length(x, axes, keepdims=False)
    if ord == 0:
        return ops.sum_(ops.astype(as_bool(x), x.dtype), axes=axes)
    if math.isinf(ord):
        return (ops.max_ if ord > 0 else ops.min_)(ops.absolute(x), axes=axes)
    if ord == 1:
        return ops.sum_(ops.absolute(x), axes=axes)
    scale = ops.magnitude(x, axes) if ord > 0 else 1 / ops.magnitude(1 / x, axes)
    total = ops.sum_(ops.absolute(x / scale) ** ord, axes=axes, keepdims=True)
    root = replaced(equals(total, 0), 0, replaced(equals(total, 0), 1, total) ** (1 / ord))
    return ops.reshaped(root * scale, ops.reduced_shape(x.shape, axes, keepdims=False))


def _matrix_norm(x: Tensor, ord: Any) -> Tensor:
    rows, columns = x.ndim - 2, x.ndim - 1
    if ord in (None, "fro"):
        return _vector_norm(x, 2, (rows, columns))
    if ord == "nuc":
        return ops.sum_(ops.svd(x)[1], axes=(rows,))
    if ord not in (1, -1, 2, -2, math.inf, -math.inf):
        raise ArgumentError(f"a matrix has no norm of order {ord!r}")
    summed = rows if abs(ord) == 1 else columns
    sizes = ops.svd(x)[1] if abs(ord) == 2 else ops.sum_(ops.absolute(x), axes=(summed,))
    return (ops.max_ if ord > 0 else ops.min_)(sizes, axes=(rows,))


def _order(ord: Any) -> Any:
    """In a file, an order is text."""
    try:
        return ord if ord in (None, "fro", "nuc") else None if ord == "None" else float(ord)
    except (TypeError, ValueError):
        raise ArgumentError(f"ord must be a number, 'fro' or 'nuc', not {ord!r}") from None


@numpy_op(public="linalg.norm", signature="x ord axis keepdims")
def norm(
    x: Tensor, *, ord: Any = None, axis: Axes | None = None, keepdims: bool = False, flag: int = -1
) -> Tensor:
    """The length of vectors (one `axis`) or of matrices (two); by default, the Euclidean one."""
    ord = _order(ord) if flag == -1 else {2: "nuc"}.get(flag)  # MXNet's files name some by a flag
    x, axes = as_float(x), normalize_axes(axis, x.ndim)
    if ord is None and axis is None:
        result = _vector_norm(flat(x), 2, (0,))
    elif len(axes) == 1 and not isinstance(ord, str):
        result = _vector_norm(x, 2 if ord is None else ord, axes)
    elif len(axes) == 2:
        result = _matrix_norm(moveaxis.function(x, source=axis or axes, destination=(-2, -1)), ord)
    else:
        raise ArgumentError(f"there is no norm of order {ord!r} over {len(axes)} axes")
    return ops.reshaped(result, ops.reduced_shape(x.shape, axes, keepdims))


@operator("_npi_vector_norm")
def vector_norm(
    x: Tensor, *, ord: float = 2, axis: Axes | None = None, keepdims: bool = False
) -> Tensor:
    """The norm of the vectors that the given axes, or all of them, make together."""
    axes = normalize_axes(axis, x.ndim)
    return ops.reshaped(
        _vector_norm(as_float(x), ord, axes), ops.reduced_shape(x.shape, axes, keepdims)
    )


@numpy_op(public="linalg.cond")
def cond(x: Tensor, *, p: Any = None) -> Tensor:
    """The condition number in the norm `p`: by default, that of the singular values."""
    x, p = _matrix(x), _order(p)
    if p in (None, 2, -2):
        return _matrix_norm(x, p or 2) / _matrix_norm(x, -(p or 2))
    return _matrix_norm(x, p) * _matrix_norm(ops.inv(x), p)


@numpy_op(public="linalg.tensorinv")
def tensorinv(a: Tensor, *, ind: int = 2) -> Tensor:
    """The inverse of `a`, seen as a matrix whose rows are its first `ind` axes."""
    rows, columns = a.shape[:ind], a.shape[ind:]
    inverse = inv.function(ops.reshaped(a, (math.prod(rows), math.prod(columns))))
    return ops.reshaped(inverse, columns + rows)
