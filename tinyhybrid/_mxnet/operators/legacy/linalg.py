"""`mx.nd.linalg`, named after BLAS and LAPACK. Matrices are the last two axes of a batch."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.ops import factor
from ...._core.tensor import Tensor
from ..registry import Operator, operator
from ..rules import at_least_1d, numbered
from .lookup import diagonal_of, with_diagonal


def _linalg(outputs: int = 1) -> Callable[[Callable[..., Any]], Operator]:
    def define(function: Callable[..., Any]) -> Operator:
        name = f"linalg_{function.__name__}"
        names = numbered(outputs) if outputs > 1 else ("output",)
        return operator(f"_{name}", name, outputs=names)(function)

    return define


def _scaled(x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else x * factor


def _square(A: Tensor) -> Tensor:
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise ShapeError(f"needs square matrices, not the shape {A.shape}")
    return A


def _triangle(A: Tensor, lower: bool = True, transpose: bool = False) -> Tensor:
    diagonals = factor.diagonal_numbers(*_square(A).shape[-2:])
    part = ops.keep(diagonals <= 0 if lower else diagonals >= 0, A)
    return factor.transposed(part) if transpose else part


@_linalg()
def gemm2(
    A: Tensor,
    B: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    axis: int = -2,
) -> Tensor:
    """`alpha * A @ B`, with either one transposed. `axis` is that of the rows."""
    a, b = (ops.move_axis(x, ops.checks.normalize_axis(axis, x.ndim), -2) for x in (A, B))
    product = ops.matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    return ops.move_axis(_scaled(product, alpha), -2, axis)


@_linalg()
def gemm(
    A: Tensor,
    B: Tensor,
    C: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    alpha: float = 1,
    beta: float = 1,
    axis: int = -2,
) -> Tensor:
    """`alpha * A @ B + beta * C`, with `A` or `B` transposed. `axis` is that of the rows."""
    product = gemm2(A, B, transpose_a=transpose_a, transpose_b=transpose_b, alpha=alpha, axis=axis)
    ops.checks.has_shape("C", C.spec, product.shape)
    return product + _scaled(C, beta)


@_linalg()
def syrk(A: Tensor, *, transpose: bool = False, alpha: float = 1) -> Tensor:
    """`alpha * A @ A.T`, or with `transpose`, `alpha * A.T @ A`."""
    return gemm2(A, A, transpose_a=transpose, transpose_b=not transpose, alpha=alpha)


@_linalg()
def trmm(
    A: Tensor,
    B: Tensor,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> Tensor:
    """`alpha * A @ B` for a triangular `A`, which may be transposed or on the right."""
    triangle = _triangle(A, lower, transpose)
    return _scaled(ops.matmul(B, triangle) if rightside else ops.matmul(triangle, B), alpha)


@_linalg()
def trsm(
    A: Tensor,
    B: Tensor,
    *,
    transpose: bool = False,
    rightside: bool = False,
    lower: bool = True,
    alpha: float = 1,
) -> Tensor:
    """Solve `A @ X = alpha * B` for a triangular `A`, which may be transposed or on the right."""
    triangle = _triangle(A, lower, transpose != rightside)
    if rightside:
        return factor.transposed(factor.solve(triangle, factor.transposed(_scaled(B, alpha))))
    return factor.solve(triangle, _scaled(B, alpha))


@_linalg()
def potrf(A: Tensor, *, lower: bool = True) -> Tensor:
    """The Cholesky factor of a symmetric positive-definite matrix: `L @ L.T` is `A`."""
    return factor.cholesky(A) if lower else factor.transposed(factor.cholesky(A))


@_linalg()
def potri(A: Tensor, *, lower: bool = True) -> Tensor:
    """The inverse of the matrix whose Cholesky factor is `A`."""
    return syrk(factor.inv(_triangle(A, lower)), transpose=lower)


@_linalg(outputs=2)
def gelqf(A: Tensor) -> tuple[Tensor, Tensor]:
    """Orthonormal rows `Q` and a lower triangle `L`, such that `L @ Q` is `A`."""
    if A.ndim < 2 or A.shape[-2] > A.shape[-1]:
        raise ShapeError(f"needs matrices no taller than wide, not the shape {A.shape}")
    q, r = factor.qr(factor.transposed(A))
    return factor.transposed(q), factor.transposed(r)


@_linalg(outputs=2)
def syevd(A: Tensor) -> tuple[Tensor, Tensor]:
    """The eigenvectors of a symmetric matrix, as rows, and its eigenvalues, rising.

    Each vector's sign makes its largest entry positive.
    """
    values, vectors = factor.eigh(A)
    rows, last = factor.transposed(vectors), A.ndim - 1
    largest = ops.argmax(ops.absolute(rows), axis=last, keepdims=True)
    return rows * ops.sign(ops.take_along(rows, largest, axis=last)), values


@_linalg()
def inverse(A: Tensor) -> Tensor:
    """The inverse of each matrix."""
    return factor.inv(A)


@_linalg()
def det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    return at_least_1d(factor.det(A))


@_linalg(outputs=2)
def slogdet(A: Tensor) -> tuple[Tensor, ...]:
    """The sign of the determinant, and the logarithm of its size."""
    return tuple(map(at_least_1d, factor.slogdet(A)))


@_linalg()
def sumlogdiag(A: Tensor) -> Tensor:
    """The sum of the logarithms of the diagonal."""
    return at_least_1d(ops.sum_(ops.log(diagonal_of(_square(A), 0)), axes=(A.ndim - 2,)))


@_linalg()
def extractdiag(A: Tensor, *, offset: int = 0) -> Tensor:
    """The diagonal that is `offset` places above the main one."""
    return diagonal_of(_square(A), offset)


@_linalg()
def makediag(A: Tensor, *, offset: int = 0) -> Tensor:
    """Square matrices with the last axis of `A` on a diagonal: the reverse of `extractdiag`."""
    return with_diagonal(A, offset)


def _triangle_places(side: int, offset: int, lower: bool) -> Tensor:
    """Flat positions. An offset other than 0 decides the side."""
    rows, columns = np.tril_indices(side, -abs(offset))
    if offset > 0 or (offset == 0 and not lower):
        rows, columns = columns, rows
    return ops.literal((rows * side + columns).astype(np.int64))


@_linalg()
def extracttrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """A lower triangle row by row, or an upper one by columns, from the diagonal `offset`."""
    *batch, side, _ = _square(A).shape
    lines = ops.reshape(A, shape=(*batch, side * side))
    return ops.take(lines, _triangle_places(side, offset, lower), axis=len(batch))


@_linalg()
def maketrian(A: Tensor, *, offset: int = 0, lower: bool = True) -> Tensor:
    """Square matrices with the last axis of `A` as a triangle: the reverse of `extracttrian`."""
    *batch, count = A.shape
    rows = math.isqrt(2 * count)
    if rows * (rows + 1) != 2 * count:
        raise ShapeError(f"{count} entries do not make a triangle")
    side = rows + abs(offset)
    places = _triangle_places(side, offset, lower)
    lines = ops.scatter_add(A, places, axis=len(batch), size=side * side)
    return ops.reshape(lines, shape=(*batch, side, side))
