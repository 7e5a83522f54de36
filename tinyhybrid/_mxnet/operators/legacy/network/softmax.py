"""Softmax: of whole lines, of their first positions, or of those that a mask shows."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.spec import BOOL, INT64
from ....._core.tensor import Tensor
from ...attrs import DType
from ...registry import Operator, operator
from ...rules import choose, positions


def _scaled_scores(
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
    return choose(mask, x, float(np.finfo(x.dtype).min))


def _within(length: Tensor, data: Tensor, axis: int) -> Tensor:
    """Which positions along `axis` come before the length of their line."""
    lines = ops.reduced_shape(data.shape, (axis,), keepdims=False)
    if length.shape != lines and (lines or length.size != 1):
        raise ShapeError(
            f"lines along axis {axis} of {data.shape} need lengths of shape {lines}, "
            f"not {length.shape}"
        )
    ends = ops.unreduced(ops.astype(length, INT64), data, (axis,))
    return positions(data.shape[axis], axis, data.ndim) < ends


def _softmax_where(x: Tensor, mask: Tensor, axis: int, log: bool) -> Tensor:
    y = (ops.log_softmax if log else ops.softmax)(_hidden(x, mask), axis=axis)
    return choose(mask, y, -math.inf if log else 0)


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
    x = _scaled_scores(data, temperature, dtype, axis, mask)
    return ops.softmax(x, axis=axis) if mask is None else _softmax_where(x, mask, axis, log=False)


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
        x = _scaled_scores(data if log else -data, temperature, None, axis)
        return (ops.log_softmax if log else ops.softmax)(x, axis=axis)

    plain.__doc__ = doc
    Operator(name, plain, [f"_npx_{name}"])


_define_plain("log_softmax", "The logarithm of `softmax`, computed without overflow.", log=True)
_define_plain("softmin", "`softmax(-data)`: the smallest score gets the most.", log=False)


def _define_masked(name: str, doc: str, log: bool) -> None:
    def masked(
        data: Tensor,
        mask: Tensor,
        *,
        axis: int = -1,
        temperature: float | None = None,
        normalize: bool | None = True,
    ) -> Tensor:
        if ops.checks.broadcast_shapes(mask.shape, data.shape) != data.shape:
            raise ShapeError(f"the mask {mask.shape} does not fit the scores {data.shape}")
        axis, mask = ops.checks.normalize_axis(axis, data.ndim), ops.astype(mask, BOOL)
        return _softmax_where(_scaled_scores(data, temperature, None, axis, mask), mask, axis, log)

    masked.__doc__ = f"{doc}\n\nThe result is computed stably whatever `normalize` says."
    Operator(name, masked, [f"_npx_{name}"])


_define_masked("masked_softmax", "`softmax` where `mask` is true, and 0 elsewhere.", log=False)
_define_masked("masked_log_softmax", "`log_softmax` where `mask` is true, else -inf.", log=True)


@operator("SoftmaxActivation")
def softmax_activation(
    data: Tensor, *, mode: Literal["instance", "channel"] = "instance"
) -> Tensor:
    """`softmax` along the last axis ("instance"), or along axis 1 ("channel")."""
    return softmax.function(data, axis=-1 if mode == "instance" else 1)
