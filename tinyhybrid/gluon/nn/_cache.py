"""What attention keeps of earlier tokens, so that writing one more does not repeat their work."""

from __future__ import annotations

from typing import Any

from ... import numpy as np
from ..._core.errors import BoundsError, ShapeError
from ..._core.spec import Shape


class KeyValueCache:
    """`keys` and `values` of (batch, heads, capacity, size), of which `length` tokens are filled.

    The arrays keep their shape and are written in place, and `length` is an array too. So a
    compiled block sees the same kind of call for every token, and one trace serves them all.
    """

    def __init__(self, shape: Shape, dtype: Any = "float32", device: Any = None) -> None:
        self.keys = np.zeros(shape, dtype=dtype, device=device)
        self.values = np.zeros(shape, dtype=dtype, device=device)
        self.length = np.zeros((1,), dtype="int64", device=device)

    @property
    def capacity(self) -> int:
        """How many tokens fit."""
        return self.keys.shape[2]

    def next_positions(self, count: int) -> Any:
        """Where the next `count` tokens will stand."""
        return self.length + self._numbers(count)

    def append(self, keys: Any, values: Any, causal: bool = True) -> Any:
        """Store some more tokens. Returns a mask of the places that each of them may see."""
        batch, heads, _, size = self.keys.shape
        count = keys.shape[2]
        if not keys.shape == values.shape == (batch, heads, count, size):
            raise ShapeError(f"a cache of {self.keys.shape} cannot take keys of {keys.shape}")
        positions = self.next_positions(count)
        try:
            self.keys[:, :, positions] = keys
        except BoundsError:
            raise BoundsError(f"the cache is full: it holds {self.capacity} tokens") from None
        self.values[:, :, positions] = values
        self.length[:] = self.length + count
        last = positions if causal else positions[-1:]
        return self._numbers(self.capacity) <= last[:, None]

    def _numbers(self, count: int) -> Any:
        return np.arange(count, dtype="int64", device=self.length.device)
