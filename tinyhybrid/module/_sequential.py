"""A chain of modules."""

from __future__ import annotations

import logging
from typing import Any

from .._core.errors import ArgumentError, UnsupportedError
from ..io import DataBatch, DataDesc
from ._base import SLOW_RATE, UNIFORM, BaseModule


def _of_module(position: int, name: str, doc: str) -> Any:
    return property(lambda self: getattr(self._modules[position], name), doc=doc)


class SequentialModule(BaseModule):
    """Each module's outputs are the next one's data. Its methods are those of `Module`."""

    def __init__(self, logger: Any = logging) -> None:
        super().__init__(logger)
        self._modules: list[Any] = []
        self._labelled: list[Any] = []
        self.label_shapes = None

    data_names = _of_module(0, "data_names", "The names of the first module's data.")
    data_shapes = _of_module(0, "data_shapes", "The shapes of the first module's data.")
    output_names = _of_module(-1, "output_names", "The names of the last module's outputs.")
    output_shapes = _of_module(-1, "output_shapes", "The shapes of the last module's outputs.")

    def add(
        self, module: Any, take_labels: bool = False, auto_wiring: bool = False
    ) -> SequentialModule:
        """Append a module. Outputs become its data by position, with `auto_wiring` or without."""
        self._modules.append(module)
        self._labelled += [module] * bool(take_labels)
        self.binded = self.params_initialized = self.optimizer_initialized = False
        return self

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: None = None,
        grad_req: Any = "write",
    ) -> None:
        """Bind each module to the shapes that the one before it gives."""
        if self._is_done("The module is bound", self.binded, force_rebind, "force_rebind"):
            return
        if shared_module is not None:
            raise UnsupportedError("a SequentialModule cannot share another's parameters")
        if not self._modules:
            raise ArgumentError("there is nothing to bind", "First add a module.")
        for before, module in zip([None, *self._modules], self._modules, strict=False):
            if before is not None:
                names, shapes = module.data_names, [shape for _, shape in before.output_shapes]
                if len(names) != len(shapes):
                    raise ArgumentError(f"{len(shapes)} outputs cannot be the data {names}")
                data_shapes = list(map(DataDesc, names, shapes))
            labels = label_shapes if module in self._labelled else None
            needs_grad = inputs_need_grad or (for_training and before is not None)
            module.bind(data_shapes, labels, for_training, needs_grad, True, None, grad_req)
        self.binded, self.label_shapes = True, label_shapes if self._labelled else None
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad

    def init_params(
        self,
        initializer: Any = UNIFORM,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Give values to every module's parameters. No two may have the same name."""
        self._require("bind")
        if self._is_done("It has parameters", self.params_initialized, force_init, "force_init"):
            return
        for module in self._modules:
            module.init_params(initializer, arg_params, aux_params, allow_missing, force_init, True)
        names = [name for x in self._modules for params in x.get_params() for name in params]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ArgumentError(f"two of the modules have a parameter called {twice[0]!r}")
        self.params_initialized = True

    def get_params(self) -> tuple[Any, ...]:
        """The parameters and the auxiliary states of all the modules."""
        kinds = zip(*[module.get_params() for module in self._modules], strict=True)
        return tuple({name: x for each in kind for name, x in each.items()} for kind in kinds)

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = SLOW_RATE,
        force_init: bool = False,
    ) -> None:
        """Give each module an optimiser like this."""
        for module in self._modules:
            module.init_optimizer(kvstore, optimizer, optimizer_params, force_init)
        self.optimizer_initialized = True

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Pass a batch along the chain."""
        data, labels = data_batch.data, getattr(data_batch, "label", None)
        for module in self._modules:
            module.forward(DataBatch(data, labels if module in self._labelled else None), is_train)
            data = module.get_outputs()

    def backward(self, out_grads: Any = None) -> None:
        """Pass the gradients back along the chain."""
        for module in reversed(self._modules):
            module.backward(out_grads)
            out_grads = module.get_input_grads() if module.inputs_need_grad else None

    def update(self) -> None:
        """Step every module's optimiser."""
        for module in self._modules:
            module.update()

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The last module's outputs."""
        return self._modules[-1].get_outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the first module's data."""
        return self._modules[0].get_input_grads(merge_multi_context)

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the outputs of each module that takes labels to a metric."""
        for module in self._labelled:
            module.update_metric(eval_metric, labels, pre_sliced)

    def install_monitor(self, mon: Any) -> None:
        """Let a `monitor.Monitor` see every value, in every module."""
        for module in self._modules:
            module.install_monitor(mon)
