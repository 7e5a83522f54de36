"""Metrics that only average what they are given."""

from __future__ import annotations

from typing import Any

import numpy as np

from ._base import Averaged, Names, numbers_of
from ._registry import registry


@registry.register
class Loss(Averaged):
    """The mean of all the values that it is given: `update(None, losses)`."""

    def __init__(
        self, name: str = "loss", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)

    def update(self, labels: Any, preds: Any) -> None:
        for losses in numbers_of(preds):
            self._add(losses.sum(dtype=np.float64), losses.size)


@registry.register
class Torch(Loss):
    """`Loss`, under another name."""

    def __init__(
        self, name: str = "torch", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)


@registry.register
class Caffe(Loss):
    """`Loss`, under another name."""

    def __init__(
        self, name: str = "caffe", output_names: Names = None, label_names: Names = None
    ) -> None:
        super().__init__(name, output_names, label_names)
