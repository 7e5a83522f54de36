"""Softmax and its logarithm. Both subtract the largest score first, so that nothing overflows."""

from __future__ import annotations

import numpy as np

from ..op import Grads, primitive
from ..spec import Spec
from ..tensor import Tensor
from . import checks
from .broadcast import sum_
from .source import Array, widened
from .transcendental import exp


@primitive
def log_softmax(x: Array, *, axis: int) -> Array:
    """`x - log(sum(exp(x)))` along one axis."""
    shifted = x.astype(np.float64) - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


@primitive
def softmax(x: Array, *, axis: int) -> Array:
    """`exp(x) / sum(exp(x))` along one axis."""
    return np.exp(log_softmax.function(x, axis=axis))


@primitive
def softmax_grad(dy: Array, y: Array, *, axis: int) -> Array:
    """The gradient of `y = softmax(x)`, as one kernel."""
    return y * (dy - (widened(dy) * y).sum(axis, keepdims=True))


@primitive
def log_softmax_grad(dy: Array, y: Array, *, axis: int) -> Array:
    """The gradient of `y = log_softmax(x)`, as one kernel."""
    return dy - np.exp(widened(y)) * widened(dy).sum(axis, keepdims=True)


@softmax.infer
@log_softmax.infer
@softmax_grad.infer
@log_softmax_grad.infer
def _(*inputs: Spec, axis: int) -> Spec:
    checks.floating(*inputs)
    checks.valid_axis(axis, inputs[0].ndim)
    checks.has_shape("the gradient", inputs[0], inputs[-1].shape)
    return inputs[0]


@softmax.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axis: int) -> Grads:
    return [lambda: softmax_grad(dy, y, axis=axis)]


@log_softmax.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, axis: int) -> Grads:
    return [lambda: log_softmax_grad(dy, y, axis=axis)]


@softmax_grad.expand
def _(dy: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return y * (dy - sum_(dy * y, axes=(axis,), keepdims=True))


@log_softmax_grad.expand
def _(dy: Tensor, y: Tensor, *, axis: int) -> Tensor:
    return dy - exp(y) * sum_(dy, axes=(axis,), keepdims=True)
