"""Activation functions: those of one element, and softmax, which is of a whole line."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.spec import INT64
from ....._core.tensor import Tensor
from ...attrs import DType
from ...registry import Operator, operator

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": ops.relu,
    "sigmoid": ops.sigmoid,
    "tanh": ops.tanh,
    "softrelu": ops.softplus,
    "softsign": lambda x: x / (ops.absolute(x) + 1),
    "log_sigmoid": lambda x: -ops.softplus(-x),
    "mish": lambda x: x * ops.tanh(ops.softplus(x)),
}


@operator("Activation", "_npx_activation")
def activation(
    data: Tensor,
    *,
    act_type: Literal[
        "relu", "sigmoid", "tanh", "softrelu", "softsign", "log_sigmoid", "mish"
    ] = "relu",
) -> Tensor:
    """Apply a function to each element. "softrelu" is `log(1 + exp(x))`."""
    return ACTIVATIONS[act_type](data)


def scaled_scores(
    data: Tensor,
    temperature: float | None,
    dtype: DType | None,
    axis: int,
    mask: Tensor | None = None,
) -> Tensor:
    if temperature == 0:
        raise ArgumentError("the temperature cannot be 0")
    x = data if dtype is None else ops.astype(data, dtype)
    if temperature is not None and 0 < temperature < 1 and x.size:  # the quotient could overflow
        shown = x if mask is None else _hidden(x, mask)
        x = shown - ops.stop_gradient(ops.max_(shown, axes=(axis,), keepdims=True))
    return x if temperature in (None, 1) else x / temperature


def _hidden(x: Tensor, mask: Tensor) -> Tensor:
    """Hidden scores become the lowest finite number: with -inf, a hidden line would be NaN."""
    ops.checks.floating(x.spec)
    return ops.where(mask, x, ops.scalar_like(x, float(np.finfo(x.dtype).min)))


def _within(length: Tensor, data: Tensor, axis: int) -> Tensor:
    """Which positions along `axis` come before the length of their line."""
    lines = ops.reduced_shape(data.shape, (axis,), keepdims=False)
    if length.shape != lines and (lines or length.size != 1):
        raise ShapeError(
            f"lines along axis {axis} of {data.shape} need lengths of shape {lines}, "
            f"not {length.shape}"
        )
    shape = (data.shape[axis],) + (1,) * (data.ndim - 1 - axis)
    positions = ops.reshaped(ops.iota(size=shape[0]), shape)
    return positions < ops.unreduced(ops.astype(length, INT64), data, (axis,))


def softmax_where(x: Tensor, mask: Tensor, axis: int, log: bool) -> Tensor:
    y = (ops.log_softmax if log else ops.softmax)(_hidden(x, mask), axis=axis)
    return ops.where(mask, y, ops.scalar_like(y, -math.inf if log else 0))


@operator("softmax", "_npx_softmax", needs={"length": lambda attrs: bool(attrs["use_length"])})
def softmax(
    data: Tensor,
    length: Tensor | None = None,
    *,
    axis: int = -1,
    temperature: float | None = None,
    dtype: DType | None = None,
    use_length: bool | None = False,
) -> Tensor:
    """`exp(x) / sum(exp(x))` along `axis`, where `x = data / temperature`.

    With `length`, only that many positions of each line take part, and the others give 0.
    """
    axis = ops.checks.normalize_axis(axis, data.ndim)
    mask = None if length is None else _within(length, data, axis)
    x = scaled_scores(data, temperature, dtype, axis, mask)
    return ops.softmax(x, axis=axis) if mask is None else softmax_where(x, mask, axis, log=False)


def _define_plain(name: str, doc: str, log: bool) -> None:
    def plain(
        data: Tensor,
        *,
        axis: int = -1,
        temperature: float | None = None,
        dtype: DType | None = None,
        use_length: bool | None = False,
    ) -> Tensor:
        if use_length:
            raise ArgumentError("only softmax takes lengths", hint="Use masked_log_softmax.")
        axis = ops.checks.normalize_axis(axis, data.ndim)
        data = data if dtype is None else ops.astype(data, dtype)
        x = scaled_scores(data if log else -data, temperature, None, axis)
        return (ops.log_softmax if log else ops.softmax)(x, axis=axis)

    plain.__doc__ = doc
    Operator(name, plain, [f"_npx_{name}"])


_define_plain("log_softmax", "The logarithm of `softmax`, computed without overflow.", log=True)
_define_plain("softmin", "`softmax(-data)`: the smallest score gets the most.", log=False)


@operator("SoftmaxActivation")
def softmax_activation(
    data: Tensor, *, mode: Literal["instance", "channel"] = "instance"
) -> Tensor:
    """`softmax` along the last axis ("instance"), or along axis 1 ("channel")."""
    return softmax.function(data, axis=-1 if mode == "instance" else 1)
