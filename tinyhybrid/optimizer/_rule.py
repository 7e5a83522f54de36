"""An optimiser's step as a pure function: of some numbers, a weight, its gradient and its state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._core import ops
from .._core.spec import FLOAT16, FLOAT32
from .._core.state import using
from .._core.tensor import Tensor

Tensors = Sequence[Tensor]

_OVERRIDABLE = {"update", "step", "update_multi_precision", "create_state"}
_OVERRIDABLE |= {"create_state_multi_precision", "learning_rate", "_get_lr", "_get_wd"}


class UpdateRule:
    """A part of `Optimizer`: all that `_compiled.py` needs to trace a step."""

    _settings: tuple[str, ...] = ()  # the attributes that `_rule` reads as numbers
    _progress: Any
    _notes: dict[str, dict[str, str]]
    idx2name: dict[int, str]
    lr_mult: dict[Any, float]
    wd_mult: dict[Any, float]
    wd: float
    rescale_grad: float
    clip_gradient: float | None
    multi_precision: bool

    def _steps_by_rule(self) -> bool:
        """Is `_rule` all there is to a step? Not if a user's class overrides how it steps."""
        users = [each for each in type(self).__mro__ if not each.__module__.startswith(__package__)]
        return not {name for each in users for name in vars(each)} & _OVERRIDABLE

    def _factors(self, index: Any) -> tuple[float, float]:
        """The factors on the learning rate and the weight decay of one index."""
        name, parameter = self.idx2name.get(index), self._progress.param_dict.get(index)
        keys = [index, name, *self._progress.names.get(index, ())]
        lr, wd = (
            next((table[key] for key in keys if key in table), None)
            for table in (self.lr_mult, self.wd_mult)
        )
        if parameter is not None:
            lr, wd = (1.0 if each is None else each for each in (lr, wd))
            return lr * parameter.lr_mult, wd * parameter.wd_mult
        notes = self._notes.get(name or index, {})
        decays = name is None or name.endswith(("_weight", "_gamma"))
        return (
            float(notes.get("__lr_mult__", 1)) if lr is None else lr,
            float(notes.get("__wd_mult__", decays)) if wd is None else wd,
        )

    # State

    def create_state(self, index: Any, weight: Any) -> Any:
        """What must be remembered about one parameter: None, an array, or a tuple of arrays."""
        like = weight._tensor
        # In float16, the square of a gradient below 2e-4 would be 0.
        dtype = FLOAT32 if like.dtype == FLOAT16 else like.dtype
        with using(device=like.device):
            arrays = [
                weight._wrap(ops.full(shape=like.shape, value=0, dtype=dtype))
                for _ in range(self._state_size())
            ]
        return tuple(arrays) if len(arrays) > 1 else arrays[0] if arrays else None

    def create_state_multi_precision(self, index: Any, weight: Any) -> Any:
        """As `create_state`, with a float32 copy of the weight in front if one is kept."""
        if not self._keeps_copy(weight._tensor):
            return self.create_state(index, weight)
        master = weight.detach().astype("float32")
        return master, self.create_state(index, master)

    def _keeps_copy(self, weight: Tensor) -> bool:
        return self.multi_precision and weight.dtype == FLOAT16

    # What a built-in optimiser defines

    def _state_size(self) -> int:
        """How many arrays like the weight it remembers."""
        return 0

    def _numbers(self, t: int, lr: float, wd: float) -> dict[str, float]:
        """What `_rule` needs at step `t`. These may change from step to step for free."""
        numbers = {
            "lr": lr,
            "wd": wd,
            "rescale": self.rescale_grad,
            "clip": self.clip_gradient or 0,
        }
        for name in self._settings:
            numbers[name] = getattr(self, name) or 0
        return numbers

    def _form(self) -> tuple[Any, ...]:
        """The settings on which `_rule` branches. A change to one compiles it again."""
        return (self.clip_gradient or 0) > 0, self.wd == 0, self.multi_precision, self._state_size()

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Tensors:
        """The new weight and state, from the numbers `n`, the weight and the raw gradient."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def _clipped(self, n: Any, g: Tensor) -> Tensor:
        clips = (self.clip_gradient or 0) > 0
        return ops.minimum(ops.maximum(g, -n.clip), n.clip) if clips else g

    def _decayed(self, n: Any, w: Tensor, g: Tensor) -> Tensor:
        return g if self.wd == 0 and self._steps_by_rule() else g + n.wd * w


# For rules


def norm(x: Tensor) -> Tensor:
    return ops.sqrt(ops.sum_(x * x, axes=tuple(range(x.ndim))))


def one_unless_positive(a: Tensor, b: Tensor, ratio: Tensor) -> Tensor:
    return ops.where((a > 0) & (b > 0), ratio, ops.scalar_like(ratio, 1))


def unless_rate_is_zero(n: Any, new: Tensors, old: Tensors) -> Tensors:
    """For a rule that divides by the learning rate. At 0, nothing moves."""
    return [ops.where(ops.absolute(n.lr) > 0, a, b) for a, b in zip(new, old, strict=True)]
