"""Callbacks for `Module.fit`. Those that report do so through `logging`, at the level INFO."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Callable
from typing import Any

from ._mxnet.frontend.checks import count
from ._mxnet.symbol.checkpoints import save_checkpoint

__all__ = [
    "LogValidationMetricsCallback",
    "ProgressBar",
    "Speedometer",
    "do_checkpoint",
    "log_train_metric",
    "module_checkpoint",
]
__dir__ = __all__.copy


def _every(period: int, save: Callable[..., None]) -> Callable[..., None]:
    period = count("period", max(period, 1))

    def callback(iter_no: int, sym: Any = None, arg: Any = None, aux: Any = None) -> None:
        if (iter_no + 1) % period == 0:
            save(iter_no + 1, sym, arg, aux)

    return callback


def do_checkpoint(prefix: Any, period: int = 1) -> Callable[..., None]:
    """For the end of an epoch: save a checkpoint every `period` epochs, numbered from 1."""
    return _every(period, lambda epoch, *model: save_checkpoint(prefix, epoch, *model))


def module_checkpoint(
    mod: Any, prefix: Any, period: int = 1, save_optimizer_states: bool = False
) -> Callable[..., None]:
    """As `do_checkpoint`, through the module, which can save its optimiser's state too."""
    more = {"save_optimizer_states": True} if save_optimizer_states else {}
    return _every(period, lambda epoch, *_: mod.save_checkpoint(prefix, epoch, **more))


def log_train_metric(period: int, auto_reset: bool = False) -> Callable[[Any], None]:
    """For the end of a batch: report the metric every `period` batches."""
    period = count("period", period)

    def callback(param: Any) -> None:
        if param.nbatch % period == 0 and param.eval_metric is not None:
            for name, value in param.eval_metric.get_name_value():
                logging.info(
                    "Iter[%d] Batch[%d] Train-%s=%f", param.epoch, param.nbatch, name, value
                )
            if auto_reset:
                param.eval_metric.reset_local()

    return callback


class Speedometer:
    """For the end of a batch: report the speed and the metric every `frequent` batches.

    With `auto_reset`, each report covers only the batches since the last.
    """

    def __init__(self, batch_size: int, frequent: int = 50, auto_reset: bool = True) -> None:
        self.batch_size, self.frequent = batch_size, count("frequent", frequent)
        self.auto_reset = auto_reset
        self._latest, self._since = math.inf, (0, 0.0)  # the batch, and when timing began

    def __call__(self, param: Any) -> None:
        batch, metric, now = param.nbatch, param.eval_metric, time.perf_counter()
        is_first, self._latest = batch <= self._latest, batch
        if not is_first and batch % self.frequent:
            return
        (first, began), self._since = self._since, (batch, now)
        if is_first:
            return
        speed = (
            f"Speed: {(batch - first) * self.batch_size / max(now - began, 1e-9):.2f} samples/sec"
        )
        if metric is None:
            logging.info("Iter[%d] Batch [%d]\t%s", param.epoch, batch, speed)
            return
        values = "".join(f"\t{name}={value:f}" for name, value in metric.get_name_value())
        first = first if self.auto_reset else 0
        logging.info("Epoch[%d] Batch [%d-%d]\t%s%s", param.epoch, first, batch, speed, values)
        if self.auto_reset:
            metric.reset_local()


class ProgressBar:
    """For the end of a batch: report how many of the `total` batches are done, as a bar."""

    def __init__(self, total: int, length: int = 80) -> None:
        self.total, self.bar_len = total, length

    def __call__(self, param: Any) -> None:
        bar = ("=" * round(self.bar_len * param.nbatch / self.total)).ljust(self.bar_len, "-")
        logging.info("[%s] %d%%\r", bar, math.ceil(100 * param.nbatch / self.total))


class LogValidationMetricsCallback:
    """For the end of an evaluation: report its metric."""

    def __call__(self, param: Any) -> None:
        for name, value in param.eval_metric.get_name_value() if param.eval_metric else ():
            logging.info("Epoch[%d] Validation-%s=%f", param.epoch, name, value)
