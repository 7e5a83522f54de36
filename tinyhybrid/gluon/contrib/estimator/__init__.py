"""A ready-made training loop, with handlers for its events."""

from ...._mxnet.frontend.old_names import also_importable_as as _also_importable_as
from ._checkpoints import CheckpointHandler, EarlyStoppingHandler
from ._estimator import BatchProcessor, Estimator
from ._events import BatchBegin, BatchEnd, EpochBegin, EpochEnd, EventHandler, TrainBegin, TrainEnd
from ._handlers import (
    GradientUpdateHandler,
    LoggingHandler,
    MetricHandler,
    StoppingHandler,
    ValidationHandler,
)

__all__ = [
    "BatchBegin",
    "BatchEnd",
    "BatchProcessor",
    "CheckpointHandler",
    "EarlyStoppingHandler",
    "EpochBegin",
    "EpochEnd",
    "Estimator",
    "EventHandler",
    "GradientUpdateHandler",
    "LoggingHandler",
    "MetricHandler",
    "StoppingHandler",
    "TrainBegin",
    "TrainEnd",
    "ValidationHandler",
]
__dir__ = __all__.copy

_also_importable_as(__name__, "batch_processor", "estimator", "event_handler")
