"""Single steps of AdamW, from which GluonNLP makes its optimiser for BERT."""

from __future__ import annotations

import math
from typing import Any

from .._core.errors import ArgumentError, ShapeError
from .._core.state import using
from .._mxnet.frontend.arguments import store
from .._mxnet.frontend.signatures import forwards

_takes_shared_settings = forwards(beta1=0.9, beta2=0.999, epsilon=1e-8, clip_gradient=-1)


def adamw_update(
    weight: Any,
    grad: Any,
    mean: Any,
    var: Any,
    rescale_grad: Any,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """The new weight, `weight - eta * (lr * mean / (sqrt(var) + epsilon) + wd * weight)`.

    First `mean` and `var` are updated in place, with no bias correction. `rescale_grad` is a number
    or an array of one. If it is 0 or not finite, as after an overflow, no step is taken.
    """
    for each in grad, mean, var:
        if each.shape != weight.shape:
            raise ShapeError(f"a gradient or state is {each.shape}, but the weight {weight.shape}")
    scale = float(rescale_grad)
    with using(recording=False):
        if scale == 0 or not math.isfinite(scale):
            result = weight.copy()
        else:
            grad = grad.astype(weight.dtype, copy=False) * scale
            grad = grad if clip_gradient < 0 else grad.clip(-clip_gradient, clip_gradient)
            mean[:] = beta1 * mean + (1 - beta1) * grad
            var[:] = beta2 * var + (1 - beta2) * grad * grad
            result = weight - eta * (lr * mean / (var.sqrt() + epsilon) + wd * weight)
        return store(result, out)


def mp_adamw_update(
    weight: Any,
    grad: Any,
    mean: Any,
    var: Any,
    weight32: Any,
    rescale_grad: Any,
    lr: float,
    eta: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    clip_gradient: float = -1,
    out: Any = None,
    name: str | None = None,
) -> Any:
    """`adamw_update` of the float32 copy `weight32`, in place. Returns that in `weight`'s dtype."""
    settings = lr, eta, beta1, beta2, epsilon, wd, clip_gradient
    adamw_update(weight32, grad, mean, var, rescale_grad, *settings, out=weight32)
    with using(recording=False):
        result = weight32.astype(weight.dtype)
        return store(result, out)


@_takes_shared_settings
def multi_adamw_update(
    weights: Any,
    grads: Any,
    mean: Any,
    var: Any,
    rescale_grad: Any,
    lrs: Any,
    wds: Any,
    etas: Any,
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> list[Any]:
    """`adamw_update` for lists of `size` weights."""
    rows = _rows(size, out, weights, grads, mean, var, lrs, wds, etas)
    return [
        adamw_update(w, g, m, v, rescale_grad, lr, eta, wd=wd, out=target, **kwargs)
        for w, g, m, v, lr, wd, eta, target in rows
    ]


@_takes_shared_settings
def multi_mp_adamw_update(
    weights: Any,
    grads: Any,
    mean: Any,
    var: Any,
    weights32: Any,
    rescale_grad: Any,
    lrs: Any,
    wds: Any,
    etas: Any,
    out: Any = None,
    name: str | None = None,
    size: int = 0,
    **kwargs: Any,
) -> list[Any]:
    """`mp_adamw_update` for lists of `size` weights."""
    rows = _rows(size, out, weights, grads, mean, var, weights32, lrs, wds, etas)
    return [
        mp_adamw_update(w, g, m, v, w32, rescale_grad, lr, eta, wd=wd, out=target, **kwargs)
        for w, g, m, v, w32, lr, wd, eta, target in rows
    ]


def _rows(size: int, out: Any, *columns: Any) -> list[Any]:
    size = size or len(columns[0])
    targets = [None] * size if out is None else out if isinstance(out, (list, tuple)) else [out]
    lengths = [len(each) for each in (*columns, targets)]
    if set(lengths) != {size}:
        raise ArgumentError(f"each list must have {size} items, but they have {lengths}")
    return list(zip(*columns, targets, strict=True))
