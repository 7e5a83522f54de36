"""Initialisers that draw no random numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from .._core.errors import ShapeError
from ._base import Initializer, alias, channels_first, needs_axes, register, weight_layout


@register
class Constant(Initializer):
    """Fill with a number, or with an array."""

    def __init__(self, value: Any) -> None:
        self.value = value

    @property
    def _kwargs(self) -> dict[str, Any]:  # type: ignore[override]
        return {"value": self.value.tolist() if hasattr(self.value, "tolist") else self.value}

    def _init_weight(self, name: str, array: Any) -> None:
        array[...] = self.value


@alias("zero", "zeros")
class Zero(Initializer):
    """Fill with 0."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_zero


@alias("one", "ones")
class One(Initializer):
    """Fill with 1."""

    def __init__(self) -> None:
        super().__init__()

    _init_weight = Initializer._init_one


@register
class Bilinear(Initializer):
    """Filters with which a transposed convolution enlarges by linear interpolation."""

    def __init__(self) -> None:
        super().__init__()

    def _init_weight(self, name: str, array: Any) -> None:
        needs_axes(self, name, array, 3)
        tents = []
        for size in channels_first(name, array.shape)[2:]:
            factor = math.ceil(size / 2)
            centre = factor - (1 + factor % 2) / 2
            tents.append(1 - np.abs(np.arange(size) - centre) / factor)
        tent = functools.reduce(np.multiply.outer, tents)
        array[...] = tent if weight_layout(name).endswith("K") else tent[..., None]


@register
class LSTMBias(Initializer):
    """0, but `forget_bias` for the forget gate, so that an LSTM starts by remembering."""

    def __init__(self, forget_bias: float = 1.0) -> None:
        super().__init__(forget_bias=forget_bias)
        self.forget_bias = forget_bias

    def _init_weight(self, name: str, array: Any) -> None:
        if array.ndim != 1 or len(array) % 4:
            raise ShapeError(
                f"LSTMBias fills the bias of an LSTM's four gates, but {name} is {array.shape}",
                hint="Give it to the layer, as i2h_bias_initializer.",
            )
        hidden = len(array) // 4  # the gates are input, forget, cell and output
        array[...] = 0
        array[hidden : 2 * hidden] = self.forget_bias
