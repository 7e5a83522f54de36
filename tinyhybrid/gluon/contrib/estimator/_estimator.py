"""The loop of `Estimator`. It only passes batches on: the handlers do the rest."""

from __future__ import annotations

import copy
import logging
import sys
from typing import Any

from .... import autograd, context, metric
from ...._core.errors import ArgumentError, warn
from ...._mxnet.frontend.checks import count
from ..._block import Block
from ...loss import SoftmaxCrossEntropyLoss
from ...trainer import Trainer
from ...utils import split_and_load
from . import _events, _handlers
from ._handlers import metrics_in


class BatchProcessor:
    """How one batch is run. Override its methods for batches that are not `(data, label)`."""

    def _get_data_and_label(self, batch: Any, ctx: Any, batch_axis: int = 0) -> tuple[Any, ...]:
        if not isinstance(batch, list | tuple) or len(batch) < 2:
            hint = (
                "Use a DataLoader over pairs, or give the estimator a BatchProcessor of your own."
            )
            raise ArgumentError(f"a batch is (data, label), not a {type(batch).__name__}", hint)
        return tuple(split_and_load(x, ctx, batch_axis, even_split=False) for x in batch[:2])

    def evaluate_batch(self, estimator: Any, val_batch: Any, batch_axis: int = 0) -> Any:
        """Returns the data, labels, predictions and losses, each as a list by device."""
        data, labels = self._get_data_and_label(val_batch, estimator.context, batch_axis)
        preds = list(map(estimator.val_net, data))
        return data, labels, preds, list(map(estimator.val_loss, preds, labels))

    def fit_batch(self, estimator: Any, train_batch: Any, batch_axis: int = 0) -> Any:
        """As `evaluate_batch`, for training. It computes the gradients, but takes no step."""
        data, labels = self._get_data_and_label(train_batch, estimator.context, batch_axis)
        with autograd.record():
            preds = list(map(estimator.net, data))
            losses = list(map(estimator.loss, preds, labels))
        autograd.backward(losses)
        return data, labels, preds, losses


class Estimator:
    """Trains a network with a loss.

    Parameters
    ----------
    train_metrics, val_metrics : EvalMetric or list
        By default the loss and, with a softmax loss, the accuracy; and copies of those. Their names
        get "training" and "validation" in front. `metrics` is the older name of the first.
    initializer : Initializer
        For the parameters that have no values yet.
    trainer : Trainer
        By default, SGD at a rate of 0.001.
    context : Context or list
        The devices among which each batch is split. By default, those of the parameters.
    val_net, val_loss
        What `evaluate` uses, if not `net` and `loss`.
    """

    def __init__(
        self,
        net: Any,
        loss: Any,
        train_metrics: Any = None,
        val_metrics: Any = None,
        initializer: Any = None,
        trainer: Any = None,
        context: Any = None,
        val_net: Any = None,
        val_loss: Any = None,
        batch_processor: Any = None,
        *,
        metrics: Any = None,
    ) -> None:
        for name, given, kind in [
            ("net", net, Block),
            ("loss", loss, Block),
            ("trainer", trainer, Trainer | None),
            ("batch_processor", batch_processor, BatchProcessor | None),
        ]:
            if not isinstance(given, kind):
                wanted = getattr(kind, "__args__", [kind])[0].__name__
                raise ArgumentError(f"{name} must be a {wanted}, not {given!r:.80}")
        self.net, self.val_net = net, net if val_net is None else val_net
        self.loss, self.val_loss = loss, loss if val_loss is None else val_loss
        self.batch_processor = batch_processor or BatchProcessor()
        self._train_metrics = metrics_in([train_metrics, metrics]) or _usual_metrics(loss)
        given = metrics_in(val_metrics) or self._train_metrics
        self._val_metrics = [copy.deepcopy(x) if x in self._train_metrics else x for x in given]
        for word, chosen in ("training", self._train_metrics), ("validation", self._val_metrics):
            for each in chosen:
                plain = each.name.removeprefix("training ").removeprefix("validation ")
                each.name = f"{word} {plain}"
        self.logger = logging.Logger("Estimator", logging.INFO)
        self.logger.addHandler(logging.StreamHandler(sys.stdout))
        self.context = _place(net, context, initializer)
        if trainer is None:
            warn("The Estimator was given no trainer, so it uses SGD at a learning rate of 0.001.")
            trainer = Trainer(net.collect_params(), "sgd", {"learning_rate": 0.001})
        self.trainer, self.batch_axis = trainer, 0
        self.max_epoch: int | None = None
        self.max_batch: int | None = None
        self._epoch, self._is_evaluating = 0, False

    @property
    def train_metrics(self) -> list[Any]:
        """The metrics of the present or latest epoch."""
        return self._train_metrics

    @property
    def val_metrics(self) -> list[Any]:
        """The metrics of the latest `evaluate`."""
        return self._val_metrics

    def fit(
        self,
        train_data: Any,
        val_data: Any = None,
        epochs: int | None = None,
        event_handlers: Any = None,
        batches: int | None = None,
        batch_axis: int = 0,
    ) -> None:
        """Train on a `DataLoader` for some `epochs`, or else for some `batches`."""
        if (epochs is None) == (batches is None):
            raise ArgumentError("give fit either epochs or batches")
        self.max_epoch = None if epochs is None else count("epochs", epochs)
        self.max_batch = None if batches is None else count("batches", batches)
        self.batch_axis, self._epoch = batch_axis, 0
        usual = [
            _handlers.StoppingHandler(),
            _handlers.GradientUpdateHandler(),
            _handlers.MetricHandler(self.train_metrics),
            _handlers.LoggingHandler(metrics=self.train_metrics),
        ]
        if val_data is not None:
            usual.append(_handlers.ValidationHandler(val_data, self.evaluate))
        handlers = _in_order(event_handlers, usual)
        self._tell(handlers, _events.TrainBegin, "train_begin")
        while not self._go_through(
            train_data, self.batch_processor.fit_batch, batch_axis, handlers
        ):
            self._epoch += 1
        self._tell(handlers, _events.TrainEnd, "train_end")

    def evaluate(self, val_data: Any, batch_axis: int = 0, event_handlers: Any = None) -> None:
        """Go through a `DataLoader` once, and leave the results in `val_metrics`."""
        usual = [
            _handlers.MetricHandler(self.val_metrics),
            _handlers.LoggingHandler(metrics=self.val_metrics),
        ]
        handlers, run = _in_order(event_handlers, usual), self.batch_processor.evaluate_batch
        try:
            self._is_evaluating = True
            self._go_through(val_data, run, batch_axis, handlers)
        finally:
            self._is_evaluating = False

    def _go_through(self, data: Any, run: Any, batch_axis: int, handlers: list[Any]) -> bool:
        """One epoch. Is it to be the last?"""
        if hasattr(data, "provide_data"):
            raise ArgumentError("an Estimator takes a gluon.data.DataLoader, not a DataIter")
        self._tell(handlers, _events.EpochBegin, "epoch_begin")
        batch = None
        for batch in data:
            self._tell(handlers, _events.BatchBegin, "batch_begin", batch=batch)
            _, label, pred, loss = run(self, batch, batch_axis)
            results = {"batch": batch, "pred": pred, "label": label, "loss": loss}
            if self._tell(handlers, _events.BatchEnd, "batch_end", **results):
                break
        if batch is None:
            raise ArgumentError(
                "the data gave no batch", "A generator can be gone through only once."
            )
        return self._tell(handlers, _events.EpochEnd, "epoch_end")

    def _tell(self, handlers: list[Any], event: type, method: str, **details: Any) -> bool:
        listeners = [getattr(each, method) for each in handlers if isinstance(each, event)]
        return any([listener(self, **details) for listener in listeners])


def _usual_metrics(loss: Any) -> list[Any]:
    accuracy = [metric.Accuracy()] if isinstance(loss, SoftmaxCrossEntropyLoss) else []
    return [*accuracy, metric.Loss(loss.name.rstrip("0123456789"))]


def _place(net: Any, ctx: Any, initializer: Any) -> list[Any]:
    """Initialise what needs it, and return the devices."""
    parameters = net.collect_params().values()
    ready = [each for each in parameters if each._copies or each._deferred_init]
    if ctx is None:
        ctx = ready[0].list_ctx() if ready else context.current_context()
    contexts = list(ctx) if isinstance(ctx, list | tuple) else [ctx]
    if not contexts or not all(isinstance(each, context.Context) for each in contexts):
        raise ArgumentError(f"context must be a Context or a list of them, not {ctx!r:.80}")
    if initializer is not None and len(ready) == len(parameters):
        warn("The network is initialised already, so the Estimator's initializer is not used.")
    for parameter in parameters:
        if not (parameter._copies or parameter._deferred_init):
            parameter.initialize(None, contexts, initializer)
    return contexts


def _in_order(given: Any, usual: list[Any]) -> list[Any]:
    handlers = list(given) if isinstance(given, list | tuple) else [] if given is None else [given]
    for each in handlers:
        if not isinstance(each, _events.EventHandler):
            raise ArgumentError(f"a handler inherits from events such as EpochEnd, unlike {each!r}")
    added = [x for x in usual if not any(isinstance(each, type(x)) for each in handlers)]
    return sorted(handlers + added, key=lambda each: each.priority)
