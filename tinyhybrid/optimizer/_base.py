"""What all optimisers share: settings, learning rates, counts, and MXNet's methods for a step."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

from .._core.errors import ArgumentError
from .._mxnet.frontend.checks import unknown_argument
from .._mxnet.frontend.pickles import Pickled
from .._mxnet.frontend.private_names import OptimizerNames
from ._direct import step_arrays, step_master_copy
from ._rule import UpdateRule

HINTS = {"aggregate_num", "use_fused_step"}  # all updates here are one fused call anyway


class Progress(Pickled):
    """How far one run of training has come. Each Trainer of an optimiser has its own."""

    def __init__(self, num_update: int, param_dict: dict[Any, Any]) -> None:
        self.num_update, self.param_dict = num_update, param_dict
        self.counts: dict[Any, int] = {}  # the steps of each index
        self.names: dict[Any, list[str]] = {}  # what each index is also called
        self.rate: float | None = None  # the learning rate of the latest step


def other_name(name: str) -> Any:
    """A property for a setting that the two generations of MXNet call differently."""
    return property(
        lambda self: getattr(self, name),
        lambda self, value: setattr(self, name, value),
        doc=f"Another name for `{name}`.",
    )


def _of_progress(name: str, doc: str) -> Any:
    return property(
        lambda self: getattr(self._progress, name),
        lambda self, value: setattr(self._progress, name, value),
        doc=doc,
    )


class Optimizer(UpdateRule, OptimizerNames, Pickled):
    """The base class. To write your own, override `create_state` and `update`.

    Each setting is an attribute, which may be changed between any two steps.

    Parameters
    ----------
    learning_rate : float
    wd : float
        Weight decay: `wd * weight` is added to the gradient.
    clip_gradient : float, optional
        Keep each element of the gradient within this size, if it is positive.
    rescale_grad : float
        A factor on the gradient. `Trainer.step` divides it by the batch size.
    lr_scheduler : callable, optional
        Gives the learning rate from the number of updates so far, which counts from 1.
    multi_precision : bool
        Keep float32 copies of float16 weights, so that small steps are not rounded away.
    """

    opt_registry: ClassVar[dict[str, type[Optimizer]]] = {}
    _default_rate = 0.01

    num_update = _of_progress("num_update", "The number of steps so far.")
    param_dict = _of_progress("param_dict", "The `Parameter` of each index.")
    _index_update_count = _of_progress("counts", "The number of steps of each index.")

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
        if unknown := hints.keys() - HINTS:
            raise unknown_argument(type(self), min(unknown))
        if lr_scheduler is not None and not callable(lr_scheduler):
            raise ArgumentError(
                f"lr_scheduler must be a function of the step, not {lr_scheduler!r}"
            )
        self.rescale_grad, self.wd, self.clip_gradient = rescale_grad, wd, clip_gradient
        self.lr = self._default_rate if learning_rate is None else float(learning_rate)
        self.lr_scheduler = _starting_at(lr_scheduler, learning_rate)
        self.begin_num_update, self.multi_precision = begin_num_update, multi_precision
        self.idx2name = dict(param_idx2name or {})
        self.lr_mult: dict[Any, float] = {}
        self.wd_mult: dict[Any, float] = {}
        self._notes = sym.attr_dict() if sym is not None else {}
        self._progress = Progress(begin_num_update, param_dict or {})
        self._served: set[Any] = set()  # the indices and names of all its Trainers' parameters
        self._programs: dict[Any, Any] = {}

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

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "lr" and vars(self).get("lr_scheduler") is not None and value != self.lr:
            hint = "Set lr_scheduler.base_lr, or first set lr_scheduler = None."
            raise ArgumentError("lr would be ignored, because lr_scheduler sets the rate", hint)
        super().__setattr__(name, value)

    def set_lr_mult(self, args_lr_mult: dict[Any, float]) -> None:
        """Factors on the learning rate, by index, name or path. A `Parameter`'s own applies too."""
        self.lr_mult = dict(args_lr_mult)

    def set_wd_mult(self, args_wd_mult: dict[Any, float]) -> None:
        """As `set_lr_mult`, for the weight decay. Of the names in `param_idx2name`, those other
        than `*_weight` and `*_gamma` default to 0."""
        self.wd_mult = dict(args_wd_mult)

    # Optimisers that were written for MXNet call the next three.

    def _get_lr(self, index: Any) -> float:
        rate = self._progress.rate = self.learning_rate
        return rate * self._factors(index)[0]

    def _get_wd(self, index: Any) -> float:
        return self.wd * self._factors(index)[1]

    def _update_count(self, index: Any) -> None:
        counts = self._index_update_count
        for each in index if isinstance(index, (list, tuple)) else [index]:
            counts[each] = counts.get(each, self.begin_num_update) + 1
            self.num_update = max(self.num_update, counts[each])

    # Stepping without a Trainer

    def update_multi_precision(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """As `update`, for a state from `create_state_multi_precision`."""
        if isinstance(index, (list, tuple)):
            for each in zip(index, weight, grad, state, strict=True):
                self.update_multi_precision(*each)
        elif self._keeps_copy(weight._tensor):
            step_master_copy(self, index, weight, grad, state)
        else:
            self.update(index, weight, grad, state)

    def update(self, index: Any, weight: Any, grad: Any, state: Any) -> None:
        """Change `weight` and `state` in place. Each argument may be a list, as in Gluon 2."""
        several = isinstance(index, (list, tuple))
        self.step(*(each if several else [each] for each in (index, weight, grad, state)))

    def step(self, indices: Any, weights: Any, grads: Any, states: Any) -> None:
        """`update` for lists. Gluon 2's optimisers override this one."""
        step_arrays(self, indices, weights, grads, states)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_programs": {}}


def _starting_at(scheduler: Any, learning_rate: float | None) -> Any:
    """The scheduler with this `base_lr`. It is copied if another optimiser relies on the old."""
    if not hasattr(scheduler, "base_lr"):
        return scheduler
    if learning_rate is not None and learning_rate != scheduler.base_lr:
        if getattr(scheduler, "_in_use", False):
            scheduler = copy.copy(scheduler)
        scheduler.base_lr = float(learning_rate)
    getattr(scheduler, "__dict__", {})["_in_use"] = True
    return scheduler


register, create = Optimizer.register, Optimizer.create_optimizer
