"""Cells that regularise another cell, or add a shortcut around it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..._core.errors import ArgumentError
from ..._core.state import state
from ..._mxnet.frontend.checks import probability
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.symbol.graph import OpenTrace
from ._cell import HybridRecurrentCell, RecurrentCell, checked_states, shape_arguments
from ._containers import BidirectionalCell, checked_cell, pass_shape, states_of
from ._sequences import Steps


class DropoutCell(HybridRecurrentCell):
    """Dropout on the input, to go between the cells of a stack. It has no states."""

    def __init__(
        self, rate: float, axes: Any = (), prefix: str | None = None, params: Any = None
    ) -> None:
        super().__init__(prefix, params)
        self._rate, self._axes = probability("the rate", rate), axes

    def _alias(self) -> str:
        return "dropout"

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return []

    def infer_shape(self, *args: Any) -> None:
        """It has no parameters to size."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> tuple[Any, Any]:
        name = f"t{self._counter}_fwd"
        return F.Dropout(inputs, p=self._rate, axes=self._axes, name=name), states

    def _unroll(self, steps: Steps, inputs: Any, states: Any) -> tuple[Any, Any]:
        if isinstance(inputs, Handle):
            return self(inputs, [])
        return super()._unroll(steps, inputs, states)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(rate={self._rate}, axes={self._axes})"


class ModifierCell(HybridRecurrentCell):
    """The base class of cells that wrap `base_cell`, and have its parameters and states."""

    def __init__(self, base_cell: RecurrentCell) -> None:
        super().__init__(prefix=checked_cell(base_cell).prefix + self._alias())
        self._naming.by_hand = False
        self.base_cell = base_cell
        self._memory: dict[str, tuple[Any, Any]] = {}

    @property
    def params(self) -> Any:
        """The parameters of the base cell."""
        return self.base_cell.params

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        return self.base_cell.state_info(batch_size)

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        return states_of([self.base_cell], batch_size, func, kwargs)

    def infer_shape(self, i: Any, x: Any = None, is_bidirect: bool = False) -> None:
        """Size the weights of the base cell."""
        pass_shape(self.base_cell, *shape_arguments(i, x), is_bidirect)

    def _output_size(self, input_size: int) -> int:
        return self.base_cell._output_size(input_size)

    def reset(self) -> None:
        super().reset()
        vars(self)["_memory"] = {}

    def _remember(self, key: str, value: Any) -> None:
        self._memory[key] = _present_graph(), value

    def _recall(self, key: str, otherwise: Callable[[], Any]) -> Any:
        """What an earlier step kept, unless that step belongs to another graph."""
        if key not in self._memory or self._memory[key][0] is not _present_graph():
            self._remember(key, otherwise())
        return self._memory[key][1]

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_memory": {}}

    def _refuse_two_ways(self, what: str) -> None:
        def reads_both_ways(cell: Any) -> bool:
            inner = cell._children.values()
            return isinstance(cell, BidirectionalCell) or any(map(reads_both_ways, inner))

        if reads_both_ways(self.base_cell):
            raise ArgumentError(
                f"{what} works step by step, which a BidirectionalCell cannot",
                hint="Apply it to each of the two cells inside.",
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_cell})"


def _present_graph() -> Any:
    return None if isinstance(state.trace, OpenTrace) else state.trace


class ResidualCell(ModifierCell):
    """Adds the input of `base_cell` to its output."""

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> tuple[Any, Any]:
        output, states = self.base_cell(inputs, states)
        return F.elemwise_add(output, inputs, name=f"t{self._counter}_fwd"), states

    def _unroll(self, steps: Steps, inputs: Any, states: Any) -> tuple[Any, Any]:
        outputs, states = steps.unroll(self.base_cell, inputs, states)
        return list(map(steps.F.elemwise_add, outputs, steps.split(inputs))), states


class ZoneoutCell(ModifierCell):
    """In training, each output or state keeps its last value with the given probability.

    This is zoneout (Krueger et al., 2016). Call `reset()` before stepping through a new sequence.
    """

    _remembers = True

    def __init__(
        self, base_cell: RecurrentCell, zoneout_outputs: float = 0.0, zoneout_states: float = 0.0
    ) -> None:
        super().__init__(base_cell)
        self._refuse_two_ways("zoneout")
        self.zoneout_outputs = probability("zoneout_outputs", zoneout_outputs)
        self.zoneout_states = probability("zoneout_states", zoneout_states)

    def _alias(self) -> str:
        return "zoneout"

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> tuple[Any, Any]:
        def mixed(new: Any, old: Any, rate: float) -> Any:
            return F.where(F.Dropout(F.ones_like(new), p=rate), new, old) if rate else new

        states = checked_states(self, inputs, states)
        output, following = self.base_cell(inputs, states)
        if self.zoneout_outputs:
            last = self._recall("output", lambda: F.zeros_like(output))
            output = mixed(output, last, self.zoneout_outputs)
            self._remember("output", output)
        pairs = zip(following, states, strict=True)
        return output, [mixed(new, old, self.zoneout_states) for new, old in pairs]

    def __repr__(self) -> str:
        rates = f"p_out={self.zoneout_outputs}, p_state={self.zoneout_states}"
        return f"{type(self).__name__}({rates}, {self.base_cell})"


class VariationalDropoutCell(ModifierCell):
    """Dropout with the same masks at every step (Gal and Ghahramani, 2016).

    `drop_states` acts on the first state only. `reset()` and `unroll` draw new masks.
    """

    _remembers = True

    def __init__(
        self,
        base_cell: RecurrentCell,
        drop_inputs: float = 0.0,
        drop_states: float = 0.0,
        drop_outputs: float = 0.0,
    ) -> None:
        super().__init__(base_cell)
        self.drop_inputs = probability("drop_inputs", drop_inputs)
        self.drop_states = probability("drop_states", drop_states)
        self.drop_outputs = probability("drop_outputs", drop_outputs)
        if drop_states:
            self._refuse_two_ways("drop_states")

    def _alias(self) -> str:
        return "vardrop"

    def _dropped(self, F: Any, role: str, x: Any) -> Any:
        rate = {
            "inputs": self.drop_inputs,
            "states": self.drop_states,
            "outputs": self.drop_outputs,
        }[role]
        if not rate:
            return x
        return F.elemwise_mul(x, self._recall(role, lambda: F.Dropout(F.ones_like(x), p=rate)))

    def hybrid_forward(self, F: Any, inputs: Any, states: Any) -> tuple[Any, Any]:
        states = checked_states(self, inputs, states)
        states[:1] = [self._dropped(F, "states", each) for each in states[:1]]
        output, states = self.base_cell(self._dropped(F, "inputs", inputs), states)
        return self._dropped(F, "outputs", output), states

    def _unroll(self, steps: Steps, inputs: Any, states: Any) -> tuple[Any, Any]:
        if self.drop_states:
            return super()._unroll(steps, inputs, states)
        inputs = [self._dropped(steps.F, "inputs", x) for x in steps.split(inputs)]
        outputs, states = steps.unroll(self.base_cell, inputs, states)
        return steps.merge([self._dropped(steps.F, "outputs", y) for y in outputs]), states

    def __repr__(self) -> str:
        return f"{type(self).__name__}(p_out = {self.drop_outputs}, p_state = {self.drop_states})"
