"""Products of vectors and matrices."""

from __future__ import annotations

import math
from typing import Literal

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.sparse import convert
from ...._core.state import state
from ...._core.tensor import Tensor
from ..registry import operator
from ..rules import at_least_1d, some


@operator("dot")
def dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: Literal["default", "row_sparse", "csr"] | None = None,
) -> Tensor:
    """Sum products over the last axis of `lhs` and the first axis of `rhs`.

    `transpose_a` uses the first axis of `lhs` instead, and `transpose_b` the last of `rhs`.
    """

    def as_matrix(x: Tensor, first: bool) -> tuple[Tensor, int, tuple[int, ...]]:
        shape = at_least_1d(x).shape
        inner, outer = (shape[0], shape[1:]) if first else (shape[-1], shape[:-1])
        sizes = (inner, math.prod(outer))
        return ops.reshaped(x, sizes if first else sizes[::-1]), inner, outer

    a, columns, left = as_matrix(lhs, first=transpose_a)
    b, rows, right = as_matrix(rhs, first=not transpose_b)
    if columns != rows:
        raise ShapeError(
            f"cannot multiply {lhs.shape} by {rhs.shape}: {columns} columns but {rows} rows"
        )
    product = ops.matmul(a, b, transpose_a=transpose_a, transpose_b=transpose_b)
    product = ops.reshaped(product, left + right or (1,))
    if forward_stype in (None, "default") or state.trace is not None:
        return product
    return convert(product, stype=forward_stype)


@operator("batch_dot", "_npx_batch_dot")
def batch_dot(
    lhs: Tensor,
    rhs: Tensor,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    forward_stype: Literal["default"] | None = None,
) -> Tensor:
    """Multiply matrices in pairs. They are the last two axes; the axes before must be equal."""
    return ops.matmul(lhs, rhs, transpose_a=transpose_a, transpose_b=transpose_b)


@operator("khatri_rao")
def khatri_rao(*args: Tensor) -> Tensor:
    """The Kronecker product of matrices, column by column."""
    result, *others = some(args)
    if any(each.ndim != 2 or each.shape[1] != result.shape[1] for each in args):
        raise ShapeError("needs matrices with equal numbers of columns")
    for other in others:
        rows, columns = result.shape
        pairs = ops.reshape(result, shape=(rows, 1, columns)) * other
        result = ops.reshape(pairs, shape=(rows * other.shape[0], columns))
    return result
