"""Running a model operator by operator, keeping every value and every gradient."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._core.apply import apply_all
from ..._core.assign import assign, overwrite
from ..._core.autodiff.reverse import gradients, place_of
from ..._core.autodiff.tape import Leaf
from ..._core.device import Device
from ..._core.graph import Graph, Tensors, reapply
from ..._core.node import GraphNode, ancestors
from ..._core.ops import stop_gradient
from ..._core.state import state, using
from ..._core.tensor import Tensor, from_numpy
from ..._files.progress import progress
from .failure import Failure
from .look import aside, copied, draws_so_far, rewind
from .model import Model
from .nodes import bodies_of, failure_at

MaybeTensors = Sequence[Tensor | None]
_LABEL = re.compile(r"labels?\d*\b")  # but not `label_embedding`, which is data


@dataclass(eq=False)
class Step:
    """One operator that ran, or one value that entered. In a loop, each iteration has its own."""

    id: str
    node: GraphNode
    inputs: Tensors
    outputs: Tensors
    iteration: tuple[int, ...] = ()  # one count for each loop around it, outermost first
    draws: int = 0  # the random state before it
    grads: MaybeTensors = field(default_factory=list)  # of the outputs; None if none arrived


def cuts_history(op: Any) -> bool:
    """As `detach` does, which leaves nothing on an ordinary tape."""
    return bool(getattr(op, "cuts_history", False))


def leaf(tensor: Tensor, wanted: bool = True) -> Tensor:
    """The same storage, as the start of a tape of our own."""
    fresh = tensor.detached()
    if wanted and tensor.dtype.kind == "f":
        fresh.node = Leaf(fresh, fresh.detached(), accumulates=False)  # its buffer is never written
    return fresh


def carry_back(
    heads: Tensors, seeds: MaybeTensors, values: Sequence[Tensor], step: Any = None
) -> list[Tensor | None]:
    """The gradient at each of `values`, without touching any `.grad`."""
    recorded = [tensor for tensor in values if tensor.node is not None]
    seeds = [seed if head.node else None for head, seed in zip(heads, seeds, strict=True)]
    with using(recording=False):
        found = gradients(ancestors(heads), heads, seeds, list(map(place_of, recorded)), step=step)
    by_tensor = dict(zip(recorded, found, strict=True))
    return [by_tensor.get(tensor) for tensor in values]


def seeds_for(outputs: Tensors, projected: bool) -> list[Tensor | None]:
    """Ones, as `backward()` uses. A sum hides errors behind a softmax; random weights do not."""
    generator = np.random.default_rng(0)
    make = generator.standard_normal if projected else np.ones
    return [
        from_numpy(np.array(make(out.shape), out.dtype), out.device)
        if out.dtype.kind == "f"
        else None
        for out in outputs
    ]


def wanted_inputs(model: Model) -> list[bool]:
    """Gradients are taken for the data and for the parameters that learn, but not for labels."""
    nodes = [model.of[symbol.node] for symbol in model.graph.inputs]
    return [
        tensor.dtype.kind == "f"
        and (tensor.on_tape or (node.op == "input" and not _LABEL.match(node.id)))
        for node, tensor in zip(nodes, model.arguments, strict=True)
    ]


def fresh_arguments(model: Model, arguments: Sequence[Tensor] | None = None) -> Tensors:
    """Leaves for one run. What the run might overwrite, such as running statistics, is copied."""
    written = {node.inputs[0] for node in model.graph.nodes if node.op is assign}
    given = zip(model.graph.inputs, arguments or model.arguments, wanted_inputs(model), strict=True)
    return tuple(
        leaf(tensor) if wanted and symbol not in written else copied(tensor)
        for symbol, tensor, wanted in given
    )


@contextmanager
def replaying(model: Model, device: Device, draws: int, recording: bool = True) -> Iterator[None]:
    """The model's mode, and the same random numbers as in every other run."""
    mode = using(recording=recording, training=model.training, device=device)
    with aside(model.twins.modules), mode, model.twins.active():
        rewind(device, draws)
        yield


@contextmanager
def statistics_kept(model: Model) -> Iterator[None]:
    """Put back what a call writes in place. Operators do so only to what does not learn."""
    written = {node.inputs[0] for node in model.graph.nodes if node.op is assign}
    pairs = zip(model.graph.inputs, model.arguments, strict=True)
    exposed = [each for symbol, each in pairs if symbol in written or not each.on_tape]
    kept = [(each, copied(each), each.written[0]) for each in exposed]
    try:
        yield
    finally:
        for tensor, value, when in kept:
            if tensor.written[0] != when:
                overwrite(tensor, value)
                tensor.written[0] = when


class _Body:
    """Stands in for the body of a loop or a branch, so that the run sees inside it."""

    def __init__(self, run: Run, owner: GraphNode, graph: Graph) -> None:
        self._run, self._graph, self._calls = run, graph, 0
        self._repeats = owner.op.name != "_cond"

    def __getattr__(self, name: str) -> Any:
        return getattr(self._graph, name)

    def evaluate(self, inputs: Sequence[Tensor]) -> Tensors:
        run, outer = self._run, self._run.iteration
        if state.trace is not None:  # only its shapes are wanted
            return self._graph.evaluate(inputs)
        run.iteration += (self._calls,) * self._repeats
        self._calls += 1
        if state.recording:  # a first state may be a constant, but its gradient is of interest
            ports = [run.model.of[symbol.node] for symbol in self._graph.inputs]
            pairs = zip(ports, inputs, strict=True)
            inputs = [leaf(x) if port._title == "state" and not x.node else x for port, x in pairs]
        try:
            return run.evaluate(self._graph, inputs)
        finally:
            run.iteration = outer


class Run:
    """One eager pass forward, and with `backward` one back. A failure ends it early."""

    def __init__(
        self,
        model: Model,
        backward: bool = True,
        projected: bool = False,
        seeds: MaybeTensors | None = None,
    ) -> None:
        self.model = model
        self.steps: list[Step] = []
        self.outputs: Tensors = ()
        self.seeds: MaybeTensors = seeds or []
        self.failure: tuple[str, Exception] | None = None  # the node's id, and what it raised
        self.iteration: tuple[int, ...] = ()
        self._current = ""
        with replaying(model, model.device, model.draws, recording=backward):
            self.arguments = fresh_arguments(model)
            graph = model.graph
            if model.error is not None:
                graph = Graph(graph.inputs, graph.nodes[:-1], ())
            try:
                with progress("running") as self._advance:
                    self.outputs = self.evaluate(graph, self.arguments)
                if backward:
                    self._go_back(projected)
            except Exception as error:
                self.failure = self._current, error

    def reported_failure(self) -> Failure | None:
        """`failure`, as a report keeps it."""
        if self.failure is None:
            return None
        name, error = self.failure
        found = failure_at(self.model.nodes[name], error)
        error.__traceback__ = None  # its frames hold the run, and so the network
        return found

    def evaluate(self, graph: Graph, inputs: Sequence[Tensor]) -> Tensors:
        for symbol, value in zip(graph.inputs, inputs, strict=True):
            node = self.model.of[symbol.node]
            if node._node.outputs[0] is symbol:  # a captured parameter has its step already
                self.steps.append(Step(node.id, node._node, (), (value,), self.iteration))
        return graph.evaluate(inputs, self._step)

    def _step(self, node: GraphNode, inputs: Tensors) -> Tensors:
        name, draws = self.model.of[node].id, draws_so_far(self.model.device)
        self._current = name
        if node.op.name == "checkpoint":  # its values and gradients are those of its body
            outputs = self.evaluate(node.attrs["body"], inputs)
        elif cuts_history(node.op):  # on this tape, the gradient is seen to arrive and to stop
            outputs = (stop_gradient(inputs[0]),)
        elif bodies_of(node):
            watched = {key: _Body(self, node, body) for key, body in bodies_of(node).items()}
            outputs = apply_all(node.op, inputs, {**node.attrs, **watched})
        else:
            outputs = reapply(node, inputs)
        self.steps.append(Step(name, node, inputs, outputs, self.iteration, draws))
        self._advance()
        return outputs

    def _go_back(self, projected: bool) -> None:
        self.seeds = self.seeds or seeds_for(self.outputs, projected)
        values = [tensor for step in self.steps for tensor in step.outputs]
        try:
            found = iter(self._carry_back(values))
        except Exception:
            self._current = self._raises_backward()
            raise
        for step in self.steps:
            step.grads = [next(found) for _ in step.outputs]

    def _carry_back(self, values: Sequence[Tensor]) -> MaybeTensors:
        return carry_back(self.outputs, self.seeds, values)

    def _raises_backward(self) -> str:
        for step in reversed(self.steps):
            try:
                carry_back(step.outputs, seeds_for(step.outputs, False), step.inputs)
            except Exception:
                return step.id
        return self._current
