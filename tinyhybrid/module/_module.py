"""A module of one symbol."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from .. import ndarray
from .._core.errors import ArgumentError, Error, ShapeError, UnsupportedError
from .._mxnet.frontend.context import device_of
from .._mxnet.symbol import Symbol, checkpoints
from .._mxnet.symbol.checkpoints import Arrays
from .._mxnet.symbol.executor import grad_requests, single_device
from .._mxnet.symbol.graph import briefly, names_of, unknown_name
from ..context import cpu
from ..io import DataDesc
from . import _weights
from ._base import SLOW_RATE, UNIFORM, BaseModule
from ._executors import Executors, batch_axis, specs_of

_MOST_SHAPES = 32  # whose executors are kept


class Module(BaseModule):
    """A symbol, ready to be trained and to predict.

    Parameters
    ----------
    symbol : Symbol
    data_names, label_names : list of str
        The variables that batches fill. The other arguments are parameters.
    context : Context or list of Context
        With several, each takes a share of each batch, in the proportions of `work_load_list`.
    fixed_param_names : list of str
        Parameters that are not learned.
    state_names : list of str
        Inputs that are kept from batch to batch: see `set_states`.
    """

    _executors: Executors  # for the latest shapes

    def __init__(
        self,
        symbol: Any,
        data_names: Sequence[str] | None = ("data",),
        label_names: Sequence[str] | None = ("softmax_label",),
        logger: Any = logging,
        context: Any = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        if not isinstance(symbol, Symbol):
            hint = "For a block, pass net(mx.sym.var('data'))."
            raise ArgumentError(f"a Module needs a Symbol, not a {type(symbol).__name__}", hint)
        if compression_params:
            raise UnsupportedError("there is no gradient compression")
        self._symbol, self._layout = symbol, symbol._layout
        self._contexts = _contexts(context, group2ctxs)
        self._loads = list(work_load_list or [1] * len(self._contexts))
        if len(self._loads) != len(self._contexts) or min(self._loads) <= 0:
            raise ArgumentError("work_load_list needs a positive number for each context")
        self._data_names, self._label_names, self._fixed_names, self._state_names = (
            [names] if isinstance(names, str) else list(names or ())
            for names in (data_names, label_names, fixed_param_names, state_names)
        )
        self._arguments, self._output_names = symbol.list_arguments(), symbol.list_outputs()
        for name in *self._data_names, *self._fixed_names, *self._state_names:
            if name not in self._arguments:
                raise unknown_name(name, self._arguments)
        # A module that only predicts is usually not told of its symbol's labels.
        notes = self._notes = symbol.attr_dict()
        self._labels = [
            name
            for name in self._arguments
            if name not in (*self._data_names, *self._state_names)
            and (
                name in self._label_names
                or (name.endswith("_label") and "__init__" not in notes.get(name, ()))
            )
        ]
        self._inputs = [*self._data_names, *self._labels, *self._state_names]
        self._param_names = [x for x in dict.fromkeys(self._arguments) if x not in self._inputs]
        self._weights = _weights.Weights(self._contexts)
        self._loaded: tuple[Arrays, Arrays] | None = None  # values that wait for `bind`
        self._states_file: str | None = None
        self._data_shapes: list[DataDesc] = []
        self._label_shapes: list[DataDesc] = []
        self._monitor: Any = None
        self._trainer: Any = None

    # What it is bound to

    @property
    def data_names(self) -> list[str]:
        """The names of the data."""
        return self._data_names

    @property
    def label_names(self) -> list[str]:
        """The names of the labels."""
        return [name for name in self._label_names if name in self._arguments]

    @property
    def output_names(self) -> list[str]:
        """The names of the outputs."""
        return self._output_names

    @property
    def data_shapes(self) -> list[DataDesc]:
        """The name and shape of each data array, as bound or in the latest batch."""
        self._require("bind")
        return self._data_shapes

    @property
    def label_shapes(self) -> list[DataDesc] | None:
        """The name and shape of each label, or None if it was bound without."""
        self._require("bind")
        return self._label_shapes or None

    @property
    def output_shapes(self) -> list[tuple[str, Any]]:
        """The name and shape of each output."""
        self._require("bind")
        shapes = [each.shape for each in self._executors.outputs(True)]
        return list(zip(self._output_names, shapes, strict=False))

    # Setting up

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Module | None = None,
        grad_req: Any = "write",
    ) -> None:
        """Make the arrays, given a `(name, shape)` for each input.

        With `shared_module`, the parameters are that module's, and so is its optimiser if it has
        one. Values that this module has already are kept.
        """
        if self._is_done("The module is bound", self.binded, force_rebind, "force_rebind"):
            return
        if inputs_need_grad and not for_training:
            raise ArgumentError("inputs_need_grad needs for_training=True")
        data, labels = self._described(data_shapes, label_shapes)
        specs = specs_of(self._symbol, self._fed(data + labels))
        asked = zip(self._arguments, grad_requests(self._layout.arguments, grad_req), strict=True)
        learned = set(self._param_names).difference(self._fixed_names)
        learned.update(self._data_names if inputs_need_grad else ())
        requests = {x: how if for_training and x in learned else "null" for x, how in asked}
        if shared_module is not None:
            self._share(shared_module, [name for name in specs if name not in self._inputs])
        elif not self.params_initialized or self._loaded:
            self._weights = _weights.Weights(self._contexts)
        sparse = _weights.with_sparse_gradients(self._layout)
        for name, spec in specs.items():
            if name not in self._inputs:
                self._weights.declare(name, spec, requests.get(name, "null"), name in sparse)
        self._requests, self._kept = requests, dict[Any, Executors]()
        self._switch(data, labels)
        if self._loaded is not None:
            self._fill(None, *self._loaded, allow_missing=False)
        self.binded, self._loaded = True, None
        self.for_training, self.inputs_need_grad = for_training, inputs_need_grad

    def _share(self, other: Module, names: list[str]) -> None:
        other._require("bind")
        if lacking := [name for name in names if name not in other._weights.parameters]:
            raise ArgumentError(
                f"the module that is shared has no {briefly(lacking)}",
                hint="Give each layer the same name in both. The default bucket needs them all.",
            )
        if self._contexts != other._contexts:
            raise ArgumentError("modules that share parameters must have the same contexts")
        self._weights, self.params_initialized = other._weights, other.params_initialized
        if other.optimizer_initialized:
            self.borrow_optimizer(other)

    def _described(self, *shapes: Any) -> tuple[list[DataDesc], list[DataDesc]]:
        try:
            data, labels = (
                [x if isinstance(x, DataDesc) else DataDesc(x[0], tuple(x[1])) for x in each or ()]
                for each in shapes
            )
        except (TypeError, IndexError):
            problem = f"shapes are a list such as [('data', (32, 10))], not {shapes[0]!r:.80}"
            raise ArgumentError(problem) from None
        if not data or sorted(x.name for x in data) != sorted(self._data_names):
            raise ArgumentError(
                f"data_names is {self._data_names}, but the data has {[x.name for x in data]}",
                hint="Give the iterator's data_name, or the module's data_names, to match.",
            )
        given = [x.name for x in labels]
        if given and (lacking := [name for name in self.label_names if name not in given]):
            raise ArgumentError(
                f"label_names has {briefly(lacking)}, but the labels are {briefly(given)}",
                hint="Give the iterator's label_name, or the module's label_names, to match.",
            )
        return data, labels

    def _fed(self, descs: list[DataDesc]) -> list[DataDesc]:
        """A label that the symbol does not read may still serve a metric."""
        return [desc for desc in descs if desc.name in self._inputs]

    def _switch(self, data: list[DataDesc], labels: list[DataDesc], labelled: bool = True) -> None:
        descs = self._fed(data + labels if labelled else data)
        key = tuple((desc.name, tuple(desc.shape)) for desc in descs)
        if key not in self._kept:
            own = self._inputs
            made = Executors(self._symbol, descs, self._weights, own, self._requests, self._loads)
            for executor in made.each if self._monitor else ():
                self._monitor.install(executor)
            if len(self._kept) >= _MOST_SHAPES:
                del self._kept[next(iter(self._kept))]
            self._kept[key] = made
        if self.binded and self._state_names:
            self._kept[key].take_over(self._executors, self._state_names)
        self._executors, self._data_shapes, self._label_shapes = self._kept[key], data, labels
        self._unfilled = [name for name in self._labels if name not in dict(key)]

    def reshape(self, data_shapes: Any, label_shapes: Any = None) -> None:
        """Take inputs of other shapes. `forward` does this by itself."""
        self._require("bind")
        self._switch(*self._described(data_shapes, label_shapes))

    def init_params(
        self,
        initializer: Any = UNIFORM,
        arg_params: Arrays | None = None,
        aux_params: Arrays | None = None,
        allow_missing: bool = False,
        force_init: bool = False,
        allow_extra: bool = False,
    ) -> None:
        """Copy the values that are given. With `allow_missing` or none given, initialise the rest.

        Values that the symbol has no use for are passed over, as when a network's head is cut off.
        But a partial `set_params` refuses them, unless `allow_extra` is set.
        """
        self._require("bind")
        if self._is_done("It has parameters", self.params_initialized, force_init, "force_init"):
            return
        if initializer is None and allow_missing and not allow_extra:
            known = self._symbol.list_inputs()
            if extra := [x for x in {**(arg_params or {}), **(aux_params or {})} if x not in known]:
                hint = "To pass over those, give allow_extra=True."
                raise ArgumentError(f"the symbol has no {briefly(extra)}", hint)
        self._fill(initializer, arg_params, aux_params, allow_missing)
        self.params_initialized = True

    def _fill(self, initializer: Any, args: Any, states: Any, allow_missing: bool) -> None:
        values, settings = {}, (initializer, allow_missing, self._notes)
        for names, given in (self._param_names, args), (names_of(self._layout.states), states):
            values.update(self._weights.first_values(names, given, *settings))
        self._weights.store(values)

    def get_params(self) -> tuple[Arrays, Arrays]:
        """Copies of the parameters and of the auxiliary states, each by name."""
        if self._loaded is not None:
            return self._loaded
        self._require("init_params")
        variables = dict(zip(self._arguments, self._layout.arguments, strict=True))
        learned = [variables[name] for name in self._param_names]
        return self._weights.values(learned), self._weights.values(self._layout.states)

    def init_optimizer(
        self,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = SLOW_RATE,
        force_init: bool = False,
    ) -> None:
        """An optimiser that is given by name divides gradients by the batch size.

        It decays only the parameters whose names end in `_weight` or `_gamma`.
        """
        self._require("init_params")
        was_done = self.optimizer_initialized
        if self._is_done(
            "It has an optimiser", was_done, force_init, "init_optimizer's force_init"
        ):
            return
        if not isinstance(optimizer, str) and optimizer_params not in (SLOW_RATE, None, {}, ()):
            self.logger.warning("optimizer_params has no effect on an optimiser that is made.")
        first = self._data_shapes[0]
        sizes = self._param_names, first.shape[batch_axis(first)]
        trainer = self._weights.trainer(self._symbol, *sizes, kvstore, optimizer, optimizer_params)
        if self._states_file is not None:
            _weights.load_states(trainer, self._states_file)
        self._trainer, self._states_file, self.optimizer_initialized = trainer, None, True

    def borrow_optimizer(self, shared_module: Module) -> None:
        """Use the optimiser, and its state, of the module whose parameters this one shares."""
        shared_module._require("init_optimizer")
        if shared_module._weights is not self._weights:
            raise ArgumentError("first bind this module with that one as its shared_module")
        self._trainer, self.optimizer_initialized = shared_module._trainer, True

    def install_monitor(self, mon: Any) -> None:
        """Let a `monitor.Monitor` see every value. The symbol then runs operator by operator."""
        self._require("bind")
        self._monitor = mon
        for executors in self._kept.values():
            for executor in executors.each:
                mon.install(executor)

    # One batch

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Compute the outputs for a batch, whose shapes may differ from those that were bound."""
        self._require("init_params")
        if not isinstance(getattr(data_batch, "data", None), list | tuple):
            hint = "Pass mx.io.DataBatch([data], [labels])."
            raise ArgumentError(f"forward needs a batch, not a {type(data_batch).__name__}", hint)
        data, labels = self._data_shapes, self._label_shapes
        given = getattr(data_batch, "label", None) or []
        if given and not labels:
            named = getattr(data_batch, "provide_label", None)
            labels = self._described(data, named or [(x, ()) for x in self.label_names])[1]
        arrays = _by_name(data, data_batch.data, "data")
        if given and self._fed(labels):
            arrays |= _by_name(labels, given, "label")
        data, labels = (
            [DataDesc(x.name, arrays.get(x.name, x).shape, x.dtype, x.layout) for x in descs]
            for descs in (data, labels)
        )
        self._switch(data, labels, labelled=bool(given))
        fed = {name: array for name, array in arrays.items() if name in self._inputs}
        self._executors.forward(fed, self.for_training if is_train is None else is_train)

    def backward(self, out_grads: Any = None) -> None:
        """Compute the gradients. Outputs that are no losses need theirs, in `out_grads`."""
        self._require("init_params")
        if not self.for_training:
            hint = "Bind it again, with for_training=True and force_rebind=True."
            raise Error("this module was bound only to predict", hint)
        if self._unfilled:
            raise ArgumentError(
                f"the batch gave no labels for {briefly(self._unfilled)}",
                hint="Name them in the module's label_names, and in the iterator's label_name.",
            )
        self._executors.backward(out_grads)

    def update(self) -> None:
        """Take one step of the optimiser."""
        self._require("init_optimizer")
        learned = [name for name in self._param_names if self._requests[name] != "null"]
        _weights.step(self._trainer, [self._weights.parameters[name] for name in learned])

    def get_outputs(self, merge_multi_context: bool = True) -> list[Any]:
        """The latest outputs. Without merging, each is a list with one part for each device."""
        self._require("init_params")
        return self._executors.outputs(merge_multi_context)

    def get_input_grads(self, merge_multi_context: bool = True) -> list[Any]:
        """The gradients of the data."""
        if not self.inputs_need_grad:
            raise Error("the data has no gradient", "Bind the module with inputs_need_grad=True.")
        names = [desc.name for desc in self._data_shapes]
        return self._executors.input_grads(names, merge_multi_context)

    def get_states(self, merge_multi_context: bool = True) -> list[Any]:
        """The arrays of `state_names`."""
        self._require("init_params")
        return self._executors.arguments(self._state_names, merge_multi_context)

    def set_states(self, states: Any = None, value: float | None = None) -> None:
        """Copy in an array for each of `state_names`, or a list by device; or fill in a number."""
        if (states is None) == (value is None):
            raise ArgumentError("give either states or a value")
        targets = self.get_states(merge_multi_context=False)
        sources = [value] * len(targets) if states is None else states
        if len(sources) != len(targets):
            raise ArgumentError(f"there are {len(targets)} states, not {len(sources)}")
        for parts, source in zip(targets, sources, strict=True):
            pieces = source if isinstance(source, list | tuple) else [source] * len(parts)
            for part, piece in zip(parts, pieces, strict=True):
                part[...] = piece

    def update_metric(self, eval_metric: Any, labels: Any, pre_sliced: bool = False) -> None:
        """Add the latest outputs to a metric. `pre_sliced` labels are a list for each device."""
        if pre_sliced:
            joined = zip(*labels, strict=True)
            labels = [ndarray.concat(*[x.copyto(cpu()) for x in xs], dim=0) for xs in joined]
        names = [desc.name for desc in self._label_shapes] or self._label_names
        names = names + [f"label{number}" for number in range(len(names), len(labels or ()))]
        outputs = dict(zip(self._output_names, self.get_outputs(), strict=True))
        eval_metric.update_dict(dict(zip(names, labels or (), strict=False)), outputs)

    # Files

    def save_checkpoint(
        self,
        prefix: Any,
        epoch: int,
        save_optimizer_states: bool = False,
        remove_amp_cast: bool = True,
    ) -> None:
        """Write `prefix-symbol.json`, `prefix-0003.params`, and if asked `prefix-0003.states`."""
        if save_optimizer_states:
            self.save_optimizer_states(checkpoints.file_of(prefix, epoch, "states"))
        checkpoints.save_checkpoint(prefix, epoch, self._symbol, *self.get_params())

    @staticmethod
    def load(prefix: Any, epoch: int, load_optimizer_states: bool = False, **kwargs: Any) -> Module:
        """A module from a checkpoint, still to be bound. `kwargs` are the constructor's."""
        symbol, *params = checkpoints.load_checkpoint(prefix, epoch)
        module = Module(symbol, **kwargs)
        module._loaded, module.params_initialized = (params[0], params[1]), True
        if load_optimizer_states:
            module._states_file = checkpoints.file_of(prefix, epoch, "states")
        return module

    def save_optimizer_states(self, fname: Any) -> None:
        """Write what the optimiser remembers, in the format of `Trainer.save_states`."""
        self._require("init_optimizer")
        self._trainer.save_states(fname)

    def load_optimizer_states(self, fname: Any) -> None:
        """Read that back. The optimiser keeps its present settings and its schedule."""
        self._require("init_optimizer")
        _weights.load_states(self._trainer, fname)


def _contexts(context: Any, group2ctxs: Any) -> list[Any]:
    listed = list(context) if isinstance(context, list | tuple) else [context or cpu()]
    if not listed or len(set(map(device_of, listed))) < len(listed):
        raise ArgumentError(f"context must list each device once, but is {context}")
    for groups in group2ctxs if isinstance(group2ctxs, list) else [group2ctxs or {}]:
        for places in groups.values():
            for place in places if isinstance(places, list) else [places]:
                single_device(listed[0], None, {"": place})
    return listed


def _by_name(descs: list[DataDesc], arrays: Sequence[Any], kind: str) -> Arrays:
    names = [desc.name for desc in descs]
    if len(arrays) != len(names):
        raise ShapeError(f"the batch has {len(arrays)} {kind} array(s), for {briefly(names)}")
    return {
        desc.name: x if isinstance(x, ndarray.NDArray) else ndarray.array(x, cpu(), desc.dtype)
        for desc, x in zip(descs, arrays, strict=True)
    }
