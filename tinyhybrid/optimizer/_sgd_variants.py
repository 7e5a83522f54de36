"""Relatives of stochastic gradient descent: by sign, with noise, and for large batches."""

from __future__ import annotations

from typing import Any

from .._core import ops
from .._core.tensor import Tensor
from .._mxnet.frontend.checks import one_of
from ._base import Optimizer, other_name, register
from ._rule import Tensors, norm, one_unless_positive
from ._sgd import SGD

_WARMUP_POWERS = {"linear": 1, "power2": 2, "sqrt": 0.5}


@register
class Signum(SGD):
    """Steps by the sign of the momentum. `wd_lh` is a weight decay that bypasses the gradient."""

    _settings = ("momentum", "wd_lh")

    def __init__(
        self,
        learning_rate: float | None = None,
        momentum: float = 0.9,
        wd_lh: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(momentum, learning_rate=learning_rate, **kwargs)
        self.wd_lh = wd_lh

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        if not state:
            return [(1 - n.lr * (n.wd + n.wd_lh)) * w - n.lr * ops.sign(g)]
        mean = n.momentum * state[0] - (1 - n.momentum) * self._gradient(n, w, g)
        return (1 - n.lr * n.wd_lh) * w + n.lr * ops.sign(mean), mean


@register
class SGLD(Optimizer):
    """Langevin dynamics: half a step, plus noise whose variance is the learning rate."""

    def __init__(self, *, learning_rate: float | None = None, **kwargs: Any) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        noise = ops.sqrt(n.lr) * ops.random.normal(w.shape, w.dtype)
        g = self._decayed(n, w, self._clipped(n, g * n.rescale))
        return [w - n.lr / 2 * g + noise]


@register
class DCASGD(Optimizer):
    """SGD that corrects a gradient for having been computed at the previous weights."""

    _settings = ("momentum", "lamda")

    def __init__(
        self,
        momentum: float = 0.0,
        lamda: float = 0.04,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate=learning_rate, **kwargs)
        self.momentum, self.lamda = momentum, lamda

    def _state_size(self) -> int:
        return 2

    def create_state(self, index: Any, weight: Any) -> Any:
        velocity, previous = super().create_state(index, weight)
        previous._store(weight._tensor.detached())
        return velocity, previous

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        (velocity, previous), g = state, self._clipped(n, g * n.rescale)
        corrected = self._decayed(n, w, g) + n.lamda * g * g * (w - previous)
        velocity = n.momentum * velocity - n.lr * corrected
        return w + velocity, velocity, ops.copy(w)


@register
class LARS(SGD):
    """SGD in which each layer's rate is `eta * |weight| / (|grad| + wd * |weight| + epsilon)`."""

    _settings = ("momentum", "eta", "epsilon")
    eps = other_name("epsilon")

    def __init__(
        self,
        momentum: float = 0.0,
        lazy_update: bool = False,
        eta: float = 0.001,
        eps: float = 0.0,
        epsilon: float | None = None,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(momentum, lazy_update, learning_rate=learning_rate, **kwargs)
        self.eta, self.epsilon = eta, eps if epsilon is None else epsilon

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        rate = n.lr
        if w.ndim > 1:  # biases and the parameters of normalisation keep the plain rate
            size, slope = norm(w), norm(g * n.rescale)
            trust = n.eta * size / (slope + n.wd * size + n.epsilon)
            rate = rate * one_unless_positive(size, slope, trust)
        return self._move(n, w, rate * self._gradient(n, w, g), *state)


@register
class LBSGD(SGD):
    """SGD for large batches: it averages `batch_scale` gradients per step, and raises the rate
    by up to that factor over `warmup_epochs`, or layer by layer with the "lars" strategy."""

    def __init__(
        self,
        momentum: float = 0.0,
        multi_precision: bool = False,
        warmup_strategy: str = "linear",
        warmup_epochs: int = 5,
        batch_scale: int = 1,
        updates_per_epoch: int = 32,
        begin_epoch: int = 0,
        num_epochs: int = 60,
        *,
        learning_rate: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            momentum, False, learning_rate=learning_rate, multi_precision=multi_precision, **kwargs
        )
        one_of("warmup_strategy", warmup_strategy, *_WARMUP_POWERS, "lars")
        self.warmup_strategy, self.warmup_epochs = warmup_strategy, warmup_epochs
        self.batch_scale, self.updates_per_epoch = batch_scale, updates_per_epoch
        self.begin_epoch, self.num_epochs = begin_epoch, num_epochs

    def _state_size(self) -> int:
        return 2

    def _numbers(self, t: int, lr: float, wd: float) -> dict[str, float]:
        t += self.begin_epoch * self.updates_per_epoch
        if self.warmup_strategy != "lars":
            progress = min(t / max(self.warmup_epochs * self.updates_per_epoch, 1), 1)
            lr *= 1 + (self.batch_scale - 1) * progress ** _WARMUP_POWERS[self.warmup_strategy]
        due = t % self.batch_scale == 0
        return {**super()._numbers(t, lr, wd), "due": due, "share": 1 / self.batch_scale}

    def _form(self) -> tuple[Any, ...]:
        return *super()._form(), self.warmup_strategy

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        mean, rate = state[1] + g * n.share, n.lr
        if self.warmup_strategy == "lars":
            size = norm(w)
            trust = size / ops.sqrt(norm(mean) ** 2 + n.wd * size * size + 1e-18)
            low, high = ops.scalar_like(w, 0.01), ops.scalar_like(w, 100)
            rate = rate * ops.minimum(ops.maximum(trust, low), high)
        moved, velocity = self._move(n, w, rate * self._gradient(n, w, mean), state[0])
        due = n.due > 0
        return (
            ops.where(due, moved, w),
            ops.where(due, velocity, state[0]),
            ops.keep(n.due < 1, mean),
        )
