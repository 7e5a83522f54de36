"""One set of parameters with many symbols, such as one for each length of sentence."""

from __future__ import annotations

import functools
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .. import ndarray
from .. import symbol as symbols
from .._core.errors import ArgumentError
from .._files.atomic import expand
from .._mxnet.frontend.names import NameManager
from .._mxnet.symbol import checkpoints
from ._base import BaseModule
from ._module import Module


def _of_bucket(name: str, which: str = "_current") -> Any:
    """The method or property of one bucket's module."""
    member = getattr(Module, name)
    if isinstance(member, property):
        return property(lambda self: getattr(getattr(self, which), name), doc=member.__doc__)

    @functools.wraps(member)
    def method(self: BucketingModule, *args: Any, **kwargs: Any) -> Any:
        result = member(getattr(self, which), *args, **kwargs)
        if which == "_default":
            self._spread()
        return result

    return method


class BucketingModule(BaseModule):
    """Runs each batch through the symbol for its `bucket_key`.

    `sym_gen(key)` gives `(symbol, data_names, label_names)`. The symbol for `default_bucket_key`
    must have all the parameters. The other arguments are those of `Module`.
    """

    def __init__(
        self,
        sym_gen: Callable[[Any], Any],
        default_bucket_key: Any = None,
        logger: Any = logging,
        context: Any = None,
        work_load_list: Sequence[float] | None = None,
        fixed_param_names: Sequence[str] | None = None,
        state_names: Sequence[str] | None = None,
        group2ctxs: Any = None,
        compression_params: Any = None,
    ) -> None:
        super().__init__(logger)
        if default_bucket_key is None:
            raise ArgumentError("a BucketingModule needs its default_bucket_key")
        self._sym_gen, self._default_key, self._fixed = (
            sym_gen,
            default_bucket_key,
            fixed_param_names,
        )
        self._settings = logger, context, work_load_list
        self._more = state_names, group2ctxs, compression_params
        self._symbols: dict[Any, Any] = {}  # that were loaded
        self._buckets: dict[Any, Module] = {}
        self._default = self._current = self._module_for(default_bucket_key)
        self._buckets[default_bucket_key] = self._default

    def _module_for(self, key: Any) -> Module:
        with NameManager():  # so that layers without names have the same ones in every bucket
            symbol, *names = self._sym_gen(key)
        symbol = self._symbols.get(key, symbol)
        fixed = self._fixed
        if self._buckets and fixed:  # a bucket may lack some
            fixed = [name for name in fixed if name in symbol.list_arguments()]
        return Module(symbol, *names, *self._settings, fixed, *self._more)  # type: ignore[call-arg]

    def _spread(self) -> None:
        """All buckets are as far set up as the default one."""
        first = self._default
        for each in self, *self._buckets.values():
            each.params_initialized = first.params_initialized
            each.optimizer_initialized = first.optimizer_initialized
            vars(each)["_trainer"] = first._trainer

    symbol, data_names, output_names = map(_of_bucket, ["symbol", "data_names", "output_names"])
    data_shapes, label_shapes = map(_of_bucket, ["data_shapes", "label_shapes"])
    output_shapes, get_outputs = map(_of_bucket, ["output_shapes", "get_outputs"])
    backward, update, update_metric = map(_of_bucket, ["backward", "update", "update_metric"])
    get_states, set_states = map(_of_bucket, ["get_states", "set_states"])
    get_input_grads = _of_bucket("get_input_grads")
    init_params = _of_bucket("init_params", "_default")
    get_params = _of_bucket("get_params", "_default")
    init_optimizer = _of_bucket("init_optimizer", "_default")
    save_optimizer_states = _of_bucket("save_optimizer_states", "_default")
    load_optimizer_states = _of_bucket("load_optimizer_states", "_default")

    def bind(
        self,
        data_shapes: Any,
        label_shapes: Any = None,
        for_training: bool = True,
        inputs_need_grad: bool = False,
        force_rebind: bool = False,
        shared_module: Any = None,
        grad_req: Any = "write",
    ) -> None:
        """Bind the default bucket, as `Module.bind` does. The others are bound as they come."""
        if self._is_done("The module is bound", self.binded, force_rebind, "force_rebind"):
            return
        shared, modes = (
            getattr(shared_module, "_default", shared_module),
            (for_training, inputs_need_grad),
        )
        self._default.bind(data_shapes, label_shapes, *modes, force_rebind, shared, grad_req)
        self._buckets, self._current = {self._default_key: self._default}, self._default
        self.binded, self._grad_req = True, grad_req
        self.for_training, self.inputs_need_grad = modes
        self._spread()

    def switch_bucket(self, bucket_key: Any, data_shapes: Any, label_shapes: Any = None) -> None:
        """Make this the bucket that the other methods speak of."""
        self._require("bind")
        if bucket_key not in self._buckets:
            module, modes = self._module_for(bucket_key), (self.for_training, self.inputs_need_grad)
            module.bind(data_shapes, label_shapes, *modes, False, self._default, self._grad_req)
            if self._default._monitor is not None:
                module.install_monitor(self._default._monitor)
            self._buckets[bucket_key] = module
        old, self._current = self._current, self._buckets[bucket_key]
        self._current._executors.take_over(old._executors, old._state_names)

    def forward(self, data_batch: Any, is_train: bool | None = None) -> None:
        """Switch to the batch's bucket, and compute its outputs."""
        key = getattr(data_batch, "bucket_key", None)
        key = self._default_key if key is None else key
        shapes = [getattr(data_batch, f"provide_{each}", None) for each in ("data", "label")]
        if key not in self._buckets and not shapes[0]:
            raise ArgumentError(f"the first batch of the bucket {key!r} needs its provide_data")
        self.switch_bucket(key, *shapes)
        self._current.forward(data_batch, is_train)

    def install_monitor(self, mon: Any) -> None:
        """Let a `monitor.Monitor` see every value, in every bucket."""
        for module in self._buckets.values():
            module.install_monitor(mon)

    def save_checkpoint(self, prefix: Any, epoch: int, remove_amp_cast: bool = False) -> None:
        """Write the parameters, `prefix-KEY-symbol.json` for each bucket, and `prefix.buckets`."""
        if not all(hasattr(key, "__index__") for key in self._buckets):
            hint = "Use save_params, and make the symbols again with sym_gen."
            raise ArgumentError("a checkpoint can list only buckets whose keys are integers", hint)
        checkpoints.save_checkpoint(prefix, epoch, None, *self.get_params())
        for key, module in self._buckets.items():
            module.symbol.save(f"{expand(prefix)}-{key}-symbol.json")
        ndarray.save(f"{expand(prefix)}.buckets", ndarray.array([*self._buckets], dtype="int32"))

    @staticmethod
    def load(
        prefix: Any, epoch: int, sym_gen: Any = None, default_bucket_key: Any = None, **kwargs: Any
    ) -> BucketingModule:
        """A module from `save_checkpoint`, still to be bound."""
        keys = ndarray.load(f"{expand(prefix)}.buckets")[0].tolist()
        saved = {key: symbols.load(f"{expand(prefix)}-{key}-symbol.json") for key in keys}
        params = checkpoints.load_params(prefix, epoch)
        return BucketingModule.load_dict(saved, sym_gen, default_bucket_key, *params, **kwargs)

    @staticmethod
    def load_dict(
        sym_dict: Mapping[Any, Any] | None = None,
        sym_gen: Any = None,
        default_bucket_key: Any = None,
        arg_params: Any = None,
        aux_params: Any = None,
        **kwargs: Any,
    ) -> BucketingModule:
        """A module from a symbol for each key and the parameters. `sym_gen` gives the names."""
        if sym_gen is None or arg_params is None:
            raise ArgumentError("loading a BucketingModule needs sym_gen and the parameters")
        module = BucketingModule(sym_gen, default_bucket_key, **kwargs)
        module._symbols = dict(sym_dict or {})
        first = module._default = module._current = module._module_for(default_bucket_key)
        first._loaded, first.params_initialized = (arg_params, aux_params or {}), True
        module._buckets = {default_bucket_key: first}
        module._spread()
        return module
