"""The calls of a training loop with automatic mixed precision. It runs in full precision.

MXNet moves some operators to float16 for speed, and scales the loss so that their gradients do not
vanish. Here no operator is moved, so the right scale is 1.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.errors import ArgumentError, UnsupportedError, warn
from .._mxnet.frontend.private_names import _amp_initialized  # noqa: F401
from ..gluon import Trainer

__all__ = ["init", "init_trainer", "scale_loss", "unscale"]
__dir__ = __all__.copy

amp = sys.modules[f"{__name__}.amp"] = sys.modules[__name__]  # in MXNet, a file in a package


def init(
    target_dtype: Any = "float16",
    target_precision_ops: Any = None,
    conditional_fp32_ops: Any = None,
    fp32_ops: Any = None,
) -> None:
    """Warn that every operator keeps its precision, whatever the arguments ask for."""
    warn("tinyhybrid has no automatic mixed precision, so operators keep their precision.")


def init_trainer(optimizer_or_trainer: Trainer) -> None:
    """Check that the Trainer has no float16 parameter, which would need its loss to be scaled."""
    if not isinstance(optimizer_or_trainer, Trainer):
        raise ArgumentError(f"needs a gluon.Trainer, not {type(optimizer_or_trainer).__name__}")
    for parameter in optimizer_or_trainer._params:
        if parameter.dtype == np.float16:
            raise UnsupportedError(
                f"{parameter.name} is float16, and there is no automatic scaling of the loss",
                hint="Leave the network in float32, or multiply the loss and the batch size "
                "of trainer.step by a factor of your own.",
            )


@contextlib.contextmanager
def scale_loss(loss: Any, optimizer_or_trainer: Trainer) -> Iterator[Any]:
    """In `with scale_loss(loss, trainer) as scaled:`, `scaled` is the loss itself."""
    init_trainer(optimizer_or_trainer)
    yield loss


def unscale(optimizer_or_trainer: Trainer) -> None:
    """Leave the gradients as they are, since they were never scaled."""
    init_trainer(optimizer_or_trainer)


def __getattr__(name: str) -> Any:
    if name.startswith(("convert_", "list_")):
        raise AttributeError(f"amp.{name} is not in tinyhybrid. Use net.cast('float16').")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
