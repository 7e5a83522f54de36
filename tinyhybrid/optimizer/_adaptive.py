"""Optimisers that give each element its own rate, from the size of its past gradients."""

from __future__ import annotations

from typing import Any

from .._core import ops
from .._core.tensor import Tensor
from ._base import Optimizer, other_name, register
from ._rule import Tensors, unless_rate_is_zero


@register
class AdaGrad(Optimizer):
    """Divides by the root of the sum of all squared gradients so far."""

    _settings = ("epsilon",)
    lazy_update = True
    float_stable_eps = other_name("epsilon")

    def __init__(
        self,
        eps: float = 1e-7,
        epsilon: float | None = None,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.epsilon = eps if epsilon is None else epsilon

    def _state_size(self) -> int:
        return 1

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._clipped(n, g * n.rescale)
        squares = state[0] + g * g
        return w - n.lr * self._decayed(n, w, g / ops.sqrt(squares + n.epsilon)), squares


@register
class RMSProp(Optimizer):
    """Divides by the root of a running mean of squared gradients, which decays by `gamma1`.

    `centered` uses their variance instead, and adds a momentum of `gamma2`.
    Gluon 2 calls the two `rho` and `momentum`.
    """

    _default_rate = 0.001
    _settings = ("gamma1", "gamma2", "epsilon", "clip_weights")
    rho, momentum = other_name("gamma1"), other_name("gamma2")

    def __init__(
        self,
        learning_rate: float | None = None,
        gamma1: float = 0.9,
        gamma2: float = 0.9,
        epsilon: float = 1e-8,
        centered: bool = False,
        clip_weights: float | None = None,
        *,
        rho: float | None = None,
        momentum: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.gamma1 = gamma1 if rho is None else rho
        self.gamma2 = gamma2 if momentum is None else momentum
        self.epsilon, self.centered, self.clip_weights = epsilon, centered, clip_weights

    def _state_size(self) -> int:
        return 3 if self.centered else 1

    def _form(self) -> tuple[Any, ...]:
        return *super()._form(), bool(self.clip_weights)

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._clipped(n, self._decayed(n, w, g * n.rescale))
        squares = n.gamma1 * state[0] + (1 - n.gamma1) * g * g
        if len(state) == 1:
            w, rest = w - n.lr * g / ops.sqrt(squares + n.epsilon), []
        else:
            mean = n.gamma1 * state[1] + (1 - n.gamma1) * g
            velocity = n.gamma2 * state[2] - n.lr * g / ops.sqrt(squares - mean * mean + n.epsilon)
            w, rest = w + velocity, [mean, velocity]
        if self.clip_weights:
            w = ops.minimum(ops.maximum(w, -n.clip_weights), n.clip_weights)
        return w, squares, *rest


@register
class AdaDelta(Optimizer):
    """Scales each step by the ratio of past steps to past gradients, so the rate can stay 1."""

    _default_rate = 1.0
    _settings = ("rho", "epsilon")

    def __init__(
        self,
        rho: float = 0.9,
        epsilon: float = 1e-5,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.rho, self.epsilon = rho, epsilon

    def _state_size(self) -> int:
        return 2

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._clipped(n, g * n.rescale)
        squares = n.rho * state[0] + (1 - n.rho) * g * g
        step = ops.sqrt(state[1] + n.epsilon) / ops.sqrt(squares + n.epsilon) * g
        steps = n.rho * state[1] + (1 - n.rho) * step * step
        return w - n.lr * self._decayed(n, w, step), squares, steps


@register
class Ftrl(Optimizer):
    """Follow the regularised leader. Its L1 penalty `lamda1` makes many weights exactly 0."""

    _default_rate = 0.1
    _settings = ("lamda1", "beta")
    lazy_update = True

    def __init__(
        self,
        lamda1: float = 0.01,
        learning_rate: float | None = None,
        beta: float = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.lamda1, self.beta = lamda1, beta

    def _state_size(self) -> int:
        return 2

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._clipped(n, g * n.rescale)
        squares = state[1] + g * g
        z = state[0] + g - (ops.sqrt(squares) - ops.sqrt(state[1])) * w / n.lr
        best = (ops.sign(z) * n.lamda1 - z) / ((n.beta + ops.sqrt(squares)) / n.lr + n.wd)
        best = ops.keep(ops.absolute(z) > n.lamda1, best)
        return unless_rate_is_zero(n, [best, z, squares], [w, *state])
