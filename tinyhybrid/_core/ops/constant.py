"""Arrays that follow from shapes and attributes alone, and differ from element to element."""

from __future__ import annotations

import numpy as np

from ..errors import ArgumentError
from ..op import primitive
from ..spec import INT64, DType, Spec
from ..state import state
from ..tensor import Tensor, from_numpy
from . import checks
from .source import Array


@primitive
def constant(*, data: bytes, spec: Spec) -> Array:
    """An array that is part of the graph. Bytes, because attributes must be hashable."""
    return np.frombuffer(data, spec.dtype).reshape(spec.shape)


@constant.infer
def _(*, data: bytes, spec: Spec) -> Spec:
    if len(data) != spec.nbytes:
        raise ArgumentError(f"{len(data)} bytes do not make an array of {spec}")
    return spec


def literal(array: Array) -> Tensor:
    """A NumPy array that an operator worked out from shapes and attributes alone."""
    if state.trace is None:
        return from_numpy(np.array(array), state.device)
    return constant(data=array.tobytes(), spec=Spec(array.shape, array.dtype))


@primitive
def iota(*, size: int, dtype: DType = INT64) -> Array:
    """0, 1, 2, ..."""
    return np.arange(size).astype(dtype)


@iota.infer
def _(*, size: int, dtype: DType) -> Spec:
    checks.valid_shape((size,))
    return Spec((size,), dtype)
