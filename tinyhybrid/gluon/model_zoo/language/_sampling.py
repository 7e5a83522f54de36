"""From logits to the next token."""

from __future__ import annotations

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .... import numpy as mx_np
from ...._core.errors import ArgumentError, Error
from ...._mxnet.frontend.checks import count


class Sampler:
    """Chooses tokens, with the settings of `LanguageModel.generate`."""

    def __init__(
        self, temperature: float, top_k: int | None, top_p: float | None, seed: int | None
    ) -> None:
        if not (isinstance(temperature, numbers.Real) and 0 <= temperature < math.inf):
            raise ArgumentError(f"the temperature must be 0 or more, not {temperature!r}")
        if not (top_p is None or (isinstance(top_p, numbers.Real) and 0 < top_p <= 1)):
            raise ArgumentError(f"top_p must be above 0 and at most 1, not {top_p!r}")
        self.temperature: Any = temperature
        self.top_p: Any = top_p
        self.top_k: Any = None if top_k is None else count("top_k", top_k)
        if seed is None and temperature:  # so that `mx.random.seed` decides
            seed = mx_np.random.randint(0, 2**31 - 1).item()
        self.random: Any = np.random.default_rng(
            None if seed is None else count("seed", seed, least=0)
        )

    def __call__(self, logits: NDArray[Any]) -> int:
        best = int(logits.argmax())  # which is the first NaN, if there is one
        if not np.isfinite(logits[best]):
            raise Error(f"the model's logits contain {logits[best]}", "Has its training diverged?")
        if not self.temperature:
            return best
        tokens = np.arange(len(logits))
        if self.top_k and self.top_k < len(logits):
            tokens = np.argpartition(-logits, self.top_k)[: self.top_k]
        if self.top_p:
            tokens = tokens[np.argsort(-logits[tokens])]
        with np.errstate(over="ignore"):
            totals = np.exp((logits[tokens] - np.float64(logits[best])) / self.temperature).cumsum()
        if self.top_p:
            totals = totals[: np.searchsorted(totals, self.top_p * totals[-1]) + 1]
        return int(tokens[np.searchsorted(totals, self.random.random() * totals[-1], "right")])
