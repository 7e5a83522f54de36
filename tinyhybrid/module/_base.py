"""The loops that all modules share: `fit`, `score` and `predict`."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .. import metric, ndarray
from .._core.errors import ArgumentError, Error
from .._mxnet.frontend.checks import count
from .._mxnet.symbol.checkpoints import Arrays, read_params, tagged
from ..initializer import Uniform
from ..io import DataBatch, DataDesc

UNIFORM, SLOW_RATE = Uniform(0.01), (("learning_rate", 0.01),)


class BatchEndParam(NamedTuple):
    """What a callback is told after each batch."""

    epoch: int
    nbatch: int
    eval_metric: Any
    locals: Any


class BaseModule:
    """What modules have in common. A subclass defines the steps that these loops take.

    Those are `bind`, `init_params`, `get_params`, `init_optimizer`, `forward`, `backward`,
    `update`, `get_outputs` and `update_metric`, as `Module` describes them.
    """

    bind: Any
    init_params: Any
    get_params: Any
    init_optimizer: Any
    forward: Any
    backward: Any
    update: Any
    get_outputs: Any
    update_metric: Any
    install_monitor: Any
    data_shapes: Any
    _symbol: Any

    def __init__(self, logger: Any = logging) -> None:
        self.logger, self._symbol = logger, None
        self.binded = self.for_training = self.inputs_need_grad = False
        self.params_initialized = self.optimizer_initialized = False

    @property
    def symbol(self) -> Any:
        """The symbol that it runs, if it has one."""
        return self._symbol

    def _require(self, step: str) -> None:
        """Raise unless this step of setting up, and those before it, were taken."""
        steps = {
            "bind": self.binded,
            "init_params": self.params_initialized,
            "init_optimizer": self.optimizer_initialized,
        }
        for name, is_done in steps.items():
            if not is_done:
                hint = "The order is bind, init_params or set_params, init_optimizer; or call fit."
                raise Error(f"this needs the module's {name}() to be called first", hint)
            if name == step:
                return

    def _is_done(self, what: str, is_done: bool, force: bool, option: str) -> bool:
        """As in MXNet, a second `fit` goes on with what the first has set up."""
        if is_done and not force:
            self.logger.warning(
                "%s already, so that is kept. Pass %s=True to redo it.", what, option
            )
        return is_done and not force

    def forward_backward(self, data_batch: Any) -> None:
        """`forward` for training, then `backward`."""
        self.forward(data_batch, is_train=True)
        self.backward()

    def prepare(self, data_batch: Any, sparse_row_id_fn: Any = None) -> None:
        """In MXNet this fetches rows of sparse weights. Here every row is always at hand."""

    def fit(
        self,
        train_data: Any,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        optimizer: Any = "sgd",
        optimizer_params: Any = SLOW_RATE,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
        initializer: Any = UNIFORM,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_missing: bool = False,
        force_rebind: bool = False,
        force_init: bool = False,
        begin_epoch: int = 0,
        num_epoch: int | None = None,
        validation_metric: Any = None,
        monitor: Any = None,
        sparse_row_id_fn: Any = None,
    ) -> None:
        """Set up what is not set up yet, and train from `begin_epoch` up to `num_epoch`.

        The metrics go to the logger, at the level INFO. A callback may be a list of them. That for
        the end of an epoch gets `(epoch, symbol, arg_params, aux_params)`, and the others get a
        `BatchEndParam`.
        """
        epochs = range(begin_epoch, count("num_epoch", num_epoch, least=0))
        if not hasattr(train_data, "provide_data"):
            raise ArgumentError(
                f"train_data must be an iterator of mx.io, not a {type(train_data).__name__}",
                hint="Wrap arrays in mx.io.NDArrayIter(data, labels, batch_size).",
            )
        self.bind(train_data.provide_data, train_data.provide_label, force_rebind=force_rebind)
        if monitor is not None:
            self.install_monitor(monitor)
        self.init_params(initializer, arg_params, aux_params, allow_missing, force_init)
        self.init_optimizer(kvstore, optimizer, optimizer_params)
        eval_metric = metric.create(eval_metric)
        validation_metric = eval_metric if validation_metric is None else validation_metric
        for epoch in epochs:
            began = time.perf_counter()
            eval_metric.reset()
            nbatch = -1
            for nbatch, data_batch in enumerate(train_data):
                if monitor is not None:
                    monitor.tic()
                self.forward_backward(data_batch)
                self.update()
                self.update_metric(eval_metric, data_batch.label)
                if monitor is not None:
                    monitor.toc_print()
                results = eval_metric.get_global_name_value()  # before a callback resets them
                _call(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
            if nbatch < 0:
                hint = "If it has been gone through before, call its reset()."
                raise ArgumentError(f"train_data gave no batch in epoch {epoch}", hint)
            for name, value in results:
                self.logger.info("Epoch[%d] Train-%s=%f", epoch, name, value)
            self.logger.info("Epoch[%d] Time cost=%.3f", epoch, time.perf_counter() - began)
            if epoch_end_callback is not None:
                _call(epoch_end_callback, epoch, self.symbol, *self.get_params())
            if eval_data is not None:
                callbacks = eval_batch_end_callback, eval_end_callback
                scores = self.score(eval_data, validation_metric, None, *callbacks, epoch=epoch)
                for name, value in scores:
                    self.logger.info("Epoch[%d] Validation-%s=%f", epoch, name, value)
            train_data.reset()

    def _predicted(self, data: Any, most: int | None, reset: bool) -> Iterator[tuple[Any, int]]:
        """Each batch after `forward`, and how many of its samples only fill it up."""
        self._require("init_params")
        if reset:
            data.reset()
        rolls_over = getattr(data, "last_batch_handle", None) == "roll_over"  # its `pad` is real
        for batch in itertools.islice(data, most):
            self.forward(batch, is_train=False)
            batch_axis = DataDesc.get_batch_axis(getattr(self.data_shapes[0], "layout", None))
            pad = getattr(batch, "pad", 0) or 0
            yield batch, 0 if rolls_over or batch_axis > 0 else pad

    def score(
        self,
        eval_data: Any,
        eval_metric: Any,
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        score_end_callback: Any = None,
        reset: bool = True,
        epoch: int = 0,
        sparse_row_id_fn: Any = None,
    ) -> list[tuple[str, Any]]:
        """A metric's names and values over `eval_data`, without the padding of its last batch."""
        eval_metric, nbatch = metric.create(eval_metric), -1
        eval_metric.reset()
        for nbatch, (eval_batch, pad) in enumerate(self._predicted(eval_data, num_batch, reset)):
            counted = _Unpadded(eval_metric, len(eval_batch.data[0]), pad) if pad else eval_metric
            self.update_metric(counted, eval_batch.label)
            _call(batch_end_callback, BatchEndParam(epoch, nbatch, eval_metric, locals()))
        _call(score_end_callback, BatchEndParam(epoch, nbatch + 1, eval_metric, locals()))
        return eval_metric.get_global_name_value()

    def iter_predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        reset: bool = True,
        sparse_row_id_fn: Any = None,
    ) -> Iterator[tuple[list[Any], int, Any]]:
        """For each batch: its outputs without the padding, its number, and the batch itself."""
        for number, (batch, pad) in enumerate(self._predicted(eval_data, num_batch, reset)):
            yield [_unpadded(y, len(batch.data[0]), pad) for y in self.get_outputs()], number, batch

    def predict(
        self,
        eval_data: Any,
        num_batch: int | None = None,
        merge_batches: bool = True,
        reset: bool = True,
        always_output_list: bool = False,
        sparse_row_id_fn: Any = None,
    ) -> Any:
        """The output for an iterator or an array, or a list if there are several.

        Without `merge_batches`, it is a list of each batch's outputs.
        """
        if hasattr(eval_data, "shape"):
            self.forward(DataBatch([eval_data]), is_train=False)
            return self.get_outputs() if always_output_list else self.get_outputs()[0]
        batches = [outputs for outputs, *_ in self.iter_predict(eval_data, num_batch, reset)]
        if not (merge_batches and batches):
            return batches
        merged = [ndarray.concat(*parts, dim=0) for parts in zip(*batches, strict=True)]
        return merged[0] if len(merged) == 1 and not always_output_list else merged

    def set_params(
        self,
        arg_params: Arrays,
        aux_params: Arrays | None,
        allow_missing: bool = False,
        force_init: bool = True,
        allow_extra: bool = False,
    ) -> None:
        """Copy in values by name. With `allow_missing`, the others stay as they are."""
        self.init_params(None, arg_params, aux_params, allow_missing, force_init, allow_extra)

    def save_params(self, fname: Any) -> None:
        """Write the parameters and the auxiliary states to a file."""
        ndarray.save(fname, tagged(*self.get_params()))

    def load_params(self, fname: Any) -> None:
        """Read what `save_params` or a checkpoint wrote."""
        self.set_params(*read_params(fname))


def _call(callbacks: Any, *args: Any) -> None:
    for callback in callbacks if isinstance(callbacks, list | tuple) else [callbacks]:
        if callback is not None:
            callback(*args)


def _unpadded(array: Any, batch_size: int, pad: int) -> Any:
    """An array may have several rows for each sample. One that has not, as a sum, stays whole."""
    rows_each, rest = divmod(len(array), batch_size) if pad and array.shape else (0, 1)
    return array if rest else array[: len(array) - pad * rows_each]


class _Unpadded:
    """Stands before a metric, and keeps from it the samples that fill up a batch."""

    def __init__(self, metric: Any, batch_size: int, pad: int) -> None:
        self._metric, self._sizes = metric, (batch_size, pad)

    def update(self, labels: Any, preds: Any) -> None:
        self._metric.update(*[[_unpadded(x, *self._sizes) for x in xs] for xs in (labels, preds)])

    def update_dict(self, *tables: Mapping[str, Any]) -> None:
        cut = [{name: _unpadded(x, *self._sizes) for name, x in xs.items()} for xs in tables]
        self._metric.update_dict(*cut)
