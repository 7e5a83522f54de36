"""Keeping the copies of parameters equal, on the devices of a process and on the ranks of a job.

All copies start alike, and all take the same step, with the sum of everyone's gradients.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any

import numpy as np

from .. import kvstore as kvstores
from .._core.errors import warn
from .._core.sparse import zeros
from .._core.tensor import Tensor, from_numpy
from .._mxnet.frontend.all_or_nothing import uninterrupted
from .._parallel.ranks import RankError, World, launched
from .._parallel.total import copy_to, over_devices, over_ranks
from ..optimizer import Optimizer
from ._parameter import Parameter


def add_up(parameters: Sequence[Parameter], ranks: Ranks | None, summed_at: dict[int, Any]) -> None:
    """Give each device the sum of the gradients. One that took no part adds nothing.

    `summed_at` keeps when each sum was written, so that a step which failed and is tried again
    does not add up the sums.
    """
    learned: dict[int, list[Any]] = {
        index: _leaves(parameter)
        for index, parameter in enumerate(parameters)
        if parameter._grad_req != "null" and parameter._copies
    }
    new = {i: leaves for i, leaves in learned.items() if summed_at.get(i) != _written(leaves)}
    with uninterrupted():
        for index, leaves in new.items():
            if len(leaves) > 1 and (parts := [leaf.grad for leaf in leaves if leaf.fresh]):
                copy_to([leaf.grad for leaf in leaves], over_devices(parts))
            summed_at[index] = _written(leaves)
    if ranks is not None:
        ranks.add_up(new)
        summed_at.update({index: _written(leaves) for index, leaves in learned.items()})


def hand_out(parameters: Sequence[Parameter]) -> dict[int, list[Any]]:
    """The user may now change the sums, as by clipping. Returns the leaves that have one.

    They count as used until `take_back`, which can then tell a change from a new backward pass.
    """
    held: dict[int, list[Any]] = {
        index: [leaf for leaf in _leaves(parameter) if leaf.fresh]
        for index, parameter in enumerate(parameters)
        if parameter._grad_req != "null" and parameter._copies
    }
    for leaf in itertools.chain(*held.values()):
        leaf.fresh = False
    return held


def take_back(
    parameters: Sequence[Parameter], held: dict[int, list[Any]], summed_at: dict[int, Any]
) -> None:
    with uninterrupted():
        while held:
            index, summed = held.popitem()
            leaves = _leaves(parameters[index])
            if all(leaves) and not any(leaf.fresh for leaf in leaves):
                summed_at[index] = _written(leaves)
                for leaf in summed:
                    leaf.fresh = True


def _leaves(parameter: Parameter) -> list[Any]:
    return [tensor.node for tensor in parameter._tensors()]


def _written(leaves: list[Any]) -> list[int]:
    return [leaf.grad.written[0] for leaf in leaves]


def step_first_copies(update: Callable[..., None], copies: list[list[Any]], *args: Any) -> None:
    """The first device steps, and the others follow."""
    with uninterrupted():
        update(*args)
        for first, *others in copies:
            copy_to(others, first.detached())
            for tensor in others:
                tensor.node.fresh = False


def across_ranks(kvstore: Any, parameters: Sequence[Parameter]) -> Ranks | None:
    """What a trainer needs for its `kvstore` argument, if that means other processes."""
    if kvstore is None:
        return None
    store = kvstore if isinstance(kvstore, kvstores.KVStore) else kvstores.create(kvstore)
    if store._world is not None:
        return Ranks(store._world, parameters)
    count, evidence = launched()
    if count > 1:
        warn(
            f"{evidence}, but with kvstore={store.type!r} each trains a model of its own. For one "
            'model, give Trainer kvstore="dist_sync". If you mean them to be separate, give it '
            "kvstore=None."
        )
    return None


class Ranks:
    """One trainer's parameters, on all ranks."""

    def __init__(self, world: World, parameters: Sequence[Parameter]) -> None:
        self._world, self._parameters = world, parameters
        self._stepped: dict[int, Tensor] = {}  # each parameter's tensor at the latest step
        world.agree("is making a Trainer")
        models = world.gather([(p.name, p._shape, p._dtype.name) for p in parameters])
        _check_same_model(models)
        ready = world.gather([bool(parameter._copies) for parameter in parameters])
        for index, parameter in enumerate(parameters):
            if all(each[index] for each in ready):
                self._follow_first_rank(index)
            elif not any(each[index] for each in ready):
                # Its values will be drawn within the first forward pass, and used at once.
                parameter._on_first_values = partial(self._of_first_rank, index)
            else:
                raise RankError(
                    f"parameter {parameter.name!r} has values on some ranks, but not on all",
                    hint="Initialise or load the network in the same way on every rank.",
                )

    def _of_first_rank(self, index: int, value: Tensor) -> Tensor:
        self._world.agree("is starting a parameter", f"number {index} of {value.spec}")
        return from_numpy(self._world.broadcast(value.numpy()), value.device)

    def _follow_first_rank(self, index: int) -> None:
        copies = self._parameters[index]._tensors()
        copy_to(copies, self._of_first_rank(index, copies[0]))

    def add_up(self, unsummed: Container[int]) -> None:
        """Give every device of every rank the total, after each rank has added up its own."""
        learned: dict[int, list[Any]] = {
            index: parameter._tensors()
            for index, parameter in enumerate(self._parameters)
            if parameter._grad_req != "null" and parameter._copies
        }
        listing = "\n".join(f"parameter {i} of {each[0].spec}" for i, each in learned.items())
        self._world.agree("is adding up gradients", listing)
        flags = [
            (
                i in unsummed and any(tensor.node.fresh for tensor in copies),
                self._stepped.get(i) is not copies[0],
            )
            for i, copies in learned.items()
        ]
        counts = np.array(flags, np.int32).reshape(-1, 2)
        self._world.add_up([counts])

        due = []
        for (index, copies), (used, new) in zip(learned.items(), counts.tolist(), strict=True):
            if new:  # some rank may have loaded or initialised it again since the broadcast
                self._follow_first_rank(index)
                self._stepped[index] = copies[0]
            if used:
                due.append([tensor.node for tensor in copies])
        for leaves in due:
            if not any(leaf.fresh for leaf in leaves):  # only other ranks used it
                copy_to([leaves[0].grad], zeros(leaves[0].grad.spec, leaves[0].device))
        over_ranks(self._world, [leaves[0].grad for leaves in due])
        for leaves in due:
            copy_to([leaf.grad for leaf in leaves], leaves[0].grad)
            for leaf in leaves:
                leaf.fresh = True

    def check_update(self, optimizer: Optimizer, batch_size: float) -> None:
        """Each rank computes the update itself, so with other settings they would drift apart."""
        self._world.agree(
            "is taking a step",
            f"batch_size {batch_size!r}\nthe optimiser {type(optimizer).__name__}\n"
            f"the learning rate {float(optimizer.learning_rate):.9g}\n"
            f"{optimizer.num_update} earlier updates",
            "Give step() the size of all ranks' batches together, and set up or load the trainer "
            "in the same way on every rank.",
        )
        self._world.steps += 1


def _check_same_model(models: list[list[Any]]) -> None:
    """Names are left out: they count the blocks that a process happens to have made."""
    for rank, model in enumerate(models):
        for ours, theirs in itertools.zip_longest(models[0], model):
            if ours is None or theirs is None or ours[1:] != theirs[1:]:
                raise RankError(
                    f"the ranks have different models: where rank 0 has {_describe(ours)}, "
                    f"rank {rank} has {_describe(theirs)}",
                    hint="Build, and initialise or load, the same network on every rank.",
                )


def _describe(entry: Any) -> str:
    return "no more parameters" if entry is None else "{!r} of shape {} and {}".format(*entry)
