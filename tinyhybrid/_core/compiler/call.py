"""Running a graph whose Specs are all known. While recording, a whole call is one tape node."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..assign import refuse_recorded_write
from ..autodiff.reverse import Backward, as_recorded, backward_graph, pull_back
from ..device import Device, Launch, Storage
from ..graph import Graph, Tensors, reapply
from ..node import GraphNode, TapeNode, ancestors, record, tick
from ..op import Primitive
from ..ops import random, unshared
from ..state import state
from ..tensor import Tensor, fresh_tensor
from .pipeline import compiling, load, lower, simplify

Cotangents = Sequence[Tensor | None]


def interpret(graph: Graph, inputs: Sequence[Tensor]) -> Tensors:
    """Run a graph operator by operator. As after a compiled call, no result shares memory."""
    return unshared(graph.evaluate(inputs, run_node), inputs)


def run_node(node: GraphNode, inputs: Tensors) -> Tensors:
    """Only a view may share an input's memory, since a later node may overwrite that input."""
    outputs = reapply(node, inputs)
    return outputs if node.op.is_view else unshared(outputs, inputs)


class Executable:
    """A graph, compiled for one device and for the present training mode."""

    def __init__(self, source: Graph, device: Device, in_place: bool = False) -> None:
        self.source, self.device, self.in_place = source, device, in_place
        with compiling(device):
            self.lowered, self.captured = lower(source, [tensor.spec for tensor in source.inputs])
            self.graph = simplify(self.lowered)
        self.specs = [tensor.spec for tensor in self.graph.outputs]
        self.updated = [position for position, _ in self.graph.updates]
        self.draws = len(self.captured) > 0 and random.counter(device) in self.captured
        self._forward_only: Launch | None = None
        self._recorded: dict[tuple[bool, ...], RecordedCall] = {}

    def run(self, inputs: Tensors, recording: bool) -> Tensors:
        for observer in state.__dict__["observers"]:
            if observer.wants_values:
                return interpret(self.source, inputs)
        inputs += self.captured
        if recording:
            wanted = tuple([tensor.node is not None for tensor in inputs])
            for position in self.updated:
                if wanted[position]:
                    refuse_recorded_write(inputs[position])
            if True in wanted:
                call = self._recorded.get(wanted)
                if call is None:
                    call = self._recorded[wanted] = RecordedCall(self, wanted)
                results = self._launch(call.forward, inputs)
                return call.put_on_tape(inputs, self._outputs(results), results[len(self.specs) :])
        return self._outputs(self._launch(self.forward_only(), inputs))

    def forward_only(self) -> Launch:
        if self._forward_only is None:
            self._forward_only = load(self.graph, self.device, self.in_place)
        return self._forward_only

    def _launch(self, launch: Launch, inputs: Tensors) -> tuple[Storage, ...]:
        operands = [tensor.data for tensor in inputs]
        if self.draws:
            with random.draw_lock:
                results = launch(operands)
        else:
            results = launch(operands)
        now = tick() if self.updated else 0
        for position in self.updated:
            tensor = inputs[position]
            tensor.written[0] = now
        return results

    def _outputs(self, results: tuple[Storage, ...]) -> Tensors:
        return tuple(
            [fresh_tensor(spec, self.device, results[i]) for i, spec in enumerate(self.specs)]
        )


class RecordedCall:
    """The forward and backward halves of a graph, for one choice of inputs that want gradients."""

    def __init__(self, whole: Executable, wanted: tuple[bool, ...]) -> None:
        graph = self.graph = whole.graph
        self.lowered, self.device, self.wanted = whole.lowered, whole.device, wanted
        every_head = tuple([tensor.dtype.kind == "f" for tensor in graph.outputs])
        self.graphs = {every_head: self._differentiate(every_head)}
        self._halves: dict[tuple[bool, ...], Any] = {}  # by the outputs that get a gradient
        self._parts = _independent_parts(self.lowered, wanted)

        # The tape holds the call's inputs and outputs anyway. The forward half also returns the
        # other values that the backward half reads, and the old value of each updated input.
        at_hand = {*graph.inputs, *graph.outputs}
        self.kept = [graph.inputs[position] for position, _ in graph.updates]
        self.kept += [tensor for tensor in self.graphs[every_head].saved if tensor not in at_hand]
        self.forward = load(replace(graph, outputs=(*graph.outputs, *self.kept)), self.device)

    def put_on_tape(self, inputs: Tensors, outputs: Tensors, kept: tuple[Storage, ...]) -> Tensors:
        """As in eager code, an output's history holds only what it was computed from."""
        for members, unused, behind in self._parts:
            attrs = {"compiled": self, "kept": kept}
            if behind:
                attrs["behind"] = behind
            used, own = inputs, outputs
            if unused:
                used = tuple([x.detached() if i in unused else x for i, x in enumerate(inputs)])
            if len(members) < len(outputs):
                own = tuple([y if i in members else y.detached() for i, y in enumerate(outputs)])
            record(call, used, attrs, own)
        return outputs

    def vjp(self, node: TapeNode, wanted: Sequence[bool], dys: Cotangents) -> Cotangents:
        now = state.__dict__
        if not now["recording"] and now["trace"] is None:
            return self.backward(node, dys)
        # A gradient that will itself be differentiated has to go on the tape, step by step.
        graph, before = self.graph, self.inputs_before(node)
        return pull_back(lambda *inputs: graph.evaluate(inputs)[: len(dys)], before, wanted, dys)

    def backward(self, node: TapeNode, dys: Cotangents, homes: Any = None) -> list[Tensor | None]:
        """The inputs' gradients. Where `homes` has a tensor, that gradient may be put into it."""
        flowing = tuple([dy is not None for dy in dys])
        launch, saved, reached, reads_outputs = self._halves.get(flowing) or self.prepare(flowing)
        operands = [dy.data for dy in dys if dy is not None]
        on_tape, kept = as_recorded(node.inputs, node), node.attrs["kept"]
        if reads_outputs:
            on_tape += as_recorded(node.outputs, node)
        for position in saved:
            if position < 0:
                operands.append(kept[position])
            else:
                tensor = on_tape[position]
                operands.append(tensor.storage() if tensor.data is None else tensor.data)
        grads: list[Tensor | None] = [None] * len(node.inputs)
        if homes is None or not hasattr(launch, "write_into"):
            for number, data in enumerate(launch(operands)):
                grads[reached[number]] = fresh_tensor(
                    on_tape[reached[number]].spec, self.device, data
                )
            return grads
        targets = []
        for position in reached:
            if (tensor := homes[position]) is None or tensor.device is not self.device:
                spec = on_tape[position].spec
                tensor = fresh_tensor(spec, self.device, self.device.backend.empty(spec))
            grads[position] = tensor
            targets.append(tensor.data)
        launch.write_into(operands, tuple(targets))
        return grads

    def _differentiate(self, flowing: tuple[bool, ...]) -> Backward:
        with compiling(self.device):
            half = backward_graph(self.graph, self.wanted, flowing)
            for observer in state.observers:
                observer.compiler_pass("differentiate", self.graph, half.graph)
            return half._replace(graph=simplify(half.graph))

    def prepare(self, flowing: tuple[bool, ...]) -> Any:
        """An output that got no gradient has no backward nodes: 0 times infinity would be NaN."""
        half = self.graphs.get(flowing) or self._differentiate(flowing)
        where = {t: i for i, t in enumerate(self.graph.outputs, len(self.graph.inputs))}
        where.update({t: i for i, t in enumerate(self.graph.inputs)})
        where.update({t: i for i, t in enumerate(self.kept, -len(self.kept))})  # from the end
        saved = [where[tensor] for tensor in half.saved]
        reads_outputs = max(saved, default=0) >= len(self.graph.inputs)
        self._halves[flowing] = load(half.graph, self.device), saved, half.reached, reads_outputs
        return self._halves[flowing]

    def inputs_before(self, node: TapeNode) -> list[Tensor]:
        """The inputs as they were before the call stored its updates."""
        before = list(as_recorded(node.inputs, node))
        for (position, _), data in zip(self.graph.updates, node.attrs["kept"], strict=False):
            before[position] = Tensor(before[position].spec, self.device, data)
        return before


def _independent_parts(graph: Graph, wanted: Sequence[bool]) -> list[Any]:
    """Group the outputs that share work. Each group is one tape node, and is freed by itself.

    Returns each group's outputs, the inputs that it leaves unused and, if that differs among its
    outputs, the inputs behind each.
    """
    position = {x.node: i for i, x in enumerate(graph.inputs) if wanted[i]}
    recorded = set(position)
    for node in graph.nodes:
        if any([tensor.node in recorded for tensor in node.inputs]):
            recorded.add(node)
    history = [recorded.intersection(ancestors([output])) for output in graph.outputs]
    behind = [{position[node] for node in nodes if node in position} for nodes in history]
    groups: list[tuple[set[int], set[Any]]] = []
    for index, nodes in enumerate(history):
        members, work = {index}, nodes - position.keys()
        for other in [group for group in groups if not group[1].isdisjoint(work)]:
            groups.remove(other)
            members, work = members | other[0], work | other[1]
        groups += [(members, work)] if nodes else []
    parts = []
    for members, _ in groups:
        used = set().union(*[behind[index] for index in members])
        forks = any([behind[index] != used for index in members])
        parts.append((members, set(position.values()) - used, behind if forks else None))
    return parts


def _call(*inputs: Any, compiled: RecordedCall, kept: Sequence[Storage]) -> None:
    """Marks a compiled call on the tape. It is recorded by `Executable`, and never applied."""


call = Primitive("call", _call)
