"""Cells made of other cells: one above another, or one for each direction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from ..._core.errors import ArgumentError, UnsupportedError
from ..._core.spec import Spec
from ..._core.tensor import Tensor
from ..block import HybridBlock
from ._cell import HybridRecurrentCell, RecurrentCell, checked_states, shape_arguments
from ._sequences import Steps


def checked_cell(cell: Any) -> RecurrentCell:
    if not isinstance(cell, RecurrentCell):
        raise ArgumentError(f"a recurrent cell is needed, not {type(cell).__name__}")
    return cell


def pass_shape(cell: Any, i: int, x: Any, is_bidirect: bool) -> None:
    """Tell a child its input. One with no `infer_shape` of its own finds out when it is called."""
    if getattr(type(cell), "infer_shape", HybridBlock.infer_shape) is not HybridBlock.infer_shape:
        cell.infer_shape(i, x, is_bidirect)


def states_of(cells: list[Any], batch_size: int, func: Any, settings: dict[str, Any]) -> list[Any]:
    """The first states of some children. A user's cell may have its own default for `func`."""
    settings = settings if func is None else {**settings, "func": func}
    return [each for cell in cells for each in cell.begin_state(batch_size=batch_size, **settings)]


class Container(RecurrentCell):
    """Its states are those of its children, one after another."""

    @property
    def _cells(self) -> list[Any]:
        return list(self._children.values())

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return [info for cell in self._cells for info in cell.state_info(batch_size)]

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        return states_of(self._cells, batch_size, func, kwargs)

    def _with_states(self, states: Any) -> Iterator[tuple[Any, Any]]:
        """Each child with its share of the states, or with None if there are none."""
        states = None if states is None else checked_states(self, None, states)
        start = 0
        for cell in self._cells:
            end = start + len(cell.state_info())
            yield cell, None if states is None else states[start:end]
            start = end


class SequentialRNNCell(Container):
    """A stack of cells. At each step, the output of one is the input of the next."""

    def add(self, cell: RecurrentCell) -> None:
        """Put a cell on top."""
        self.register_child(checked_cell(cell))

    def __getitem__(self, i: int) -> Any:
        return self._cells[i]

    def __len__(self) -> int:
        return len(self._children)

    def infer_shape(self, i: Any, x: Any = None, is_bidirect: bool = False) -> None:
        """Size the weights of every cell, for the input `x` of the lowest."""
        i, x = shape_arguments(i, x)
        for cell in self._cells:
            pass_shape(cell, i, x, is_bidirect)
            shape = (*x.shape[:-1], cell._output_size(x.shape[-1]))
            i, x = 0, x._wrap(Tensor(Spec(shape), x._tensor.device))

    def _output_size(self, input_size: int) -> int:
        for cell in self._cells:
            input_size = cell._output_size(input_size)
        return input_size

    def forward(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        following = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            following += own
        return inputs, following

    def _unroll(self, steps: Steps, inputs: Any, states: Any) -> tuple[Any, Any]:
        final = []
        # A whole layer at a time, as two-way cells need.
        for cell, own in self._with_states(states):
            inputs, own = steps.unroll(cell, inputs, own, merge=None)
            final += own
        return inputs, final


class HybridSequentialRNNCell(SequentialRNNCell, HybridRecurrentCell):
    """A `SequentialRNNCell` whose step `hybridize()` compiles as one graph."""

    forward = HybridBlock.forward

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        return SequentialRNNCell.forward(self, inputs, states)


class BidirectionalCell(Container, HybridRecurrentCell):
    """Runs `l_cell` forwards and `r_cell` backwards, and joins their outputs at each step.

    It needs the whole sequence, so it can only be unrolled.
    """

    def __init__(
        self, l_cell: RecurrentCell, r_cell: RecurrentCell, output_prefix: str = "bi_"
    ) -> None:
        super().__init__(prefix="")
        self._naming.by_hand = False
        self.l_cell, self.r_cell = checked_cell(l_cell), checked_cell(r_cell)
        self._output_prefix = output_prefix

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise UnsupportedError(
            "a BidirectionalCell cannot take one step, since it reads the sequence from both ends",
            hint="Use .unroll(length, inputs).",
        )

    def infer_shape(self, i: Any, x: Any = None, is_bidirect: bool = False) -> None:
        """Size the weights of both cells."""
        for cell in self._cells:
            pass_shape(cell, *shape_arguments(i, x), True)

    def _output_size(self, input_size: int) -> int:
        return sum(cell._output_size(input_size) for cell in self._cells)

    def _unroll(self, steps: Steps, inputs: Any, states: Any) -> tuple[Any, Any]:
        inputs = steps.split(inputs)
        (_, left_states), (_, right_states) = self._with_states(states)
        left, left_states = steps.unroll(self.l_cell, inputs, left_states)
        right, right_states = steps.unroll(self.r_cell, steps.reversed(inputs), right_states)
        outputs = [
            steps.F.concat(*pair, dim=1, name=f"{self._output_prefix}t{t}")
            for t, pair in enumerate(zip(left, steps.reversed(right), strict=True))
        ]
        return outputs, [*left_states, *right_states]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(forward={self.l_cell}, backward={self.r_cell})"
