"""Running any graph on any inputs: compile once per set of Specs, in stages where sizes vary."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._core.apply import check_same_device
from .._core.device import Device
from .._core.graph import Graph, Tensors
from .._core.node import GraphNode
from .._core.spec import UNKNOWN, Spec
from .._core.state import state, using
from .._core.tensor import Tensor
from .._core.trace import trace_function
from .call import Executable, compiling, interpret, run_node

_MOST_VERSIONS = 32


def remember(cache: dict[Any, Any], key: Any, value: Any) -> None:
    """Add to a cache of compiled versions, dropping the oldest when it is full."""
    if key not in cache and len(cache) >= _MOST_VERSIONS:
        del cache[next(iter(cache))]
    cache[key] = value


def compile_graph(graph: Graph, device: Device) -> Callable[[Tensors], Tensors]:
    """Compile a graph that was traced with known input Specs, in the present training mode."""
    version = _compile(graph, device)
    return partial(_run_stages, version) if isinstance(version, _Stage) else version


class Function:
    """A graph as a function of tensors, whatever Specs it was built with."""

    def __init__(self, graph: Graph, patient: bool = False) -> None:
        self.graph = graph
        self._patient = patient  # interpret until the same Specs come a second time
        self._versions: dict[Any, Any] = {}
        self._lock = threading.RLock()

    def __call__(self, inputs: Sequence[Tensor]) -> Tensors:
        if state.trace is not None or any(tensor.data is None for tensor in inputs):
            return self.graph.evaluate(inputs)  # becomes part of the larger graph
        return _run_stages(self.version_for(tuple(inputs)), tuple(inputs))

    def version_for(self, inputs: Tensors) -> Any:
        device = inputs[0].device if inputs else state.device
        for tensor in inputs:
            check_same_device(device, tensor.device)
        specs = tuple([tensor.spec for tensor in inputs])
        key = specs, device, state.training
        with self._lock:
            if self._patient and key not in self._versions:
                remember(self._versions, key, None)
                return partial(interpret, self.graph)
            if self._versions.get(key) is None:
                remember(self._versions, key, _compile(retrace(self.graph, specs, device), device))
            return self._versions[key]


def retrace(graph: Graph, specs: Sequence[Spec], device: Device) -> Graph:
    """The same graph, with the Specs that follow from these inputs."""
    with compiling(device):
        return trace_function(lambda *inputs: graph.evaluate(inputs), specs)[0]


def _compile(graph: Graph, device: Device) -> Any:
    if any(tensor.spec.stype != "default" for tensor in graph.inputs):
        return partial(interpret, graph)  # the size of sparse storage is in its data
    cut = next((i for i, node in enumerate(graph.nodes) if _interrupts(node)), None)
    return Executable(graph, device) if cut is None else _Stage(graph, device, cut)


def _interrupts(node: GraphNode) -> bool:
    return UNKNOWN in node.specs or node.op.runs_eagerly(node.attrs)


class _Stage:
    """A graph cut at its first node that has a data-dependent shape, or is written in Python.

    The part before is compiled, that node runs eagerly, and the rest is a function of whatever
    came out. Each goes on the tape by itself, so the gradient needs nothing new.
    """

    def __init__(self, graph: Graph, device: Device, cut: int) -> None:
        before, self.node, after = graph.nodes[:cut], graph.nodes[cut], graph.nodes[cut + 1 :]
        read_later = [t for node in graph.nodes[cut:] for t in node.inputs] + list(graph.outputs)
        made_before = set(before)
        crossing = tuple(dict.fromkeys(t for t in read_later if t.node in made_before))
        self.symbols = graph.inputs + crossing
        self.before = Executable(Graph(graph.inputs, before, crossing), device)
        rest = Graph(self.symbols + self.node.outputs, after, graph.outputs)
        self.rest = Function(rest, patient=True)

    def advance(self, inputs: Tensors) -> Tensors:
        """Returns the inputs of `rest`."""
        values = dict(zip(self.symbols, inputs + self.before(inputs), strict=True))
        with using(origin=self.node.origin, training=bool(self.node.training)):
            results = run_node(self.node, tuple(values[tensor] for tensor in self.node.inputs))
        return (*values.values(), *results)


def _run_stages(version: Any, inputs: Tensors) -> Tensors:
    while isinstance(version, _Stage):
        inputs = version.advance(inputs)
        version = version.rest.version_for(inputs)
    return version(inputs)
