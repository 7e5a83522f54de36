"""Primitives that treat each element on its own, with NumPy's broadcasting.

Each row gives the NumPy reference, the same thing as a C expression in `a`, `b` and `c`, and
the gradient of each input as a function of `(dy, y, *inputs)`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..errors import DTypeError
from ..op import Grads, Primitive
from ..spec import BOOL, DType, Spec
from ..tensor import Tensor
from . import checks
from .broadcast import sum_to
from .source import Array, scalar_like

Derivative = Callable[..., Tensor]
_KINDS = {"f": "floats", "i": "integers", "u": "unsigned integers", "b": "booleans"}
FLOATS, NUMBERS, ANY = "f", "fiu", "fiub"


class Elementwise(Primitive):
    """The compiler may fuse any run of these into one kernel."""

    elementwise = True

    def __init__(
        self,
        name: str,
        reference: Callable[..., Any],
        c: str,
        *derivatives: Derivative | None,
        takes: str = FLOATS,
        gives: DType | None = None,
    ) -> None:
        super().__init__(name, reference)
        self.c, self.derivatives, self.takes, self.gives = c, derivatives, takes, gives
        self.infer(self._spec)
        if derivatives:
            self.grad(self._grads)

    def _spec(self, *inputs: Spec) -> Spec:
        checks.same_dtype(*inputs)
        dtype = inputs[0].dtype
        if dtype.kind not in self.takes:
            kinds = " or ".join(_KINDS[kind] for kind in self.takes)
            raise DTypeError(f"needs {kinds}, not {dtype}", hint="Convert with .astype(...).")
        shape = checks.broadcast_shapes(*[spec.shape for spec in inputs])
        return Spec(shape, dtype if self.gives is None else self.gives)

    def _grads(self, dy: Tensor, y: Tensor, *inputs: Tensor, **attrs: Any) -> Grads:
        def gradient(derivative: Derivative, x: Tensor) -> Tensor:
            return sum_to(derivative(dy, y, *inputs), x.spec.shape)

        return [
            rule and partial(gradient, rule, inputs[i]) for i, rule in enumerate(self.derivatives)
        ]


def keep(condition: Tensor, x: Tensor) -> Tensor:
    """`x` where the condition holds, else 0. Unlike a product, it stops NaN and infinity too."""
    return where(condition, x, scalar_like(x, 0))


def astype(x: Tensor, dtype: DType) -> Tensor:
    """`cast`, unless `x` has that dtype already."""
    return x if x.dtype == dtype else cast(x, dtype=dtype)


def _cast(x: Array, *, dtype: DType) -> Array:
    """Convert to another element type."""
    return x.astype(dtype)


cast = Elementwise("cast", _cast, "a", lambda dy, y, a: astype(dy, a.dtype))
cast.infer(lambda x, dtype: x.with_dtype(dtype))

where: Elementwise = Elementwise(
    "where",
    np.where,
    "a ? b : c",
    None,
    lambda dy, y, a, b, c: keep(a, dy),
    lambda dy, y, a, b, c: where(a, scalar_like(dy, 0), dy),
)


@where.infer
def _(condition: Spec, a: Spec, b: Spec) -> Spec:
    checks.same_dtype(a, b)
    if condition.dtype != BOOL:
        raise DTypeError(f"the condition must be boolean, not {condition.dtype}")
    return Spec(checks.broadcast_shapes(condition.shape, a.shape, b.shape), a.dtype)


# Arithmetic

add = Elementwise("add", np.add, "a + b", lambda dy, *_: dy, lambda dy, *_: dy, takes=ANY)
subtract = Elementwise(
    "subtract", np.subtract, "a - b", lambda dy, *_: dy, lambda dy, *_: -dy, takes=NUMBERS
)
multiply = Elementwise(
    "multiply",
    np.multiply,
    "a * b",
    lambda dy, y, a, b: dy * b,
    lambda dy, y, a, b: dy * a,
    takes=ANY,
)
divide = Elementwise(
    "divide", np.divide, "a / b", lambda dy, y, a, b: dy / b, lambda dy, y, a, b: -(dy * y) / b
)
floor_divide = Elementwise("floor_divide", np.floor_divide, "floor_divide(a, b)", takes=NUMBERS)
remainder = Elementwise(
    "remainder",
    np.remainder,
    "floor_remainder(a, b)",
    lambda dy, *_: dy,
    lambda dy, y, a, b: -dy * floor_divide(a, b),
    takes=NUMBERS,
)
negative = Elementwise("negative", np.negative, "-a", lambda dy, y, a: -dy, takes=NUMBERS)
absolute = Elementwise(
    "absolute", np.abs, "a < 0 ? -a : a", lambda dy, y, a: dy * sign(a), takes=NUMBERS
)
sign: Elementwise = Elementwise("sign", np.sign, "a > 0 ? 1 : a < 0 ? -1 : a", takes=NUMBERS)
floor = Elementwise("floor", np.floor, "floor(a)")
ceil = Elementwise("ceil", np.ceil, "ceil(a)")
trunc = Elementwise("trunc", np.trunc, "trunc(a)")
rint = Elementwise("rint", np.rint, "rint(a)")

# At a tie the first operand gets the gradient.
maximum = Elementwise(
    "maximum",
    np.maximum,
    "a >= b || a != a ? a : b",
    lambda dy, y, a, b: keep(a >= b, dy),
    lambda dy, y, a, b: keep(a < b, dy),
    takes=ANY,
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    "a <= b || a != a ? a : b",
    lambda dy, y, a, b: keep(a <= b, dy),
    lambda dy, y, a, b: keep(a > b, dy),
    takes=ANY,
)
relu = Elementwise(
    "relu",
    lambda a: np.maximum(a, 0),
    "a < 0 ? 0 : a",
    lambda dy, y, a: relu_grad(dy, y),
    takes=NUMBERS,
)
relu_grad: Elementwise = Elementwise(
    "relu_grad",
    lambda a, b: np.where(b > 0, a, 0),
    "b > 0 ? a : 0",
    lambda dy, y, a, b: relu_grad(dy, b),
    None,
)

# Comparisons and logic

_test = partial(Elementwise, takes=ANY, gives=BOOL)
equal = _test("equal", np.equal, "a == b")
not_equal = _test("not_equal", np.not_equal, "a != b")
less = _test("less", np.less, "a < b")
less_equal = _test("less_equal", np.less_equal, "a <= b")
logical_and = _test("logical_and", np.logical_and, "a && b")
logical_or = _test("logical_or", np.logical_or, "a || b")
logical_not = _test("logical_not", np.logical_not, "!a")
