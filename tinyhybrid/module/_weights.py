"""What a module learns. Each array is a Gluon parameter, so that a `Trainer` can step it."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

from .. import initializer as initializers
from .. import kvstore as kvstores
from .. import ndarray
from .._core.errors import ArgumentError, ShapeError, warn
from .._core.spec import Spec
from .._core.tensor import Tensor
from .._mxnet.frontend.all_or_nothing import uninterrupted
from .._mxnet.symbol.checkpoints import Arrays
from .._mxnet.symbol.graph import Layout, briefly
from .._mxnet.symbol_format.nodes import node_of, stype_of
from ..context import cpu
from ..gluon import Parameter, Trainer
from ..optimizer import Optimizer, create


def with_sparse_gradients(layout: Layout) -> set[str]:
    """The weights of which a batch uses only some rows. A lazy optimiser steps only those."""
    sparse: dict[str, bool] = {}
    for node in layout.nodes:
        picks_rows = node.attrs.get("sparse_grad") or (
            node.op.name == "dot"
            and stype_of(node.inputs[0]) == "csr"
            and not (node.attrs.get("transpose_a") or node.attrs.get("transpose_b"))
        )
        for position, tensor in enumerate(node.inputs):
            name = node_of(tensor).name
            sparse[name] = sparse.get(name, True) and bool(picks_rows) and position == 1
    return {name for name, is_sparse in sparse.items() if is_sparse}


class Weights:
    """The parameters and auxiliary states of one module, or of all that share them."""

    def __init__(self, contexts: Sequence[Any]) -> None:
        self.contexts = list(contexts)
        self.parameters: dict[str, Parameter] = {}

    def declare(self, name: str, spec: Spec, request: str, is_sparse: bool) -> None:
        if name not in self.parameters:
            stype = "row_sparse" if is_sparse else "default"
            made = Parameter(name, request, spec.shape, spec.dtype, grad_stype=stype)
            made.initialize("zeros", self.contexts)
            self.parameters[name] = made
        elif request != "null":
            self.parameters[name].grad_req = request

    def values(self, variables: Sequence[Tensor]) -> Arrays:
        """Copies on the CPU. Each device has statistics of its own, which are averaged."""
        found = {}
        for variable in variables:
            name = node_of(variable).name
            first, *others = [x.detach().copyto(cpu()) for x in self.parameters[name].list_data()]
            if others and self.parameters[name].grad_req == "null":
                first += sum(each - first for each in others) / (1 + len(others))
            found[name] = first if stype_of(variable) == "default" else first.tostype("row_sparse")
        return found

    def first_values(
        self, names: Sequence[str], given: Any, initializer: Any, allow_missing: bool, notes: Any
    ) -> Arrays:
        """The arrays that are `given`, and new ones from the initialiser for the others."""
        missing = [name for name in names if name not in (given or {})]
        if missing and not allow_missing and (given is not None or initializer is None):
            hint = "To initialise those instead, or keep them, pass allow_missing=True."
            raise ArgumentError(f"there is no value for {briefly(missing)}", hint)
        found = {name: given[name] for name in names if name not in missing}
        for name, value in found.items():
            if tuple(value.shape) != (shape := self.parameters[name].shape):
                raise ShapeError(f"{name!r} has the shape {shape}, but was given {value.shape}")
        if isinstance(initializer, str):
            initializer = initializers.create(initializer)
        for name in missing if initializer is not None else ():
            parameter = self.parameters[name]
            found[name] = ndarray.zeros(parameter.shape, cpu(), parameter.dtype)
            initializer(initializers.InitDesc(name, notes.get(name)), found[name])
        return found

    def store(self, values: Arrays) -> None:
        with uninterrupted():
            for name, value in values.items():
                self.parameters[name].set_data(value)

    def trainer(
        self,
        symbol: Any,
        names: list[str],
        batch_size: int,
        kvstore: Any,
        optimizer: Any,
        given: Any,
    ) -> Trainer:
        """Gradients are sums over the batch, so an optimiser that is made here divides them."""
        kvstore = kvstores.create(kvstore) if isinstance(kvstore, str) else kvstore
        scale = 1 / (batch_size * (kvstore.num_workers if kvstore else 1))
        by_index = dict(enumerate(names))
        if isinstance(optimizer, Optimizer):
            _adopt(optimizer, symbol.attr_dict(), by_index, scale)
        else:
            settings = {"rescale_grad": scale, **dict(given or {})}
            optimizer = create(optimizer, sym=symbol, param_idx2name=by_index, **settings)
        trainer = Trainer({name: self.parameters[name] for name in names}, optimizer, None, kvstore)
        optimizer.param_dict = {}  # so that the factors on the rate and the decay go by name
        return trainer


def _adopt(optimizer: Optimizer, notes: Any, names: Mapping[int, str], scale: float) -> None:
    if abs(optimizer.rescale_grad / scale - 1) > 1e-6:
        warn(
            f"The optimiser's rescale_grad is {optimizer.rescale_grad:g}. For the mean gradient "
            f"of a batch, which an optimiser given by name takes, it would be {scale:g}."
        )
    # As in MXNet, one that was made without the names decays the biases too.
    usual = {"__wd_mult__": "1"} if optimizer._served or not optimizer.idx2name else {}
    for name in names.values():
        optimizer._notes[name] = usual | notes.get(name, {}) | optimizer._notes.get(name, {})
    optimizer.idx2name = dict(names)


def step(trainer: Trainer, parameters: Sequence[Parameter]) -> None:
    """An executor has written these gradients, which the tape knows nothing of."""
    for parameter in parameters:
        for tensor in parameter._tensors():
            tensor.node.fresh = True  # type: ignore[union-attr]
    trainer.optimizer.idx2name = dict(enumerate(trainer._paths))  # it may serve other modules too
    trainer.step(1, ignore_stale_grad=True)


def load_states(trainer: Trainer, fname: Any) -> None:
    """As in MXNet, the settings and the schedule stay those that the optimiser was given now."""
    optimizer = trainer.optimizer
    settings, num_update = dict(vars(optimizer)), optimizer.num_update
    try:
        vars(optimizer)["lr_scheduler"] = copy.deepcopy(optimizer.lr_scheduler)
        trainer.load_states(fname)
    finally:
        vars(optimizer).update(settings)
        optimizer.num_update = num_update
