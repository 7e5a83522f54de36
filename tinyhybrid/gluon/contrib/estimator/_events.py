"""The events of training. A handler inherits from those that it wants to hear of."""

from __future__ import annotations

from typing import Any


class EventHandler:
    """The base class of handlers. Those with a lower `priority` are called first."""

    priority: float = 0


class TrainBegin(EventHandler):
    """Hears of the start of training."""

    def train_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called once, before the first epoch."""


class TrainEnd(EventHandler):
    """Hears of the end of training."""

    def train_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called once, after the last epoch."""


class EpochBegin(EventHandler):
    """Hears of the start of each epoch."""

    def epoch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Called before an epoch's first batch."""


class EpochEnd(EventHandler):
    """Hears of the end of each epoch."""

    def epoch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """Return True to end the training."""


class BatchBegin(EventHandler):
    """Hears of the start of each batch."""

    def batch_begin(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """`kwargs` has the `batch`."""


class BatchEnd(EventHandler):
    """Hears of the end of each batch."""

    def batch_end(self, estimator: Any, *args: Any, **kwargs: Any) -> Any:
        """`kwargs` has `batch`, `pred`, `label` and `loss`. Return True to end the epoch."""
