"""The functions of `mx.nd` and `mx.sym` that are more than an operator's signature.

Most choose between operators, by whether an argument is an array or a number. They are methods of
an object that, like `bind`, is told which kind of handle to return.
"""

from __future__ import annotations

import functools
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any

from .._core.errors import ArgumentError
from .._mxops import OPERATORS
from .binder import KindRule, bind
from .handle import NUMBERS, Handle


@functools.cache
def _bound(op_name: str, kind_of: KindRule) -> Any:
    return bind(OPERATORS[op_name], op_name, kind_of)


class Functions:
    """A set of functions. `Functions(kind_rule).export(globals())` adds them to a module."""

    def __init__(self, kind_of: KindRule) -> None:
        self._kind_of = kind_of

    def export(self, module: dict[str, Any]) -> None:
        """What the module has defined already wins."""
        names = [name for name in dir(self) if not name.startswith("_") and name != "export"]
        for name in names:
            module.setdefault(name, getattr(self, name))
        module["__all__"] = sorted({*module.get("__all__", ()), *names})

    def _run(self, op_name: str, /, *inputs: Any, **settings: Any) -> Any:
        """Settings that are None are left to the operator's defaults."""
        given = {key: value for key, value in settings.items() if value is not None}
        return _bound(op_name, self._kind_of)(*inputs, **given)


def _binary(kind: str, scalar: str, reflected: str, of_numbers: Callable[[Any, Any], Any]) -> Any:
    """The last three say what to do with a number on the right, on the left, and on both sides."""

    def function(self: Functions, lhs: Any, rhs: Any, **kwargs: Any) -> Any:
        if isinstance(lhs, NUMBERS) and isinstance(rhs, NUMBERS):
            return of_numbers(lhs, rhs)
        if isinstance(lhs, NUMBERS):
            return self._run(f"_{reflected}_scalar", rhs, scalar=lhs, **kwargs)
        if isinstance(rhs, NUMBERS):
            return self._run(f"_{scalar}_scalar", lhs, scalar=rhs, **kwargs)
        return self._run(f"broadcast_{kind}", lhs, rhs, **kwargs)

    function.__doc__ = f"`broadcast_{kind}`, where either side may also be a number."
    return function


def _test(kind: str, reflected: str, of_numbers: Callable[[Any, Any], Any]) -> Any:
    return _binary(kind, kind, reflected, lambda a, b: int(bool(of_numbers(a, b))))


class LegacyFunctions(Functions):
    """Those at the top level of the two modules."""

    add = _binary("add", "plus", "plus", operator.add)
    subtract = _binary("sub", "minus", "rminus", operator.sub)
    multiply = _binary("mul", "mul", "mul", operator.mul)
    divide = true_divide = _binary("div", "div", "rdiv", operator.truediv)
    modulo = _binary("mod", "mod", "rmod", operator.mod)
    maximum = _binary("maximum", "maximum", "maximum", max)
    minimum = _binary("minimum", "minimum", "minimum", min)
    hypot = _binary("hypot", "hypot", "hypot", lambda a, b: abs(complex(a, b)))
    equal = _test("equal", "equal", operator.eq)
    not_equal = _test("not_equal", "not_equal", operator.ne)
    greater = _test("greater", "lesser", operator.gt)
    greater_equal = _test("greater_equal", "lesser_equal", operator.ge)
    lesser = _test("lesser", "greater", operator.lt)
    lesser_equal = _test("lesser_equal", "greater_equal", operator.le)
    logical_and = _test("logical_and", "logical_and", lambda a, b: a and b)
    logical_or = _test("logical_or", "logical_or", lambda a, b: a or b)
    logical_xor = _test("logical_xor", "logical_xor", lambda a, b: bool(a) != bool(b))
    _power = _binary("power", "power", "rpower", operator.pow)

    def power(self, base: Any, exp: Any, **kwargs: Any) -> Any:
        """`broadcast_power`, where either side may also be a number."""
        return self._power(base, exp, **kwargs)

    def zeros(self, shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
        """An array of zeros."""
        return self._run("_zeros", shape=shape, ctx=ctx, dtype=dtype, **kwargs)

    def ones(self, shape: Any, ctx: Any = None, dtype: Any = None, **kwargs: Any) -> Any:
        """An array of ones."""
        return self._run("_ones", shape=shape, ctx=ctx, dtype=dtype, **kwargs)

    def full(
        self,
        shape: Any,
        val: Any,
        ctx: Any = None,
        dtype: Any = None,
        out: Any = None,
        **kwargs: Any,
    ) -> Any:
        """An array filled with one value."""
        return self._run("_full", shape=shape, value=val, ctx=ctx, dtype=dtype, out=out, **kwargs)

    def arange(
        self,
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
        kwargs.update(repeat=repeat, infer_range=infer_range, ctx=ctx, dtype=dtype)
        return self._run("_arange", start=start, stop=stop, step=step, **kwargs)

    def linspace(
        self,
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
        return self._run("_linspace", start=start, stop=stop, num=num, **kwargs)

    def eye(
        self, N: int, M: int = 0, k: int = 0, ctx: Any = None, dtype: Any = None, **kwargs: Any
    ) -> Any:
        """An `N` by `M` matrix (square if `M` is 0), with ones `k` places above the diagonal."""
        return self._run("_eye", N=N, M=M, k=k, ctx=ctx, dtype=dtype, **kwargs)

    def concatenate(self, arrays: Sequence[Any], axis: int = 0, always_copy: bool = True) -> Any:
        """Join a list of arrays along `axis`. Without `always_copy`, a lone one is returned."""
        if isinstance(arrays, Handle):
            raise ArgumentError("concatenate needs a list of arrays, not one array")
        if len(arrays) == 1 and not always_copy:
            return arrays[0]
        return self._run("Concat", list(arrays), dim=axis)

    def moveaxis(self, tensor: Any, source: Any, destination: Any) -> Any:
        """Move one axis, or several, to new places. The others keep their order."""
        return self._run("_moveaxis", tensor, source=source, destination=destination)

    def split_v2(
        self, ary: Any, indices_or_sections: Any, axis: int = 0, squeeze_axis: bool = False
    ) -> Any:
        """Cut an axis into a number of equal parts, or at each of a tuple of positions."""
        if isinstance(indices_or_sections, numbers.Integral):
            cuts: dict[str, Any] = {"indices": (), "sections": indices_or_sections}
        elif isinstance(indices_or_sections, (tuple, list)):
            cuts = {"indices": (0, *indices_or_sections)}
        else:
            raise ArgumentError(f"cannot split at {indices_or_sections!r}: give an int or a tuple")
        return self._run("_split_v2", ary, axis=axis, squeeze_axis=squeeze_axis, **cuts)

    def histogram(self, a: Any, bins: Any = 10, range: Any = None, **kwargs: Any) -> Any:
        """The count in each bin, and the edges. `bins` is their number, or an array of edges."""
        if isinstance(bins, Handle):
            return self._run("_histogram", a, bins, range=range, **kwargs)
        return self._run("_histogram", a, bin_cnt=bins, range=range, **kwargs)
