"""Arithmetic with type promotion. Unlike NumPy, it reaches for float32 and never for float64."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from ...._core import ops
from ...._core.spec import BOOL, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import DType, Number
from ..binary import COMPARISONS, FORMULAS, Binary, define_with_scalar, holds
from ..registry import Operator, operator
from ..rules import as_float, is_finite, is_nan
from .define import UFUNCS

Unary = Callable[[Tensor], Tensor]


def common_dtype(*dtypes: DType) -> DType:
    """Floats win over integers, whatever their sizes."""
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    return functools.reduce(np.promote_types, floats or dtypes)


def promote(*tensors: Tensor) -> list[Tensor]:
    dtype = common_dtype(*[tensor.dtype for tensor in tensors])
    return [ops.astype(tensor, dtype) for tensor in tensors]


def beside(data: Tensor, number: Number) -> tuple[Tensor, Tensor]:
    """An array and a Python number in one dtype: the array's, if the number's kind fits it."""
    if isinstance(number, float):
        data = as_float(data)
    elif not holds(data.dtype, number):
        data = ops.astype(data, INT64)
    return data, ops.scalar_like(data, number)


def as_bool(x: Tensor) -> Tensor:
    return ops.astype(x, BOOL)


@operator("_npi_number_beside")
def number_beside(data: Tensor, *, number: Number) -> Tensor:
    """A Python number as an array with no axes, in the dtype that it has beside `data`."""
    return beside(ops.scalar_like(data, 0), number)[1]


def define_binary(names: str, function: Binary, doc: str) -> None:
    """Register `_npi_<name>`, `_npi_<name>_scalar` and `_npi_r<name>_scalar`, and the ufunc."""
    name = names.split()[0]

    def of_arrays(x1: Tensor, x2: Tensor) -> Tensor:
        return function(x1, x2) if x1.dtype == x2.dtype else function(*promote(x1, x2))

    def with_number(x: Tensor, number: Number) -> Tensor:
        divides = name == "power" and number < 0  # so that integers give floats, as `/` does
        return function(*beside(as_float(x) if divides else x, number))

    of_arrays.__doc__ = doc
    Operator(f"_npi_{name}", of_arrays)
    define_with_scalar(f"_npi_{name}_scalar", doc, with_number)
    define_with_scalar(f"_npi_r{name}_scalar", doc, lambda x, n: function(*beside(x, n)[::-1]))
    UFUNCS.update(dict.fromkeys(names.split(), (name, 2)))


def define_unary(names: str, function: Unary, doc: str) -> None:
    """Register `_npi_<name>`, and the ufunc under each of the names."""
    name = names.split()[0]

    def of_array(x: Tensor) -> Tensor:
        return function(x)

    of_array.__doc__ = doc
    Operator(f"_npi_{name}", of_array)
    UFUNCS.update(dict.fromkeys(names.split(), (name, 1)))


def on_floats(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda *inputs: function(*map(as_float, inputs))


def _rounding(function: Unary) -> Unary:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def equals(x: Tensor, number: float) -> Tensor:
    """`x == number`, where the number need not fit the dtype of `x`."""
    return ops.equal(*beside(x, number))


def replaced(condition: Tensor, number: float, x: Tensor) -> Tensor:
    """`number` where the condition holds, else `x`."""
    return ops.where(condition, ops.scalar_like(x, number), x)


def _sign_bit(x: Tensor) -> Tensor:
    x = ops.stop_gradient(as_float(x))
    return (x < 0) | (1 / x < 0)  # only dividing tells -0.0 from 0.0


def _copy_sign(x: Tensor, y: Tensor) -> Tensor:
    return ops.where(ops.equal(_sign_bit(x), _sign_bit(y)), x, -x)


def _fmod(x: Tensor, y: Tensor) -> Tensor:
    size = ops.remainder(ops.where(x < 0, -x, x), ops.absolute(y))
    return ops.where(x < 0, -size, size)


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    """Scaled first, since the squares may overflow where the result does not."""
    largest = ops.stop_gradient(ops.maximum(ops.absolute(x), ops.absolute(y)))
    scale = ops.where((largest > 0) & is_finite(largest), largest, ops.scalar_like(x, 1))
    is_infinite = equals(ops.absolute(x), math.inf) | equals(ops.absolute(y), math.inf)
    x, y = x / scale, y / scale
    return replaced(is_infinite, math.inf, scale * safe_sqrt(x * x + y * y))


def safe_sqrt(x: Tensor) -> Tensor:
    """With slope 0 at 0, so that the length of a zero vector has a gradient that is not NaN."""
    is_zero = equals(x, 0)
    return replaced(is_zero, 0, ops.sqrt(replaced(is_zero, 1, x)))


def _log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    larger, smaller = ops.maximum(x, y), ops.where(x >= y, y, x)
    return larger + ops.softplus(ops.keep(is_finite(larger), smaller - larger))


def _logarithm(x: Tensor, base: int) -> Tensor:
    """Powers of the base give whole numbers, which dividing logarithms alone would just miss."""
    wide = ops.astype(x, FLOAT64)
    y = ops.log(wide) / math.log(base)
    whole = ops.rint(y)
    error = ops.keep(ops.equal(base**whole, wide) & is_finite(y), whole - y)
    return ops.astype(y + ops.stop_gradient(error), x.dtype)


def _sinc(x: Tensor) -> Tensor:
    angle = replaced(equals(x, 0), 1, x * math.pi)
    return replaced(equals(x, 0), 1, ops.sin(angle) / angle)


def _heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    return ops.where(equals(x, 0), at_zero, ops.relu(ops.sign(x)))


_LN2 = math.log(2)

define_binary("add", ops.add, "`x1 + x2`")
define_binary("subtract", ops.subtract, "`x1 - x2`")
define_binary("multiply", ops.multiply, "`x1 * x2`")
define_binary("true_divide divide", on_floats(ops.divide), "`x1 / x2`, as floats.")
define_binary("floor_divide", ops.floor_divide, "`x1 // x2`")
define_binary("mod remainder", ops.remainder, "`x1 % x2`, which has the sign of `x2`.")
define_binary("fmod", _fmod, "The remainder that has the sign of `x1`.")
define_binary("power pow", ops.power, "`x1 ** x2`")
define_binary("float_power", on_floats(ops.power), "`x1 ** x2`, as floats.")
define_binary("maximum", ops.maximum, "The larger of each pair. NaN wins.")
define_binary("minimum", ops.minimum, "The smaller of each pair. NaN wins.")
define_binary("fmax", lambda x, y: ops.where((x >= y) | is_nan(y), x, y), "The larger. NaN loses.")
define_binary("fmin", lambda x, y: ops.where((x <= y) | is_nan(y), x, y), "The smaller. NaN loses.")
define_binary("arctan2 atan2", on_floats(ops.arctan2), "The angle of the point `(x2, x1)`.")
define_binary("hypot", on_floats(_hypot), "`sqrt(x1 ** 2 + x2 ** 2)`")
define_binary("copysign", on_floats(_copy_sign), "`abs(x1)`, with the sign of `x2`.")
define_binary("ldexp", on_floats(lambda x, y: x * 2**y), "`x1 * 2 ** x2`")
define_binary("heaviside", on_floats(_heaviside), "0 below zero, 1 above, and `x2` at zero.")
define_binary("logaddexp", on_floats(_log_add_exp), "`log(exp(x1) + exp(x2))`, without overflow.")
define_binary(
    "logaddexp2",
    on_floats(lambda x, y: _log_add_exp(x * _LN2, y * _LN2) / _LN2),
    "`log2(2 ** x1 + 2 ** x2)`, without overflow.",
)
for _name, _test in COMPARISONS.items():
    define_binary(_name, _test, FORMULAS[_name].format("x1", "x2") + ", as booleans.")

define_unary("negative", ops.negative, "`-x`")
define_unary("positive conj conjugate real", ops.copy, "A copy of `x`, whose numbers are all real.")
define_unary("absolute abs", lambda x: x if x.dtype == BOOL else ops.absolute(x), "`abs(x)`")
define_unary("fabs", on_floats(ops.absolute), "The absolute value, as a float.")
define_unary("sign", ops.sign, "The sign: -1, 0 or 1.")
define_unary("square", lambda x: x * x, "`x * x`")
define_unary("reciprocal", on_floats(lambda x: 1 / x), "`1 / x`, as a float.")
define_unary("floor", _rounding(ops.floor), "Round down.")
define_unary("ceil", _rounding(ops.ceil), "Round up.")
define_unary("trunc", _rounding(ops.trunc), "Round towards zero.")
define_unary("fix", _rounding(ops.trunc), "Round towards zero.")
define_unary("rint", on_floats(ops.rint), "Round to the nearest whole number; halves to even.")
define_unary("logical_not", ops.logical_not, "Is it zero?")
define_unary("isnan", is_nan, "Is it NaN?")
define_unary("isfinite", is_finite, "Is it neither infinite nor NaN?")
define_unary("isinf", lambda x: equals(ops.absolute(as_float(x)), math.inf), "Is it infinite?")
define_unary("isposinf", lambda x: equals(x, math.inf), "Is it plus infinity?")
define_unary("isneginf", lambda x: equals(x, -math.inf), "Is it minus infinity?")
define_unary("signbit", _sign_bit, "Is it negative, or -0.0?")

_OF_FLOATS: list[tuple[str, Unary, str]] = [
    ("sqrt", ops.sqrt, "The square root."),
    ("cbrt", lambda x: ops.sign(x) * ops.absolute(x) ** (1 / 3), "The cube root."),
    ("exp", ops.exp, "`e ** x`"),
    ("exp2", lambda x: 2**x, "`2 ** x`"),
    ("expm1", ops.expm1, "`exp(x) - 1`, accurate near zero."),
    ("log", ops.log, "The natural logarithm."),
    ("log2", lambda x: _logarithm(x, 2), "The logarithm to base 2."),
    ("log10", lambda x: _logarithm(x, 10), "The logarithm to base 10."),
    ("log1p", ops.log1p, "`log(1 + x)`, accurate near zero."),
    ("sin", ops.sin, "The sine of an angle in radians."),
    ("cos", ops.cos, "The cosine of an angle in radians."),
    ("tan", ops.tan, "The tangent of an angle in radians."),
    ("arcsin asin", ops.arcsin, "The inverse of `sin`."),
    ("arccos acos", ops.arccos, "The inverse of `cos`."),
    ("arctan atan", ops.arctan, "The inverse of `tan`."),
    ("sinh", ops.sinh, "The hyperbolic sine."),
    ("cosh", ops.cosh, "The hyperbolic cosine."),
    ("tanh", ops.tanh, "The hyperbolic tangent."),
    ("arcsinh asinh", ops.arcsinh, "The inverse of `sinh`."),
    ("arccosh acosh", ops.arccosh, "The inverse of `cosh`."),
    ("arctanh atanh", ops.arctanh, "The inverse of `tanh`."),
    ("degrees rad2deg", lambda x: x * (180 / math.pi), "Radians as degrees."),
    ("radians deg2rad", lambda x: x * (math.pi / 180), "Degrees as radians."),
    ("sinc", _sinc, "`sin(pi * x) / (pi * x)`, and 1 at zero."),
]
for _names, _function, _doc in _OF_FLOATS:
    define_unary(_names, on_floats(_function), _doc)
