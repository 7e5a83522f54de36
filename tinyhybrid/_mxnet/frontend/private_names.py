"""The private names of MXNet's that GluonCV, GluonTS or GluonNLP read. We use none of them.

This file defines them, and the classes and modules in which MXNet has them take them from here.
The libraries also rely on these names of our own, which must therefore keep MXNet's meaning:

    Block              _children  _reg_params  _alias  _collect_params_with_prefix
    Conv2D, BatchNorm  _kwargs  _channels
    Dropout            _rate
    Activation         _act_type
    RecurrentCell      _counter  _get_activation
    Parameter          _shape  _deferred_init  _allow_deferred_init  _differentiable
    ParameterDict      _shared
    Optimizer          _update_count
    DataLoader         _dataset  _batch_sampler  _batchify_fn
    gluon.data.dataloader._as_in_context
"""

from __future__ import annotations

import itertools
import pickle
import random
from collections.abc import Callable, Iterator
from typing import Any

from ..._core.ops.image import METHODS
from ..._core.tree import flatten, unflatten
from ..._files.download import mxnet_repository
from ..operators.image import method_of
from .handle import Handle


class _Fallback:
    """A property that gives way to an attribute, since users' classes may well have these names."""

    def __init__(self, read: Callable[[Any], Any]) -> None:
        self._read = read

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else self._read(instance)


# mxnet.gluon


class BlockNames:
    """A part of `Block`."""

    _prefix = _Fallback(lambda block: block.prefix)  # GluonCV finds a network's layers by it
    _params = _Fallback(lambda block: block.params)  # GluonNLP puts weight dropout in it
    _active = _Fallback(lambda block: block._jit is not None)  # GluonTS: is it hybridized?

    def _clear_cached_op(self: Any) -> None:
        """GluonCV calls it before changing a setting. Guards would notice; this frees the trace."""
        if self._jit is not None:
            vars(self)["_jit"] = self._new_jit()

    # GluonTS saves these two beside a graph that it has just exported.

    @_Fallback
    def _in_format(self: Any) -> Any:
        if self._last_call is None:
            raise AttributeError("_in_format")
        structure, arrays = self._last_call
        if structure is None:
            return [0] * len(arrays)
        return _format_of(unflatten(structure, itertools.repeat(0))[0])

    @_Fallback
    def _out_format(self: Any) -> Any:
        return _format_of(unflatten(self._exported_nesting, itertools.repeat(0)))


class SymbolBlockNames:
    """A part of `SymbolBlock`. GluonTS gives it the formats back; any nest of inputs will do."""

    def _nest_outputs(self: Any, format: Any) -> None:
        self._nesting = flatten(_nest_of(format), int)[1]

    _out_format: Any = property(vars(BlockNames)["_out_format"].__get__, _nest_outputs)


def _format_of(nest: Any) -> Any:
    """MXNet describes a nest by nested lists, with 0 for an array and -1 for None."""
    if isinstance(nest, (list, tuple)):
        return list(map(_format_of, nest))
    return -1 if nest is None else 0


def _nest_of(format: Any) -> Any:
    if isinstance(format, list):
        return list(map(_nest_of, format))
    return None if format < 0 else [0] * format or 0  # a larger number is a group of symbols


def _flatten(args: Any, inout_str: str) -> tuple[list[Any], Any]:
    """`gluon.block`, for GluonTS: the arrays and Nones of a nest, and its format."""
    return flatten(args, (Handle, type(None)))[0], _format_of(args)


class ParameterNames:
    """A part of `Parameter`. GluonNLP's `WeightDropParameter` takes over another's arrays."""

    # It only copies these. Here the gradients and the devices go along with `_data`.
    _grad = _ctx_list = _ctx_map = _var = _trainer = None

    @property
    def _data(self: Any) -> Any:
        return list(map(self._wrap, self._copies.values())) or None

    @_data.setter
    def _data(self: Any, arrays: Any) -> None:
        self._copies = {each._tensor.device: each._tensor for each in arrays or ()}

    def _check_and_get(self: Any, data: Any, ctx: Any) -> Any:
        return self._wrap(self._tensor_for(ctx, None))

    def _load_init(self: Any, data: Any, ctx: Any) -> None:
        """GluonCV loads the weights of pruned and pose networks one by one."""
        self.shape = data.shape
        if not self._copies:
            self.initialize("zeros", ctx)
        self.set_data(data)


class ParameterDictNames:
    """A part of `ParameterDict`."""

    _params = _Fallback(lambda parameters: parameters)  # for GluonNLP, the dict within


class DataLoaderNames:
    """A part of `DataLoader`, for GluonCV's subclass."""

    _pin_memory = _Fallback(lambda loader: loader._pinned is not None)


class _MultiWorkerIter:
    """`gluon.data.dataloader`: batches from a `multiprocessing.Pool`, in order.

    GluonCV's `RandomTransformDataLoader` brings the pool, and defines `_push_next`: that asks for
    one more batch, if any is left in `_iter`, and keeps the pending result in `_data_buffer`.
    """

    _push_next: Callable[[], None]

    def __init__(
        self,
        worker_pool: Any,
        batchify_fn: Any,
        batch_sampler: Any,
        pin_memory: bool = False,  # pinned memory is ordinary memory here
        worker_fn: Any = None,
        prefetch: int = 0,
    ) -> None:
        self._worker_pool, self._worker_fn, self._batchify_fn = worker_pool, worker_fn, batchify_fn
        self._batch_sampler, self._iter, self._sent_idx = batch_sampler, iter(batch_sampler), 0
        self._data_buffer: dict[int, Any] = {}
        for _ in range(prefetch):
            self._push_next()

    def __len__(self) -> int:
        return len(self._batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        self._push_next()
        if not self._data_buffer:
            raise StopIteration
        pending = self._data_buffer.pop(min(self._data_buffer))
        return pickle.loads(pending.get(timeout=120))  # a worker that has died never answers


#: `gluon.model_zoo.model_store`: GluonNLP enters the SHA-1 sum of each of its weight files.
_model_sha1: dict[str, str] = {}


def _get_repo_url() -> str:
    """`gluon.utils`, for GluonNLP's downloads."""
    return mxnet_repository()


def _get_repo_file_url(namespace: str, filename: str) -> str:
    """`gluon.utils`, likewise."""
    return f"{mxnet_repository()}{namespace}/{filename}"


# Other modules


class OptimizerNames:
    """A part of `Optimizer`, for GluonNLP's `BERTAdam`."""

    def _get_lrs(self: Any, indices: Any) -> list[float]:
        return list(map(self._get_lr, indices))

    def _get_wds(self: Any, indices: Any) -> list[float]:
        return list(map(self._get_wd, indices))


#: `contrib.amp.amp`: GluonNLP asks whether operators run in float16 of their own accord.
_amp_initialized = False


def _get_interp_method(interp: int, sizes: tuple[int, ...] = ()) -> int:
    """`image.image`, for GluonCV: 10 is any method, and 9 is the best for these sizes.

    `sizes` is the old height and width, and then the new.
    """
    if interp == 10:
        return random.randint(0, 4)
    return METHODS.index(method_of(interp, sizes[:2], sizes[2:]))
