"""Sparse storage, and what happens when an operator that knows nothing of it meets some.

Its size depends on its data, so it is never part of a compiled program. It is kept in the host's
memory, whatever the tensor's device.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .apply import apply_all
from .device import Device
from .errors import ArgumentError, ShapeError, warn
from .node import record, tick
from .op import Attrs, Grads, Op, Primitive, Tensors
from .spec import INT64, Shape, Spec
from .state import state
from .tensor import PRIMITIVES, Tensor, from_numpy

#: By operator name: `rule(op, *inputs, **attrs)` gives the result, or None to go dense.
RULES: dict[str, Callable[..., Any]] = {}
_warned: set[str] = set()


@dataclass
class Compressed:
    """The storage of a sparse tensor. A write replaces its arrays, and never changes them.

    "row_sparse" has row `indices[i]` in `values[i]`. "csr" has, for `k` from `indptr[r]` up to
    `indptr[r + 1]`, the element `(r, indices[k])` in `values[k]`. All else is zero.
    """

    shape: Shape
    values: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any] | None = None

    @property
    def stype(self) -> str:
        return "row_sparse" if self.indptr is None else "csr"

    def positions(self) -> tuple[NDArray[Any], ...]:
        """Where the values are, as an index into the dense array."""
        if self.indptr is None:
            return (self.indices,)
        return np.repeat(np.arange(self.shape[0]), np.diff(self.indptr)), self.indices

    def dense(self) -> NDArray[Any]:
        result = np.zeros(self.shape, self.values.dtype)
        result[self.positions()] = self.values
        return result

    def run(self, op: Op, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        """`apply` hands over here when any input is sparse."""
        return _run_on_sparse(op, inputs, attrs, device)

    def tensor(self, device: Device) -> Tensor:
        return Tensor(Spec(self.shape, self.values.dtype, self.stype), device, replace(self))


def is_sparse(tensor: Tensor) -> bool:
    return tensor.spec.stype in ("row_sparse", "csr")


def parts(tensor: Tensor) -> Compressed:
    return tensor.storage()


def check_stype(stype: Any, shape: Shape | None = None) -> None:
    if stype not in ("default", "row_sparse", "csr"):
        raise ArgumentError(f"a storage type is 'default', 'row_sparse' or 'csr', not {stype!r}")
    if shape is not None and {"csr": len(shape) != 2, "row_sparse": not shape}.get(stype):
        raise ShapeError(f"an array of shape {shape} cannot be stored as {stype}")


def from_positions(shape: Shape, values: Any, *positions: Any) -> Compressed:
    """The reverse of `Compressed.positions`. They must be sorted."""
    indices = positions[-1].astype(INT64, copy=False)
    if len(positions) == 1:
        return Compressed(shape, values, indices)
    indptr = np.searchsorted(positions[0], np.arange(shape[0] + 1)).astype(INT64, copy=False)
    return Compressed(shape, values, indices, indptr)


def compress(array: NDArray[Any], stype: str) -> Compressed:
    check_stype(stype, array.shape)
    stored = array if stype == "csr" else array.any(axis=tuple(range(1, array.ndim)))
    positions = np.nonzero(stored)
    return from_positions(array.shape, array[positions], *positions)


def zeros(spec: Spec, device: Device) -> Tensor:
    """Zeros of any storage type."""
    check_stype(spec.stype, spec.shape)
    if spec.stype == "default":
        attrs = {"shape": spec.shape, "value": 0, "dtype": spec.dtype}
        return PRIMITIVES["full"].run((), attrs, device)[0]
    axes = 2 if spec.stype == "csr" else 1
    values, nowhere = np.zeros((0, *spec.shape[axes:]), spec.dtype), np.zeros(0, INT64)
    return from_positions(spec.shape, values, *[nowhere] * axes).tensor(device)


class SparseOp(Primitive):
    """A primitive whose function takes and gives tensors of any storage. It only runs eagerly."""

    takes_sparse_gradient = False

    def __init__(self, function: Callable[..., Tensor]) -> None:
        super().__init__(f"sparse_{function.__name__}", function)
        del PRIMITIVES[self.name]  # those have shape rules and kernels

    def run(self, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
        recording, state.recording = state.recording, False
        try:
            outputs = (self.function(*inputs, **attrs),)
        finally:
            state.recording = recording
        if recording:
            record(self, inputs, attrs, outputs)
        return outputs


@SparseOp
def convert(x: Tensor, *, stype: str) -> Tensor:
    """A copy with another storage type."""
    if stype == "default":
        return from_numpy(x.numpy() if is_sparse(x) else x.numpy().copy(), x.device)
    return (parts(x) if stype == x.spec.stype else compress(x.numpy(), stype)).tensor(x.device)


@convert.grad
def _(dy: Tensor, y: Tensor, x: Tensor, *, stype: str) -> Grads:
    return [lambda: dy]


def as_dense(x: Tensor) -> Tensor:
    return convert(x, stype="default") if is_sparse(x) else x


def store(target: Tensor, value: Tensor) -> None:
    """`overwrite`, where either side is sparse. The target keeps its storage type."""
    if target.spec[:2] != value.spec[:2]:
        raise ShapeError(f"cannot store {value.spec} in an array of {target.spec}")
    converted = convert.function(value, stype=target.spec.stype).data
    if is_sparse(target):
        own = parts(target)
        own.values, own.indices, own.indptr = converted.values, converted.indices, converted.indptr
    else:
        target.device.backend.write(target.data, converted)
    target.written[0] = tick()


def run_densely(op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
    copies = tuple(map(as_dense, inputs))
    outputs = apply_all(op, copies, attrs)
    for original, copy in zip(inputs, copies, strict=True):
        if copy is not original and copy.written[0]:  # the operator updates this input
            store(original, copy)
    return outputs


def _run_on_sparse(op: Op, inputs: Tensors, attrs: Attrs, device: Device) -> Tensors:
    if isinstance(op, SparseOp) or op.name == "assign":
        return op.run(inputs, attrs, device)
    if op.name in RULES and (result := RULES[op.name](op, *inputs, **attrs)) is not None:
        return (result,)
    if op.name not in _warned:
        warn(
            f"{op.title} has no sparse form for these inputs, so it works on dense copies of them."
        )
        _warned.add(op.name)
    return run_densely(op, inputs, attrs)
