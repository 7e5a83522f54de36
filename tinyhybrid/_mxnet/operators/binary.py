"""What both dialects' arithmetic is made of."""

from __future__ import annotations

from collections.abc import Callable

from ..._core import ops
from ..._core.tensor import Tensor
from .attrs import DType, Number
from .registry import Operator

Binary = Callable[[Tensor, Tensor], Tensor]

COMPARISONS: dict[str, Binary] = {
    "equal": ops.equal,
    "not_equal": ops.not_equal,
    "less": ops.less,
    "less_equal": ops.less_equal,
    "greater": lambda a, b: ops.less(b, a),
    "greater_equal": lambda a, b: ops.less_equal(b, a),
    "logical_and": ops.logical_and,
    "logical_or": ops.logical_or,
    "logical_xor": lambda a, b: ops.not_equal(ops.logical_not(a), ops.logical_not(b)),
}
#: For docstrings. Each has a place for the two operands.
FORMULAS = {
    "add": "`{} + {}`",
    "sub": "`{} - {}`",
    "mul": "`{} * {}`",
    "div": "`{} / {}`",
    "mod": "`{} % {}`",
    "power": "`{} ** {}`",
    "maximum": "The larger of `{}` and `{}`",
    "minimum": "The smaller of `{}` and `{}`",
    "hypot": "`sqrt({}**2 + {}**2)`",
    "equal": "Whether `{} == {}`",
    "not_equal": "Whether `{} != {}`",
    "less": "Whether `{} < {}`",
    "less_equal": "Whether `{} <= {}`",
    "greater": "Whether `{} > {}`",
    "greater_equal": "Whether `{} >= {}`",
    "logical_and": "Whether both `{}` and `{}` are true",
    "logical_or": "Whether `{}` or `{}` is true",
    "logical_xor": "Whether just one of `{}` and `{}` is true",
}


def holds(dtype: DType, number: Number) -> bool:
    """Can `dtype` hold `number`? Floats may round it."""
    if dtype.kind in "fb":
        return dtype.kind == "f" or isinstance(number, bool)
    bits = 8 * dtype.itemsize
    low = -(2 ** (bits - 1)) if dtype.kind == "i" else 0
    return low <= number < low + 2**bits and number == int(number)


def define_with_scalar(
    names: str, doc: str, function: Callable[[Tensor, Number], Tensor]
) -> Operator:
    """Register `function(data, scalar)` under space-separated names."""

    def with_scalar(data: Tensor, *, scalar: Number, is_int: bool = False) -> Tensor:
        return function(data, int(scalar) if is_int else scalar)

    with_scalar.__doc__ = doc
    name, *aliases = names.split()
    return Operator(name, with_scalar, aliases)
