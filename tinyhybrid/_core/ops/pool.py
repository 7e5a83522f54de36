"""Pooling of (batch, channels, *spatial) arrays, and the operators that undo it."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..op import Grads, primitive
from ..spec import Shape, Spec
from ..tensor import Tensor
from . import checks
from .source import Array, widened
from .window import Window


def _pooled_spec(x: Spec, *, window: Window) -> Spec:
    checks.floating(x)
    return x.with_shape(*x.shape[:2], *window.output_size(x.shape[2:]))


@primitive
def max_pool(x: Array, *, window: Window) -> Array:
    """The largest element of each window. Padding never wins."""
    padded = window.pad(x, -np.inf)
    return functools.reduce(np.maximum, (padded[met] for _, met in window.taps(x.shape[2:])))


max_pool.infer(_pooled_spec)


@max_pool.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, window: Window) -> Grads:
    return [lambda: unpool(dy, x, y, window=window)]


def _switches(before: Array, after: Array, window: Window) -> Iterator[tuple[Any, Array]]:
    """For each tap, the windows in which it is the first place where `before` equals `after`."""
    padded, waiting = window.pad(before, np.nan), np.ones(after.shape, bool)
    for _, met in window.taps(before.shape[2:]):
        chosen = waiting & (padded[met] == after)
        waiting &= ~chosen
        yield met, chosen


def _check_switches(before: Spec, after: Spec, window: Window) -> None:
    checks.same_dtype(before, after)
    checks.has_shape("the pooled array", after, _pooled_spec(before, window=window).shape)


@primitive
def unpool(values: Array, before: Array, after: Array, *, window: Window) -> Array:
    """Send each value to the place that won when `before` was max-pooled into `after`."""
    result = window.pad(np.zeros(before.shape, widened(values).dtype))
    for met, chosen in _switches(before, after, window):
        result[met] += np.where(chosen, values, 0)
    return window.unpad(result)


@unpool.infer
def _(values: Spec, before: Spec, after: Spec, *, window: Window) -> Spec:
    _check_switches(before, after, window)
    checks.same_dtype(values, after)
    checks.has_shape("the array of values", values, after.shape)
    return before


@unpool.grad
def _(dy: Tensor, y: Tensor, values: Tensor, *switches: Tensor, window: Window) -> Grads:
    return lambda: repool(dy, *switches, window=window), None, None


@primitive
def repool(x: Array, before: Array, after: Array, *, window: Window) -> Array:
    """Read `x` at the places that won when `before` was max-pooled into `after`."""
    padded, result = window.pad(x), np.zeros_like(after)
    for met, chosen in _switches(before, after, window):
        result[chosen] = padded[met][chosen]
    return result


@repool.infer
def _(x: Spec, before: Spec, after: Spec, *, window: Window) -> Spec:
    _check_switches(before, after, window)
    checks.same_dtype(x, before)
    checks.has_shape("the input", x, before.shape)
    return after


@repool.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *switches: Tensor, window: Window) -> Grads:
    return lambda: unpool(dy, *switches, window=window), None, None


@primitive
def sum_pool(x: Array, *, window: Window) -> Array:
    """The sum of each window."""
    padded = window.pad(widened(x))
    return functools.reduce(np.add, (padded[met] for _, met in window.taps(x.shape[2:])))


sum_pool.infer(_pooled_spec)


@sum_pool.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, window: Window) -> Grads:
    return [lambda: sum_unpool(dy, size=x.shape[2:], window=window)]


@primitive
def sum_unpool(values: Array, *, size: Shape, window: Window) -> Array:
    """Add each value to its whole window, in an array of spatial `size`."""
    result = window.pad(np.zeros(values.shape[:2] + size, widened(values).dtype))
    for _, met in window.taps(size):
        result[met] += values
    return window.unpad(result)


@sum_unpool.infer
def _(values: Spec, *, size: Shape, window: Window) -> Spec:
    checks.valid_shape(size)
    x = values.with_shape(*values.shape[:2], *size)
    checks.has_shape("the array of values", values, _pooled_spec(x, window=window).shape)
    return x


@sum_unpool.grad
def _(dy: Tensor, y: Tensor, values: Tensor, *, size: Shape, window: Window) -> Grads:
    return [lambda: sum_pool(dy, window=window)]
