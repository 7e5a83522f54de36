"""Single steps of the basic optimisers, for those who write their own.

Each returns the new weight, so pass `out=weight`. The states are updated in place. The gradient is
multiplied by `rescale_grad`, and limited to `clip_gradient` unless that is negative. `lazy_update`
matters only to sparse gradients.
"""

from __future__ import annotations

from ... import _ops as ops
from ..._core.assign import assign
from ..._core.state import using
from ..._core.tensor import Tensor
from ..registry import operator
from ..rules import clamp


def _limited(grad: Tensor, limit: float) -> Tensor:
    return grad if limit < 0 else clamp(grad, -limit, limit)


def _check(weight: Tensor, *others: Tensor) -> None:
    for each in others:
        ops.checks.has_shape("a gradient or state", each.spec, weight.shape)


@operator("sgd_update")
def sgd_update(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """The weight after a step of gradient descent: `weight - lr * (grad + wd * weight)`."""
    _check(weight, grad)
    return weight - lr * (_limited(grad * rescale_grad, clip_gradient) + wd * weight)


@operator("sgd_mom_update", auxiliary=("mom",))
def sgd_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """The weight after a step of descent with momentum. `mom` is updated in place."""
    _check(weight, grad, mom)
    with using(recording=False):
        step = momentum * mom - lr * (_limited(grad * rescale_grad, clip_gradient) + wd * weight)
        assign(mom, step)
        return weight + step


@operator("adam_update", auxiliary=("mean", "var"))
def adam_update(
    weight: Tensor,
    grad: Tensor,
    mean: Tensor,
    var: Tensor,
    *,
    lr: float,
    beta1: float = 0.9,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    lazy_update: bool = True,
) -> Tensor:
    """The weight after a step of Adam, whose bias correction is left to `lr`.

    `mean` and `var` are updated in place.
    """
    _check(weight, grad, mean, var)
    with using(recording=False):
        grad = _limited(grad * rescale_grad + wd * weight, clip_gradient)
        first, second = beta1 * mean + (1 - beta1) * grad, beta2 * var + (1 - beta2) * grad * grad
        assign(mean, first)
        assign(var, second)
        return weight - lr * first / (ops.sqrt(second) + epsilon)
