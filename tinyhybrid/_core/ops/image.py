"""Resizing images. Each new pixel is a weighted sum of a few old ones, along each axis in turn.

The weights are those of OpenCV, on whose output published models were trained. Pillow's differ.
"""

from __future__ import annotations

import functools

import numpy as np

from ..errors import ArgumentError, ShapeError
from ..op import Grads, primitive
from ..spec import INT64, Spec
from ..tensor import Tensor
from .constant import literal
from .elementwise import astype
from .reduce import upcast
from .source import Array
from .take import scatter_add, take

METHODS = ("nearest", "linear", "cubic", "area", "lanczos")


@functools.lru_cache(256)
def _taps(old: int, new: int, method: str) -> tuple[Array, Array]:
    """Which old positions each new one reads, and with what weights. Both are (taps, new)."""
    scale, steps = 1 / (new / old), np.arange(new)
    if method == "nearest":
        positions, weights = np.floor(steps * scale)[None], np.ones((1, new))
    elif method == "area":  # how much of each old pixel the new one covers
        positions = np.floor(steps * scale) + np.arange(np.ceil(scale) + 1)[:, None]
        ends = np.minimum(positions + 1, (steps + 1) * scale)
        weights = np.maximum(ends - np.maximum(positions, steps * scale), 0)
    else:
        reach = {"linear": 1, "cubic": 2, "lanczos": 4}[method]
        centres = (steps + 0.5) * scale - 0.5
        positions = np.floor(centres) + np.arange(1 - reach, 1 + reach)[:, None]
        gap = np.abs(positions - centres)
        if method == "linear":
            weights = 1 - gap
        elif method == "cubic":
            near, far = (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2
            weights = np.where(gap <= 1, near, far)
        else:
            weights = np.sinc(gap) * np.sinc(gap / reach)
    weights = np.where(np.abs(weights) < 1e-9, 0, weights)  # a zero, but for rounding
    return np.clip(positions, 0, old - 1).astype(np.intp), weights / weights.sum(0)


def _mix(x: Array, positions: Array, weights: Array, axis: int) -> Array:
    """The weighted sum of several selections from `x`. It has the dtype of the weights."""

    def term(where: Array, weight: Array) -> Array:
        part = x.take(where, axis) * weight
        if x.dtype.kind == "f" and not weight.all():  # 0 times infinity would be NaN
            np.copyto(part, 0, where=weight == 0)
        return part

    total = term(positions[0], weights[0])
    for where, weight in zip(positions[1:], weights[1:], strict=True):
        total += term(where, weight)
    return total


@primitive
def resize_image(x: Array, *, height: int, width: int, method: str) -> Array:
    """Resample the last axes, (height, width, channels). Integers are rounded and clipped."""
    *batch, old_height, old_width, channels = x.shape
    rows, row_weights = _taps(old_height, height, method)
    columns, column_weights = _taps(old_width, width, method)
    if method == "nearest":
        return x.take(rows[0], -3).take(columns[0], -2)
    # With the channels folded into the width, NumPy's inner loops are long.
    flat = x.reshape(*batch, old_height, old_width * channels)
    columns = (columns[..., None] * channels + np.arange(channels)).reshape(len(columns), -1)
    column_weights, row_weights = column_weights.repeat(channels, 1), row_weights[..., None]
    if x.dtype == np.uint8 and method == "linear":  # in fixed point, with weights of 11 bits
        wide = _mix(flat, columns, np.rint(column_weights * 2048).astype(np.int32), -1) >> 4
        above, below = np.rint(row_weights * 2048).astype(np.int32)
        y = wide.take(rows[0], -2) * above >> 16
        y += wide.take(rows[1], -2) * below >> 16
        y = y + 2 >> 2
    else:
        real = np.result_type(x.dtype, np.float32)
        y = _mix(flat, columns, column_weights.astype(real), -1)
        y = _mix(y, rows, row_weights.astype(real), -2)
        if x.dtype.kind in "iu":
            y = np.rint(y).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return y.astype(x.dtype, copy=False).reshape(*batch, height, width, channels)


@resize_image.infer
def _(x: Spec, *, height: int, width: int, method: str) -> Spec:
    if method not in METHODS:
        raise ArgumentError(f"the method must be one of {METHODS}, not {method!r}")
    if x.ndim < 3 or min(*x.shape[-3:], height, width) < 1:
        raise ShapeError(f"cannot resize {x.shape} to a height of {height} and a width of {width}")
    return x.with_shape(*x.shape[:-3], height, width, x.shape[-1])


@resize_image.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, height: int, width: int, method: str) -> Grads:
    def undo(grad: Tensor, axis: int) -> Tensor:
        """Each new pixel hands a share back to each of the old ones that it read."""
        positions, weights = _taps(x.shape[axis], y.shape[axis], method)
        taps, pixels = np.nonzero(weights)
        shares = weights[taps, pixels].astype(grad.dtype).reshape(-1, *[1] * (x.ndim - 1 - axis))
        parts = take(grad, literal(pixels.astype(INT64)), axis=axis) * literal(shares)
        sources = literal(positions[taps, pixels].astype(INT64))
        return scatter_add(parts, sources, axis=axis, size=x.shape[axis])

    return (lambda: astype(undo(undo(upcast(dy), x.ndim - 3), x.ndim - 2), dy.dtype),)
