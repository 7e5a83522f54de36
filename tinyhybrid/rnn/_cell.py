"""A cell adds one step to a graph: `output, states = cell(input, states)`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .. import ndarray, symbol
from .._core.errors import ArgumentError
from ..gluon.rnn._sequences import Steps

sym: Any = symbol  # its functions are made on first use


class RNNParams:
    """The variables of a cell. Cells that are given the same one share their weights."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix, self._params = prefix, dict[str, Any]()

    def get(self, name: str, **kwargs: Any) -> Any:
        """The variable of this name, after the prefix. `kwargs` are for making it, if it is new."""
        name = self._prefix + name
        if name not in self._params:
            self._params[name] = sym.var(name, **kwargs)
        return self._params[name]


class BaseRNNCell:
    """The base class of cells. Define `state_info`, and `__call__(inputs, states)`."""

    _gate_names: tuple[str, ...] = ()

    def __init__(self, prefix: str = "", params: RNNParams | None = None) -> None:
        self._prefix, self._params = prefix, RNNParams(prefix) if params is None else params
        self._counter = self._init_counter = -1

    def __call__(self, inputs: Any, states: Any) -> tuple[Any, list[Any]]:
        raise NotImplementedError(f"{type(self).__name__} cannot take single steps: use unroll")

    def reset(self) -> None:
        """Number the steps from 0 again, before building another graph."""
        self._counter = self._init_counter = -1

    @property
    def params(self) -> RNNParams:
        """Its variables."""
        return self._params

    @property
    def state_info(self) -> list[dict[str, Any]]:
        """For each state, its "shape", with 0 for the batch size, and its "__layout__"."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    @property
    def state_shape(self) -> list[Any]:
        """The shape of each state."""
        return [info["shape"] for info in self.state_info]

    def begin_state(self, func: Callable[..., Any] | None = None, **kwargs: Any) -> list[Any]:
        """The states before the first step: zeros, or what a `func` such as `sym.var` makes."""
        states = []
        for info in self.state_info:
            self._init_counter += 1
            name = f"{self._prefix}begin_state_{self._init_counter}"
            states.append((func or sym.zeros)(name=name, **{**kwargs, **(info or {})}))
        return states

    def _gated(self) -> dict[str, list[str]]:
        """The name of each array that holds all the gates, with the names of its parts."""
        return {
            f"{self._prefix}{role}_{kind}": [f"{self._prefix}{role}{gate}_{kind}" for gate in gates]
            for role in ("i2h", "h2h")
            for kind in ("weight", "bias")
            if (gates := self._gate_names)
        }

    def unpack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """With an array for each gate. In that form, fused and unfused cells have the same."""
        found = dict(args)
        for whole, names in self._gated().items():
            array = taken(found, whole)
            rows = len(array) // len(names)
            found.update({x: array[i * rows : (i + 1) * rows].copy() for i, x in enumerate(names)})
        return found

    def pack_weights(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Undo `unpack_weights`."""
        found = dict(args)
        for whole, names in self._gated().items():
            found[whole] = ndarray.concat(*[taken(found, name) for name in names], dim=0)
        return found

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
    ) -> tuple[Any, list[Any]]:
        """Add `length` steps. Returns the outputs and the final states.

        `inputs` is one symbol in the `layout` "NTC" or "TNC", or a list with one for each step.
        So are the outputs, by `merge_outputs`; None gives whichever is at hand.
        """
        self.reset()
        steps = Steps(length, inputs, layout, None)
        states = self.begin_state() if begin_state is None else list(begin_state)
        if len(states) != len(self.state_info):
            raise ArgumentError(f"it has {len(self.state_info)} state(s), not {len(states)}")
        outputs, states = self._unroll(steps, inputs, states)
        return steps.finish(outputs, merge_outputs), states

    def _unroll(self, steps: Steps, inputs: Any, states: list[Any]) -> tuple[Any, list[Any]]:
        outputs = []
        for x in steps.split(inputs):
            output, states = self(x, states)
            outputs.append(output)
        return outputs, states

    def _get_activation(self, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        """Apply an activation that is given by name, or as a function."""
        if isinstance(activation, str):
            return sym.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs, **kwargs)


def taken(arrays: dict[str, Any], name: str) -> Any:
    if name not in arrays:
        hint = "Give the cell the prefix that it had. Checkpoints of mx.rnn hold unpacked weights."
        raise ArgumentError(f"there is no {name!r} among the parameters", hint)
    return arrays.pop(name)
