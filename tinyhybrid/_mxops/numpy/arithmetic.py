"""Arithmetic with type promotion. Unlike NumPy, it reaches for float32 and never for float64."""

from __future__ import annotations

import functools

import numpy as np

from ... import _ops as ops
from ..._core.spec import FLOAT32, INT64
from ..._core.tensor import Tensor
from ..attrs import DType, Number
from ..binary import COMPARISONS, Binary, define_with_scalar, holds
from ..registry import Operator


def common_dtype(*dtypes: DType) -> DType:
    """Floats win over integers, whatever their sizes."""
    floats = [dtype for dtype in dtypes if dtype.kind == "f"]
    return functools.reduce(np.promote_types, floats or dtypes)


def promote(*tensors: Tensor) -> list[Tensor]:
    dtype = common_dtype(*[tensor.dtype for tensor in tensors])
    return [ops.astype(tensor, dtype) for tensor in tensors]


def as_float(x: Tensor) -> Tensor:
    return x if x.dtype.kind == "f" else ops.astype(x, FLOAT32)


def beside(data: Tensor, number: Number) -> tuple[Tensor, Tensor]:
    """An array and a Python number in one dtype: the array's, if the number's kind fits it."""
    if isinstance(number, float):
        data = as_float(data)
    elif not holds(data, number):
        data = ops.astype(data, INT64)
    return data, ops.scalar_like(data, number)


def define_binary(name: str, function: Binary, doc: str) -> None:
    """Register `_npi_<name>`, `_npi_<name>_scalar` and `_npi_r<name>_scalar`."""

    def of_arrays(x1: Tensor, x2: Tensor) -> Tensor:
        return function(x1, x2) if x1.dtype == x2.dtype else function(*promote(x1, x2))

    of_arrays.__doc__ = doc
    Operator(f"_npi_{name}", of_arrays)
    define_with_scalar(f"_npi_{name}_scalar", doc, lambda x, n: function(*beside(x, n)))
    define_with_scalar(f"_npi_r{name}_scalar", doc, lambda x, n: function(*beside(x, n)[::-1]))


define_binary("add", ops.add, "`x1 + x2`")
define_binary("subtract", ops.subtract, "`x1 - x2`")
define_binary("multiply", ops.multiply, "`x1 * x2`")
define_binary("true_divide", lambda a, b: as_float(a) / as_float(b), "`x1 / x2`, as floats.")
define_binary("floor_divide", ops.floor_divide, "`x1 // x2`")
define_binary("mod", ops.remainder, "`x1 % x2`, which has the sign of `x2`.")
define_binary("power", ops.power, "`x1 ** x2`")
define_binary("maximum", ops.maximum, "The larger of each pair. NaN wins.")
define_binary("minimum", ops.minimum, "The smaller of each pair. NaN wins.")
for _name, _test in COMPARISONS.items():
    define_binary(_name, _test, f"Elementwise `{_name}`, as booleans.")
