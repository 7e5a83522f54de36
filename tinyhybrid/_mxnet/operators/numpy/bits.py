"""Bit operations and divisibility. On booleans, `&`, `|`, `^` and `~` are logic."""

from __future__ import annotations

import numpy as np

from ...._core import ops
from ...._core.errors import DTypeError
from ...._core.ops import integer
from ...._core.spec import BOOL
from ...._core.tensor import Tensor
from ..binary import Binary
from .arithmetic import define_binary, define_unary


def _or_logic(on_integers: Binary, on_booleans: Binary) -> Binary:
    """The logical primitives give the same results on booleans, and they fuse."""
    return lambda a, b: on_booleans(a, b) if a.dtype == BOOL else on_integers(a, b)


def _invert(x: Tensor) -> Tensor:
    if x.dtype.kind == "f":
        raise DTypeError(f"needs integers or booleans, not {x.dtype}")
    if x.dtype == BOOL:
        return ops.logical_not(x)
    return (-1 if x.dtype.kind == "i" else int(np.iinfo(x.dtype).max)) - x


define_binary("bitwise_and", _or_logic(integer.bitwise_and, ops.logical_and), "`x1 & x2`")
define_binary("bitwise_or", _or_logic(integer.bitwise_or, ops.logical_or), "`x1 | x2`")
define_binary("bitwise_xor", _or_logic(integer.bitwise_xor, ops.not_equal), "`x1 ^ x2`")
define_binary("bitwise_left_shift left_shift", integer.left_shift, "`x1 << x2`")
define_binary("bitwise_right_shift right_shift", integer.right_shift, "`x1 >> x2`")
define_binary("gcd", integer.gcd, "The greatest common divisor.")
define_binary("lcm", integer.lcm, "The least common multiple.")
define_unary("bitwise_not invert bitwise_invert", _invert, "`~x`")
