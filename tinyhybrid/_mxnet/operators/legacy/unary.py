"""Functions of one array, element by element. A function of floats makes float32 of integers."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.ops import special
from ...._core.spec import FLOAT32, FLOAT64
from ...._core.tensor import Tensor
from ..attrs import Number
from ..registry import Operator, operator
from ..rules import choose, clamp, is_equal, is_nonzero, some

Unary = Callable[[Tensor], Tensor]


def _cbrt(x: Tensor) -> Tensor:
    side = choose(x < 0, ops.scalar_like(x, -1), 1)  # not `sign`, whose 0 would hide the slope at 0
    return side * (side * x) ** (1 / 3)


def round_half_away(x: Tensor) -> Tensor:
    whole = ops.trunc(x)
    return ops.where(ops.absolute(ops.stop_gradient(x) - whole) >= 0.5, whole + ops.sign(x), whole)


def _rint(x: Tensor) -> Tensor:
    return ops.where(x - ops.floor(x) <= 0.5, ops.floor(x), ops.ceil(x))


#: Names, formula and description. These are exact for integers too.
_OF_NUMBERS: list[tuple[str, Unary, str]] = [
    ("abs", ops.absolute, "The absolute value"),
    ("sign", ops.sign, "The sign (-1, 0 or 1)"),
    ("square", lambda x: x * x, "The square"),
    ("relu _npx_relu", ops.relu, "The positive part, `max(x, 0)`,"),
    (
        "logical_not",
        lambda x: ops.astype(is_equal(x, 0), x.dtype),
        "The logical negation",
    ),
]
_OF_FLOATS: list[tuple[str, Unary, str]] = [
    ("sigmoid _npx_sigmoid", ops.sigmoid, "The logistic function, `1 / (1 + exp(-x))`,"),
    ("softsign", lambda x: x / (1 + ops.absolute(x)), "The function `x / (1 + abs(x))`"),
    ("reciprocal", lambda x: 1 / x, "The reciprocal"),
    ("sqrt", ops.sqrt, "The square root"),
    ("rsqrt", lambda x: 1 / ops.sqrt(x), "The reciprocal of the square root"),
    ("cbrt", _cbrt, "The cube root"),
    ("rcbrt", lambda x: 1 / _cbrt(x), "The reciprocal of the cube root"),
    ("exp", ops.exp, "The exponential"),
    ("expm1", ops.expm1, "The function `exp(x) - 1`, accurate near 0,"),
    ("log", ops.log, "The natural logarithm"),
    ("log1p", ops.log1p, "The function `log(1 + x)`, accurate near 0,"),
    ("log2", lambda x: ops.log(x) / math.log(2), "The logarithm to base 2"),
    ("log10", lambda x: ops.log(x) / math.log(10), "The logarithm to base 10"),
    ("sin", ops.sin, "The sine"),
    ("cos", ops.cos, "The cosine"),
    ("tan", ops.tan, "The tangent"),
    ("arcsin", ops.arcsin, "The inverse sine"),
    ("arccos", ops.arccos, "The inverse cosine"),
    ("arctan", ops.arctan, "The inverse tangent"),
    ("sinh", ops.sinh, "The hyperbolic sine"),
    ("cosh", ops.cosh, "The hyperbolic cosine"),
    ("tanh", ops.tanh, "The hyperbolic tangent"),
    ("arcsinh", ops.arcsinh, "The inverse hyperbolic sine"),
    ("arccosh", ops.arccosh, "The inverse hyperbolic cosine"),
    ("arctanh", ops.arctanh, "The inverse hyperbolic tangent"),
    ("degrees", lambda x: x * (180 / math.pi), "The size in degrees"),
    ("radians", lambda x: x * (math.pi / 180), "The size in radians"),
    ("erf _npx_erf", ops.erf, "The error function"),
    ("erfinv _npx_erfinv", special.erfinv, "The inverse error function"),
    ("gamma _npx_gamma", special.gamma, "The gamma function"),
    ("gammaln _npx_gammaln", special.gammaln, "The function `log(abs(gamma(x)))`"),
]
FLOAT_FUNCTIONS = {names.split()[0] for names, _, _ in _OF_FLOATS}
_ROUNDINGS: list[tuple[str, Unary, str]] = [
    ("floor", ops.floor, "The floor"),
    ("ceil", ops.ceil, "The ceiling"),
    ("trunc", ops.trunc, "The whole part"),
    ("fix", ops.trunc, "The whole part"),
    ("round", round_half_away, "The nearest integer, with halves going away from zero,"),
    ("rint", _rint, "The nearest integer, with halves going down,"),
]


def _in_floats(formula: Unary, integers: Tensor) -> Tensor:
    return ops.astype(formula(ops.astype(integers, FLOAT64)), FLOAT32)


def _define(names: str, formula: Unary, words: str, of_integers: Unary) -> None:
    def unary(data: Tensor) -> Tensor:
        return formula(data) if data.dtype.kind == "f" else of_integers(data)

    unary.__doc__ = f"{words} of each element."
    name, *aliases = names.split()
    Operator(name, unary, aliases)


for _row in _OF_NUMBERS:
    _define(*_row, of_integers=_row[1])
for _row in _OF_FLOATS:
    _define(*_row, of_integers=partial(_in_floats, _row[1]))
for _row in _ROUNDINGS:
    _define(*_row, of_integers=ops.copy)


@operator("clip")
def clip(data: Tensor, *, a_min: Number, a_max: Number) -> Tensor:
    """Limit each element to a range. Elements that were outside it get no gradient."""
    if a_min > a_max:
        raise ArgumentError(f"a_min, {a_min}, is above a_max, {a_max}")
    if data.dtype.kind in "iu":
        limits = np.iinfo(data.dtype)
        a_min, a_max = (int(min(max(end, limits.min), limits.max)) for end in (a_min, a_max))
    return clamp(data, a_min, a_max)


@operator("hard_sigmoid")
def hard_sigmoid(data: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    """`alpha * data + beta`, limited to the range from 0 to 1."""
    line = data * alpha + beta
    return choose(ops.logical_not(line >= 1), ops.relu(line), 1)


@operator("smooth_l1", "_npx_smooth_l1")
def smooth_l1(data: Tensor, *, scalar: float = 1.0) -> Tensor:
    """A parabola within `1 / scalar**2` of zero, which continues as `abs(data)` less a constant."""
    if scalar == 0:
        raise ArgumentError("scalar must not be 0")
    width, size = 1 / scalar**2, ops.absolute(data)
    near = ops.keep(size < width, data)  # squaring the others could overflow
    return ops.where(size < width, near * near * (0.5 / width), size - 0.5 * width)


@operator("where")
def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`x` where `condition` is not zero, else `y`. A vector of conditions chooses whole rows."""
    ops.checks.has_shape("y", y.spec, x.shape)
    if condition.shape == x.shape[:1]:
        condition = ops.reshaped(condition, x.shape[:1] + (1,) * (x.ndim - 1))
    else:
        ops.checks.has_shape("the condition", condition.spec, x.shape)
    return ops.where(is_nonzero(condition), x, y)


@operator("add_n", "ElementWiseSum")
def add_n(*args: Tensor) -> Tensor:
    """The sum of any number of arrays of one shape."""
    first, *others = some(args)
    for position, other in enumerate(others, 1):
        ops.checks.has_shape(f"input {position}", other.spec, first.shape)
    ops.checks.same_dtype(*[each.spec for each in args])
    return ops.astype(sum(map(ops.upcast, others), ops.upcast(first)), first.dtype)
