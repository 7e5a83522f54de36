"""Sums, extremes, spreads and orderings."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...._core import ops
from ...._core.spec import INT64, DType, Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import along, is_equal, is_nonzero
from ..table import RULES, NoRule, rule
from .common import axes_of, axis_of, where


def _summable(x: Tensor, dtype: DType | None) -> Tensor:
    return ops.astype(x, dtype if dtype is not None else x.dtype if x.dtype.kind == "f" else INT64)


@rule()
def sum_(x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return ops.sum_(_summable(x, dtype), axes=axes_of(dim, x.ndim), keepdims=keepdim)


@rule()
def mean(x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return ops.mean(_summable(x, dtype), axes_of(dim, x.ndim), keepdim)


@rule()
def prod(x: Tensor, dim: Any = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
    return ops.prod(_summable(x, dtype), axes=axes_of(dim, x.ndim), keepdims=keepdim)


@rule()
def cumsum(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return ops.cumsum(_summable(x, dtype), axis=axis_of(dim, x.ndim))


@rule("any", "_is_any_true")
def any_(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return sum_(is_nonzero(x), dim, keepdim) > 0


@rule("all", "_is_all_true")
def all_(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    return ops.logical_not(any_(ops.logical_not(is_nonzero(x)), dim, keepdim))


def _shared_extreme(reduce: Any, x: Tensor, axes: Shape, keepdim: bool) -> Tensor:
    """The elements that tie for it share its gradient."""
    found = reduce(x, axes=axes, keepdims=True)
    if x.dtype.kind == "f":
        ties = ops.sum_(ops.astype(ops.equal(x, found), x.dtype), axes=axes, keepdims=True)
        value = ops.stop_gradient(found)
        zero_with_gradient = ops.keep(ops.absolute(value) < math.inf, found - value)
        found = value + zero_with_gradient / where(ties > 0, ties, 1)
    return ops.reshaped(found, ops.reduced_shape(x.shape, axes, keepdim))


def _enter_extreme(name: str, reduce: Any, search: Any) -> None:
    def values(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        return _shared_extreme(reduce, x, axes_of(dim, x.ndim), keepdim)

    def position(x: Tensor, dim: int | None, keepdim: bool) -> Tensor:
        line, axis = along(x, dim)
        found = search(_summable(line, None), axis=axis, keepdims=keepdim)
        return ops.reshaped(found, (1,) * x.ndim) if keepdim and dim is None else found

    def both(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
        if dim is None:
            return values(x)
        axis, at = axis_of(dim, x.ndim), position(x, dim, True)
        shape = ops.reduced_shape(x.shape, (axis,), keepdim)
        return ops.reshaped(ops.take_along(x, at, axis=axis), shape), ops.reshaped(at, shape)

    RULES.update({f"a{name}": values, f"arg{name}": position, name: both})


_enter_extreme("max", ops.max_, ops.argmax)
_enter_extreme("min", ops.min_, ops.argmin)


@rule()
def logsumexp(x: Tensor, dim: Any, keepdim: bool) -> Tensor:
    axes = axes_of(dim, x.ndim)
    top = ops.stop_gradient(ops.max_(x, axes=axes, keepdims=True))
    top = ops.keep(ops.absolute(top) < math.inf, top)
    found = ops.log(ops.sum_(ops.exp(x - top), axes=axes, keepdims=True)) + top
    return ops.reshaped(found, ops.reduced_shape(x.shape, axes, keepdim))


@rule()
def var(
    x: Tensor, dim: Any = None, unbiased: bool = True, correction: Any = None, keepdim: bool = False
) -> Tensor:
    axes = axes_of(dim, x.ndim)
    count = math.prod(x.shape[axis] for axis in axes)
    gaps = x - ops.mean(x, axes, keepdims=True)
    divisor = max(count - (unbiased if correction is None else correction), 0)
    return ops.sum_(gaps * gaps, axes=axes, keepdims=keepdim) / divisor


@rule()
def std(
    x: Tensor, dim: Any = None, unbiased: bool = True, correction: Any = None, keepdim: bool = False
) -> Tensor:
    return _root(var(x, dim, unbiased, correction, keepdim), ops.sqrt)


def _root(total: Tensor, root: Callable[[Tensor], Tensor]) -> Tensor:
    """Where `total` is 0, so is the gradient."""
    zero = is_equal(total, 0)
    return where(zero, 0, root(where(zero, 1, total)))


@rule("linalg_vector_norm", "norm")
def norm(
    x: Tensor, ord: Any = 2, p: Any = None, dim: Any = None, keepdim: Any = False, dtype: Any = None
) -> Tensor:
    order, x = ord if p is None else p, _summable(x, dtype)
    if order == 2:
        return _root(sum_(x * x, dim, keepdim), ops.sqrt)
    if math.isinf(order):
        return RULES["amax" if order > 0 else "amin"](ops.absolute(x), dim, keepdim)
    if order < 1:
        raise NoRule
    return _root(sum_(ops.absolute(x) ** order, dim, keepdim), lambda total: total ** (1 / order))


@rule()
def argsort(x: Tensor, dim: int, descending: bool, stable: Any = None) -> Tensor:
    return ops.argsort(x, axis=axis_of(dim, x.ndim), descending=descending)


@rule()
def sort(x: Tensor, dim: int, descending: bool, stable: Any = None) -> tuple[Tensor, Tensor]:
    return topk(x, x.shape[axis_of(dim, x.ndim)], dim, descending, True)


@rule()
def topk(x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    axis = axis_of(dim, x.ndim)
    order = ops.narrow(argsort(x, dim, largest), axis, 0, k)
    return ops.take_along(x, order, axis=axis), order
