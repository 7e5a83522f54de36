"""Batches of sequences of unequal lengths. `axis` is time, 0 or 1, and the other is the batch."""

from __future__ import annotations

from typing import Any

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.spec import INT64
from ...._core.tensor import Tensor
from ..attrs import Number, Shape
from ..registry import operator
from ..rules import as_index, choose, positions

_NEEDS = {"sequence_length": lambda attrs: attrs["use_sequence_length"]}


def _lengths(data: Tensor, lengths: Tensor | None, use: bool, axis: int) -> Tensor | None:
    """The lengths, ready to broadcast against `data`; None if all sequences are whole."""
    if axis not in (0, 1) or data.ndim < 2:
        raise ShapeError(f"time and batch must be axes 0 and 1, not axis {axis} of {data.shape}")
    if (lengths is not None) != use:
        raise ArgumentError("sequence_length and use_sequence_length=True must be given together")
    if lengths is None:
        return None
    batch = data.shape[1 - axis]
    if lengths.size != batch:
        raise ShapeError(f"{batch} sequences need {batch} lengths, not the shape {lengths.shape}")
    shape = [batch if each == 1 - axis else 1 for each in range(data.ndim)]
    return ops.reshaped(as_index(lengths), shape)


@operator("SequenceMask", "_npx_sequence_mask", needs=_NEEDS)
def sequence_mask(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    value: Number = 0,
    axis: int = 0,
) -> Tensor:
    """Put `value` in place of the steps after the end of each sequence."""
    lengths = _lengths(data, sequence_length, use_sequence_length, axis)
    if lengths is None:
        return data
    return choose(positions(data.shape[axis], axis, data.ndim) < lengths, data, value)


@operator("SequenceLast", "_npx_sequence_last", needs=_NEEDS)
def sequence_last(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    axis: int = 0,
) -> Tensor:
    """The last step of each sequence. Each must have at least one."""
    lengths = _lengths(data, sequence_length, use_sequence_length, axis)
    steps = data.shape[axis]
    last = ops.full(shape=(), value=steps - 1, dtype=INT64) if lengths is None else lengths - 1
    last = ops.checked_indices(last, steps, "the last step")
    kept, dropped = (ops.reduced_shape(data.shape, (axis,), keep) for keep in (True, False))
    return ops.reshape(ops.take_along(data, ops.broadcasted(last, kept), axis=axis), shape=dropped)


@operator("SequenceReverse", "_npx_sequence_reverse", needs=_NEEDS)
def sequence_reverse(
    data: Tensor,
    sequence_length: Tensor | None = None,
    *,
    use_sequence_length: bool = False,
    axis: int = 0,
) -> Tensor:
    """Reverse each sequence. The padding after its end stays in place."""
    lengths = _lengths(data, sequence_length, use_sequence_length, axis)
    if lengths is None:
        return ops.flip(data, axis)
    step = positions(data.shape[axis], axis, data.ndim)
    source = ops.where(step < lengths, lengths - 1 - step, step)
    return ops.take_along(data, ops.broadcasted(source, data.shape), axis=axis)


@sequence_mask.relate
@sequence_last.relate
@sequence_reverse.relate
def _(data: Shape, *, axis: int, **attrs: Any) -> dict[str, Shape]:
    return {"sequence_length": (data[1 - axis],)}
