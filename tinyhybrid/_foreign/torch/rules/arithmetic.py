"""Element by element, and products of matrices."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.ops import integer, special
from ...._core.spec import BOOL, DType
from ...._core.tensor import Tensor
from ...._mxnet.operators.numpy import einsum as summation
from ...._mxnet.operators.numpy import products
from ...._mxnet.operators.rules import is_equal, is_nonzero
from ..table import RULES, rule
from .common import Operand, as_float, promoted, where

_OF_FLOATS: dict[str, Callable[[Tensor], Tensor]] = {
    **{name: getattr(ops, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "erf")},
    **{name: getattr(ops, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{f}{h}": getattr(ops, f"arc{f}{h}") for f in ("sin", "cos", "tan") for h in ("", "h")},
    "sigmoid": ops.sigmoid,
    "lgamma": special.gammaln,
    "erfinv": special.erfinv,
    "log2": lambda x: ops.log(x) / math.log(2),
    "log10": lambda x: ops.log(x) / math.log(10),
    "exp2": lambda x: 2**x,
    "rsqrt": lambda x: 1 / ops.sqrt(x),
    "reciprocal": lambda x: 1 / x,
}
_ROUNDINGS = {"floor": ops.floor, "ceil": ops.ceil, "trunc": ops.trunc, "round": ops.rint}
_OF_ANY: dict[str, Callable[[Tensor], Tensor]] = {
    "abs": ops.absolute,
    "neg": ops.negative,
    "sign": ops.sign,
    "sgn": ops.sign,
    "square": lambda x: x * x,
    "isnan": lambda x: ops.not_equal(x, x),
    "isinf": lambda x: is_equal(ops.absolute(as_float(x)), math.inf),
    "isfinite": lambda x: ops.absolute(as_float(x)) < math.inf,
    "logical_not": lambda x: ops.logical_not(is_nonzero(x)),
    "bitwise_not": lambda x: ops.logical_not(x) if x.dtype == BOOL else -x - 1,
}


def _extreme(choose: Callable[..., Tensor]) -> Callable[[Tensor, Tensor], Tensor]:
    """At a tie each side gets half of the gradient."""

    def extreme(a: Tensor, b: Tensor) -> Tensor:
        if a.dtype.kind != "f":
            return choose(a, b)
        return ops.where(ops.equal(a, b), a * 0.5 + b * 0.5, choose(a, b))

    return extreme


def _bitwise(logical: Callable[..., Tensor], other: Callable[..., Tensor]) -> Any:
    return lambda a, b: (logical if a.dtype == BOOL else other)(a, b)


_OF_TWO: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mul": ops.multiply,
    "floor_divide": ops.floor_divide,
    "remainder": ops.remainder,
    "maximum": _extreme(ops.maximum),
    "minimum": _extreme(ops.minimum),
    "eq": ops.equal,
    "ne": ops.not_equal,
    "lt": ops.less,
    "le": ops.less_equal,
    "gt": lambda a, b: a > b,
    "ge": lambda a, b: a >= b,
    "atan2": lambda a, b: ops.arctan2(as_float(a), as_float(b)),
    "logical_and": lambda a, b: is_nonzero(a) & is_nonzero(b),
    "logical_or": lambda a, b: is_nonzero(a) | is_nonzero(b),
    "logical_xor": lambda a, b: ops.not_equal(is_nonzero(a), is_nonzero(b)),
    "bitwise_and": _bitwise(ops.logical_and, integer.bitwise_and),
    "bitwise_or": _bitwise(ops.logical_or, integer.bitwise_or),
    "bitwise_xor": _bitwise(ops.not_equal, integer.bitwise_xor),
}


def _of_float(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x: function(as_float(x))


def _rounding(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _of_any(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x: function(x)  # a rule's argument must be called `x`


def _of_two(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x, other: function(*promoted(x, other))


RULES.update({name: _of_float(each) for name, each in _OF_FLOATS.items()})
RULES.update({name: _rounding(each) for name, each in _ROUNDINGS.items()})
RULES.update({name: _of_any(each) for name, each in _OF_ANY.items()})
RULES.update({name: _of_two(each) for name, each in _OF_TWO.items()})


@rule()
def add(x: Operand, other: Operand, alpha: float) -> Tensor:
    a, b = promoted(x, other)
    return a + (b if alpha == 1 else b * alpha)


@rule()
def sub(x: Operand, other: Operand, alpha: float) -> Tensor:
    a, b = promoted(x, other)
    return a - (b if alpha == 1 else b * alpha)


@rule()
def rsub(x: Operand, other: Operand, alpha: float) -> Tensor:
    return sub(other, x, alpha)


@rule()
def div(x: Operand, other: Operand, rounding_mode: str | None = None) -> Tensor:
    a, b = promoted(x, other, floating=rounding_mode is None)
    if rounding_mode != "trunc":
        return ops.floor_divide(a, b) if rounding_mode else a / b
    if a.dtype.kind == "f":
        return ops.trunc(a / b)
    return ops.floor_divide(ops.absolute(a), ops.absolute(b)) * ops.sign(a) * ops.sign(b)


@rule()
def fmod(x: Operand, other: Operand) -> Tensor:
    a, b = promoted(x, other)
    return a - b * div(a, b, "trunc")


@rule()
def pow_(x: Operand, exponent: Operand) -> Tensor:
    return ops.power(*promoted(x, exponent))


@rule()
def lerp(x: Tensor, end: Tensor, weight: Operand) -> Tensor:
    return x + (end - x) * weight


@rule()
def addcmul(x: Tensor, tensor1: Tensor, tensor2: Tensor, value: float) -> Tensor:
    return x + tensor1 * tensor2 * value


@rule("clamp", "clamp_min", "clamp_max")
def clamp(x: Tensor, min: Operand | None = None, max: Operand | None = None) -> Tensor:
    """The gradient passes at the bounds themselves."""
    for bound, choose in ((min, ops.maximum), (max, ops.minimum)):
        x = x if bound is None else choose(*promoted(x, bound))
    return x


@rule("where")
def choose(condition: Tensor, x: Operand, other: Operand) -> Tensor:
    return where(is_nonzero(condition), x, other)


@rule()
def masked_fill(x: Tensor, mask: Tensor, value: Operand) -> Tensor:
    return ops.astype(where(mask, value, x), x.dtype)


@rule("to", "_to_copy", "type_as")
def to(x: Tensor, other: Tensor | None = None, dtype: DType | None = None) -> Tensor:
    dtype = other.dtype if other is not None else x.dtype if dtype is None else dtype
    return is_nonzero(x) if dtype == BOOL else ops.astype(x, dtype)


# Products


@rule("matmul", "dot", "vdot", "mv")
def matmul(x: Tensor, other: Any = None, tensor: Any = None, vec: Any = None) -> Tensor:
    right = next(each for each in (other, tensor, vec) if each is not None)
    ops.checks.same_dtype(x.spec, right.spec)
    if not x.ndim or not right.ndim or x.shape[-1] != right.shape[-min(right.ndim, 2)]:
        raise ShapeError(f"cannot multiply {x.shape} by {right.shape}")
    return products.matmul.function(x, right)


@rule("mm", "bmm")
def mm(x: Tensor, mat2: Tensor) -> Tensor:
    return ops.matmul(x, mat2)


@rule()
def addmm(mat1: Tensor, mat2: Tensor, x: Tensor, beta: float, alpha: float) -> Tensor:
    product = ops.matmul(mat1, mat2)
    product = product if alpha == 1 else product * alpha
    return add(product, x, beta) if beta else product


@rule()
def baddbmm(batch1: Tensor, batch2: Tensor, x: Tensor, beta: float, alpha: float) -> Tensor:
    return addmm(batch1, batch2, x, beta, alpha)


@rule()
def einsum(tensors: list[Tensor], equation: str) -> Tensor:
    return summation.einsum.function(*tensors, subscripts=equation)
