"""Weights that are stored in fewer bits than they are used in.

A *code* is an int8, or a uint16 that holds a bfloat16: the upper half of a float32.
"""

from __future__ import annotations

import numpy as np

from ..errors import DTypeError, ShapeError
from ..op import Grads, primitive
from ..spec import FLOAT32, Spec
from ..tensor import Tensor
from . import checks
from .linalg import matmul
from .source import Array

BFLOAT16_BITS, INT8 = np.dtype("uint16"), np.dtype("int8")


@primitive
def widen(codes: Array) -> Array:
    """The float32 that each code stands for."""
    if codes.dtype == INT8:
        return codes.astype(FLOAT32)
    return np.asarray(np.left_shift(codes, 16, dtype=np.uint32)).view(FLOAT32)


@widen.infer
def _(codes: Spec) -> Spec:
    if codes.dtype not in (BFLOAT16_BITS, INT8):
        raise DTypeError(f"codes are int8, or the bits of bfloat16 as uint16, not {codes.dtype}")
    return codes.with_dtype(FLOAT32)


@primitive
def matmul_narrow(a: Array, codes: Array, *, transpose_b: bool = False) -> Array:
    """`a @ widen(codes)` of two matrices. A kernel widens each piece as it comes to it."""
    return matmul.function(a, widen.function(codes), transpose_b=transpose_b)


@matmul_narrow.infer
def _(a: Spec, codes: Spec, *, transpose_b: bool) -> Spec:
    b = widen.spec_rule(codes)
    checks.same_dtype(a, b)
    if a.ndim != 2:
        raise ShapeError(f"{a.shape} is not a matrix")
    return matmul.spec_rule(a, b, transpose_a=False, transpose_b=transpose_b)


@matmul_narrow.grad
def _(dy: Tensor, y: Tensor, a: Tensor, codes: Tensor, *, transpose_b: bool) -> Grads:
    return lambda: matmul_narrow(dy, codes, transpose_b=not transpose_b), None


@matmul_narrow.expand
def _(a: Tensor, codes: Tensor, *, transpose_b: bool) -> Tensor:
    return matmul(a, widen(codes), transpose_b=transpose_b)
