"""Rules that treat each element on its own, and products of matrices."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ...._core import ops
from ...._core.ops import integer
from ...._core.spec import FLOAT32, FLOAT64, DType
from ...._core.tensor import Tensor
from ...._mxnet.operators.numpy import einsum, products
from ...._mxnet.operators.rules import clamp, is_equal
from .table import Rule, rule, single


def _gelu(x: Tensor, *, approximate: Literal["none", "tanh"] = "none") -> Tensor:
    if approximate == "none":
        return x * 0.5 * (1 + ops.erf(x * math.sqrt(0.5)))
    return x * 0.5 * (1 + ops.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


def _elu(x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return ops.where(x <= 0, alpha * ops.expm1(ops.keep(x <= 0, x)), x)


_ROWS: dict[str, Callable[..., Tensor]] = {
    "Abs": ops.absolute,
    "Acos": ops.arccos,
    "Acosh": ops.arccosh,
    "Add": ops.add,
    "And": ops.logical_and,
    "Asin": ops.arcsin,
    "Asinh": ops.arcsinh,
    "Atan": ops.arctan,
    "Atanh": ops.arctanh,
    "BitwiseAnd": integer.bitwise_and,
    "BitwiseNot": lambda x: integer.bitwise_xor(x, ops.literal(np.array(~x.dtype.type(0)))),
    "BitwiseOr": integer.bitwise_or,
    "BitwiseXor": integer.bitwise_xor,
    "Ceil": ops.ceil,
    "Celu": lambda x, *, alpha=1.0: alpha * _elu(x / alpha),
    "Cos": ops.cos,
    "Cosh": ops.cosh,
    "Det": ops.det,
    "Elu": _elu,
    "Equal": ops.equal,
    "Erf": ops.erf,
    "Exp": ops.exp,
    "Floor": ops.floor,
    "Gelu": _gelu,
    "Greater": lambda a, b: a > b,
    "GreaterOrEqual": lambda a, b: a >= b,
    "HardSigmoid": lambda x, *, alpha=0.2, beta=0.5: clamp(alpha * x + beta, 0, 1),
    "HardSwish": lambda x: x * clamp(x / 6 + 0.5, 0, 1),
    "IsNaN": lambda x: ops.not_equal(x, x),
    "LeakyRelu": lambda x, *, alpha=0.01: ops.where(x > 0, x, alpha * x),
    "Less": ops.less,
    "LessOrEqual": ops.less_equal,
    "Log": ops.log,
    "MatMul": products.matmul.function,
    "Max": lambda *xs: functools.reduce(ops.maximum, xs),
    "Mean": lambda *xs: functools.reduce(ops.add, xs) / len(xs),
    "Min": lambda *xs: functools.reduce(ops.minimum, xs),
    "Mish": lambda x: x * ops.tanh(ops.softplus(x)),
    "Mul": ops.multiply,
    "Neg": ops.negative,
    "Not": ops.logical_not,
    "Or": ops.logical_or,
    "PRelu": lambda x, slope: ops.where(x > 0, x, slope * x),
    "Reciprocal": lambda x: 1 / x,
    "Relu": ops.relu,
    "Round": ops.rint,
    "Selu": lambda x, *, alpha=1.67326324, gamma=1.05070099: gamma * _elu(x, alpha=alpha),
    "Sigmoid": ops.sigmoid,
    "Sign": ops.sign,
    "Sin": ops.sin,
    "Sinh": ops.sinh,
    "Softplus": ops.softplus,
    "Softsign": lambda x: x / (1 + ops.absolute(x)),
    "Sqrt": ops.sqrt,
    "Sub": ops.subtract,
    "Sum": lambda *xs: functools.reduce(ops.add, xs),
    "Swish": lambda x, *, alpha=1.0: x * ops.sigmoid(alpha * x),
    "Tan": ops.tan,
    "Tanh": ops.tanh,
    "ThresholdedRelu": lambda x, *, alpha=1.0: ops.keep(x > alpha, x),
    "Where": ops.where,
    "Xor": ops.not_equal,
}
for _op_type, _function in _ROWS.items():
    Rule(_op_type, _function)


@rule("Cast")
def _cast(x: Tensor, *, to: DType, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """Convert to another element type. The other attributes concern only 8-bit floats."""
    return ops.astype(x, to)


@rule("CastLike")
def _cast_like(x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return ops.astype(x, like.dtype)


def _rounds_up(a: Tensor, b: Tensor) -> Tensor:
    """Where a quotient that is rounded towards zero is above the one that is rounded down."""
    return ops.not_equal(a < 0, b < 0) & ops.logical_not(is_equal(ops.remainder(a, b), 0))


@rule("Div")
def _divide(a: Tensor, b: Tensor) -> Tensor:
    """Integers are rounded towards zero."""
    if a.dtype.kind == "f":
        return a / b
    return ops.floor_divide(a, b) + ops.astype(_rounds_up(a, b), a.dtype)


@rule("Mod")
def _mod(a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    """The remainder has the sign of `b`, or with `fmod` that of `a`."""
    if not fmod:
        return ops.remainder(a, b)
    if a.dtype.kind != "f":
        return a - _divide(a, b) * b
    return ops.sign(a) * ops.remainder(ops.absolute(a), ops.absolute(b))


@rule("Pow")
def _power(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.kind != "f" and y.dtype.kind == "f":
        return ops.astype(ops.astype(x, FLOAT64) ** ops.astype(y, FLOAT64), x.dtype)
    return x ** ops.astype(y, x.dtype)


@rule("Clip")
def _clip(x: Tensor, low: Any = None, high: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for limit, number, bound in (low, min, ops.maximum), (high, max, ops.minimum):
        if limit is not None or number is not None:
            x = bound(x, ops.scalar_like(x, number) if limit is None else ops.reshaped(limit, ()))
    return x


@rule("IsInf")
def _is_inf(x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    below = is_equal(x, -math.inf if detect_negative else math.nan)
    return below | is_equal(x, math.inf if detect_positive else math.nan)


@rule("Gemm")
def _gemm(
    a: Tensor,
    b: Tensor,
    c: Tensor | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transa: int = 0,
    transb: int = 0,
) -> Tensor:
    """`alpha * a @ b + beta * c`, where either matrix may be transposed first."""
    a = ops.move_axis(a, -1, -2) if transa and a.ndim > 1 else a
    rows = ops.reshaped(a, (math.prod(a.shape[:-1]), a.shape[-1]))
    y = ops.matmul(rows, b, transpose_b=bool(transb))
    y = _scaled(ops.reshaped(y, (*a.shape[:-1], y.shape[1])), alpha)
    return y if c is None or beta == 0 else y + _scaled(c, beta)


def _scaled(x: Tensor, factor: float) -> Tensor:
    wide = x if x.dtype.kind == "f" else ops.astype(x, FLOAT64)
    return x if factor == 1 else ops.astype(wide * factor, x.dtype)


@rule("Einsum")
def _einsum(*operands: Tensor, equation: str) -> Tensor:
    return einsum.einsum.function(*operands, subscripts=equation)


@rule("Dropout", known="ratio training_mode")
def _dropout(
    x: Tensor, *, ratio: Any = 0.5, training_mode: Any = False, seed: int = 0, outputs: int = 1
) -> tuple[Tensor, ...]:
    """It acts only if the file says so. The numbers come from `mx.random`, whatever the `seed`."""
    if not single(training_mode):
        return x, *[ops.full(shape=x.shape, value=True, dtype=np.dtype(bool))] * (outputs - 1)
    survives = ops.random.uniform(x.shape) >= single(ratio)
    return ops.keep(survives, x / (1 - single(ratio))), survives


@rule("RandomUniformLike")
def _uniform(x: Tensor, *, low: float = 0.0, high: float = 1.0, dtype: Any = None) -> Tensor:
    return low + (high - low) * ops.random.uniform(x.shape, dtype or x.dtype)


@rule("RandomNormalLike")
def _normal(x: Tensor, *, mean: float = 0.0, scale: float = 1.0, dtype: Any = None) -> Tensor:
    return mean + scale * ops.random.normal(x.shape, dtype or x.dtype)


def _spread(factors: Tensor, x: Tensor, axis: int, block_size: int) -> Tensor:
    """A scale or a zero point: for all of `x`, or along `axis` for each position or block."""
    if factors.size == 1:
        return ops.reshaped(factors, ())
    axis = ops.checks.normalize_axis(axis, x.ndim)
    if not block_size:
        return ops.reshaped(factors, (factors.size,) + (1,) * (x.ndim - 1 - axis))
    return ops.take(factors, ops.literal(np.arange(x.shape[axis]) // block_size), axis=axis)


@rule("QuantizeLinear")
def _quantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Any = None,
    saturate: int = 1,
) -> Tensor:
    dtype = output_dtype or (np.dtype("uint8") if zero is None else zero.dtype)
    y = ops.upcast(ops.rint(ops.astype(x, scale.dtype) / _spread(scale, x, axis, block_size)))
    if zero is not None:
        y = y + ops.astype(_spread(zero, x, axis, block_size), y.dtype)
    return ops.astype(clamp(y, np.iinfo(dtype).min, np.iinfo(dtype).max), dtype)


@rule("DequantizeLinear")
def _dequantize(
    x: Tensor,
    scale: Tensor,
    zero: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: Any = None,
) -> Tensor:
    y = ops.astype(x, FLOAT32)
    if zero is not None:
        y = y - ops.astype(_spread(zero, x, axis, block_size), FLOAT32)
    y = y * ops.astype(_spread(scale, x, axis, block_size), FLOAT32)
    return ops.astype(y, output_dtype or scale.dtype)
