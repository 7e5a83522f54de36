"""Applying an optimiser to a network's parameters."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

from .._core.autodiff.tape import Leaf
from .._core.errors import ArgumentError
from .._core.state import using
from .._core.tree import flatten
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.pickles import Pickled
from ..optimizer import Optimizer
from ..optimizer._compiled import Part, Update
from ..optimizer._states import refitted
from ..optimizer._updater import step_each
from . import _adoption, _replicas, _trainer_setup, _trainer_states
from ._parameter import Parameter

__all__ = ["Trainer"]
__dir__ = __all__.copy

_copies, _fresh = attrgetter("_copies"), attrgetter("fresh")


class Trainer(Pickled):
    """Takes one optimiser step for all parameters, after each backward pass.

    Parameters
    ----------
    params : dict or list of Parameter
        Usually `net.collect_params()`. Their shapes may still be unknown.
    optimizer : str or Optimizer
        Such as "sgd" or "adam". Trainers that are given one `Optimizer` share its settings, but
        each counts its own steps.
    optimizer_params : dict
        The optimiser's arguments, such as `{"learning_rate": 0.1}`.
    kvstore : str or KVStore
        "device" and "local" add up the gradients of this process's devices. "dist_sync" also
        adds those of all ranks, which start from rank 0's parameters.
    compression_params : None
        There is no gradient compression, so anything else is an error.
    update_on_kvstore : bool
        In MXNet, where the update is computed. The result is the same either way.
    """

    def __init__(
        self,
        params: Mapping[str, Parameter] | Sequence[Parameter],
        optimizer: str | Optimizer,
        optimizer_params: Mapping[str, Any] | None = None,
        kvstore: Any = "device",
        compression_params: Any = None,
        update_on_kvstore: bool | None = None,
    ) -> None:
        paths = _trainer_setup.paths_of(params)  # in which a tied parameter stands once
        optimizer = _trainer_setup.optimizer_for(optimizer, optimizer_params, compression_params)
        self._params, self._paths = list(paths), list(paths.values())
        self._by_name = isinstance(params, Mapping)
        self._optimizer, self._attributes = optimizer, len(vars(optimizer))
        self._ranks = _replicas.across_ranks(kvstore, self._params)
        self._progress = _trainer_setup.enrol(optimizer, params, paths)
        #: For each index: the optimiser's state, and whether it begins with a float32 copy.
        self._states: dict[int, tuple[Any, bool]] = {}
        self._summed_at: dict[int, Any] = {}
        self._handed_out: dict[int, Any] = {}  # by `allreduce_grads`
        self._plan: _Plan | None = None
        self._usual_size = math.nan  # the latest batch size, if there was nothing to add up

    @property
    def optimizer(self) -> Optimizer:
        """The optimiser that it applies."""
        vars(self._optimizer)["_progress"] = self._progress
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        """The present learning rate."""
        return self.optimizer.learning_rate

    @property
    def last_learning_rate(self) -> float | None:
        """The learning rate that the latest step used, or None before the first."""
        return self._progress.rate

    def set_learning_rate(self, lr: float) -> None:
        """Change the learning rate, unless a scheduler sets it."""
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: Any, ignore_stale_grad: bool = False) -> None:
        """Update the parameters with their gradients divided by `batch_size`.

        A parameter that got no gradient since the last step is usually a mistake, and raises.
        `ignore_stale_grad` skips it instead. `batch_size` counts all devices and ranks together.
        After an error or Ctrl-C, either every parameter has taken the step or none has.
        """
        plan, size = self._plan, self._usual_size
        if plan and batch_size == size and plan.is_ready(ignore_stale_grad) and plan.still_holds():
            plan.update(size, self._progress.num_update + 1)
        else:
            self._add_up()
            self.update(batch_size, ignore_stale_grad)

    def allreduce_grads(self) -> None:
        """The first half of `step`: give every device the sum of all devices' gradients."""
        if self._add_up():
            self._handed_out = _replicas.hand_out(self._params)

    def _add_up(self) -> bool:
        if shared := self._ranks is not None or max([0, *map(len, map(_copies, self._params))]) > 1:
            _replicas.take_back(self._params, self._handed_out, self._summed_at)
            _replicas.add_up(self._params, self._ranks, self._summed_at)
        return shared

    def update(self, batch_size: Any, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`. Call the two yourself to change the gradients in between."""
        size, plan, optimizer = float(batch_size), self._plan, self.optimizer
        if not size > 0:
            raise ArgumentError(f"batch_size must be positive, not {batch_size}")
        if self._handed_out:
            _replicas.take_back(self._params, self._handed_out, self._summed_at)
        if self._ranks is not None:
            self._ranks.check_update(optimizer, size)
        self._usual_size = math.nan
        if not (plan and plan.still_holds()):
            self._plan = None  # it may hold states that are about to be replaced
            plan = _Plan(optimizer, self._params)
        if not plan.is_ready(ignore_stale_grad):
            self._prepare(plan, ignore_stale_grad)
            self._plan = plan if plan.by_rule else None
        for gpu in plan.gpus:  # it reports a bad label late, and that gradient must not be used
            gpu.backend.check_indices()
        plan.update(size, max(self._progress.num_update, optimizer.begin_num_update) + 1)
        if self._ranks is None and not plan.gpus and isinstance(plan.update, Update):
            self._usual_size = size

    def _prepare(self, plan: _Plan, ignore_stale_grad: bool) -> None:
        """The step of the parameters that are due. Every check is done before any is changed."""
        optimizer, params, parts = self._optimizer, self._params, plan.parts
        if _adoption.INCOMPLETE:
            _adoption.refuse_untrained(params)
        due = _due(params, ignore_stale_grad)
        was_set = optimizer.lr_mult or optimizer.wd_mult or len(vars(optimizer)) != self._attributes
        if was_set and plan is not self._plan:
            _trainer_setup.refuse_idle_settings(optimizer)
        leaves = [copies[0].node for copies in due.values()]
        work = {i: self._arrays(i, copies[0]) for i, copies in due.items() if i not in parts}
        update: Callable[[float, int], None]
        if plan.by_rule:
            for index, arrays in work.items():
                slot = tuple(array._tensor for array in flatten(arrays, Handle)[0])
                parts[index] = Part(index, slot, optimizer._factors(index))
            update = Update(optimizer, [parts[i] for i in due], leaves, len(due) < plan.learned)
        else:
            update = partial(step_each, optimizer, work, leaves)
        if replicated := [copies for copies in due.values() if len(copies) > 1]:
            update = partial(_replicas.step_first_copies, update, replicated)
        plan.use(update)

    def _arrays(self, index: int, tensor: Any) -> tuple[Any, Any, Any]:
        """A parameter's weight, gradient and state."""
        optimizer, wrap = self._optimizer, self._params[index]._wrap
        weight = wrap(tensor)
        if index in self._states:
            state = refitted(optimizer, index, weight, *self._states[index])
        else:
            with using(recording=False):
                state = optimizer.create_state_multi_precision(index, weight)
        self._states[index] = state, optimizer._keeps_copy(tensor)
        return weight, wrap(tensor.node.grad), state

    _kv_initialized = True  # MXNet's tutorials ask, and call the method below if it is not

    def _init_kvstore(self) -> None:
        """The constructor has done this already."""

    def save_states(self, fname: str | os.PathLike[str]) -> None:
        """Save the optimiser's settings, schedule, counts and state, and the random state."""
        _trainer_states.save(fname, self)

    def load_states(self, fname: str | os.PathLike[str], restore_random: bool = False) -> None:
        """Resume from `save_states`. Load the parameters first. If it fails, nothing is changed.

        `restore_random` also brings back our random numbers, NumPy's and Python's.
        """
        _trainer_states.load(fname, self, restore_random)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_plan": None, "_summed_at": {}, "_handed_out": {}}


class _Plan:
    """What has been prepared for some settings: each parameter's part, and the latest step."""

    update: Callable[[float, int], None]

    def __init__(self, optimizer: Optimizer, params: list[Parameter]) -> None:
        self._optimizer, self.by_rule = optimizer, optimizer._steps_by_rule()
        self.parts: dict[int, Part] = {}
        learned = [each for each in params if each._grad_req != "null"]
        weights = [tensor for each in learned for tensor in each._copies.values()]
        self.learned = len(learned)
        self.gpus: set[Any] = {each.device for each in weights if each.device.kind == "gpu"}
        self._settings = [(p, p._copies, p._grad_req, p.lr_mult, p.wd_mult) for p in params]
        self._nodes = [(tensor, tensor.node) for tensor in weights]
        self._form, self._attributes = optimizer._form(), len(vars(optimizer))
        self._lr_mult, self._wd_mult = dict(optimizer.lr_mult), dict(optimizer.wd_mult)
        self._leaves = [each.node for each in weights if isinstance(each.node, Leaf)]
        self._can_be_complete = len(self._leaves) == len(weights) and all(map(_copies, learned))
        self._fresh: list[bool] | None = None
        self._complete = False

    def still_holds(self) -> bool:
        """Are the parameters and the settings as they were?"""
        for each, copies, grad_req, lr_mult, wd_mult in self._settings:
            if each._copies is not copies or each._grad_req != grad_req:
                return False
            if each.lr_mult != lr_mult or each.wd_mult != wd_mult:
                return False
        for tensor, node in self._nodes:
            if tensor.node is not node:
                return False
        optimizer = self._optimizer
        return (
            optimizer._form() == self._form
            and len(optimizer.__dict__) == self._attributes
            and optimizer.lr_mult == self._lr_mult
            and optimizer.wd_mult == self._wd_mult
        )

    def use(self, update: Callable[[float, int], None]) -> None:
        """This is the step of the parameters that have new gradients now."""
        fresh = list(map(_fresh, self._leaves))
        complete = self._can_be_complete and all(fresh)
        self.update, self._fresh, self._complete = update, fresh, complete

    def is_ready(self, ignore_stale_grad: bool) -> bool:
        """Have the same parameters new gradients as when `update` was made?"""
        may_step = self._complete or ignore_stale_grad
        return may_step and list(map(_fresh, self._leaves)) == self._fresh


def _due(params: list[Parameter], ignore_stale_grad: bool) -> dict[int, Any]:
    """The copies of each parameter that has a new gradient, by its index."""
    due = {}
    for index, parameter in enumerate(params):
        if parameter._grad_req == "null" or (ignore_stale_grad and parameter._deferred_init):
            continue
        for each in (copies := parameter._tensors()):
            if isinstance(each.node, Leaf) and each.node.fresh:
                due[index] = copies
            elif not ignore_stale_grad:
                raise UserWarning(
                    f"parameter {parameter.name!r} on {each.device} has had no gradient since the "
                    "last step. Call loss.backward() before trainer.step(). If this batch is meant "
                    "to leave the parameter unused, pass ignore_stale_grad=True."
                )
    return due
