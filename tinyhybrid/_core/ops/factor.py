"""Inverses, determinants and factorisations, computed by LAPACK through NumPy.

The matrices are in the last two axes, and any others are a batch. The gradients follow Giles,
"Collected matrix derivative results" (2008), and Seeger et al., "Auto-differentiating linear
algebra" (2017).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import Error, ShapeError
from ..op import Grads, primitive
from ..spec import FLOAT16, Spec
from ..tensor import Tensor
from . import checks
from .broadcast import sum_
from .constant import iota
from .elementwise import astype, equal, keep, not_equal, where
from .linalg import matmul
from .rearrange import move_axis
from .shape import reshaped
from .source import Array, scalar_like, zeros_like

Pair = tuple[Any, Any]


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix that is singular, or otherwise has no such factorisation."""


def _lapack(function: Callable[..., Any], *matrices: Array, **options: Any) -> Any:
    widened = [x.astype(np.float32) if x.dtype == FLOAT16 else x for x in matrices]
    try:
        result = function(*widened, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(str(error).lower()) from None
    return tuple(result) if isinstance(result, tuple) else result


def _matrix(x: Spec, **attrs: Any) -> Spec:
    checks.floating(x)
    if x.ndim < 2:
        raise ShapeError(f"needs a matrix, or a batch of them, not the shape {x.shape}")
    return x


def _square(x: Spec) -> Spec:
    if _matrix(x).shape[-1] != x.shape[-2]:
        raise ShapeError(f"needs a square matrix, or a batch of them, not the shape {x.shape}")
    return x


def transposed(x: Tensor) -> Tensor:
    return move_axis(x, x.ndim - 1, x.ndim - 2)


def diagonal_numbers(rows: int, columns: int) -> Tensor:
    """For each place in a matrix, which diagonal it is on: its column minus its row."""
    return iota(size=columns) - reshaped(iota(size=rows), (rows, 1))


def mirrored(x: Tensor) -> Tensor:
    """The symmetric matrix that has the lower triangle of `x`."""
    return where(diagonal_numbers(*x.shape[-2:]) <= 0, x, transposed(x))


def _symmetric_part(x: Tensor) -> Tensor:
    return (x + transposed(x)) * 0.5


def _as_row(x: Tensor) -> Tensor:
    return reshaped(x, (*x.shape[:-1], 1, x.shape[-1]))


def _diagonal_matrix(x: Tensor) -> Tensor:
    numbers = diagonal_numbers(x.shape[-1], x.shape[-1])
    return keep(equal(numbers, scalar_like(numbers, 0)), _as_row(x))


def _reciprocal_or_zero(x: Tensor) -> Tensor:
    usable = not_equal(x, scalar_like(x, 0))
    return astype(usable, x.dtype) / where(usable, x, scalar_like(x, 1))


def _inverse_gaps(values: Tensor) -> Tensor:
    """`1 / (values[j] - values[i])`, and zero where they are equal."""
    return _reciprocal_or_zero(_as_row(values) - transposed(_as_row(values)))


def _or_zeros(dys: tuple[Any, ...], ys: tuple[Tensor, ...]) -> list[Tensor]:
    return [zeros_like(y) if dy is None else dy for dy, y in zip(dys, ys, strict=True)]


@primitive
def inv(x: Array) -> Array:
    """The inverse of a matrix."""
    return _lapack(np.linalg.inv, x)


inv.infer(_square)


@inv.grad
def _(dy: Tensor, y: Tensor, x: Tensor) -> Grads:
    return [lambda: -matmul(matmul(y, dy, transpose_a=True), y, transpose_b=True)]


@primitive
def solve(a: Array, b: Array) -> Array:
    """The matrix `y` for which `a @ y` is the matrix `b`."""
    return _lapack(np.linalg.solve, a, b)


@solve.infer
def _(a: Spec, b: Spec) -> Spec:
    checks.same_dtype(a, b)
    if _square(a).shape[:-1] != b.shape[:-1]:
        raise ShapeError(f"the matrix {a.shape} and the right-hand side {b.shape} do not fit")
    return b


@solve.joint_grad
def _(wanted: Pair, dys: tuple[Tensor], ys: tuple[Tensor], inputs: Pair) -> Pair:
    db = solve(transposed(inputs[0]), dys[0])
    return -matmul(db, ys[0], transpose_b=True) if wanted[0] else None, db


@primitive
def det(x: Array) -> Array:
    """The determinant."""
    return _lapack(np.linalg.det, x)


det.infer(lambda x: x.with_shape(*_square(x).shape[:-2]))


@det.grad
def _(dy: Tensor, y: Tensor, x: Tensor) -> Grads:
    return [lambda: reshaped(dy, (*dy.shape, 1, 1)) * cofactors(x)]


@primitive
def cofactors(x: Array) -> Array:
    """`det(x) * inv(x).T`, found by way of the SVD so that `x` may be singular."""
    u, s, vt = _lapack(np.linalg.svd, x)
    others = np.where(np.eye(x.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
    return np.linalg.det(u @ vt)[..., None, None] * (u * others[..., None, :]) @ vt


cofactors.infer(_square)


@cofactors.grad
def _(dy: Tensor, y: Tensor, x: Tensor) -> Grads:
    def of_x() -> Tensor:
        inverse = transposed(inv(x))
        overlap = sum_(dy * y, axes=(x.ndim - 2, x.ndim - 1), keepdims=True)
        return overlap * inverse - matmul(matmul(inverse, dy, transpose_b=True), y)

    return [of_x]


@primitive
def slogdet(x: Array) -> Pair:
    """The sign of the determinant, and the logarithm of its size."""
    return _lapack(np.linalg.slogdet, x)


slogdet.infer(lambda x: (det.spec_rule(x),) * 2)


@slogdet.grad
def _(dy: Pair, y: Pair, x: Tensor) -> Grads:
    if dy[1] is None:
        return [None]
    return [lambda: reshaped(dy[1], (*dy[1].shape, 1, 1)) * transposed(inv(x))]


@primitive
def cholesky(x: Array) -> Array:
    """The lower triangular `y` for which `y @ y.T` is the symmetric part of `x`."""
    return _lapack(np.linalg.cholesky, x / 2 + x.swapaxes(-1, -2) / 2)


cholesky.infer(_square)


@cholesky.grad
def _(dy: Tensor, y: Tensor, x: Tensor) -> Grads:
    def of_x() -> Tensor:
        middle, upper = mirrored(matmul(y, dy, transpose_a=True)), transposed(y)
        return 0.5 * solve(upper, transposed(solve(upper, middle)))

    return [of_x]


@primitive
def eigh(x: Array) -> Pair:
    """The eigenvalues of the symmetric part of `x`, rising, and its eigenvectors as columns."""
    return _lapack(np.linalg.eigh, x / 2 + x.swapaxes(-1, -2) / 2)


eigh.infer(lambda x: (x.with_shape(*_square(x).shape[:-1]), x))


@eigh.grad
def _(dy: Pair, y: Pair, x: Tensor) -> Grads:
    def of_x() -> Tensor:
        (w, v), (dw, dv) = y, _or_zeros(dy, y)
        middle = _diagonal_matrix(dw) + _inverse_gaps(w) * matmul(v, dv, transpose_a=True)
        return _symmetric_part(matmul(matmul(v, middle), v, transpose_b=True))

    return [of_x]


@primitive
def qr(x: Array) -> Pair:
    """Orthonormal columns `q` and a square upper triangle `r`, for `x` no wider than tall."""
    return _lapack(np.linalg.qr, x)


def _tall(x: Spec) -> Spec:
    if _matrix(x).shape[-2] < x.shape[-1]:
        raise ShapeError(f"needs at least as many rows as columns, not the shape {x.shape}")
    return x


qr.infer(lambda x: (_tall(x), x.with_shape(*x.shape[:-2], x.shape[-1], x.shape[-1])))


@qr.grad
def _(dy: Pair, y: Pair, x: Tensor) -> Grads:
    def of_x() -> Tensor:
        (q, r), (dq, dr) = y, _or_zeros(dy, y)
        middle = mirrored(matmul(r, dr, transpose_b=True) - matmul(dq, q, transpose_a=True))
        return transposed(solve(r, transposed(dq + matmul(q, middle))))

    return [of_x]


@primitive
def complement(x: Array) -> Array:
    """Orthonormal columns for the directions that the columns of `x` leave out."""
    return _lapack(np.linalg.qr, x, mode="complete")[0][..., x.shape[-1] :]


complement.infer(lambda x: x.with_shape(*_tall(x).shape[:-1], x.shape[-2] - x.shape[-1]))


@complement.grad
def _(dy: Tensor, y: Tensor, x: Tensor) -> Grads:
    """The columns could also turn among themselves. That part is arbitrary, and is left out."""
    return [lambda: -matmul(matmul(y, dy, transpose_b=True), pinv(x), transpose_b=True)]


@primitive
def svd(x: Array) -> tuple[Array, Array, Array]:
    """`u`, falling `s` and `vt`, with `u * s @ vt` equal to `x`. `s` is as short as can be."""
    return _lapack(np.linalg.svd, x, full_matrices=False)


@svd.infer
def _(x: Spec) -> tuple[Spec, ...]:
    *batch, m, n = _matrix(x).shape
    k = min(m, n)
    return x.with_shape(*batch, m, k), x.with_shape(*batch, k), x.with_shape(*batch, k, n)


@svd.grad
def _(dy: tuple[Any, ...], y: tuple[Tensor, ...], x: Tensor) -> Grads:
    def of_x() -> Tensor:
        (u, s, vt), (du, ds, dvt) = y, _or_zeros(dy, y)
        if dy[0] is None and dy[2] is None:
            return matmul(u * _as_row(ds), vt)
        left, right = matmul(u, du, transpose_a=True), matmul(vt, dvt, transpose_b=True)
        row, inverse = _as_row(s), _as_row(_reciprocal_or_zero(s))
        turns = (left - transposed(left)) * row + transposed(row) * (right - transposed(right))
        within = matmul(u, _diagonal_matrix(ds) + _inverse_gaps(s * s) * turns)
        below = (du - matmul(u, left)) * inverse
        beside = transposed(inverse) * (dvt - matmul(right, vt, transpose_a=True))
        return matmul(within + below, vt) + matmul(u, beside)

    return [of_x]


@primitive
def pinv(x: Array, *, rcond: float = 1e-15) -> Array:
    """The pseudo-inverse. Singular values below `rcond` times the largest count as zero."""
    return _lapack(np.linalg.pinv, x, rcond=rcond)


pinv.infer(lambda x, rcond: x.with_shape(*_matrix(x).shape[:-2], x.shape[-1], x.shape[-2]))


@pinv.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, rcond: float) -> Grads:
    """As for `inv`, plus a term for each side on which `y` is not a true inverse."""

    def of_x() -> Tensor:
        yt, dyt = transposed(y), transposed(dy)
        columns, rows = matmul(matmul(dyt, y), yt), matmul(matmul(yt, y), dyt)
        columns, rows = columns - matmul(x, matmul(y, columns)), rows - matmul(matmul(rows, y), x)
        return columns + rows - matmul(matmul(yt, dy), yt)

    return [of_x]
