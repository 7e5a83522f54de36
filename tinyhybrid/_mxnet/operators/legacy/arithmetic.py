"""Arithmetic between two arrays, or an array and a number.

Results keep the array's dtype, except that a Python float makes floats of integers, and so does
`image / 255`.
"""

from __future__ import annotations

import numpy as np

from ...._core import ops
from ...._core.errors import ShapeError
from ...._core.spec import FLOAT32, FLOAT64, INT64
from ...._core.tensor import Tensor
from ..attrs import DType, Number
from ..binary import COMPARISONS, FORMULAS, Binary, define_with_scalar, holds
from ..registry import Operator


def _divide(a: Tensor, b: Tensor) -> Tensor:
    """Integers divide as in C: towards zero."""
    if a.dtype.kind == "f":
        return a / b
    return ops.floor_divide(ops.absolute(a), ops.absolute(b)) * ops.sign(a) * ops.sign(b)


def _hypot(a: Tensor, b: Tensor) -> Tensor:
    """Scaled by the larger side, so that the squares cannot overflow."""
    larger = ops.stop_gradient(ops.maximum(ops.absolute(a), ops.absolute(b)))
    usual = ops.equal(larger / larger, ops.scalar_like(larger, 1))  # not 0, infinite or NaN
    one = ops.scalar_like(larger, 1)
    x, y = (ops.where(usual, side, one) / ops.where(usual, larger, one) for side in (a, b))
    return ops.where(usual, larger * ops.sqrt(x * x + y * y), larger)


def _result_dtype(kind: str, dtype: DType, number: Number) -> DType:
    """MXNet would keep the integers, so that `image / 255.0` is black.

    Long integers that are only shifted or bounded by a whole number, as in `ids + 1.0`, do stay:
    that is exact, and float32 might not be.
    """
    is_test = kind.replace("lesser", "less") in COMPARISONS
    if dtype.kind == "f" or is_test:
        return dtype
    if not isinstance(number, float):  # `image * 256` would be all zeros
        return dtype if holds(dtype, number) or dtype.itemsize >= 4 else INT64
    stays_whole = kind in ("add", "sub", "mod", "maximum", "minimum") and holds(dtype, number)
    return dtype if stays_whole and dtype.itemsize >= 4 else FLOAT32


def _leaves_only_fractions(kind: str, dtype: DType, number: Number) -> bool:
    """Integers could show next to nothing of `image / 255`, `sound / 32768` or `counts ** -1`."""
    if dtype.kind not in "iu":
        return False
    if kind == "power":
        return number < 0
    return kind == "div" and dtype.itemsize < 4 and number >= np.iinfo(dtype).max


def _define(kind: str, function: Binary, scalar: str, strict: str = "", also: str = "") -> None:
    """Register `broadcast_<kind>`, its equal-shape twin, and `_<scalar>_scalar` both ways round."""

    def broadcasting(lhs: Tensor, rhs: Tensor) -> Tensor:
        return ops.astype(function(lhs, rhs), lhs.dtype)

    def same_shape(lhs: Tensor, rhs: Tensor) -> Tensor:
        if lhs.shape != rhs.shape:
            raise ShapeError(
                f"the shapes {lhs.shape} and {rhs.shape} must be equal",
                hint=f"broadcast_{kind} stretches axes of size 1.",
            )
        return broadcasting(lhs, rhs)

    def with_number(data: Tensor, number: Number, reverse: bool = False) -> Tensor:
        only_fractions = not reverse and _leaves_only_fractions(kind, data.dtype, number)
        dtype = FLOAT32 if only_fractions else _result_dtype(kind, data.dtype, number)
        fits = holds(dtype, number) and (dtype == data.dtype or np.can_cast(data.dtype, dtype))
        wide = ops.astype(data, dtype if fits else FLOAT64)
        pair = wide, ops.scalar_like(wide, number)
        return ops.astype(function(*(pair[::-1] if reverse else pair)), dtype)

    formula = FORMULAS[kind.replace("lesser", "less")].format
    broadcasting.__doc__ = f"{formula('lhs', 'rhs')}, stretching axes of size 1 as NumPy does."
    same_shape.__doc__ = f"{formula('lhs', 'rhs')}, for two arrays of one shape."
    Operator(f"broadcast_{kind}", broadcasting, also.split())
    name, *aliases = (strict or f"_{kind}").split()
    Operator(name, same_shape, [*aliases, f"_{scalar.title()}"])  # old files use capitals
    old = f"{scalar.title().replace('_', '')}Scalar"
    define_with_scalar(f"_{scalar}_scalar _{old}", formula("data", "scalar"), with_number)
    if kind in ("sub", "div", "mod", "power"):
        doc = formula("scalar", "data")
        define_with_scalar(
            f"_r{scalar}_scalar _R{old}", doc, lambda x, n: with_number(x, n, reverse=True)
        )


_define("add", ops.add, "plus", "elemwise_add _add _plus _grad_add", also="broadcast_plus")
_define("sub", ops.subtract, "minus", "elemwise_sub _sub _minus", also="broadcast_minus")
_define("mul", ops.multiply, "mul", "elemwise_mul _mul")
_define("div", _divide, "div", "elemwise_div _div")
_define("mod", ops.remainder, "mod")
_define("power", ops.power, "power")
_define("maximum", ops.maximum, "maximum")
_define("minimum", ops.minimum, "minimum")
_define("hypot", _hypot, "hypot")
for _name, _test in COMPARISONS.items():
    _name = _name.replace("less", "lesser")
    _define(_name, _test, _name)
