"""Learning rates that change as training goes on. Each is a function of the number of updates."""

from __future__ import annotations

import bisect
import itertools
import math
import numbers
from collections.abc import Sequence

from ._core.errors import ArgumentError
from ._mxnet.frontend.checks import one_of

__all__ = [
    "CosineScheduler",
    "FactorScheduler",
    "LRScheduler",
    "MultiFactorScheduler",
    "PolyScheduler",
]
__dir__ = __all__.copy


class LRScheduler:
    """The base class of schedulers. Define `__call__(num_update)`, which gives the rate."""

    def __init__(
        self,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        """For `warmup_steps` updates the rate rises from `warmup_begin_lr` to `base_lr`, or with
        `warmup_mode="constant"` stays at the first.

        An optimiser that is given a `learning_rate` stores it in `base_lr`.
        """
        if warmup_steps < 0 or warmup_begin_lr > base_lr:
            raise ArgumentError("warmup needs warmup_steps >= 0, and warmup_begin_lr <= base_lr")
        one_of("warmup_mode", warmup_mode, "linear", "constant")
        self.base_lr, self.warmup_steps = base_lr, warmup_steps
        self.warmup_begin_lr, self.warmup_mode = warmup_begin_lr, warmup_mode

    def get_warmup_lr(self, num_update: int) -> float:
        """The rate during warm-up."""
        share = num_update / self.warmup_steps if self.warmup_mode == "linear" else 0
        return self.warmup_begin_lr + (self.base_lr - self.warmup_begin_lr) * share

    def __call__(self, num_update: int) -> float:
        warming = num_update < self.warmup_steps
        return self.get_warmup_lr(num_update) if warming else self._rate(num_update)

    def _rate(self, num_update: int) -> float:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class FactorScheduler(LRScheduler):
    """Multiply by `factor` after every `step` updates, down to `stop_factor_lr`."""

    def __init__(
        self,
        step: int,
        factor: float = 1,
        stop_factor_lr: float = 1e-8,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if step < 1 or factor > 1:
            raise ArgumentError("step must be at least 1, and factor at most 1")
        self.step, self.factor, self.stop_factor_lr = step, factor, stop_factor_lr

    def _rate(self, num_update: int) -> float:
        drops = max(int(num_update) - 1, 0) // self.step
        return (
            max(self.base_lr * self.factor**drops, self.stop_factor_lr) if drops else self.base_lr
        )


class MultiFactorScheduler(LRScheduler):
    """Multiply by `factor` after each of the update counts in `step`."""

    def __init__(
        self,
        step: Sequence[int],
        factor: float = 1,
        base_lr: float = 0.01,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if isinstance(step, numbers.Real):
            raise ArgumentError(
                f"step must be a list of update counts, not {step}",
                hint="FactorScheduler lowers the rate at a fixed interval.",
            )
        if factor > 1 or any(a >= b for a, b in itertools.pairwise([0, *step])):
            raise ArgumentError("step must be rising counts from 1 up, and factor at most 1")
        self.step, self.factor = list(step), factor

    def _rate(self, num_update: int) -> float:
        return self.base_lr * self.factor ** bisect.bisect_left(self.step, num_update)


class _Falling(LRScheduler):
    """Falls from `base_lr` at the end of warm-up to `final_lr` at `max_update`, and stays there."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(base_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        if max_update <= warmup_steps:
            raise ArgumentError("max_update must be greater than warmup_steps")
        self.max_update, self.final_lr = max_update, final_lr

    def _rate(self, num_update: int) -> float:
        progress = min((num_update - self.warmup_steps) / (self.max_update - self.warmup_steps), 1)
        return self.final_lr + (self.base_lr - self.final_lr) * self._height(progress)

    def _height(self, progress: float) -> float:
        raise NotImplementedError


class CosineScheduler(_Falling):
    """Fall along half a cosine wave, from `base_lr` to `final_lr` at `max_update`."""

    def _height(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


class PolyScheduler(_Falling):
    """Fall as `(1 - progress) ** pwr`, from `base_lr` to `final_lr` at `max_update`."""

    def __init__(
        self,
        max_update: int,
        base_lr: float = 0.01,
        pwr: float = 2,
        final_lr: float = 0,
        warmup_steps: int = 0,
        warmup_begin_lr: float = 0,
        warmup_mode: str = "linear",
    ) -> None:
        super().__init__(max_update, base_lr, final_lr, warmup_steps, warmup_begin_lr, warmup_mode)
        self.power = pwr

    def _height(self, progress: float) -> float:
        return (1 - progress) ** self.power
