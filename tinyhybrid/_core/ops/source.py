"""The simplest primitives: an array filled with one number, and a value passed along."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..device import Device
from ..errors import ArgumentError
from ..op import Grads, Primitive, Tensors, primitive
from ..spec import FLOAT32, DType, Shape, Spec
from ..state import state
from ..tensor import SHARED, Tensor, from_numpy
from . import checks

Array = NDArray[Any]


class _Full(Primitive):
    def scalar(self, value: float, dtype: DType, device: Device) -> Tensor:
        """A number as a tensor with no axes, to be read only."""
        if value == 0 and math.copysign(1, value) < 0:  # as a key, -0.0 would pass for 0.0
            return -self.scalar(0, dtype, device)
        if state.trace is not None:
            return self(shape=(), value=value, dtype=dtype)
        return _stored_scalar(value, dtype, device)


@functools.lru_cache(maxsize=1024)
def _stored_scalar(value: float, dtype: DType, device: Device) -> Tensor:
    _check_fits(value, dtype)
    with np.errstate(over="ignore"):
        tensor = from_numpy(np.array(value, dtype), device)
    tensor.written = SHARED
    return tensor


def _check_fits(value: float, dtype: DType) -> None:
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= value <= np.iinfo(dtype).max:
        raise ArgumentError(f"the number {value} does not fit in {dtype}")


def _full(*, shape: Shape, value: float, dtype: DType = FLOAT32) -> Array:
    """An array filled with one value."""
    return np.full(shape, value, dtype)


full = _Full("full", _full)


@full.infer
def _(*, shape: Shape, value: float, dtype: DType) -> Spec:
    checks.valid_shape(shape)
    _check_fits(value, dtype)
    return Spec(shape, dtype)


def widened(x: Array) -> Array:
    """What a reference adds up. In float16 itself, a sum of ones would stop at 2,048."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def scalar_like(x: Tensor, value: float) -> Tensor:
    return full.scalar(value, x.dtype, x.device)


def full_like(x: Tensor, value: float) -> Tensor:
    return full(shape=x.shape, value=value, dtype=x.dtype)


def zeros_like(x: Tensor) -> Tensor:
    return full_like(x, 0)


@primitive
def copy(x: Array) -> Array:
    """The same numbers in storage of their own."""
    return x


@copy.grad
def _(dy: Tensor, y: Tensor, x: Tensor) -> Grads:
    return [lambda: dy]


def unshared(results: Sequence[Tensor], others: Sequence[Tensor]) -> Tensors:
    """`results`, with a copy in place of any that shares storage with `others` or another."""
    taken = {id(SHARED), *[id(tensor.written) for tensor in others]}
    own = []
    for tensor in results:
        shared = id(tensor.written) in taken and tensor.data is not None
        own.append(copy(tensor) if shared else tensor)
        taken.add(id(tensor.written))
    return tuple(own)


@primitive
def stop_gradient(x: Array) -> Array:
    """`x`, with no gradient flowing back through it."""
    return x


stop_gradient.view(lambda x: 0)
