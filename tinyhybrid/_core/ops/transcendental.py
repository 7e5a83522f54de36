"""Powers, exponentials and trigonometry, as rows like those of `elementwise.py`."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..tensor import Tensor
from .elementwise import NUMBERS, Elementwise, equal, where
from .source import Array, scalar_like


def _one_where_zero(test: Tensor, x: Tensor) -> Tensor:
    return where(equal(test, scalar_like(test, 0)), scalar_like(x, 1), x)


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind != "i":
        return np.power(a, b)
    whole = np.power(a, np.where(b < 0, b % 2, b))  # NumPy refuses negative powers: round to zero
    return np.where((b < 0) & (np.abs(a) != 1), 0, whole)


# `x ** 0` and `0 ** p` are constant, so their slopes are 0 and not 0 times infinity.
power = Elementwise(
    "power",
    _power,
    "pow(a, b)",
    lambda dy, y, a, b: dy * b * _one_where_zero(b, a) ** (b - 1),
    lambda dy, y, a, b: dy * y * log(_one_where_zero(a, a)),
    takes=NUMBERS,
)

# Exponentials and smooth activations

sqrt = Elementwise("sqrt", np.sqrt, "sqrt(a)", lambda dy, y, a: dy * 0.5 / y)
exp = Elementwise("exp", np.exp, "exp(a)", lambda dy, y, a: dy * y)
expm1 = Elementwise("expm1", np.expm1, "expm1(a)", lambda dy, y, a: dy * (y + 1))
log: Elementwise = Elementwise("log", np.log, "log(a)", lambda dy, y, a: dy / a)
log1p = Elementwise("log1p", np.log1p, "log1p(a)", lambda dy, y, a: dy / (a + 1))
# NumPy's float32 tanh can be a digit off near 1, and `1 - y * y` has few digits to spare.
tanh = Elementwise(
    "tanh", partial(np.tanh, dtype="d"), "tanh(a)", lambda dy, y, a: dy * (1 - y * y)
)
sigmoid = Elementwise(
    "sigmoid",
    lambda a: np.exp(-np.logaddexp(0, -a)),
    "1 / (1 + exp(-a))",
    lambda dy, y, a: dy * (y * (1 - y)),
)
softplus = Elementwise(
    "softplus",
    lambda a: np.logaddexp(0, a),
    "(a > 0 ? a : 0) + log1p(exp(-fabs(a)))",
    lambda dy, y, a: dy * sigmoid(a),
)


# Trigonometry and the error function

sin = Elementwise("sin", np.sin, "sin(a)", lambda dy, y, a: dy * cos(a))
cos: Elementwise = Elementwise("cos", np.cos, "cos(a)", lambda dy, y, a: -dy * sin(a))
tan = Elementwise("tan", np.tan, "tan(a)", lambda dy, y, a: dy * (1 + y * y))
sinh = Elementwise("sinh", np.sinh, "sinh(a)", lambda dy, y, a: dy * cosh(a))
cosh: Elementwise = Elementwise("cosh", np.cosh, "cosh(a)", lambda dy, y, a: dy * sinh(a))
arcsin = Elementwise("arcsin", np.arcsin, "asin(a)", lambda dy, y, a: dy / sqrt(1 - a * a))
arccos = Elementwise("arccos", np.arccos, "acos(a)", lambda dy, y, a: -dy / sqrt(1 - a * a))
arctan = Elementwise("arctan", np.arctan, "atan(a)", lambda dy, y, a: dy / (1 + a * a))
arcsinh = Elementwise("arcsinh", np.arcsinh, "asinh(a)", lambda dy, y, a: dy / cosh(y))
arccosh = Elementwise("arccosh", np.arccosh, "acosh(a)", lambda dy, y, a: dy / sinh(y))
arctanh = Elementwise("arctanh", np.arctanh, "atanh(a)", lambda dy, y, a: dy / (1 - a * a))
arctan2 = Elementwise(
    "arctan2",
    np.arctan2,
    "atan2(a, b)",
    # `r` is the distance from the origin, found without squares, which overflow or vanish.
    lambda dy, y, a, b: dy * (b / (r := a * sin(y) + b * cos(y))) / r,
    lambda dy, y, a, b: -dy * (a / (r := a * sin(y) + b * cos(y))) / r,
)
erf = Elementwise(
    "erf",
    np.vectorize(math.erf, otypes="d"),
    "erf(a)",
    lambda dy, y, a: dy * (2 / math.sqrt(math.pi)) * exp(-(a * a)),
)
