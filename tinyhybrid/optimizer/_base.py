"""What all optimisers share: learning rates, counts, and the way from a rule to a program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from .. import _ops as ops
from .._compiler.function import remember
from .._core.errors import ArgumentError, ShapeError
from .._core.sparse import is_sparse
from .._core.spec import FLOAT16
from .._core.state import using
from .._core.tensor import Tensor
from .._frontend.checks import unknown_argument
from ._compiled import CompiledUpdate, Slot
from ._sparse import sparse_step

_HINTS = {"aggregate_num", "use_fused_step"}  # all updates here are one fused call anyway


class _Plan(NamedTuple):
    """How to update one list of slots."""

    slots: Sequence[Slot]
    form: tuple[Any, ...]
    rows: list[tuple[Any, float, float]]  # for each row: one index, and the two factors
    sparse: list[tuple[int, Slot]]  # with their rows
    program: CompiledUpdate | None  # for all the dense slots
    tensors: Slot


def other_name(name: str) -> Any:
    """A property for a setting that the two generations of MXNet call differently."""
    return property(
        lambda self: getattr(self, name),
        lambda self, value: setattr(self, name, value),
        doc=f"Another name for `{name}`.",
    )


class Optimizer:
    """The base class. To write your own, override `create_state` and `update`.

    Parameters
    ----------
    learning_rate : float
    wd : float
        Weight decay: `wd * weight` is added to the gradient.
    clip_gradient : float, optional
        Keep each element of the gradient within this size.
    rescale_grad : float
        A factor on the gradient. `Trainer.step` divides it by the batch size.
    lr_scheduler : callable, optional
        Gives the learning rate from the number of updates so far, which counts from 1.
    multi_precision : bool
        Keep float32 copies of float16 weights, so that small steps are not rounded away.
    """

    opt_registry: ClassVar[dict[str, type[Optimizer]]] = {}
    _default_rate = 0.01
    _settings: tuple[str, ...] = ()  # the attributes that `_rule` reads as numbers

    def __init__(
        self,
        rescale_grad: float = 1.0,
        param_idx2name: dict[int, str] | None = None,
        wd: float = 0.0,
        clip_gradient: float | None = None,
        learning_rate: float | None = None,
        lr_scheduler: Any = None,
        sym: Any = None,
        begin_num_update: int = 0,
        multi_precision: bool = False,
        param_dict: dict[Any, Any] | None = None,
        **hints: Any,
    ) -> None:
        """Every optimiser takes `learning_rate`, `wd`, `clip_gradient`, `lr_scheduler` and the
        other arguments of `Optimizer`, by keyword."""
        if unknown := hints.keys() - _HINTS:
            raise unknown_argument(type(self), min(unknown))
        if lr_scheduler is not None and not callable(lr_scheduler):
            raise ArgumentError(
                f"lr_scheduler must be a function of the step, not {lr_scheduler!r}"
            )
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr = self._default_rate if learning_rate is None else float(learning_rate)
        self.lr_scheduler: Any = lr_scheduler
        if learning_rate is not None and hasattr(lr_scheduler, "base_lr"):
            self.lr_scheduler.base_lr = self.lr
        self.num_update = self.begin_num_update = begin_num_update
        self.multi_precision = multi_precision
        self.idx2name, self.param_dict = dict(param_idx2name or {}), param_dict or {}
        self._notes = sym.attr_dict() if sym is not None else {}
        self._index_update_count: dict[Any, int] = {}
        self._programs: dict[Any, CompiledUpdate] = {}
        self._latest: _Plan | None = None
        self.set_lr_mult({})
        self.set_wd_mult({})

    @staticmethod
    def register(klass: type[Any]) -> type[Any]:
        """Let an optimiser be asked for by its class's name, in any case."""
        Optimizer.opt_registry[klass.__name__.lower()] = klass
        return klass

    @staticmethod
    def create_optimizer(name: str, **kwargs: Any) -> Optimizer:
        """An optimiser from its name, such as "sgd" or "adam"."""
        known = Optimizer.opt_registry
        if not isinstance(name, str) or name.lower() not in known:
            raise ArgumentError(
                f"there is no optimiser {name!r}; there are {', '.join(sorted(known))}"
            )
        return known[name.lower()](**kwargs)

    # Rates

    @property
    def learning_rate(self) -> float:
        """The present learning rate."""
        return self.lr if self.lr_scheduler is None else self.lr_scheduler(self.num_update)

    def set_learning_rate(self, lr: float) -> None:
        """Change the learning rate, unless a scheduler sets it."""
        if self.lr_scheduler is not None:
            raise UserWarning("the learning rate cannot be set, because lr_scheduler sets it")
        self.lr = float(lr)

    def set_lr_mult(self, args_lr_mult: dict[Any, float]) -> None:
        """Factors on the learning rate, by index or name. A `Parameter`'s own takes precedence."""
        self.lr_mult = {**self._noted("__lr_mult__"), **args_lr_mult}

    def set_wd_mult(self, args_wd_mult: dict[Any, float]) -> None:
        """Factors on the weight decay. Names other than `*_weight` and `*_gamma` default to 0."""
        spared = {
            name: 0.0 for name in self.idx2name.values() if not name.endswith(("_weight", "_gamma"))
        }
        self.wd_mult = {**spared, **self._noted("__wd_mult__"), **args_wd_mult}

    def _noted(self, key: str) -> dict[Any, float]:
        return {name: float(notes[key]) for name, notes in self._notes.items() if key in notes}

    def _factors(self, index: Any) -> tuple[float, float]:
        if (parameter := self.param_dict.get(index)) is not None:
            return parameter.lr_mult, parameter.wd_mult
        name = self.idx2name.get(index)
        lr, wd = (table.get(index, table.get(name, 1.0)) for table in (self.lr_mult, self.wd_mult))
        return lr, wd

    # Optimisers that were written for MXNet call the next three.

    def _get_lr(self, index: Any) -> float:
        return self.learning_rate * self._factors(index)[0]

    def _get_wd(self, index: Any) -> float:
        return self.wd * self._factors(index)[1]

    def _update_count(self, index: Any) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else [index]:
            count = counts[each] = counts.get(each, self.begin_num_update) + 1
            if count > self.num_update:
                self.num_update = count

    # State

    def create_state(self, index: Any, weight: Any) -> Any:
        """What must be remembered about one parameter: None, an array, or a tuple of arrays."""
        with using(device=weight._tensor.device):
            arrays = [
                weight._wrap(ops.zeros_like(weight._tensor)) for _ in range(self._state_size())
            ]
        return tuple(arrays) if len(arrays) > 1 else arrays[0] if arrays else None

    def create_state_multi_precision(self, index: Any, weight: Any) -> Any:
        """As `create_state`, with a float32 copy of the weight in front if one is kept."""
        if not self._keeps_copy(weight):
            return self.create_state(index, weight)
        master = weight.detach().astype("float32")
        return master, self.create_state(index, master)

    def _keeps_copy(self, weight: Any) -> bool:
        return self.multi_precision and weight._tensor.dtype == FLOAT16

    # Stepping

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """As `update`, for a state from `create_state_multi_precision`."""
        if isinstance(index, (list, tuple)):
            for each in zip(index, weight, grad, state, strict=True):
                self.update_multi_precision(*each)
        elif self._keeps_copy(weight):
            self.update(index, state[0], grad.astype("float32"), state[1])
            weight[...] = state[0]
        else:
            self.update(index, weight, grad, state)

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place. Each argument may be a list, as in Gluon 2."""
        several = isinstance(index, (list, tuple))
        self.step(*(each if several else [each] for each in (index, weight, grad, state)))

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """`update` for lists. Gluon 2's optimisers override this one."""
        slots = [self._slot(*each) for each in zip(weights, grads, states, strict=True)]
        self._step_all(list(indices), slots)

    def _slot(self, weight: Any, grad: Any, state: Any) -> Slot:
        arrays = () if state is None else state if isinstance(state, (tuple, list)) else (state,)
        if grad.shape != weight.shape:
            raise ShapeError(f"the gradient has shape {grad.shape}, but the weight {weight.shape}")
        return tuple(array._tensor for array in (weight, grad, *arrays))

    def _step_all(self, indices: list[Any], slots: Sequence[Slot]) -> None:
        """A `Trainer` passes the very same list of slots until something about them changes."""
        self._update_count(indices)
        plan = self._latest
        if plan is None or plan.slots is not slots or plan.form != self._form():
            plan = self._latest = self._plan(indices, slots)
        counts, rate = self._index_update_count, self.learning_rate
        table = [self._numbers(counts[i], rate * lr, self.wd * wd) for i, lr, wd in plan.rows]
        for row, slot in plan.sparse:
            sparse_step(self._rule, table[row], slot, getattr(self, "lazy_update", False))
        if plan.program is not None:
            plan.program(table, plan.tensors)

    def _steady_program(self) -> CompiledUpdate | None:
        """The latest program, if its numbers held still and depend on our attributes alone."""
        kind, plan = type(self), self._latest
        fixed = kind._numbers is Optimizer._numbers and kind.__module__.startswith(__package__)
        if not fixed or self.lr_scheduler is not None or plan is None or plan.sparse:
            return None
        return plan.program if plan.program and plan.program.steady else None

    def _plan(self, indices: list[Any], slots: Sequence[Slot]) -> _Plan:
        """Parameters with equal counts and factors share one row of numbers."""
        row_of: dict[tuple[int, float, float], int] = {}
        rows: list[tuple[Any, float, float]] = []
        dense: list[tuple[int, Slot]] = []
        sparse: list[tuple[int, Slot]] = []
        for index, slot in zip(indices, slots, strict=True):
            kind = self._index_update_count[index], *self._factors(index)
            if kind not in row_of:
                row_of[kind] = len(rows)
                rows.append((index, *kind[1:]))
            (sparse if any(map(is_sparse, slot)) else dense).append((row_of[kind], slot))
        tensors, form = tuple([x for _, slot in dense for x in slot]), self._form()
        if not dense:
            return _Plan(slots, form, rows, sparse, None, ())
        key = form, len(rows), tensors[0].device, *[r for r, _ in dense], *[x.spec for x in tensors]
        if key not in self._programs:
            names = list(self._numbers(1, self.lr, self.wd))
            remember(self._programs, key, CompiledUpdate(self._rule, dense, len(rows), names))
        return _Plan(slots, form, rows, sparse, self._programs[key], tensors)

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
        return self.clip_gradient, self.wd == 0

    def _rule(self, n: Any, w: Tensor, g: Tensor, *state: Tensor) -> Sequence[Tensor]:
        """The new weight and state, from the numbers `n`, the weight and the raw gradient."""
        raise NotImplementedError(f"{type(self).__name__} must define update")

    def _clipped(self, n: Any, g: Tensor) -> Tensor:
        if self.clip_gradient is None or self.clip_gradient < 0:
            return g
        return ops.minimum(ops.maximum(g, -n.clip), n.clip)

    def _decayed(self, n: Any, w: Tensor, g: Tensor) -> Tensor:
        return g if self.wd == 0 else g + n.wd * w

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_programs": {}, "_latest": None}


register, create = Optimizer.register, Optimizer.create_optimizer
