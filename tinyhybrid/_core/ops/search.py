"""Primitives that find positions in data."""

from __future__ import annotations

import numpy as np

from ..op import primitive
from ..spec import INT64, UNKNOWN, Spec
from . import checks
from .source import Array


@primitive
def argsort(x: Array, *, axis: int, descending: bool = False) -> Array:
    """The positions that would sort each line. Equal elements keep their order."""
    if not descending:
        return np.argsort(x, axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(x, axis), axis, kind="stable"), axis)


@argsort.infer
def _(x: Spec, *, axis: int, descending: bool) -> Spec:
    checks.valid_axis(axis, x.ndim)
    return x.with_dtype(INT64)


@primitive
def nonzero(x: Array) -> Array:
    """The flat positions of the elements that are not zero. Only the data can tell how many."""
    return np.flatnonzero(x).astype(INT64)


nonzero.infer(lambda x: UNKNOWN)
