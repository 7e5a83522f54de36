"""A cell is one step of a recurrent network: `output, states = cell(input, states)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ... import ndarray
from ..._core.errors import ArgumentError
from ..._core.state import state
from ..._mxnet.frontend.handle import Handle
from ..._mxnet.frontend.numpy_array import default_kind
from ..block import Block, HybridBlock
from ._sequences import Steps, of_kind, with_batch_of, zeros_maker


def first_states(
    block: Any, batch_size: int, func: Callable[..., Any] | None, settings: dict[str, Any]
) -> list[Any]:
    """An array for each entry of a cell's or a layer's `state_info`."""
    states = []
    for position, info in enumerate(block.state_info(batch_size)):
        arguments = {key: value for key, value in (info or {}).items() if key != "__layout__"}
        arguments.update(settings)
        if func is None:
            kind = block._kind or default_kind()
            states.append(kind._wrap(ndarray.zeros(**arguments)._tensor))
            continue
        if "symbol" in (getattr(func, "__module__", None) or ""):
            arguments.setdefault("name", f"{block.prefix}begin_state_{position}")
        states.append(func(**arguments))
    return states


def checked_states(block: Any, x: Any, states: Any) -> list[Any]:
    """The states as a list of the right length, of the same kind as the input."""
    given = list(states) if isinstance(states, (list, tuple)) else [states]
    count = len(block.state_info(0))
    if len(given) != count or not all(isinstance(each, Handle) for each in given):
        kinds = ", ".join(type(each).__name__ for each in given)
        raise ArgumentError(
            f"{type(block).__name__} needs a list of {count} state array(s), but got [{kinds}]",
            hint="Start from .begin_state(batch_size).",
        )
    return [of_kind(x, each) for each in given]


class RecurrentCell(Block):
    """The base class of cells. Define `state_info`, and `forward(inputs, states)`."""

    _counter = -1  # the number of the present step, for naming symbols
    _unguarded = Block._unguarded | {"_counter"}

    def state_info(self, batch_size: int = 0) -> list[dict[str, Any]]:
        """For each state, a dict with its "shape"."""
        raise NotImplementedError(f"{type(self).__name__} must define state_info")

    def begin_state(
        self, batch_size: int = 0, func: Callable[..., Any] | None = None, **kwargs: Any
    ) -> list[Any]:
        """The states before the first step: zeros, or `func(shape=..., **kwargs)` for each."""
        return first_states(self, batch_size, func, kwargs)

    def reset(self) -> None:
        """Forget the last sequence, before stepping through another."""
        self._counter = -1
        for child in self._children.values():
            if isinstance(child, RecurrentCell):
                child.reset()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._counter += 1
        if state.trace is not None and len(args) > 1:
            args = (args[0], with_batch_of(args[0], 0, args[1]), *args[2:])
        return super().__call__(*args, **kwargs)

    def unroll(
        self,
        length: int,
        inputs: Any,
        begin_state: Any = None,
        layout: str = "NTC",
        merge_outputs: bool | None = None,
        valid_length: Any = None,
    ) -> tuple[Any, list[Any]]:
        """Run `length` steps. Returns the outputs and the final states.

        Parameters
        ----------
        inputs : array or list of arrays
            One array in the given layout, or an array (batch, features) for each step.
        begin_state : list of arrays, optional
            By default, zeros.
        layout : {"NTC", "TNC"}
            The order of the batch (N), time (T) and feature (C) axes.
        merge_outputs : bool, optional
            True gives one array, and False a list. None gives whichever is at hand.
        valid_length : array, optional
            The length of each sequence of a padded batch. Outputs after it are zero, and the
            final states are those at its end.
        """
        self.reset()
        steps = Steps(length, inputs, layout, valid_length)
        outputs, states = self._unroll(steps, inputs, begin_state)
        return steps.finish(outputs, merge_outputs), states

    def _unroll(self, steps: Steps, inputs: Any, states: Any) -> tuple[Any, Any]:
        inputs = steps.split(inputs)
        states = self._or_zeros(states, inputs[0])
        outputs, history = [], []
        for x in inputs:
            output, states = self(x, states)
            outputs.append(output)
            history.append(states)
        return outputs, steps.last(history)

    def _or_zeros(self, states: Any, x: Any) -> Any:
        return self.begin_state(func=zeros_maker(x, 0)) if states is None else states

    def _output_size(self, input_size: int) -> int:
        """How many features come out."""
        infos = self.state_info(0)
        return infos[0]["shape"][-1] if infos else input_size

    @property
    def _remembers(self) -> bool:
        """Does a step depend on earlier ones in another way than through the states?"""
        return any(getattr(child, "_remembers", False) for child in self._children.values())

    def _get_activation(self, F: Any, inputs: Any, activation: Any, **kwargs: Any) -> Any:
        """Apply an activation that is given by name, or as a block or a function."""
        if isinstance(activation, str):
            return F.Activation(inputs, act_type=activation, **kwargs)
        return activation(inputs)


class HybridRecurrentCell(RecurrentCell, HybridBlock):
    """A cell whose step `hybridize()` can compile.

    One with parameters of unknown size may define `infer_shape(i, x, is_bidirect)`.
    """

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self._jit is not None and self._remembers:  # a graph of one step would forget
            return self._run_python(args, kwargs)
        return super()._run(args, kwargs)

    def _infer_own_shapes(self, *args: Any) -> None:
        super()._infer_own_shapes(0, self._first_array(args, {}), False)

    def _first_array(self, args: Any, kwargs: Any) -> Handle:
        if args and not isinstance(args[0], (Handle, list, tuple)):
            args = args[:1]  # the states must not stand in for an input that is no array
        return super()._first_array(args, kwargs)


def shape_arguments(i: Any, x: Any) -> tuple[int, Any]:
    """Gluon 2 calls `infer_shape(i, x, is_bidirect)`, and Gluon 1 `infer_shape(x, states)`."""
    i, x = (0, i) if isinstance(i, Handle) else (i, x)
    return i, x[0] if isinstance(x, (list, tuple)) else x
