"""Single steps of the basic optimisers, for those who write their own.

Each returns the new weight, so pass `out=weight`. The states are updated in place. The gradient is
multiplied by `rescale_grad`, and limited to `clip_gradient` unless that is negative. `lazy_update`
matters only to sparse gradients.
"""

from __future__ import annotations

from ...._core import ops
from ...._core.assign import assign
from ...._core.errors import ArgumentError
from ...._core.state import using
from ...._core.tensor import Tensor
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


@operator("nag_mom_update", auxiliary=("mom",))
def nag_mom_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """The weight after a step with Nesterov's momentum. `mom` is updated in place."""
    _check(weight, grad, mom)
    with using(recording=False):
        descent = lr * (_limited(grad * rescale_grad, clip_gradient) + wd * weight)
        velocity = momentum * mom - descent
        assign(mom, velocity)
        return weight + momentum * velocity - descent


@operator("rmsprop_update", auxiliary=("n",))
def rmsprop_update(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Tensor:
    """The weight after a step of RMSProp. The mean square `n` is updated in place."""
    _check(weight, grad, n)
    with using(recording=False):
        grad = _limited(grad * rescale_grad + wd * weight, clip_gradient)
        squares = gamma1 * n + (1 - gamma1) * grad * grad
        assign(n, squares)
        return _limited(weight - lr * grad / ops.sqrt(squares + epsilon), clip_weights)


@operator("rmspropalex_update", auxiliary=("n", "g", "delta"))
def rmspropalex_update(
    weight: Tensor,
    grad: Tensor,
    n: Tensor,
    g: Tensor,
    delta: Tensor,
    *,
    lr: float,
    gamma1: float = 0.95,
    gamma2: float = 0.9,
    epsilon: float = 1e-8,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    clip_weights: float = -1,
) -> Tensor:
    """The weight after a step of centred RMSProp with momentum.

    The mean square `n`, the mean `g` and the latest step `delta` are updated in place.
    """
    _check(weight, grad, n, g, delta)
    with using(recording=False):
        grad = _limited(grad * rescale_grad + wd * weight, clip_gradient)
        squares, mean = gamma1 * n + (1 - gamma1) * grad * grad, gamma1 * g + (1 - gamma1) * grad
        step = gamma2 * delta - lr * grad / ops.sqrt(squares - mean * mean + epsilon)
        assign(n, squares)
        assign(g, mean)
        assign(delta, step)
        return _limited(weight + step, clip_weights)


@operator("ftrl_update", auxiliary=("z", "n"))
def ftrl_update(
    weight: Tensor,
    grad: Tensor,
    z: Tensor,
    n: Tensor,
    *,
    lr: float,
    lamda1: float = 0.01,
    beta: float = 1,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """The weight after a step of FTRL: 0 where `abs(z) <= lamda1`. `z` and `n` are updated."""
    _check(weight, grad, z, n)
    with using(recording=False):
        grad = _limited(grad * rescale_grad, clip_gradient)
        squares = n + grad * grad
        total = z + grad - (ops.sqrt(squares) - ops.sqrt(n)) * weight / lr
        assign(z, total)
        assign(n, squares)
        shrunk = ops.sign(total) * lamda1 - total
        curvature = (beta + ops.sqrt(squares)) / lr + wd
        return ops.keep(ops.absolute(total) > lamda1, shrunk / curvature)


@operator("ftml_update", auxiliary=("d", "v", "z"))
def ftml_update(
    weight: Tensor,
    grad: Tensor,
    d: Tensor,
    v: Tensor,
    z: Tensor,
    *,
    lr: float,
    beta1: float = 0.6,
    beta2: float = 0.999,
    epsilon: float = 1e-8,
    t: int,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_grad: float = -1,
) -> Tensor:
    """The weight after step `t` of FTML, counting from 1. `d`, `v` and `z` are updated in place."""
    _check(weight, grad, d, v, z)
    if t < 1 or not lr:
        raise ArgumentError(f"t counts from 1 and lr cannot be 0, but they are {t} and {lr}")
    with using(recording=False):
        grad = _limited(grad * rescale_grad + wd * weight, clip_grad)
        squares = beta2 * v + (1 - beta2) * grad * grad
        curvature = (1 - beta1**t) / lr * (ops.sqrt(squares / (1 - beta2**t)) + epsilon)
        total = beta1 * z + (1 - beta1) * grad - (curvature - beta1 * d) * weight
        assign(d, curvature)
        assign(v, squares)
        assign(z, total)
        return -total / curvature


@operator("signsgd_update")
def signsgd_update(
    weight: Tensor,
    grad: Tensor,
    *,
    lr: float,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
) -> Tensor:
    """The weight after a step against the gradient's sign, which no scale or limit changes."""
    _check(weight, grad)
    with using(recording=False):
        return (1 - lr * wd) * weight - lr * ops.sign(grad)


@operator("signum_update", auxiliary=("mom",))
def signum_update(
    weight: Tensor,
    grad: Tensor,
    mom: Tensor,
    *,
    lr: float,
    momentum: float = 0,
    wd: float = 0,
    rescale_grad: float = 1,
    clip_gradient: float = -1,
    wd_lh: float = 0,
) -> Tensor:
    """The weight after a step along the sign of the momentum `mom`, which is updated in place.

    `wd_lh` is a decay that bypasses the momentum.
    """
    _check(weight, grad, mom)
    with using(recording=False):
        grad = _limited(grad * rescale_grad, clip_gradient) + wd * weight
        velocity = momentum * mom - (1 - momentum) * grad
        assign(mom, velocity)
        return (1 - lr * wd_lh) * weight + lr * ops.sign(velocity)
