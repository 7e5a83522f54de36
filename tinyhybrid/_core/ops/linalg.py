"""The matrix product."""

from __future__ import annotations

from ..errors import ShapeError
from ..op import Grads, primitive
from ..spec import Spec
from ..tensor import Tensor
from . import checks
from .source import Array, widened


@primitive
def matmul(a: Array, b: Array, *, transpose_a: bool = False, transpose_b: bool = False) -> Array:
    """Multiply (m, k) by (k, n) matrices. Any leading axes are a batch, equal on both sides."""
    a, b = widened(a), widened(b)
    return (a.swapaxes(-1, -2) if transpose_a else a) @ (b.swapaxes(-1, -2) if transpose_b else b)


@matmul.infer
def _(a: Spec, b: Spec, *, transpose_a: bool, transpose_b: bool) -> Spec:
    checks.same_dtype(a, b)
    if min(a.ndim, b.ndim) < 2 or a.shape[:-2] != b.shape[:-2]:
        raise ShapeError(f"{a.shape} and {b.shape} are not matrices, or equal batches of them")
    m, k = a.shape[:-3:-1] if transpose_a else a.shape[-2:]
    rows, n = b.shape[:-3:-1] if transpose_b else b.shape[-2:]
    if k != rows:
        raise ShapeError(f"cannot multiply {a.shape} by {b.shape}: {k} columns but {rows} rows")
    return a.with_shape(*a.shape[:-2], m, n)


@matmul.grad
def _(
    dy: Tensor, y: Tensor, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool
) -> Grads:
    """`da = dy @ b.T` and `db = a.T @ dy`, transposed again for an operand that was."""

    def of_a() -> Tensor:
        if transpose_a:
            return matmul(b, dy, transpose_a=transpose_b, transpose_b=True)
        return matmul(dy, b, transpose_b=not transpose_b)

    def of_b() -> Tensor:
        if transpose_b:
            return matmul(dy, a, transpose_a=True, transpose_b=transpose_a)
        return matmul(a, dy, transpose_a=not transpose_a)

    return of_a, of_b
