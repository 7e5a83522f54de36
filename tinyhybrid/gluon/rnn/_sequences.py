"""A sequence is one array with a time axis, or a list with an array for each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import ndarray, symbol
from ..._core.errors import ArgumentError, ShapeError
from ..._core.state import state
from ..._core.tree import flatten, unflatten
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.symbol import Symbol
from ..._mxnet.symbol.traced import unsized_filling


def functions_for(x: Any) -> Any:
    """The `F` that `hybrid_forward` would be given."""
    return symbol if state.trace is not None or isinstance(x, Symbol) else ndarray


def of_kind(x: Any, other: Any) -> Any:
    """`other` as the kind of array that `x` is, so that results follow the input."""
    both_arrays = isinstance(x, ndarray.NDArray) and isinstance(other, ndarray.NDArray)
    return x._wrap(other._tensor) if both_arrays else other


def zeros_maker(x: Any, batch_axis: int) -> Callable[..., Any]:
    """A `func` for `begin_state` whose zeros have the batch size, dtype and device of `x`.

    It never reads a shape, so a graph that is exported still serves every batch size.
    """
    F = functions_for(x)

    def zeros(shape: tuple[int, ...], **_: Any) -> Any:
        if 0 not in shape:
            raise ShapeError(f"state_info(0) should have 0 for the batch size, but gives {shape}")
        batch = x if batch_axis == 0 else F.slice_axis(x, axis=0, begin=0, end=1).swapaxes(0, 1)
        column = F.zeros_like(F.slice_axis(F.Flatten(batch), axis=1, begin=0, end=1))
        thin = F.reshape(column, shape=[1 if size else -1 for size in shape])
        return F.broadcast_to(thin, shape=shape)

    return zeros


def with_batch_of(x: Any, batch_axis: int, states: Any) -> Any:
    """The states, with the batch size of `x` in those that were traced with 0 for it."""
    if not isinstance(x, Handle) or x._is_symbol:
        return states
    arrays, nesting = flatten(states, Handle)
    for position, old in enumerate(each._tensor for each in arrays):
        if (value := unsized_filling(old)) is not None:
            zeros = zeros_maker(x, batch_axis)(old.shape).astype(old.dtype, copy=False)
            arrays[position] = zeros + value if value else zeros
    return unflatten(nesting, arrays)


class Steps:
    """The arguments of `unroll` that say how sequences are laid out."""

    def __init__(self, length: int, inputs: Any, layout: str, valid_length: Any) -> None:
        if not isinstance(layout, str) or layout[:2] not in ("NT", "TN"):
            raise ArgumentError(f"the layout must be 'NTC' or 'TNC', not {layout!r}")
        parts = inputs if isinstance(inputs, (list, tuple)) else [inputs]
        if not parts or not all(isinstance(each, Handle) for each in parts):
            raise ArgumentError(f"inputs must be an array or a list of them, not {inputs!r}")
        self.F, self.axis = functions_for(parts[0]), layout.index("T")
        found = len(parts) if parts is inputs else self._length_of(inputs)
        self.length = found if length is None else length
        if not self.length or found not in (None, self.length):
            raise ShapeError(f"cannot unroll {length} steps over {found}, with layout {layout!r}")
        self.layout, self.valid_length = layout, valid_length
        self.lengths = {"sequence_length": valid_length, "use_sequence_length": True}

    def _length_of(self, merged: Any) -> int | None:
        spec = merged._tensor.spec
        return spec.shape[self.axis] if spec.ndim > self.axis else None

    def unroll(self, cell: Any, inputs: Any, states: Any, merge: bool | None = False) -> Any:
        """Take a child through the same steps."""
        return cell.unroll(self.length, inputs, states, self.layout, merge, self.valid_length)

    def split(self, sequence: Any, axis: int | None = None) -> list[Any]:
        if isinstance(sequence, (list, tuple)):
            return list(sequence)
        axis = self.axis if axis is None else axis
        parts = self.F.split(sequence, num_outputs=self.length, axis=axis, squeeze_axis=True)
        return [parts] if self.length == 1 else list(parts)

    def merge(self, sequence: Any) -> Any:
        return sequence if isinstance(sequence, Handle) else self.F.stack(*sequence, axis=self.axis)

    def finish(self, outputs: Any, merge: bool | None) -> Any:
        """Zero the padding, and give the form asked for. With None, keep the present one."""
        merge = isinstance(outputs, Handle) if merge is None else merge
        if self.valid_length is not None:
            outputs = self.F.SequenceMask(self.merge(outputs), axis=self.axis, **self.lengths)
        return self.merge(outputs) if merge else self.split(outputs)

    def reversed(self, steps: list[Any]) -> list[Any]:
        """Each sequence backwards, with its padding still at the end."""
        if self.valid_length is None:
            return steps[::-1]
        return self.split(self.F.SequenceReverse(self.F.stack(*steps), **self.lengths), axis=0)

    def last(self, history: list[Any]) -> Any:
        """From the states after each step, those after each sequence's own last step."""
        if self.valid_length is None:
            return history[-1]
        stacks = [self.F.stack(*each) for each in zip(*history, strict=True)]
        return [self.F.SequenceLast(each, **self.lengths) for each in stacks]
