"""A graph is cut at a node that has a data-dependent shape, or that is written in Python.

The part before is compiled, that node runs eagerly, and the rest is a function of whatever came
out. Each goes on the tape by itself, so the gradient needs nothing new.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..compiler.call import Executable, interpret, run_node
from ..device import Device
from ..errors import BoundsError
from ..graph import Graph, Tensors
from ..state import using


class Stages:
    def __init__(self, graph: Graph, device: Device, cut: int, jit: Callable[[Graph], Any]) -> None:
        before, self.node, after = graph.nodes[:cut], graph.nodes[cut], graph.nodes[cut + 1 :]
        read_later = [t for node in graph.nodes[cut:] for t in node.inputs] + list(graph.outputs)
        made_before = set(before)
        crossing = tuple(dict.fromkeys(t for t in read_later if t.node in made_before))
        self.symbols = graph.inputs + crossing
        self.before = Executable(Graph(graph.inputs, before, crossing), device)
        self.rest = Graph(self.symbols + self.node.outputs, after, graph.outputs)
        self._run_rest = jit(self.rest)

    def run(self, inputs: Tensors, recording: bool) -> Tensors:
        return self._run_rest(self.advance(inputs, recording))

    def advance(self, inputs: Tensors, recording: bool) -> Tensors:
        """Returns the inputs of `rest`."""
        try:
            crossing = self.before.run(inputs, recording)
        except BoundsError:  # a kernel only knows that some index was bad; eager code says which
            crossing = interpret(self.before.source, inputs)
        values = dict(zip(self.symbols, inputs + crossing, strict=True))
        with using(origin=self.node.origin, training=bool(self.node.training)):
            results = run_node(self.node, tuple(values[tensor] for tensor in self.node.inputs))
        return (*values.values(), *results)
