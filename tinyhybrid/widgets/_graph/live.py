"""Following a block as it is called: each call is noted, and only some are drawn."""

from __future__ import annotations

import time
import weakref
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._core.autodiff.tape import Leaf
from ..._core.errors import Error
from ..._core.node import TapeNode
from ..._core.state import state
from ..._core.tensor import Tensor, from_numpy
from ..._mxnet.frontend.legacy import NDArray
from ...gluon import Block, _naming
from .._drawing.arrays import MOST_BYTES
from .._drawing.text import shape_text
from .._network import engine
from .._network.arguments import own_copies
from .._network.listener import listen, listeners_of, stop_listening
from .._network.look import copied, draws_so_far
from .._network.model import Model
from .._network.nests import arrays_in
from .._network.values import Values

if TYPE_CHECKING:
    from .view import GraphReport

_PAUSE, _SHARE = 0.25, 0.05  # at least this many seconds between updates; at most this share


@dataclass(eq=False)
class Call:
    """All that it takes to repeat one call of the block, and the backward pass through it."""

    number: int
    inputs: list[Any]
    keywords: dict[str, Any]
    training: bool
    draws: int
    weights: dict[Tensor, Tensor] | None = None  # as they were, if it was recorded
    results: list[Tensor] = field(default_factory=list)
    taps: list[Any] = field(default_factory=list)  # for each result, a Leaf that gets its gradient
    is_repeated: bool = False  # if so, a model holds its `weights`

    @property
    def went_backward(self) -> bool:
        return any(tap is not None and tap.fresh for tap in self.taps)

    def repeated(self, model: Model, **changes: Any) -> Model:
        given = {name: getattr(self, name) for name in ("inputs", "keywords", "training", "draws")}
        return model.again(**given, no_values="", **changes)


class Follower:
    """Hears of each call. It redraws only when the block's own work has earned the time."""

    def __init__(self, report: GraphReport, block: Block) -> None:
        self.latest: Call | None = None
        self.drawn: Call | None = None
        self._report, self._trace = report, engine.latest_trace(block)
        self._signature = _signature(report._model.arrays(), report._model.training)
        self._traces = weakref.WeakSet([self._trace] if self._trace else [])
        self._recorded: list[Call] = []  # the latest that went backward, and the latest of all
        self._learning: tuple[Any, list[Tensor] | None] = None, None  # a trace, and its weights
        self._repeated: tuple[Call, Values] | None = None
        self._due = 0.0
        for listener in listeners_of(block):  # running a cell again must not add to the cost
            if isinstance(owner := getattr(listener, "__self__", None), Follower):
                owner._report._stop_following()
        listen(block, self._begins)
        self._block = weakref.ref(block)

    def detach(self) -> None:
        if (block := self._block()) is not None:
            stop_listening(block, self._begins)

    @property
    def step(self) -> Call | None:
        """The latest call that a backward pass has gone through."""
        return next((call for call in self._recorded[::-1] if call.went_backward), None)

    def step_values(self, step: Call) -> Values:
        """The step once more, with its own weights, random numbers and incoming gradient."""
        if self._repeated is None or self._repeated[0] is not step:
            step.is_repeated = True
            if step.weights is None:
                raise Error("The weights are too large to keep, so only their gradients are known.")
            seeds = [tap.grad if tap is not None and tap.fresh else None for tap in step.taps]
            values = Values(step.repeated(self._report._model, weights=step.weights), seeds)
            if not values.gives(step.results):
                raise Error(
                    "The block gives another result when its training step is repeated, so only "
                    "the gradients of its parameters are known."
                )
            self._repeated = step, values
        return self._repeated[1]

    def _begins(self, block: Block, args: Any, keywords: Any) -> Any:
        is_plain = not keywords and all(map(_is_dense, args))
        arrays = args if is_plain else arrays_in((args, keywords))
        if state.trace is not None or not arrays or any(x._tensor.data is None for x in arrays):
            return None
        number = self.latest.number + 1 if self.latest else 1
        # The states of NumPy's and Python's generators are slow to copy, and seldom needed.
        seen = self.drawn is not None and self.drawn.training == state.training
        lasting = not seen or self._report._model.draws_elsewhere
        draws = draws_so_far(arrays[0]._tensor.device, lasting)
        if is_plain:  # the usual call, for which taking nests apart would cost more than copying
            inputs, keywords = [each._wrap(copied(each._tensor)) for each in args], {}
        else:
            inputs, keywords = own_copies((list(args), keywords))
        call = Call(number, inputs, keywords, state.training, draws)
        return partial(self._ends, block, call, _signature(arrays, call.training))

    def _ends(self, block: Block, call: Call, signature: Any, result: Any) -> None:
        if state.recording:
            step = self.step
            spare = [each for each in self._recorded if each is not step and not each.is_repeated]
            self._recorded = [step] if step else []
            call.weights = self._weights_of(block, spare[0].weights if spare else None)
            arrays = [result] if isinstance(result, NDArray) else arrays_in(result)
            call.results = [copied(array._tensor) for array in arrays]
            call.taps = list(map(_tapped, arrays))
            self._recorded = [*self._recorded, call]
        self.latest, reason = call, self._why_retraced(block, signature)
        if reason:
            self._report.retraces.append(reason)
        start = time.perf_counter()
        if reason or start >= self._due:
            self._report._follow()
            spent = time.perf_counter() - start
            self._due = start + max(_PAUSE, spent / _SHARE)

    def _weights_of(self, block: Block, spare: Any) -> dict[Tensor, Tensor] | None:
        """The trainer will have overwritten them by the time that anyone asks.

        The `spare` copies of a call that is no longer needed are filled again.
        """
        trace = engine.latest_trace(block)
        if trace is None or trace is not self._learning[0]:  # else its guards vouch for them
            found = [t for *_, p in _naming.named_parameters(block) for t in p._copies.values()]
            found = [each for each in found if each.node is not None]
            fits = sum(each.spec.nbytes for each in found) <= MOST_BYTES
            self._learning = trace, found if fits else None
        if (tensors := self._learning[1]) is None:
            return None
        weights = {}
        for tensor in tensors:
            old = spare.get(tensor) if spare else None
            if old is not None and type(old.data) is type(tensor.data) is np.ndarray:
                np.copyto(old.data, tensor.data)
                weights[tensor] = old
            else:
                weights[tensor] = copied(tensor)
        return weights

    def _why_retraced(self, block: Block, signature: Any) -> str:
        earlier, before = self._trace, self._signature
        if (trace := engine.latest_trace(block)) is None:  # it ran eagerly
            return ""
        self._trace, self._signature = trace, signature
        if trace is earlier or trace in self._traces:
            return ""
        self._traces.add(self._trace)
        if earlier is None:
            return ""
        difference = _difference(before, self._signature)
        return difference or engine.why_retraced(block) or "it was hybridized again"


def _is_dense(value: Any) -> bool:
    return isinstance(value, NDArray) and value._tensor.spec.stype == "default"


def _tapped(array: Any) -> Any:
    """Add -0.0 to a result, which changes no bit of it. That term's gradient is the result's."""
    tensor = array._tensor
    if not isinstance(tensor.node, TapeNode) or tensor.dtype.kind != "f":
        return None
    nothing = from_numpy(np.full(tensor.shape, -0.0, tensor.dtype), tensor.device)
    nothing.node = Leaf(nothing, copied(nothing), accumulates=False)
    array._tensor = tensor + nothing
    return nothing.node


def _signature(arrays: Any, training: bool) -> tuple[Any, ...]:
    return [(array._tensor.spec, array._tensor.device) for array in arrays], training


def _difference(before: Any, after: Any) -> str:
    """Such as `batch 32 → 7`."""
    if not before[0]:
        return ""
    changes = []
    if len(before[0]) != len(after[0]):
        changes.append(f"inputs {len(before[0])} → {len(after[0])}")
    for (old, old_device), (new, new_device) in zip(before[0], after[0], strict=False):
        if old.shape != new.shape and old.ndim == new.ndim and old.shape[1:] == new.shape[1:]:
            changes.append(f"batch {old.shape[0]} → {new.shape[0]}")
        elif old.shape != new.shape:
            changes.append(f"shape {shape_text(old.shape)} → {shape_text(new.shape)}")
        pairs = (old.dtype, new.dtype), (old_device, new_device)
        changes += [f"{first} → {second}" for first, second in pairs if first != second]
    if before[1] != after[1]:
        changes.append("predicting → training" if after[1] else "training → predicting")
    return ", ".join(dict.fromkeys(changes))
