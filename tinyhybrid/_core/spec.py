"""A tensor without its numbers."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

Shape = tuple[int, ...]
DType = np.dtype[Any]

BOOL, INT64 = np.dtype("bool"), np.dtype("int64")
FLOAT16, FLOAT32, FLOAT64 = np.dtype("float16"), np.dtype("float32"), np.dtype("float64")


class Spec(NamedTuple):
    """Shape, element type and storage type: all that a shape rule or a kernel choice may use."""

    shape: Shape
    dtype: DType = FLOAT32
    stype: str = "default"

    @property
    def known(self) -> bool:
        return self.stype != "unknown"

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def with_shape(self, *shape: int) -> Spec:
        return Spec(shape, self.dtype)

    def with_dtype(self, dtype: DType) -> Spec:
        return Spec(self.shape, dtype)

    def __str__(self) -> str:
        return f"{self.shape} {self.dtype}" if self.known else "unknown"


#: The Spec of an unbound variable, and of everything after a data-dependent shape.
UNKNOWN = Spec((), stype="unknown")
