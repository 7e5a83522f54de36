"""The graph of a symbol as a compiled function of its variables."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ..._core.errors import ShapeError
from ..._core.graph import Graph, Tensors, reapply
from ..._core.jit import jit_graph
from ..._core.node import GraphNode
from ..._core.spec import UNKNOWN, Spec
from ..._core.state import state, using
from ..._core.tensor import Tensor
from ..symbol_format.nodes import (
    NEEDED_SIZES,
    closed,
    input_names,
    is_variable,
    node_of,
    with_inputs,
)
from .graph import Layout, output_name
from .solver import Solver, open_shape


class Runner:
    """Takes a tensor for each of `variables`, and computes the heads of `layout`."""

    def __init__(self, layout: Layout, variables: Sequence[Tensor]) -> None:
        self.layout, self.variables = layout, list(variables)
        notes = [node_of(each).notes for each in variables]
        self._needs = {
            i: each[NEEDED_SIZES] for i, each in enumerate(notes) if NEEDED_SIZES in each
        }
        self._has_gaps = any(open_shape(node) is not None for node in layout.nodes)
        self._compiled = functools.lru_cache(32)(self._compile)

    def __call__(self, inputs: Sequence[Tensor], report: Any = None) -> Tensors:
        """With `report(name, value, is_output)`, it goes node by node and tells of each value."""
        specs = tuple([tensor.spec for tensor in inputs])
        for position, sizes in self._needs.items():
            _check_sizes(self.variables[position], specs[position], sizes)
        graph, function = self._compiled(specs if self._has_gaps else ())
        if report:
            return graph.evaluate(inputs, _reporting(report))
        if state.trace is not None and not state.trace.lowering:
            return graph.evaluate(inputs, _keeping_names)
        return function(inputs)

    def _compile(self, specs: Sequence[Spec]) -> tuple[Graph, Callable[..., Tensors]]:
        graph = self._graph_for(specs)
        return graph, jit_graph(graph)

    def output_specs(self, inputs: Sequence[Tensor]) -> list[Spec]:
        """Raises if the inputs do not fit together."""
        return list(map(self._solve([tensor.spec for tensor in inputs]).spec, self.layout.heads))

    def _solve(self, inputs: Sequence[Spec]) -> Solver:
        pairs = zip(self.variables, inputs, strict=True)
        specs = {variable: spec for variable, spec in pairs if spec is not UNKNOWN}
        shapes, dtypes = ({v: spec[i] for v, spec in specs.items()} for i in (0, 1))
        return Solver(self.layout.nodes, shapes, dtypes).solve()  # type: ignore[arg-type]

    def _graph_for(self, inputs: Sequence[Spec]) -> Graph:
        """Fill in what nodes such as `zeros((2, 0, 200))` leave open. A 0 that stays is empty."""
        if not self._has_gaps or UNKNOWN in inputs:
            return self.layout.graph(self.variables)
        solver, values = self._solve(inputs), dict[Tensor, Tensor]()
        for node in self.layout.nodes:
            if is_variable(node):
                continue
            attrs = node.attrs
            if open_shape(node) is not None and node.op.name == "_arange":
                attrs = _range_of_length(node, *solver.shapes[node.outputs[0]] or [None])
            elif open_shape(node) is not None:
                found = zip(solver.shapes[node.outputs[0]] or (), attrs["shape"], strict=True)
                attrs = {**attrs, "shape": tuple(old if new is None else new for new, old in found)}
                if min(attrs["shape"]) < 0:
                    with using(origin=node.origin):
                        raise ShapeError(
                            f"nothing decides the shape {attrs['shape']} of {node.name}"
                        )
            copy = with_inputs(node, [values.get(each, each) for each in node.inputs], attrs)
            values.update(zip(node.outputs, copy.outputs, strict=True))
        return closed(self.variables, [values.get(head, head) for head in self.layout.heads])


def _check_sizes(variable: Tensor, spec: Spec, needed: str) -> None:
    """`needed` is such as "(2, any)"."""
    sizes = [size.strip() for size in needed.strip("(),").split(",")]
    pairs = zip(sizes, spec.shape, strict=False)
    if spec.known and (len(sizes) != spec.ndim or any(a not in ("any", str(b)) for a, b in pairs)):
        raise ShapeError(
            f"this graph needs {node_of(variable).name!r} of shape {needed}, not {spec.shape}",
            hint="The exported code read those sizes in Python, so they are part of the graph.\n"
            "Export it after a call of this size, or use forms such as mean() and reshape(-1).",
        )


def _range_of_length(node: GraphNode, length: int | None) -> Any:
    attrs = {**node.op.defaults, **node.attrs}
    if length is None:
        return attrs
    steps = length // max(1, attrs["repeat"]) - 0.5  # half a step short, for fear of rounding
    return {**attrs, "stop": attrs["start"] + steps * attrs["step"]}


def _keeping_names(node: GraphNode, inputs: Tensors) -> Tensors:
    outputs = reapply(node, inputs)
    copy = outputs[0].node
    if isinstance(copy, GraphNode):
        copy.name = node.name
        if copy.specs[0] is UNKNOWN:
            copy.notes.update(node.notes)
    return outputs


def _reporting(report: Callable[[str, Tensor, bool], None]) -> Any:
    def rule(node: GraphNode, inputs: Tensors) -> Tensors:
        for name, value in zip(input_names(node), inputs, strict=False):
            report(f"{node.name}_{name}", value, False)
        outputs = reapply(node, inputs)
        for symbol, value in zip(node.outputs, outputs, strict=True):
            report(output_name(symbol), value, True)
        return outputs

    return rule
