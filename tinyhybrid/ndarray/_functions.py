"""The functions of `mx.nd` and `mx.sym` that are more than an operator's signature.

Most choose between operators, by whether an argument is an array or a number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import ArgumentError
from .._core.state import state
from .._mxnet.frontend.handle import NUMBERS, Handle
from .._mxnet.frontend.legacy import LegacyDialect, run
from .._mxnet.frontend.signatures import forwards

__all__ = [
    "add",
    "arange",
    "concatenate",
    "divide",
    "equal",
    "eye",
    "full",
    "greater",
    "greater_equal",
    "histogram",
    "hypot",
    "lesser",
    "lesser_equal",
    "linspace",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "modulo",
    "moveaxis",
    "multiply",
    "not_equal",
    "ones",
    "power",
    "split_v2",
    "subtract",
    "true_divide",
]

_computes = forwards(out=None, name=None)
_creates = forwards(device=None, out=None, name=None)


def _binary(
    name: str, formula: str, operators: str, of_numbers: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    """`operators` are those for two arrays, for a number on the right, and for one on the left."""
    of_arrays, number_right, number_left = operators.split()

    @_computes
    def function(lhs: Any, rhs: Any, **kwargs: Any) -> Any:
        if isinstance(lhs, NUMBERS) and isinstance(rhs, NUMBERS):
            return of_numbers(lhs, rhs)
        if isinstance(lhs, NUMBERS):
            return run(f"_{number_left}_scalar", rhs, scalar=lhs, **kwargs)
        if isinstance(rhs, NUMBERS):
            return run(f"_{number_right}_scalar", lhs, scalar=rhs, **kwargs)
        return run(f"broadcast_{of_arrays}", lhs, rhs, **kwargs)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{formula}, element by element. Either side may be a number."
    return function


def _test(name: str, claim: str, mirrored: str, holds: Callable[[Any, Any], Any]) -> Any:
    formula, operators = f"1 where {claim}, else 0", f"{name} {name} {mirrored}"
    return _binary(name, formula, operators, lambda a, b: int(bool(holds(a, b))))


add = _binary("add", "`lhs + rhs`", "add plus plus", operator.add)
subtract = _binary("subtract", "`lhs - rhs`", "sub minus rminus", operator.sub)
multiply = _binary("multiply", "`lhs * rhs`", "mul mul mul", operator.mul)
divide = true_divide = _binary("divide", "`lhs / rhs`", "div div rdiv", operator.truediv)
modulo = _binary("modulo", "`lhs % rhs`", "mod mod rmod", operator.mod)
maximum = _binary("maximum", "The larger", "maximum maximum maximum", max)
minimum = _binary("minimum", "The smaller", "minimum minimum minimum", min)
hypot = _binary("hypot", "`sqrt(lhs**2 + rhs**2)`", "hypot hypot hypot", math.hypot)
equal = _test("equal", "`lhs == rhs`", "equal", operator.eq)
not_equal = _test("not_equal", "`lhs != rhs`", "not_equal", operator.ne)
greater = _test("greater", "`lhs > rhs`", "lesser", operator.gt)
greater_equal = _test("greater_equal", "`lhs >= rhs`", "lesser_equal", operator.ge)
lesser = _test("lesser", "`lhs < rhs`", "greater", operator.lt)
lesser_equal = _test("lesser_equal", "`lhs <= rhs`", "greater_equal", operator.le)
logical_and = _test("logical_and", "neither is 0", "logical_and", lambda a, b: a and b)
logical_or = _test("logical_or", "either is not 0", "logical_or", lambda a, b: a or b)
logical_xor = _test("logical_xor", "just one is 0", "logical_xor", lambda a, b: bool(a) != bool(b))
_power = _binary("power", "`lhs ** rhs`", "power power rpower", operator.pow)


@_computes
def power(base: Any, exp: Any, **kwargs: Any) -> Any:
    """`base ** exp`, element by element. Either may be a number."""
    return _power(base, exp, **kwargs)


@_creates
def ones(shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """An array of ones."""
    return run("_ones", shape=shape, ctx=ctx, dtype=dtype, **kwargs)


@forwards(device=None, name=None)
def full(
    shape: Any,
    val: Any,
    ctx: Any = None,
    dtype: Any = None,
    out: Any = None,
    **kwargs: Any,
) -> Any:
    """An array filled with one value."""
    return run("_full", shape=shape, value=val, ctx=ctx, dtype=dtype, out=out, **kwargs)


@_creates
def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    repeat: int = 1,
    infer_range: bool | None = None,
    ctx: Any = None,
    dtype: Any = None,
    **kwargs: Any,
) -> Any:
    """Numbers from `start` up to but not including `stop`, each `repeat` times.

    With no `stop`, they run from 0 up to `start`.
    """
    if state.trace is None:  # only a symbol has users that could decide the range
        infer_range = None
    kwargs.update(repeat=repeat, infer_range=infer_range, ctx=ctx, dtype=dtype)
    return run("_arange", start=start, stop=stop, step=step, **kwargs)


@_creates
def linspace(
    start: float,
    stop: float,
    num: int,
    endpoint: bool = True,
    ctx: Any = None,
    dtype: Any = None,
    **kwargs: Any,
) -> Any:
    """`num` evenly spaced numbers from `start` to `stop`, which `endpoint` includes."""
    kwargs.update(endpoint=endpoint, ctx=ctx, dtype=dtype)
    return run("_linspace", start=start, stop=stop, num=num, **kwargs)


@_creates
def eye(N: int, M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
    """An `N` by `M` matrix (square if `M` is 0), with ones `k` places above the diagonal."""
    return run("_eye", N=N, M=M, k=k, ctx=ctx, dtype=dtype, **kwargs)


def concatenate(arrays: Sequence[Any], axis: int = 0, always_copy: bool = True) -> Any:
    """Join a list of arrays along `axis`. Without `always_copy`, a lone one is returned."""
    if isinstance(arrays, Handle):
        raise ArgumentError("concatenate needs a list of arrays, not one array")
    if len(arrays) == 1 and not always_copy:
        return arrays[0]
    return run("Concat", list(arrays), dim=axis)


def moveaxis(tensor: Any, source: Any, destination: Any) -> Any:
    """Move one axis, or several, to new places. The others keep their order."""
    return run("_moveaxis", tensor, source=source, destination=destination)


def split_v2(ary: Any, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False) -> Any:
    """Cut an axis into a number of equal parts, or at each of a tuple of positions."""
    return LegacyDialect.split_v2(ary, indices_or_sections, axis, squeeze_axis)


@_computes
def histogram(a: Any, bins: Any = 10, range: Any = None, **kwargs: Any) -> Any:
    """The count in each bin, and the edges. `bins` is their number, or an array of edges."""
    if isinstance(bins, Handle):
        return run("_histogram", a, bins, range=range, **kwargs)
    return run("_histogram", a, bin_cnt=bins, range=range, **kwargs)
