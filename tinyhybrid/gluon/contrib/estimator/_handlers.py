"""The handlers that `fit` adds by itself, unless it is given one of the same class."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any

from .... import metric as metrics_1
from ...._core.errors import ArgumentError
from ...._mxnet.frontend.checks import count
from ._events import BatchBegin, BatchEnd, EpochBegin, EpochEnd, TrainBegin, TrainEnd


def metrics_in(given: Any) -> list[Any]:
    """None, a metric, a composite or a list, as a list of single metrics."""
    if isinstance(given, list | tuple | metrics_1.CompositeEvalMetric | None):
        members: Any = getattr(given, "metrics", given) or ()
        return [x for each in members for x in metrics_in(each)]
    if not isinstance(given, metrics_1.EvalMetric):
        raise ArgumentError(f"expected a metric, such as mx.metric.Accuracy(), not {given!r:.80}")
    return [given]


def is_due(done: int, period: int | None) -> bool:
    return bool(period) and done % period == 0  # type: ignore[operator]


class Counting(TrainBegin, BatchEnd, EpochEnd):
    """Keeps the numbers of batches and of epochs that are done."""

    current_batch = current_epoch = 0

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        self.current_batch = self.current_epoch = 0

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        self.current_batch += 1

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        self.current_epoch += 1


class StoppingHandler(Counting):
    """Ends the training after so many epochs or batches, or earlier at the limit of `fit`."""

    def __init__(self, max_epoch: int | None = None, max_batch: int | None = None) -> None:
        self.max_epoch, self.max_batch = max_epoch, max_batch

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        super().batch_end(estimator)
        return self._is_over(estimator)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        super().epoch_end(estimator)
        return self._is_over(estimator)

    def _is_over(self, estimator: Any) -> bool:
        return any(
            self.current_epoch >= (each.max_epoch or math.inf)
            or self.current_batch >= (each.max_batch or math.inf)
            for each in (self, estimator)
        )


class GradientUpdateHandler(BatchEnd):
    """Steps the trainer after each batch, with the number of losses as the batch size."""

    def __init__(self, priority: float = -2000) -> None:
        self.priority = priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        losses = kwargs["loss"] if isinstance(kwargs["loss"], list | tuple) else [kwargs["loss"]]
        estimator.trainer.step(sum(len(loss) if loss.shape else 1 for loss in losses))


class MetricHandler(EpochBegin, BatchEnd):
    """Resets metrics before each epoch, and updates them after each batch."""

    def __init__(self, metrics: Any, priority: float = -1000) -> None:
        self.metrics, self.priority = metrics_in(metrics), priority

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            metric.reset()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        for metric in self.metrics:
            if isinstance(metric, metrics_1.Loss):
                metric.update(0, kwargs["loss"])
            else:
                metric.update(kwargs["label"], kwargs["pred"])


class ValidationHandler(Counting):
    """Calls `eval_fn`, such as `estimator.evaluate`, every so many epochs or batches."""

    def __init__(
        self,
        val_data: Any,
        eval_fn: Callable[..., Any],
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        priority: float = -1000,
        event_handlers: Any = None,
    ) -> None:
        self.val_data, self.eval_fn, self.event_handlers = val_data, eval_fn, event_handlers
        self.epoch_period, self.batch_period, self.priority = epoch_period, batch_period, priority

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        super().batch_end(estimator)
        if is_due(self.current_batch, self.batch_period):
            self._validate(estimator)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        super().epoch_end(estimator)
        if is_due(self.current_epoch, self.epoch_period):
            self._validate(estimator)

    def _validate(self, estimator: Any) -> None:
        axis, handlers = estimator.batch_axis, self.event_handlers
        self.eval_fn(val_data=self.val_data, batch_axis=axis, event_handlers=handlers)


class LoggingHandler(TrainBegin, TrainEnd, EpochBegin, EpochEnd, BatchBegin, BatchEnd):
    """Writes metrics to `estimator.logger`: after each "epoch", or also every so many batches."""

    def __init__(
        self, log_interval: int | str = "epoch", metrics: Any = None, priority: float = math.inf
    ) -> None:
        self.log_interval = log_interval
        self._period = None if log_interval == "epoch" else count("log_interval", log_interval)
        self.metrics, self.priority = metrics_in(metrics), priority
        self.current_epoch = self.batch_index = self.processed_samples = 0
        self._interval = 0.0

    def _values(self) -> str:
        pairs = [pair for metric in self.metrics for pair in metric.get_name_value()]
        return ", ".join(f"{name}: {value:.4f}" for name, value in pairs)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self.current_epoch = self.processed_samples = 0
        self._train_began, trainer = time.perf_counter(), estimator.trainer
        estimator.logger.info(
            "Training begin: using optimizer %s with current learning rate %.4f",
            *(type(trainer.optimizer).__name__, trainer.learning_rate),
        )
        epochs, batches = estimator.max_epoch, estimator.max_batch
        estimator.logger.info(
            "Train for %d %s.", epochs or batches, "epochs" if epochs else "batches"
        )

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.perf_counter() - self._train_began
        message = "Train finished using total %ds with %d epochs. %s"
        estimator.logger.info(message, seconds, self.current_epoch, self._values())

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._epoch_began, self.batch_index = time.perf_counter(), 0
        if estimator._is_evaluating:
            estimator.logger.info("Validation Begin")
        else:
            message = "[Epoch %d] Begin, current learning rate: %.4f"
            estimator.logger.info(message, self.current_epoch, estimator.trainer.learning_rate)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        seconds = time.perf_counter() - self._epoch_began
        message = "[Epoch %d] Finished in %.3fs, %s"
        estimator.logger.info(message, self._epoch(estimator), seconds, self._values())
        self.current_epoch += 1

    def _epoch(self, estimator: Any) -> int:
        return estimator._epoch if estimator._is_evaluating else self.current_epoch

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        self._batch_began = time.perf_counter()

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self._period is not None:
            self._interval += time.perf_counter() - self._batch_began
            data = kwargs["batch"][0]
            self.processed_samples += (
                data.shape[estimator.batch_axis] if hasattr(data, "shape") else 0
            )
            if is_due(self.batch_index, self._period):
                estimator.logger.info(
                    "[Epoch %d][Batch %d][Samples %d] time/interval: %.3fs %s",
                    *(self._epoch(estimator), self.batch_index, self.processed_samples),
                    *(self._interval, self._values()),
                )
                self._interval = 0.0
        self.batch_index += 1
