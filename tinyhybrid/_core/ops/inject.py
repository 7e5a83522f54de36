"""A gradient that is given instead of derived, as those of MXNet's output layers are."""

from __future__ import annotations

from ..op import Grads, primitive
from ..spec import Spec
from ..tensor import Tensor
from . import checks
from .source import Array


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
