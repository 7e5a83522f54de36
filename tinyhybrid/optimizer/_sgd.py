"""Stochastic gradient descent, with and without momentum."""

from __future__ import annotations

from typing import Any

from .._core.tensor import Tensor
from ._base import Optimizer, register
from ._rule import Tensors


@register
class SGD(Optimizer):
    """`velocity = momentum * velocity - learning_rate * grad`, then `weight += velocity`.

    With `lazy_update`, a row-sparse gradient changes only the rows that it has.
    """

    _settings: tuple[str, ...] = ("momentum",)

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = True,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.lazy_update = momentum, lazy_update

    def _state_size(self) -> int:
        return 1 if self.momentum else 0

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        return self._move(n, w, n.lr * self._gradient(n, w, g), *state)

    def _gradient(self, n: Any, w: Tensor, g: Tensor) -> Tensor:
        return self._decayed(n, w, self._clipped(n, g * n.rescale))

    def _move(self, n: Any, w: Tensor, step: Tensor, velocity: Tensor | None = None) -> Tensors:
        if velocity is None:
            return [w - step]
        velocity = n.momentum * velocity - step
        return w + velocity, velocity


@register
class NAG(SGD):
    """Nesterov's momentum, which looks one step ahead before it moves."""

    def _move(self, n: Any, w: Tensor, step: Tensor, velocity: Tensor | None = None) -> Tensors:
        if velocity is None:
            return [w - step]
        velocity = n.momentum * velocity - step
        return w + (n.momentum * velocity - step), velocity
