"""The handlers that follow a metric: to keep the best model, and to stop when it gets no better."""

from __future__ import annotations

import contextlib
import math
import os
import re
from pathlib import Path
from typing import Any

from ...._core.errors import ArgumentError, Error, warn
from ...._files.atomic import atomic_write, expand
from ...._mxnet.frontend.checks import count, one_of
from ....metric import EvalMetric
from ._events import TrainEnd
from ._handlers import Counting, is_due

_HIGHER_IS_BETTER = re.compile(r"(?i)acc|f1|fbeta|auc|mcc|pcc|pearson|cos_sim")


class _Followed:
    """A metric and its best value so far."""

    def __init__(self, metric: Any, mode: str, best: float | None = None) -> None:
        if not isinstance(metric, EvalMetric):
            hint = "Pass one of estimator.val_metrics or estimator.train_metrics."
            raise ArgumentError(f"monitor must be a metric, not {metric!r:.80}", hint)
        one_of("mode", mode, "auto", "min", "max")
        rises = mode == "max" or (mode == "auto" and _HIGHER_IS_BETTER.search(metric.get()[0]))
        self.metric, self._sign = metric, 1 if rises else -1
        self.best = -self._sign * math.inf if best is None else best

    def improved(self, margin: float = 0) -> bool | None:
        """None if the metric has seen nothing."""
        name, value = self.metric.get()
        if math.isnan(value) and not self.metric.num_inst:
            warn(f"{name} has no value. Monitor one of the metrics that the estimator updates.")
            return None
        is_better = self._sign * (value - self.best) > margin
        self.best = value if is_better else self.best
        return is_better


class EarlyStoppingHandler(Counting, TrainEnd):
    """Ends the training once `monitor` has not improved by `min_delta` for `patience` epochs.

    `mode` says whether its "min" or its "max" is best; "auto" goes by its name. The first value has
    to beat `baseline`.
    """

    def __init__(
        self,
        monitor: Any,
        min_delta: float = 0,
        patience: int = 0,
        mode: str = "auto",
        baseline: float | None = None,
    ) -> None:
        self.monitor, self.min_delta, self.patience = monitor, abs(min_delta), patience
        self.mode, self.baseline = mode, baseline
        self.train_begin(None)

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        super().train_begin(estimator)
        self._followed = _Followed(self.monitor, self.mode, self.baseline)
        self.wait, self.stopped_epoch, self.stop_training = 0, 0, False

    @property
    def best(self) -> float:
        """The best value so far."""
        return self._followed.best

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> bool:
        improved = self._followed.improved(self.min_delta)
        if improved is not None:
            self.wait = 0 if improved else self.wait + 1
        if improved is False and self.wait >= self.patience:
            self.stopped_epoch, self.stop_training = self.current_epoch, True
        super().epoch_end(estimator)
        return self.stop_training

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if self.stop_training:
            message = "[Epoch %d] EarlyStoppingHandler: stopped, as %s did not improve"
            estimator.logger.info(message, self.stopped_epoch, self.monitor.get()[0])


class CheckpointHandler(Counting):
    """Saves the parameters and the trainer's states, as in `model-epoch2batch120.params`.

    Of those that it writes, it keeps the latest `max_checkpoints`. `save_best` also keeps
    `model-best.params`, by `monitor` and `mode` as in `EarlyStoppingHandler`. With
    `resume_from_checkpoint`, training goes on after the latest checkpoint's epoch or batch.
    """

    def __init__(
        self,
        model_dir: Any,
        model_prefix: str = "model",
        monitor: Any = None,
        verbose: int = 0,
        save_best: bool = False,
        mode: str = "auto",
        epoch_period: int | None = 1,
        batch_period: int | None = None,
        max_checkpoints: int = 5,
        resume_from_checkpoint: bool = False,
    ) -> None:
        self.model_dir, self.model_prefix, self.verbose = expand(model_dir), model_prefix, verbose
        self.monitor, self.save_best, self.mode = monitor, save_best, mode
        self.epoch_period, self.batch_period = epoch_period, batch_period
        self.max_checkpoints = count("max_checkpoints", max_checkpoints)
        self.resume_from_checkpoint = resume_from_checkpoint
        self.saved_checkpoints: list[str] = []
        self._followed = _Followed(monitor, mode) if save_best else None
        os.makedirs(self.model_dir, exist_ok=True)

    def _path(self, ending: str) -> str:
        return os.path.join(self.model_dir, f"{self.model_prefix}-{ending}")

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        super().train_begin(estimator)
        self._followed = _Followed(self.monitor, self.mode) if self.save_best else None
        self._has_graph = False
        if self.resume_from_checkpoint:
            self._resume(estimator)

    def _resume(self, estimator: Any) -> None:
        pattern = re.compile(re.escape(self.model_prefix) + r"-epoch(\d+)batch(\d+)\.params")
        matches = filter(None, map(pattern.fullmatch, os.listdir(self.model_dir)))
        if not (found := [(int(match[1]), int(match[2])) for match in matches]):
            estimator.logger.info(
                "CheckpointHandler: there is no checkpoint, so training starts anew"
            )
            return
        epoch, batch = max(found)
        stem = self._path(f"epoch{epoch}batch{batch}")
        unit, done = ("max_epoch", epoch + 1) if estimator.max_epoch else ("max_batch", batch)
        if done >= (limit := getattr(estimator, unit)):
            hint = "Ask fit for more, or start anew with resume_from_checkpoint=False."
            raise ArgumentError(f"{stem}.params has reached the {unit} of {limit} already", hint)
        estimator.net.load_parameters(f"{stem}.params", ctx=estimator.context)
        estimator.trainer.load_states(f"{stem}.states")
        setattr(estimator, unit, limit - done)
        self.current_epoch, self.current_batch = epoch + 1, batch
        if self._followed and (best := Path(self._path("best.txt"))).exists():
            # Without the best value so far, a worse model would replace the best one.
            self._followed.best = float(best.read_text("utf-8"))
        estimator.logger.info("CheckpointHandler: resumed from %s.params", stem)

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self.current_batch + 1, self.batch_period):
            self._save(estimator)
        super().batch_end(estimator)

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> None:
        if is_due(self.current_epoch + 1, self.epoch_period):
            self._save(estimator)
        super().epoch_end(estimator)

    def _save(self, estimator: Any) -> None:
        name = f"epoch{self.current_epoch}batch{self.current_batch}"
        self._write(estimator, name)
        self.saved_checkpoints = [*[x for x in self.saved_checkpoints if x != name], name]
        while len(self.saved_checkpoints) > self.max_checkpoints:
            oldest = self.saved_checkpoints.pop(0)
            for ending in "params", "states":
                with contextlib.suppress(FileNotFoundError):
                    os.remove(self._path(f"{oldest}.{ending}"))
        if self._followed and self._followed.improved():
            self._write(estimator, "best")
            with atomic_write(self._path("best.txt")) as file:
                file.write(f"{float(self._followed.best)}\n".encode())
        if not self._has_graph and estimator.net._jit is not None:
            self._has_graph = True
            try:
                estimator.net.export(None)[0].save(self._path("symbol.json"))
            except Error as error:  # the parameters are enough to resume from
                estimator.logger.info("CheckpointHandler: no graph is saved: %s", error.message)

    def _write(self, estimator: Any, name: str) -> None:
        estimator.trainer.save_states(self._path(f"{name}.states"))
        estimator.net.save_parameters(self._path(f"{name}.params"))  # last: it marks a checkpoint
        if self.verbose:
            message = "[Epoch %d] CheckpointHandler: saved %s.params"
            estimator.logger.info(message, self.current_epoch, self._path(name))
