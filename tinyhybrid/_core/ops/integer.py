"""Primitives on whole numbers and truth values, which have no gradient and no kernels."""

from __future__ import annotations

import numpy as np

from ..errors import ArgumentError, DTypeError
from ..op import Grads, Primitive, primitive
from ..spec import INT64, UNKNOWN, Spec
from ..tensor import Tensor
from . import checks
from .source import Array


def _of_integers(name: str, kinds: str) -> Primitive:
    op = Primitive(name, getattr(np, name))

    @op.infer
    def _(a: Spec, b: Spec) -> Spec:
        checks.same_dtype(a, b)
        if a.dtype.kind not in kinds:
            raise DTypeError(f"needs integers, not {a.dtype}", hint="Convert with .astype(...).")
        return a.with_shape(*checks.broadcast_shapes(a.shape, b.shape))

    return op


bitwise_and = _of_integers("bitwise_and", "iub")
bitwise_or = _of_integers("bitwise_or", "iub")
bitwise_xor = _of_integers("bitwise_xor", "iub")
left_shift = _of_integers("left_shift", "iu")
right_shift = _of_integers("right_shift", "iu")
gcd = _of_integers("gcd", "iu")
lcm = _of_integers("lcm", "iu")


@primitive
def tally(x: Array) -> Array:
    """How often each of 0, 1, 2, ... occurs. Only the data can tell where that ends."""
    if x.min(initial=0) < 0:
        raise ArgumentError(f"cannot count the negative number {x.min()}")
    return np.bincount(x.ravel()).astype(INT64)


@tally.infer
def _(x: Spec) -> Spec:
    checks.index_dtype(x)
    return UNKNOWN


@primitive
def checked(x: Array, condition: Array, *, message: str) -> Array:
    """`x`, provided that the condition holds everywhere. This is how a graph checks values."""
    if not condition.all():
        raise ArgumentError(message)
    return x


@checked.grad
def _(dy: Tensor, y: Tensor, x: Tensor, condition: Tensor, *, message: str) -> Grads:
    return lambda: dy, None
