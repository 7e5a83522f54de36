"""Primitives with no inputs, and those that only pass a value along."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..device import Device
from ..errors import ArgumentError, TraceError
from ..node import record
from ..op import Attrs, Grads, Primitive, Tensors, primitive
from ..spec import FLOAT32, INT64, DType, Shape, Spec
from ..state import state
from ..tensor import SHARED, Tensor, from_numpy
from ..trace import Trace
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
def constant(*, data: bytes, spec: Spec) -> Array:
    """An array that is part of the graph. Bytes, because attributes must be hashable."""
    return np.frombuffer(data, spec.dtype).reshape(spec.shape)


@constant.infer
def _(*, data: bytes, spec: Spec) -> Spec:
    if len(data) != spec.nbytes:
        raise ArgumentError(f"{len(data)} bytes do not make an array of {spec}")
    return spec


def literal(array: Array) -> Tensor:
    """A NumPy array that an operator worked out from shapes and attributes alone."""
    if state.trace is None:
        return from_numpy(np.array(array), state.device)
    return constant(data=array.tobytes(), spec=Spec(array.shape, array.dtype))


@primitive
def iota(*, size: int, dtype: DType = INT64) -> Array:
    """0, 1, 2, ..."""
    return np.arange(size).astype(dtype)


@iota.infer
def _(*, size: int, dtype: DType) -> Spec:
    checks.valid_shape((size,))
    return Spec((size,), dtype)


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


@primitive
def inject_grad(y: Array, x: Array, dx: Array) -> Array:
    """`y`, but the backward pass gives `x` the gradient `dx`, whatever flows in."""
    return y


inject_grad.view(lambda y, x, dx: 0)


@inject_grad.infer
def _(y: Spec, x: Spec, dx: Spec) -> Spec:
    checks.same_dtype(x, dx)
    checks.has_shape("the gradient", dx, x.shape)
    return y


@inject_grad.grad
def _(dy: Tensor, out: Tensor, y: Tensor, x: Tensor, dx: Tensor) -> Grads:
    return None, lambda: dx, None


class _Transfer(Primitive):
    """The only primitive whose output is not on the device of its inputs."""

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        outputs = (from_numpy(inputs[0].numpy().copy(), attrs["device"]),)
        if state.recording:
            record(self, inputs, attrs, outputs)
        return outputs

    def on_trace(self, trace: Trace, inputs: Tensors, attrs: Attrs) -> Tensors:
        if attrs["device"] is not trace.device:
            raise TraceError(f"a graph on {trace.device} cannot move data to {attrs['device']}")
        return (copy(*inputs),)


def _transfer(x: Array, *, device: Device) -> Array:
    """A copy of `x` on another device."""
    return x


transfer = _Transfer("transfer", _transfer)


@transfer.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, device: Device) -> Grads:
    return [lambda: transfer(dy, device=x.device)]
