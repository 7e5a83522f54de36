"""Running a graph whose Specs are all known. While recording, a whole call is one tape node."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property, partial
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

from .._autodiff.reverse import pull_back
from .._autodiff.split import Backward, backward_graph
from .._core.apply import record
from .._core.assign import refuse_recorded_write
from .._core.device import Device, Launch, Storage
from .._core.errors import BoundsError
from .._core.graph import Graph, Tensors, reapply
from .._core.node import GraphNode, ancestors, tick
from .._core.op import Primitive
from .._core.state import state, using
from .._core.tensor import Tensor
from .._kernels.machine import native
from .._ops import random, unshared
from .collector import without_collecting
from .pipeline import finish, lower, simplify
from .schedule import schedule

_storage = attrgetter("data")


def compiling(device: Device) -> AbstractContextManager[None]:
    """The compiler's own operators belong to no tape and no trace of the user's."""
    return using(device=device, recording=False, trace=None)


@without_collecting
def load(graph: Graph, device: Device, in_place: bool = False) -> Launch:
    """Take a simplified graph of primitives the rest of the way, to one launch."""
    with compiling(device):
        return device.backend.load(schedule(finish(graph), device, in_place))


def interpret(graph: Graph, inputs: Sequence[Tensor]) -> Tensors:
    """Run a graph operator by operator. As after a compiled call, no result shares memory."""
    return unshared(graph.evaluate(inputs, run_node), inputs)


def run_node(node: GraphNode, inputs: Tensors) -> Tensors:
    """Only a view may share an input's memory, since a later node may overwrite that input."""
    outputs = reapply(node, inputs)
    is_view = getattr(node.op, "is_view", isinstance(node.op, Primitive))
    return outputs if is_view else unshared(outputs, inputs)


class Executable:
    """A graph, compiled for one device and for the present training mode."""

    def __init__(self, source: Graph, device: Device, in_place: bool = False) -> None:
        self.source, self.device, self.in_place = source, device, in_place
        with compiling(device):
            lowered, self.captured = lower(source, [tensor.spec for tensor in source.inputs])
            self.graph = simplify(lowered)
        self.specs = [tensor.spec for tensor in self.graph.outputs]
        self.updated = [position for position, _ in self.graph.updates]
        behind = set(ancestors(lowered.outputs))
        self.unused = {i for i, tensor in enumerate(lowered.inputs) if tensor.node not in behind}
        self._draws = random.counter(device) in self.captured
        self._recorded: dict[tuple[bool, ...], _RecordedCall] = {}

    @cached_property
    def _forward_only(self) -> Launch:
        return load(self.graph, self.device, self.in_place)

    def __call__(self, inputs: Tensors) -> Tensors:
        if state.observers and any(observer.wants_values for observer in state.observers):
            return interpret(self.source, inputs)
        inputs += self.captured
        if state.recording:
            if self.updated:
                refuse_recorded_write(*[inputs[position] for position in self.updated])
            if self.unused:  # as in eager code, these are not part of the history at all
                inputs = tuple(
                    t.detached() if i in self.unused else t for i, t in enumerate(inputs)
                )
            wanted = tuple([tensor.node is not None for tensor in inputs])
            if True in wanted:
                if wanted not in self._recorded:
                    self._recorded[wanted] = _RecordedCall(self.graph, self.device, wanted)
                plan = self._recorded[wanted]
                outputs, data = self._run(plan.forward, inputs)
                record(call, inputs, {"plan": plan, "kept": data[len(outputs) :]}, outputs)
                return outputs
        return self._run(self._forward_only, inputs)[0]

    def shortcut(self, inputs: Tensors, fixed: Tensors = ()) -> Any:
        """After a call on `inputs + fixed`, a native object that repeats it; or None."""
        fixed += self.captured
        on_tape = [
            x.node is not None and i not in self.unused for i, x in enumerate(inputs + fixed)
        ]
        wanted = tuple(on_tape) if state.recording else None
        if not native or state.observers:
            return None
        if wanted and any(wanted[position] for position in self.updated):
            return None
        plan = self._recorded[wanted] if wanted and True in wanted else None
        launch = self._forward_only if plan is None else plan.forward
        launch = partial(_while_drawing, launch) if self._draws else launch
        return native.RepeatedCall(
            launch, self.specs, self.device, fixed, self.updated, self.unused, wanted, plan
        )

    def _run(self, launch: Launch, inputs: Tensors) -> tuple[Tensors, tuple[Storage, ...]]:
        operands = list(map(_storage, inputs))
        try:
            data = _while_drawing(launch, operands) if self._draws else launch(operands)
        except BoundsError as error:
            failure = error
        else:
            now = tick()
            for position in self.updated:
                inputs[position].written[0] = now
            return tuple(map(Tensor, self.specs, repeat(self.device), data)), data
        # A kernel only knows that some index was bad. Eager code can say which, and where.
        self.source.evaluate(inputs[: len(self.source.inputs)])
        raise failure


def _while_drawing(launch: Launch, operands: Sequence[Storage]) -> tuple[Storage, ...]:
    with random.draw_lock:
        return launch(operands)


class _Half(NamedTuple):
    """A compiled backward graph."""

    launch: Launch
    saved: list[int]  # what it reads, among the inputs and outputs; or if negative, the kept values
    reached: tuple[int, ...]  # the inputs whose gradients it gives


class _RecordedCall:
    """The two halves of a graph, for one choice of inputs that want gradients."""

    def __init__(self, graph: Graph, device: Device, wanted: tuple[bool, ...]) -> None:
        self.graph, self.device, self.wanted = graph, device, wanted
        every_head = tuple(tensor.dtype.kind == "f" for tensor in graph.outputs)
        self._graphs = {every_head: self._differentiate(every_head)}
        self.halves: dict[tuple[bool, ...], _Half] = {}  # by the outputs that get a gradient

        # The tape holds the call's inputs and outputs anyway. The forward half also returns the
        # other values that the backward half reads, and the old value of each updated input.
        at_hand = {*graph.inputs, *graph.outputs}
        self.kept = [graph.inputs[position] for position, _ in graph.updates]
        self.kept += [tensor for tensor in self._graphs[every_head].saved if tensor not in at_hand]
        self.forward = load(replace(graph, outputs=(*graph.outputs, *self.kept)), device)

    @without_collecting
    def _differentiate(self, flowing: tuple[bool, ...]) -> Backward:
        with compiling(self.device):
            half = backward_graph(self.graph, self.wanted, flowing)
            for observer in state.observers:
                observer.compiler_pass("differentiate", self.graph, half.graph)
            return half._replace(graph=simplify(half.graph))

    def _prepare(self, flowing: tuple[bool, ...]) -> _Half:
        """An output that got no gradient has no backward nodes: 0 times infinity would be NaN."""
        if flowing not in self._graphs:
            self._graphs[flowing] = self._differentiate(flowing)
        half = self._graphs[flowing]
        where = {t: i for i, t in enumerate(self.graph.outputs, len(self.graph.inputs))}
        where.update({t: i for i, t in enumerate(self.graph.inputs)})
        where.update({t: i for i, t in enumerate(self.kept, -len(self.kept))})  # from the end
        saved = [where[t] for t in half.saved]
        self.halves[flowing] = _Half(load(half.graph, self.device), saved, half.reached)
        return self.halves[flowing]

    def backward(
        self, dys: Sequence[Tensor | None], ys: Tensors, inputs: Tensors, kept: Sequence[Storage]
    ) -> list[Tensor | None]:
        flowing = tuple(dy is not None for dy in dys)
        launch, saved, reached = self.halves.get(flowing) or self._prepare(flowing)
        operands, on_tape = [dy.data for dy in dys if dy is not None], inputs + ys
        for position in saved:
            data = on_tape[position].data if position >= 0 else kept[position]
            if data is None:
                raise on_tape[position].missing_data()
            operands.append(data)
        grads: list[Tensor | None] = [None] * len(inputs)
        for position, data in zip(reached, launch(operands), strict=True):
            grads[position] = Tensor(inputs[position].spec, self.device, data)
        return grads

    def inputs_before(self, inputs: Tensors, kept: Sequence[Storage]) -> list[Tensor]:
        """The inputs as they were before the call stored its updates."""
        before = list(inputs)
        for (position, _), data in zip(self.graph.updates, kept, strict=False):
            before[position] = Tensor(inputs[position].spec, self.device, data)
        return before


def _call(*inputs: Any, plan: _RecordedCall, kept: Sequence[Storage]) -> None:
    """Marks a compiled call on the tape. It is recorded by `Executable`, and never applied."""


call = Primitive("call", _call)
if native:
    native.describe_compiled_call(call)


@call.joint_grad
def _(
    wanted: Sequence[bool],
    dys: Sequence[Tensor | None],
    ys: Tensors,
    inputs: Tensors,
    *,
    plan: _RecordedCall,
    kept: Sequence[Storage],
) -> list[Tensor | None]:
    if not state.recording:
        return plan.backward(dys, ys, inputs, kept)
    # A gradient that will itself be differentiated has to go on the tape, operator by operator.
    before = plan.inputs_before(inputs, kept)
    return pull_back(lambda *args: plan.graph.evaluate(args)[: len(ys)], before, wanted, dys)
