"""Adam, and the optimisers that keep the same two running means."""

from __future__ import annotations

import math
from typing import Any

from .._core import ops
from .._core.tensor import Tensor
from ._base import Optimizer, other_name, register
from ._rule import Tensors, norm, one_unless_positive, unless_rate_is_zero


@register
class Adam(Optimizer):
    """Steps by a running mean of the gradient, over the root of a running mean of its square.

    The means decay by `beta1` and `beta2`, and are corrected for having started at 0.
    With `lazy_update`, a row-sparse gradient changes only the rows that it has.
    """

    _default_rate = 0.001

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        lazy_update: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.beta1, self.beta2, self.epsilon, self.lazy_update = beta1, beta2, epsilon, lazy_update

    def _state_size(self) -> int:
        return 2

    def _numbers(self, t: int, lr: float, wd: float) -> dict[str, float]:
        beta1, beta2 = self.beta1, self.beta2
        # In float32, 1 - beta2 would keep only four digits, so it is worked out here.
        own = {"beta1": beta1, "beta2": beta2, "rest1": 1 - beta1, "rest2": 1 - beta2}
        filled = {"filled1": 1 - beta1**t, "filled2": 1 - beta2**t}  # how far each mean has grown
        return {**super()._numbers(t, lr, wd), **own, **filled, "epsilon": self.epsilon}

    def _gradient(self, n: Any, w: Tensor, g: Tensor) -> Tensor:
        return self._clipped(n, self._decayed(n, w, g * n.rescale))

    @staticmethod
    def _means(n: Any, g: Tensor, state: Tensors) -> tuple[Tensor, Tensor]:
        return n.beta1 * state[0] + n.rest1 * g, n.beta2 * state[1] + n.rest2 * (g * g)

    @staticmethod
    def _corrected_rate(n: Any) -> Tensor:
        return n.lr * ops.sqrt(n.filled2) / n.filled1

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        mean, square = self._means(n, self._gradient(n, w, g), state)
        return w - self._corrected_rate(n) * mean / (ops.sqrt(square) + n.epsilon), mean, square


@register
class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, and not through the gradient."""

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        correct_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, False, **kwargs)
        self.correct_bias = correct_bias

    def _numbers(self, t: int, lr: float, wd: float) -> dict[str, float]:
        numbers = super()._numbers(t, lr, wd)
        return numbers if self.correct_bias else {**numbers, "filled1": 1, "filled2": 1}

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        mean, square = self._means(n, self._clipped(n, g * n.rescale), state)
        step = self._corrected_rate(n) * mean / (ops.sqrt(square) + n.epsilon)
        return w - step - n.lr * n.wd * w, mean, square


@register
class AdaBelief(AdamW):
    """Adam that divides by how far the gradient strays from its running mean."""

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._gradient(n, w, g)
        mean = n.beta1 * state[0] + n.rest1 * g
        spread = n.beta2 * state[1] + n.rest2 * (g - mean) ** 2 + n.epsilon
        return w - self._corrected_rate(n) * mean / (ops.sqrt(spread) + n.epsilon), mean, spread


@register
class Adamax(Adam):
    """Adam with a decaying maximum in place of the root mean square."""

    _default_rate = 0.002

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._gradient(n, w, g)
        mean = n.beta1 * state[0] + n.rest1 * g
        peak = ops.maximum(n.beta2 * state[1], ops.absolute(g))
        return w - n.lr / n.filled1 * mean / (peak + n.epsilon), mean, peak


@register
class Nadam(Adam):
    """Adam with Nesterov's momentum, which warms up at a pace set by `schedule_decay`."""

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        schedule_decay: float = 0.004,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, False, **kwargs)
        self.schedule_decay = schedule_decay

    def _numbers(self, t: int, lr: float, wd: float) -> dict[str, float]:
        def momentum(step: int) -> float:
            return self.beta1 * (1 - 0.5 * 0.96 ** (step * self.schedule_decay))

        product = math.prod(map(momentum, range(1, min(t, 100) + 1)))  # by then it is about 0
        of_gradient = (1 - momentum(t)) / (1 - product)
        of_mean = momentum(t + 1) / (1 - product * momentum(t + 1))
        return {**super()._numbers(t, lr, wd), "of_gradient": of_gradient, "of_mean": of_mean}

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._gradient(n, w, g)
        mean, square = self._means(n, g, state)
        ahead = n.of_gradient * g + n.of_mean * mean
        return w - n.lr * ahead / (ops.sqrt(square / n.filled2) + n.epsilon), mean, square


@register
class FTML(Adam):
    """Follow the moving leader (Zheng and Kwok, 2017): it fits the weights to recent gradients."""

    _default_rate = 0.01

    def __init__(
        self,
        beta1: float = 0.6,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, lazy_update=False, **kwargs)

    def _state_size(self) -> int:
        return 3

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        g = self._gradient(n, w, g)
        mean, square = self._means(n, g, state)
        scale = n.filled1 / n.lr * (ops.sqrt(square / n.filled2) + n.epsilon)
        mean = mean - (scale - n.beta1 * state[2]) * w
        return unless_rate_is_zero(n, [-mean / scale, mean, square, scale], [w, *state])


@register
class LAMB(AdamW):
    """Adam whose step is scaled, layer by layer, to the size of the weights."""

    _settings = ("lower_bound", "upper_bound")
    bias_correction = other_name("correct_bias")

    def __init__(
        self,
        learning_rate: float | None = None,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-6,
        lower_bound: float | None = None,
        upper_bound: float | None = None,
        bias_correction: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, bias_correction, **kwargs)
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def _form(self) -> tuple[Any, ...]:
        return *super()._form(), bool(self.upper_bound)

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        mean, square = self._means(n, self._clipped(n, g * n.rescale), state)
        step = self._decayed(n, w, mean / n.filled1 / (ops.sqrt(square / n.filled2) + n.epsilon))
        size, length = ops.maximum(norm(w), n.lower_bound), norm(step)
        size = ops.minimum(size, n.upper_bound) if self.upper_bound else size
        return w - n.lr * one_unless_positive(size, length, size / length) * step, mean, square
