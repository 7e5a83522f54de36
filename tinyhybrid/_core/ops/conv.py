"""Convolution in any number of spatial axes, and its two gradients.

Arrays are (batch, channels, *spatial); weights are (out channels, in channels / groups, *kernel).
Each of the three is linear in both inputs, so its gradients are the other two.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..errors import ShapeError
from ..op import Grads, primitive
from ..spec import Shape, Spec
from ..tensor import Tensor
from . import checks
from .source import Array, widened
from .window import Window


def _grouped(x: Array, groups: int) -> Array:
    """(batch, channels, *spatial) as (batch, groups, channels of a group, positions)."""
    return widened(x).reshape(len(x), groups, x.shape[1] // groups, np.prod(x.shape[2:]))


def _mixers(tap_weights: Array, groups: int) -> Array:
    """One tap's weights as (groups, out channels of a group, in channels of a group)."""
    return tap_weights.reshape(groups, len(tap_weights) // groups, tap_weights.shape[1])


@primitive
def conv(x: Array, w: Array, *, window: Window, groups: int = 1) -> Array:
    """Each tap of the kernel mixes the channels of a shifted `x`; the results add up."""
    padded, size = window.pad(x), x.shape[2:]
    y: Any = sum(
        _mixers(w[t], groups) @ _grouped(padded[met], groups) for t, met in window.taps(size)
    )
    return y.reshape(len(x), len(w), *window.output_size(size))


@conv.infer
def _conv_spec(x: Spec, w: Spec, *, window: Window, groups: int) -> Spec:
    checks.floating(x, w)
    size = window.output_size(x.shape[2:])
    if w.shape[2:] != window.kernel:
        raise ShapeError(f"the weight {w.shape} does not end in the kernel {window.kernel}")
    if groups < 1 or w.shape[0] % groups:
        raise ShapeError(f"{w.shape[0]} output channels do not split into {groups} groups")
    if x.shape[1] != w.shape[1] * groups:
        raise ShapeError(
            f"the input {x.shape} has {x.shape[1]} channels, "
            f"but the weight {w.shape} expects {w.shape[1] * groups}",
            hint="Images are (batch, channels, height, width).",
        )
    return x.with_shape(x.shape[0], w.shape[0], *size)


@conv.grad
def _(dy: Tensor, y: Tensor, x: Tensor, w: Tensor, **attrs: Any) -> Grads:
    return (
        lambda: conv_data_grad(dy, w, size=x.shape[2:], **attrs),
        lambda: conv_weight_grad(x, dy, **attrs),
    )


@primitive
def conv_data_grad(dy: Array, w: Array, *, size: Shape, window: Window, groups: int = 1) -> Array:
    """Spread `dy` back over an input of spatial `size`. Also known as transposed convolution."""
    rows = _grouped(dy, groups)
    dx = window.pad(np.zeros((len(dy), w.shape[1] * groups, *size), rows.dtype))
    for tap, met in window.taps(size):
        dx[met] += (_mixers(w[tap], groups).swapaxes(1, 2) @ rows).reshape(dx[met].shape)
    return window.unpad(dx)


@conv_data_grad.infer
def _(dy: Spec, w: Spec, *, size: Shape, window: Window, groups: int) -> Spec:
    if min(dy.ndim, w.ndim) < 3:
        raise ShapeError(f"{dy.shape} and {w.shape} need a batch, channels and a spatial axis")
    checks.valid_shape(size)
    x = dy.with_shape(dy.shape[0], w.shape[1] * groups, *size)
    checks.has_shape("the input", dy, _conv_spec(x, w, window=window, groups=groups).shape)
    return x


@conv_data_grad.grad
def _(g: Tensor, dx: Tensor, dy: Tensor, w: Tensor, *, size: Shape, **attrs: Any) -> Grads:
    return lambda: conv(g, w, **attrs), lambda: conv_weight_grad(g, dy, **attrs)


@primitive
def conv_weight_grad(x: Array, dy: Array, *, window: Window, groups: int = 1) -> Array:
    """For each tap, how every channel of `dy` goes with every channel of the shifted `x`."""
    padded, rows = window.pad(x), _grouped(dy, groups)
    dw = np.empty((dy.shape[1], x.shape[1] // groups, *window.kernel), x.dtype)
    for tap, met in window.taps(x.shape[2:]):
        products = rows @ _grouped(padded[met], groups).swapaxes(2, 3)
        dw[tap] = products.sum(0).reshape(dw.shape[:2])
    return dw


@conv_weight_grad.infer
def _(x: Spec, dy: Spec, *, window: Window, groups: int) -> Spec:
    if min(x.ndim, dy.ndim) < 3 or groups < 1:
        raise ShapeError(f"{x.shape} and {dy.shape} need a batch, channels and a spatial axis")
    w = dy.with_shape(dy.shape[1], x.shape[1] // groups, *window.kernel)
    checks.has_shape("the gradient", dy, _conv_spec(x, w, window=window, groups=groups).shape)
    return w


@conv_weight_grad.grad
def _(g: Tensor, dw: Tensor, x: Tensor, dy: Tensor, **attrs: Any) -> Grads:
    return lambda: conv_data_grad(dy, g, size=x.shape[2:], **attrs), lambda: conv(x, g, **attrs)
