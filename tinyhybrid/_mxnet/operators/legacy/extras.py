"""Small operators for checking numbers, mixed precision, and bending gradients."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError
from ...._core.spec import FLOAT32, FLOAT64
from ...._core.tensor import Tensor
from ..attrs import DType
from ..registry import operator
from ..rules import flat, is_finite, is_nan, numbered, some
from .unary import round_half_away


def _all(tests: Tensor) -> Tensor:
    failures = ops.astype(ops.logical_not(flat(tests)), FLOAT32)
    return ops.astype(ops.sum_(failures, axes=(0,), keepdims=True) <= 0, FLOAT32)


@operator("_contrib_isnan")
def isnan(data: Tensor) -> Tensor:
    """1 where an element is NaN, else 0."""
    return ops.astype(is_nan(data), data.dtype)


@operator("_contrib_isinf")
def isinf(data: Tensor) -> Tensor:
    """1 where an element is infinite, else 0."""
    return ops.astype(ops.equal(data, data) & ops.logical_not(is_finite(data)), data.dtype)


@operator("_contrib_isfinite")
def isfinite(data: Tensor) -> Tensor:
    """1 where an element is neither NaN nor infinite, else 0."""
    return ops.astype(is_finite(data), data.dtype)


@operator("all_finite")
def all_finite(data: Tensor, *, init_output: Literal[True, "True", "1"] = True) -> Tensor:
    """[1] if no element is NaN or infinite, else [0]."""
    return _all(is_finite(data))


@operator("multi_sum_sq")
def multi_sum_sq(*data: Tensor, num_arrays: int) -> Tensor:
    """The sum of the squares of each array, as a float32 vector."""
    if num_arrays != len(some(data)):
        raise ArgumentError(f"num_arrays is {num_arrays}, but there are {len(data)} inputs")
    wide = [ops.astype(flat(each), np.result_type(each.dtype, FLOAT32)) for each in data]
    sums = [ops.astype(ops.sum_(each * each, axes=(0,), keepdims=True), FLOAT32) for each in wide]
    return ops.concat(*sums, axis=0)


@operator("_contrib_allclose")
def allclose(
    a: Tensor, b: Tensor, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = True
) -> Tensor:
    """1 if `abs(a - b) <= atol + rtol * abs(b)` everywhere, else 0."""
    ops.checks.has_shape("b", b.spec, a.shape)
    a, b = ops.astype(a, FLOAT64), ops.astype(b, FLOAT64)
    close = ops.equal(a, b) | (
        (ops.absolute(a - b) <= atol + rtol * ops.absolute(b)) & is_finite(b)
    )
    close = close | (is_nan(a) & is_nan(b)) if equal_nan else close
    return ops.reshape(ops.astype(_all(close), np.dtype("uint8")), shape=())


@operator("amp_cast")
def amp_cast(data: Tensor, *, dtype: DType) -> Tensor:
    """Convert to another dtype, as mixed-precision graphs do."""
    return ops.astype(data, dtype)


@operator("amp_multicast", outputs=lambda attrs: numbered(attrs["num_outputs"]))
def amp_multicast(*data: Tensor, num_outputs: int, cast_narrow: bool = False) -> tuple[Tensor, ...]:
    """Convert all to the widest of their dtypes, or with `cast_narrow` to the narrowest."""
    if num_outputs != len(some(data)):
        raise ArgumentError(f"num_outputs is {num_outputs}, but there are {len(data)} inputs")
    dtypes = sorted((each.dtype for each in data), key=lambda dtype: dtype.itemsize)
    return tuple(ops.astype(each, dtypes[0 if cast_narrow else -1]) for each in data)


@operator("_contrib_div_sqrt_dim")
def div_sqrt_dim(data: Tensor) -> Tensor:
    """Divide by the square root of the size of the last axis, as attention does."""
    return data / math.sqrt(math.prod(data.shape[-1:]))


@operator("_contrib_quadratic")
def quadratic(data: Tensor, *, a: float = 0, b: float = 0, c: float = 0) -> Tensor:
    """`a * data**2 + b * data + c`"""
    return (a * data + b) * data + c


def _with_slope(value: Tensor, x: Tensor, slope: float) -> Tensor:
    """The numbers of `value`, with the gradient that `slope * x` would have."""
    return ops.stop_gradient(value) + ops.keep(is_finite(x), x - ops.stop_gradient(x)) * slope


@operator("_contrib_gradientmultiplier")
def gradient_multiplier(data: Tensor, *, scalar: float = 1, is_int: bool = False) -> Tensor:
    """`data`, but the gradient that flows back through it is multiplied by `scalar`."""
    return _with_slope(data, data, scalar)


@operator("_contrib_round_ste")
def round_ste(data: Tensor) -> Tensor:
    """`round`, but the gradient passes straight through."""
    return _with_slope(round_half_away(data), data, 1)


@operator("_contrib_sign_ste")
def sign_ste(data: Tensor) -> Tensor:
    """`sign`, but the gradient passes straight through."""
    return _with_slope(ops.sign(data), data, 1)
