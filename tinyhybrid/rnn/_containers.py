"""Cells that are made of other cells, or that change what another gives."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from .._mxnet.frontend.checks import probability
from ..gluon.rnn._sequences import Steps
from ._cell import BaseRNNCell, RNNParams, sym


class _Container(BaseRNNCell):
    """Its states and its weights are those of its cells."""

    def __init__(self, params: RNNParams | None = None) -> None:
        super().__init__("", params)
        self._cells: list[BaseRNNCell] = []

    def _add(self, cell: BaseRNNCell) -> None:
        self._cells.append(cell)
        self.params._params.update(cell.params._params)

    def reset(self) -> None:
        super().reset()
        for cell in self._cells:
            cell.reset()

    @property
    def state_info(self) -> list[dict[str, Any]]:
        """The states of all its cells."""
        return [info for cell in self._cells for info in cell.state_info]

    def begin_state(self, func: Any = None, **kwargs: Any) -> list[Any]:
        more = kwargs if func is None else {**kwargs, "func": func}
        return [state for cell in self._cells for state in cell.begin_state(**more)]

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        for cell in self._cells:
            args = cell.unpack_weights(args)
        return dict(args)

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        for cell in self._cells:
            args = cell.pack_weights(args)
        return dict(args)

    def _with_states(self, states: Any) -> Iterator[tuple[Any, list[Any]]]:
        rest = iter(states)
        return ((cell, list(itertools.islice(rest, len(cell.state_info)))) for cell in self._cells)


class SequentialRNNCell(_Container):
    """A stack of cells, each of which reads the output of the one before."""

    def add(self, cell: BaseRNNCell) -> None:
        """Put a cell on top."""
        self._add(cell)

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        after = []
        for cell, own in self._with_states(states):
            inputs, own = cell(inputs, own)
            after += own
        return inputs, after

    def _unroll(self, steps: Steps, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        after = []
        for cell, own in self._with_states(states):
            inputs, own = cell.unroll(steps.length, inputs, own, steps.layout)
            after += own
        return inputs, after


class BidirectionalCell(_Container):
    """One cell reads forwards and the other backwards, and their outputs are joined.

    `unroll` gives the final states as a pair, of the first cell's and the second's.
    """

    def __init__(
        self,
        l_cell: BaseRNNCell,
        r_cell: BaseRNNCell,
        params: RNNParams | None = None,
        output_prefix: str = "bi_",
    ) -> None:
        super().__init__(params)
        self._output_prefix = output_prefix
        self._add(l_cell)
        self._add(r_cell)

    def _unroll(self, steps: Steps, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        outputs, after, inputs = [], [], steps.split(inputs)
        for (cell, own), way in zip(self._with_states(states), (1, -1), strict=True):
            found, own = cell.unroll(steps.length, inputs[::way], own, steps.layout, False)
            outputs.append(list(found)[::way])
            after.append(own)
        pairs = enumerate(zip(*outputs, strict=True))
        return [sym.concat(*x, dim=1, name=f"{self._output_prefix}t{t}") for t, x in pairs], after


class DropoutCell(BaseRNNCell):
    """Dropout on its input. It has no state."""

    def __init__(
        self, dropout: float, prefix: str = "dropout_", params: RNNParams | None = None
    ) -> None:
        super().__init__(prefix, params)
        self.dropout = probability("dropout", dropout)

    @property
    def state_info(self) -> list[dict[str, Any]]:
        """An empty list."""
        return []

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        return sym.Dropout(inputs, p=self.dropout) if self.dropout else inputs, states

    def _unroll(self, steps: Steps, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        if isinstance(inputs, sym.Symbol):
            return self(inputs, states)
        return super()._unroll(steps, inputs, states)


class ModifierCell(_Container):
    """The base class of cells that wrap a `base_cell`, and have its states and its weights."""

    def __init__(self, base_cell: BaseRNNCell) -> None:
        super().__init__(base_cell.params)
        self.base_cell, self._cells = base_cell, [base_cell]


class ResidualCell(ModifierCell):
    """Adds a cell's input to its output."""

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        output, states = self.base_cell(inputs, states)
        return _plus_residual(output, inputs), states

    def _unroll(self, steps: Steps, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        outputs, states = self.base_cell.unroll(steps.length, inputs, states, steps.layout)
        if isinstance(outputs, sym.Symbol):
            return _plus_residual(outputs, steps.merge(inputs)), states
        return list(map(_plus_residual, outputs, steps.split(inputs))), states


def _plus_residual(output: Any, x: Any) -> Any:
    return sym.elemwise_add(output, x, name=f"{output.name}_plus_residual")


class ZoneoutCell(ModifierCell):
    """In training, each number of the output and of the states may keep its previous value."""

    def __init__(
        self, base_cell: BaseRNNCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        super().__init__(base_cell)
        self.zoneout_outputs = probability("zoneout_outputs", zoneout_outputs)
        self.zoneout_states = probability("zoneout_states", zoneout_states)
        self.prev_output: Any = None

    def reset(self) -> None:
        super().reset()
        self.prev_output = None

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        output, new = self.base_cell(inputs, states)
        before = sym.zeros_like(output) if self.prev_output is None else self.prev_output
        self.prev_output = _zoned_out(output, before, self.zoneout_outputs)
        pairs = zip(new, states, strict=True)
        return self.prev_output, [_zoned_out(x, old, self.zoneout_states) for x, old in pairs]


def _zoned_out(new: Any, old: Any, rate: float) -> Any:
    return sym.where(sym.Dropout(sym.ones_like(new), p=rate), new, old) if rate else new
