"""Compiler passes of your own, and switching passes off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._core.compiler import pipeline
from .._core.errors import ArgumentError, ShapeError
from .._core.graph import Graph, Tensors, reapply
from .._core.jit import forget_traces
from .._core.op import as_tuple
from .._core.state import state
from .._core.tensor import Tensor
from .._core.trace import rewrite
from .._mxnet.frontend.handle import Handle
from ..numpy import ndarray
from ._changes import ADDED, Function, add, name_of


@dataclass(frozen=True, eq=False)
class Node:
    """What a compiler pass sees of one operation: its `op`, `inputs` and `attrs`."""

    op: str  # a primitive's name, or "input" for an input of the graph
    inputs: tuple[ndarray, ...]  # symbolic: they have shapes and dtypes, but no values
    attrs: dict[str, Any]

    def producer(self, position: int) -> Node:
        """The node that made `inputs[position]`. A plain number is made by "full"."""
        node: Any = self.inputs[position]._tensor.node
        return _shown(node, node.inputs)


def compiler_pass(rule: Function) -> Function:
    """Add a pass. `rule(node)` returns an array to use in place of the node's result, or None.

    Passes of yours run in the order of their definition, just before dead code is dropped.
    """
    name = name_of(rule)
    if name in (*passes(), "lower", "all") and (name, "pass") not in ADDED:
        raise ArgumentError(f"{name} is the name of a built-in pass", f"Call yours my_{name}.")
    hint = f"Mend the pass, or take it out with extend.remove({name!r})."

    def visit(node: Any, inputs: Tensors) -> Sequence[Tensor]:
        result = rule(_shown(node, inputs))
        if result is None:
            return reapply(node, inputs)
        given, trace = as_tuple(result), state.trace
        if not all(isinstance(each, Handle) for each in given):
            raise ArgumentError(f"the pass {name} must return an array or None: {result!r}", hint)
        tensors = [each._tensor for each in given]
        if (trace and trace.captured) or any(tensor.data is not None for tensor in tensors):
            raise ArgumentError(f"the pass {name} used an array from outside the graph", hint)
        if [tensor.spec for tensor in tensors] != list(node.specs):
            old, new = (", ".join(map(str, x)) for x in (node.specs, [t.spec for t in tensors]))
            raise ShapeError(f"the pass {name} replaced {node.op.name} of {old} by {new}", hint)
        return tensors

    def run(graph: Graph) -> Graph:
        return rewrite(graph, visit)

    run.__doc__ = rule.__doc__ or "A pass of your own."
    step, steps = pipeline.Pass(name, run), pipeline.SIMPLIFY
    add(name, "pass", lambda: steps.insert(-1, step), lambda: steps.remove(step))
    return rule


def passes() -> list[str]:
    """The names of the compiler's passes, in running order."""
    return [each.name for each in pipeline.SIMPLIFY + pipeline.FINISH]


@contextmanager
def passes_off(*names: str) -> Iterator[None]:
    """Compile without the named passes, or with "all" without any, inside a `with` block."""
    with pipeline.passes_off(*names):
        forget_traces()
        try:
            yield
        finally:
            forget_traces()


def _shown(node: Any, inputs: Tensors) -> Node:
    return Node(node.op.name, tuple(map(ndarray._wrap, inputs)), dict(node.attrs))
