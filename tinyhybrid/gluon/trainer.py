"""Applying an optimiser to a network's parameters."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from .. import optimizer as optimizers
from .._autodiff.tape import Leaf
from .._core.errors import ArgumentError, UnsupportedError
from .._core.tensor import Tensor
from ..optimizer import Optimizer
from ..optimizer._compiled import Slot
from . import _replicas, _trainer_states
from ._due import Due
from ._parameter import Parameter

__all__ = ["Trainer"]
__dir__ = __all__.copy


class Trainer:
    """Takes one optimiser step for all parameters, after each backward pass.

    Parameters
    ----------
    params : dict or list of Parameter
        Usually `net.collect_params()`. Their shapes may still be unknown.
    optimizer : str or Optimizer
        Such as "sgd" or "adam".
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
        given = list(params.values()) if isinstance(params, Mapping) else params
        if not isinstance(given, (list, tuple)) or not all(isinstance(p, Parameter) for p in given):
            raise ArgumentError(
                "a Trainer needs a dict or a list of Parameters", hint="Pass net.collect_params()."
            )
        if not isinstance(optimizer_params, Mapping | None):
            raise ArgumentError(
                f"optimizer_params must be a dict, not {optimizer_params!r:.80}",
                hint='Write {"learning_rate": 0.1}.',
            )
        if compression_params:
            raise UnsupportedError("there is no gradient compression")
        if not isinstance(optimizer, Optimizer):
            optimizer = optimizers.create(optimizer, **(optimizer_params or {}))
        elif optimizer_params:
            raise ArgumentError("give either an Optimizer, or a name and optimizer_params")
        self._params = list(dict.fromkeys(given))  # a tied parameter steps once
        self._ranks = _replicas.across_ranks(kvstore, self._params)
        self._optimizer, self._scale = optimizer, optimizer.rescale_grad
        optimizer.param_dict = dict(enumerate(self._params))
        self._updater = optimizers.get_updater(optimizer)
        self._slots: dict[int, Slot] = {}
        self._usual: Due | None = None
        self._shortcut: Any = None
        # A rule of our own is compiled for all parameters at once. A user's is called for each.
        own = ("update", "step", "update_multi_precision")
        self._all_at_once = not optimizer.multi_precision and all(
            getattr(type(optimizer), name) is getattr(Optimizer, name) for name in own
        )

    @property
    def optimizer(self) -> Optimizer:
        """The optimiser that it applies."""
        return self._optimizer

    @property
    def learning_rate(self) -> float:
        """The present learning rate."""
        return self._optimizer.learning_rate

    def set_learning_rate(self, lr: float) -> None:
        """Change the learning rate, unless a scheduler sets it."""
        self._optimizer.set_learning_rate(lr)

    def step(self, batch_size: Any, ignore_stale_grad: bool = False) -> None:
        """Update the parameters with their gradients divided by `batch_size`.

        A parameter that got no gradient since the last step is usually a mistake, and raises.
        `ignore_stale_grad` skips it instead. `batch_size` counts all devices and ranks together.
        """
        self.allreduce_grads()
        self.update(batch_size, ignore_stale_grad)

    def allreduce_grads(self) -> None:
        """The first half of `step`: give every device the sum of all devices' gradients."""
        for parameter in self._params:
            if len(parameter._copies) > 1 and parameter.grad_req != "null":
                _replicas.add_up([tensor.node for tensor in parameter._tensors()])
        if self._ranks is not None:
            self._ranks.add_up()

    def update(self, batch_size: Any, ignore_stale_grad: bool = False) -> None:
        """The second half of `step`. Call the two yourself to change the gradients in between."""
        if self._shortcut is not None and self._shortcut.run(batch_size):
            return
        size = float(batch_size)
        if not size > 0:
            raise ArgumentError(f"batch_size must be positive, not {batch_size}")
        self._optimizer.rescale_grad = self._scale / size
        if self._ranks is not None:
            self._ranks.check_update(self._optimizer, size)
        due = self._usual
        if due is None or not due.again():
            due = self._find_due(ignore_stale_grad)
        if due.all_at_once:
            self._optimizer._step_all(due.indices, due.slots)
        else:
            for index, (weight, grad, *_) in zip(due.indices, due.slots, strict=True):
                wrap = self._params[index]._wrap
                self._updater(index, wrap(grad), wrap(weight))
        for leaf in due.leaves:
            leaf.fresh = False
        for tensors in due.replicated:
            _replicas.copy_from_first(tensors)
        usual = due is self._usual and self._ranks is None
        self._shortcut = due.shortcut(self._optimizer, batch_size) if usual else None

    def _find_due(self, ignore_stale_grad: bool) -> Due:
        """The parameters to update. Every check is done before any of them is changed."""
        found = {i: self._prepare(i, ignore_stale_grad) for i in range(len(self._params))}
        slots = {i: slot for i, slot in found.items() if slot is not None}
        due = Due(self._params, slots, self._all_at_once)
        complete = len(slots) == sum(p._grad_req != "null" for p in self._params)
        self._usual = due if complete and not due.replicated else None
        return due

    def _prepare(self, index: int, ignore_stale_grad: bool) -> Slot | None:
        """A parameter's slot, or None if it is not to be updated."""
        parameter = self._params[index]
        if parameter._grad_req == "null" or (ignore_stale_grad and parameter._deferred_init):
            return None
        copies: Any = parameter._tensors()
        fresh = [isinstance(each.node, Leaf) and each.node.fresh for each in copies]
        if False in fresh and not ignore_stale_grad:
            raise _stale(parameter, copies[fresh.index(False)])
        if True not in fresh:
            return None
        slot, first = self._slots.get(index), copies[0]
        if slot is None or slot[:2] != (first, first.node.grad):
            slot = self._slots[index] = self._slot(index, first)
        return slot

    def _slot(self, index: int, tensor: Any) -> Slot:
        """A parameter's weight, gradient and state. Made again if it is cast, moved or reloaded."""
        wrap, states = self._params[index]._wrap, self._updater.states
        weight, grad = wrap(tensor), wrap(tensor.node.grad)
        if index in states:
            states[index] = _trainer_states.moved_beside(states[index], tensor)
        if not self._all_at_once:
            return tensor, tensor.node.grad
        return self._optimizer._slot(weight, grad, self._updater._state(index, weight))

    _kv_initialized = True  # MXNet's tutorials ask, and call the method below if it is not

    def _init_kvstore(self) -> None:
        """The constructor has done this already."""

    def save_states(self, fname: str | os.PathLike[str]) -> None:
        """Save the optimiser's state, counts and learning rate, to resume training later."""
        _trainer_states.save(fname, self._updater, self._params)

    def load_states(self, fname: str | os.PathLike[str]) -> None:
        """Resume from `save_states`. Load the parameters first. If it fails, nothing is changed."""
        _trainer_states.load(fname, self._updater, self._params)
        self._slots.clear()
        self._usual = self._shortcut = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_slots": {}, "_usual": None, "_shortcut": None}


def _stale(parameter: Parameter, tensor: Tensor) -> UserWarning:
    return UserWarning(
        f"parameter {parameter.name!r} on {tensor.device} has had no gradient since the last step. "
        "Call loss.backward() before trainer.step(). If this batch is meant to leave the "
        "parameter unused, pass ignore_stale_grad=True."
    )
