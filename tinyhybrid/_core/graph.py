"""A graph: inputs, nodes in running order, and outputs. Graphs are never changed, only rebuilt."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .apply import apply_all
from .node import GraphNode, ancestors
from .state import state, using
from .tensor import Tensor

Tensors = tuple[Tensor, ...]
#: Given a node and the new values of its inputs, produce the new values of its outputs.
NodeRule = Callable[[GraphNode, Tensors], Sequence[Tensor]]


def reapply(node: GraphNode, inputs: Tensors) -> Tensors:
    """Do what `node` did, to other inputs."""
    return apply_all(node.op, inputs, node.attrs)


@dataclass(frozen=True, eq=False)
class Graph:
    """A closed function of symbolic tensors."""

    inputs: Tensors
    nodes: tuple[GraphNode, ...]
    outputs: Tensors
    #: (position of an input, the value to store in it once everything else has run)
    updates: tuple[tuple[int, Tensor], ...] = ()

    @classmethod
    def between(cls, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Graph:
        """The nodes that lead from `inputs` to `outputs`."""
        return cls(tuple(inputs), tuple(ancestors(outputs, stop_at=inputs)), tuple(outputs))

    @property
    def results(self) -> Tensors:
        """The outputs, then the values of the updates."""
        return self.outputs + tuple(value for _, value in self.updates)

    def count_uses(self) -> Counter[Tensor]:
        """How often each value is read by a node, or is a result."""
        return Counter([tensor for node in self.nodes for tensor in node.inputs] + [*self.results])

    def evaluate(self, inputs: Sequence[Tensor], rule: NodeRule = reapply) -> Tensors:
        """Go through the nodes one by one and return `results`.

        Real inputs give numbers. In a trace, this copies the graph into that trace.
        """
        values = dict(zip(self.inputs, inputs, strict=True))
        last_reader = {tensor: node for node in self.nodes for tensor in node.inputs}
        for tensor in self.results:
            last_reader.pop(tensor, None)
        training = state.training
        with using(origin=state.origin, training=training):
            for node in self.nodes:
                state.origin = node.origin
                state.training = training if node.training is None else node.training
                outputs = rule(node, tuple([values[tensor] for tensor in node.inputs]))
                for symbol, value in zip(node.outputs, outputs, strict=True):
                    values.setdefault(symbol, value)
                for tensor in node.inputs:
                    if last_reader.get(tensor) is node:
                        values.pop(tensor, None)
        return tuple(values[tensor] for tensor in self.results)

    def __str__(self) -> str:
        names = {tensor: f"%{number}" for number, tensor in enumerate(self.inputs)}

        def listed(tensors: Sequence[Tensor]) -> str:
            return ", ".join(names.setdefault(tensor, f"%{len(names)}") for tensor in tensors)

        lines = [f"graph({', '.join(f'{names[t]}: {t.spec}' for t in self.inputs)}):"]
        for node in self.nodes:
            settings = [f"{key}={_brief(value)}" for key, value in node.attrs.items()]
            call = f"{node.op.name}({', '.join(filter(None, [listed(node.inputs), *settings]))})"
            lines.append(f"{listed(node.outputs)} = {call}  # {', '.join(map(str, node.specs))}")
        lines += [f"%{position} <- {names[value]}" for position, value in self.updates]
        return "\n  ".join([*lines, f"return {listed(self.outputs)}"])


def _brief(value: Any) -> str:
    if isinstance(value, Graph):
        return "{" + " ".join(node.op.name for node in value.nodes) + "}"
    return str(value)
