"""Checkpoints of symbols, and `FeedForward`, the oldest of MXNet's ways to train one."""

from __future__ import annotations

import inspect
import logging
from typing import Any

import numpy as np

from ._core.errors import ArgumentError, Error
from ._mxnet.symbol.checkpoints import load_checkpoint, load_params, save_checkpoint
from .io import NDArrayIter, ResizeIter
from .module._base import UNIFORM, BatchEndParam
from .module._module import Module

__all__ = ["BatchEndParam", "FeedForward", "load_checkpoint", "load_params", "save_checkpoint"]
__dir__ = __all__.copy


class FeedForward:
    """A symbol and the settings for training it, in the manner of scikit-learn.

    Further keywords, such as `learning_rate`, are the optimiser's. Data is an iterator, or arrays
    that are cut into batches of `numpy_batch_size`.
    """

    def __init__(
        self,
        symbol: Any,
        ctx: Any = None,
        num_epoch: int | None = None,
        epoch_size: int | None = None,
        optimizer: Any = "sgd",
        initializer: Any = UNIFORM,
        numpy_batch_size: int = 128,
        arg_params: Any = None,
        aux_params: Any = None,
        allow_extra_params: bool = False,
        begin_epoch: int = 0,
        **kwargs: Any,
    ) -> None:
        self.symbol, self.ctx, self.optimizer, self.kwargs = symbol, ctx, optimizer, kwargs
        self.num_epoch, self.begin_epoch, self.epoch_size = num_epoch, begin_epoch, epoch_size
        self.initializer, self.numpy_batch_size = initializer, numpy_batch_size
        self.arg_params, self.aux_params = arg_params, aux_params

    def _batches(self, X: Any, y: Any = None, shuffle: bool = False) -> Any:
        if hasattr(X, "provide_data"):
            return X
        if shuffle and y is None:
            raise ArgumentError("training on an array needs its labels, y")
        labels = [name for name in self.symbol.list_arguments() if name.endswith("label")]
        last, size = "roll_over" if shuffle else "pad", min(self.numpy_batch_size, len(X))
        return NDArrayIter(X, y, size, shuffle, last, label_name=[*labels, "softmax_label"][0])

    def _module(self, data: Any, **options: Any) -> Module:
        inputs, labels = (
            [name for name, _ in x or ()] for x in (data.provide_data, data.provide_label)
        )
        return Module(self.symbol, inputs, labels, context=self.ctx, **options)

    def _predictor(self, data: Any) -> Module:
        if self.arg_params is None:
            raise Error("this model has no parameters yet", "Call fit, or FeedForward.load.")
        module = self._module(data)
        module.bind(data.provide_data, data.provide_label, for_training=False)
        module.set_params(self.arg_params, self.aux_params or {})
        return module

    def fit(
        self,
        X: Any,
        y: Any = None,
        eval_data: Any = None,
        eval_metric: Any = "acc",
        epoch_end_callback: Any = None,
        batch_end_callback: Any = None,
        kvstore: Any = "local",
        logger: Any = None,
        work_load_list: Any = None,
        monitor: Any = None,
        eval_end_callback: Any = None,
        eval_batch_end_callback: Any = None,
    ) -> None:
        """Train, as `Module.fit` does. `eval_data` is an iterator, or a pair of arrays."""
        data = self._batches(X, y, shuffle=True)
        data.reset()
        data = data if self.epoch_size is None else ResizeIter(data, self.epoch_size, False)
        held_out = self._batches(*eval_data) if isinstance(eval_data, tuple | list) else eval_data
        module = self._module(data, logger=logger or logging, work_load_list=work_load_list)
        try:
            module.fit(
                *(data, held_out, eval_metric, epoch_end_callback, batch_end_callback, kvstore),
                *(self.optimizer, self.kwargs, eval_end_callback, eval_batch_end_callback),
                *(self.initializer, self.arg_params, self.aux_params),
                allow_missing=True,
                begin_epoch=self.begin_epoch,
                num_epoch=self.num_epoch,
                monitor=monitor,
            )
        finally:  # what was learned before Ctrl-C is kept
            if module.params_initialized:
                self.arg_params, self.aux_params = module.get_params()

    def predict(
        self, X: Any, num_batch: int | None = None, return_data: bool = False, reset: bool = True
    ) -> Any:
        """The output as a NumPy array, or a list of several. `return_data` adds data and labels."""
        data = self._batches(X)
        rows = []
        for outputs, _, batch in self._predictor(data).iter_predict(data, num_batch, reset):
            given = (batch.data, batch.label or ()) if return_data else ()
            rows.append([outputs, *[[x[: len(x) - (batch.pad or 0)] for x in xs] for xs in given]])
        found = [_joined(batches) for batches in zip(*rows, strict=True)]
        return tuple(found) if return_data else found[0]

    def score(
        self,
        X: Any,
        eval_metric: Any = "acc",
        num_batch: int | None = None,
        batch_end_callback: Any = None,
        reset: bool = True,
    ) -> Any:
        """A metric's value over an iterator, or a list of several."""
        if not hasattr(X, "provide_label"):
            raise ArgumentError("score needs labels", "Pass mx.io.NDArrayIter(X, y, batch_size).")
        scores = self._predictor(X).score(
            X, eval_metric, num_batch, batch_end_callback, None, reset
        )
        return scores[0][1] if len(scores) == 1 else [value for _, value in scores]

    def save(self, prefix: Any, epoch: int | None = None, remove_amp_cast: bool = True) -> None:
        """Write a checkpoint, by default for `num_epoch`."""
        number: Any = self.num_epoch if epoch is None else epoch
        save_checkpoint(prefix, number, self.symbol, self.arg_params, self.aux_params)

    @staticmethod
    def load(prefix: Any, epoch: int, ctx: Any = None, **kwargs: Any) -> FeedForward:
        """The model of a checkpoint. Training goes on from its epoch."""
        symbol, args, states = load_checkpoint(prefix, epoch)
        return FeedForward(
            symbol, ctx, arg_params=args, aux_params=states, begin_epoch=epoch, **kwargs
        )

    @staticmethod
    def create(symbol: Any, X: Any, y: Any = None, ctx: Any = None, **kwargs: Any) -> FeedForward:
        """Make a model and train it. The keywords are the constructor's and those of `fit`."""
        of_fit = inspect.signature(FeedForward.fit).parameters
        model = FeedForward(symbol, ctx, **{k: v for k, v in kwargs.items() if k not in of_fit})
        model.fit(X, y, **{k: v for k, v in kwargs.items() if k in of_fit})
        return model


def _joined(batches: Any) -> Any:
    arrays = [np.concatenate([x.asnumpy() for x in parts]) for parts in zip(*batches, strict=True)]
    return arrays[0] if len(arrays) == 1 else arrays
