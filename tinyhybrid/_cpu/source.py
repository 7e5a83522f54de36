"""Kernels for copies and constants."""

from __future__ import annotations

import numpy as np

from .._core import ops
from .._core.spec import DType, Shape, Spec
from .launch import Call
from .registry import kernel

#: The dtypes that typed kernels exist for. NumPy's own `dtype.name` is slow.
TYPE_NAMES = {
    np.dtype(name): name for name in ("bool", "uint8", "int32", "int64", "float32", "float64")
}


def bits_of(value: float, dtype: DType) -> int:
    """Eight bytes filled with copies of a number."""
    with np.errstate(all="ignore"):
        return np.full(8 // dtype.itemsize, value, dtype).view(np.int64).item()


@kernel(ops.copy)
def _(x: Spec) -> Call:
    return Call("copy", [x.nbytes])


@kernel(ops.constant)
def _(*, data: bytes, spec: Spec) -> Call:
    return Call("constant", [len(data), np.frombuffer(data, np.uint8)])


@kernel(ops.full)
def _(*, shape: Shape, value: float, dtype: DType) -> Call:
    return Call("full", [Spec(shape, dtype).nbytes, bits_of(value, dtype)])


@kernel(ops.iota)
def _(*, size: int, dtype: DType) -> Call | None:
    known = dtype in TYPE_NAMES and dtype.itemsize >= 4
    return Call(f"iota_{TYPE_NAMES[dtype]}", [size]) if known else None
