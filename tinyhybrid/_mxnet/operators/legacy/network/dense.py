"""The fully connected layer."""

from __future__ import annotations

import math
from typing import Any

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.tensor import Tensor
from ...attrs import Shape
from ...registry import operator

NEEDS_BIAS = {"bias": lambda attrs: not attrs["no_bias"]}


def with_bias(y: Tensor, bias: Tensor | None, no_bias: bool, axis: int) -> Tensor:
    """Add one number to each channel of `y`."""
    if bias is None:
        return y
    if no_bias:
        raise ArgumentError("got a bias, but no_bias is True", hint="Pass no_bias=False.")
    shape = y.shape
    if bias.shape == (shape[axis], 1):  # some converted models keep it as a column
        bias = ops.reshape(bias, shape=bias.shape[:1])
    if bias.shape != (shape[axis],):
        raise ShapeError(f"there are {shape[axis]} outputs, but the bias has shape {bias.shape}")
    trailing = len(shape) - 1 - axis % len(shape)
    return ops.add(y, ops.reshape(bias, shape=bias.shape + (1,) * trailing) if trailing else bias)


def features_of(shape: Shape, flatten: bool) -> int:
    if not shape:
        raise ShapeError("the input is one number, but should be (batch, features)")
    return math.prod(shape[1:]) if flatten else shape[-1]


@operator("FullyConnected", "_npx_fully_connected", needs=NEEDS_BIAS)
def fully_connected(
    data: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    num_hidden: int,
    no_bias: bool = False,
    flatten: bool = True,
) -> Tensor:
    """`data @ weight.T + bias`, with a weight of shape (num_hidden, features).

    With `flatten`, all axes but the first are features. Without, only the last one is.
    """
    shape = data.shape
    features = features_of(shape, flatten)
    if weight.shape != (num_hidden, features):
        raise misfit(shape, features, weight.shape, num_hidden)
    if len(shape) == 2:
        return with_bias(ops.matmul(data, weight, transpose_b=True), bias, no_bias, -1)
    batch = shape[:1] if flatten else shape[:-1]
    rows = ops.reshape(data, shape=(math.prod(batch), features))
    y = ops.reshaped(ops.matmul(rows, weight, transpose_b=True), (*batch, num_hidden))
    return with_bias(y, bias, no_bias, -1)  # last, so that it fuses with an activation


def misfit(shape: Shape, features: int, weight: Shape, units: int) -> ShapeError:
    if len(weight) != 2 or weight[0] != units:
        return ShapeError(
            f"{units} outputs from {features} features need a weight of shape "
            f"{(units, features)}, not {weight}"
        )
    return ShapeError(
        f"got {features} features per example, but its weight {weight} expects {weight[1]}",
        hint=f"The input has shape {shape}. "
        f"Set in_units={features}, or leave it out to have it inferred.",
    )


@fully_connected.relate
def _(data: Shape, *, num_hidden: int, no_bias: bool, flatten: bool, **_: Any) -> dict[str, Shape]:
    weight: dict[str, Shape] = {"weight": (num_hidden, features_of(data, flatten))}
    return weight if no_bias else {**weight, "bias": (num_hidden,)}
