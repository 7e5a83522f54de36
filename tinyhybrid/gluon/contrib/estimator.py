"""The Estimator API is not supported. Its classes only say what to write instead."""

from __future__ import annotations

from typing import Any

from ..._core.errors import UnsupportedError

__all__ = [
    "BatchBegin",
    "BatchEnd",
    "CheckpointHandler",
    "EarlyStoppingHandler",
    "EpochBegin",
    "EpochEnd",
    "Estimator",
    "LoggingHandler",
    "TrainBegin",
    "TrainEnd",
]
__dir__ = __all__.copy


class Estimator:
    """Not supported. Write the training loop with `autograd.record` and `gluon.Trainer`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise UnsupportedError(
            "the Estimator API is not supported",
            hint="Write the loop: `with autograd.record(): loss = ...`, `loss.backward()`, "
            "`trainer.step(batch_size)`. tinyhybrid.widgets.monitor(net) charts it.",
        )


# Separate classes, since a handler inherits from several of them.
class TrainBegin(Estimator):
    """An event of the Estimator API, which is not supported."""


class TrainEnd(Estimator):
    """An event of the Estimator API, which is not supported."""


class EpochBegin(Estimator):
    """An event of the Estimator API, which is not supported."""


class EpochEnd(Estimator):
    """An event of the Estimator API, which is not supported."""


class BatchBegin(Estimator):
    """An event of the Estimator API, which is not supported."""


class BatchEnd(Estimator):
    """An event of the Estimator API, which is not supported."""


CheckpointHandler = EarlyStoppingHandler = LoggingHandler = Estimator
