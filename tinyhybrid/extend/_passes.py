"""Compiler passes of your own, and switching passes off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._core.compiler import pipeline
from .._core.errors import ArgumentError, ShapeError
from .._core.graph import Graph, Tensors, reapply
from .._core.jit import forget_traces
from .._core.op import as_tuple
from .._core.state import state
from .._core.tensor import Tensor
from .._core.trace import rebuilt, rewrite
from .._mxnet.frontend.handle import Handle
from ..numpy import ndarray
from ._changes import ADDED, Function, add, drop, name_of
from ._listings import checked, evaluate, listing_of

_REPLACEABLE = {each.name: each for each in pipeline.SIMPLIFY}
_STAND_INS: dict[str, str] = {}  # for a built-in pass, the name of the one in its place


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
    name, hint = _name_and_hint(rule)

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

    _add_pass(rule, lambda graph: rewrite(graph, visit))
    return rule


def graph_pass(function: Function | None = None, *, replaces: str | None = None) -> Any:
    """Add a pass that sees a whole graph: `function(listing)` returns a new `Listing`.

    It runs where a `compiler_pass` would, or else in place of the pass that it `replaces`,
    such as "dce" or "cse".
    """
    if replaces is not None and replaces not in list(_REPLACEABLE):
        known = ", ".join(_REPLACEABLE)
        raise ArgumentError(f"replaces must be one of {known}, not {replaces!r}")
    if function is None:
        return partial(graph_pass, replaces=replaces)
    name, hint = _name_and_hint(function)
    whose = f"the result of the pass {name}"

    def run(graph: Graph) -> Graph:
        if any(node.op.opaque for node in graph.nodes):  # a listing does not say what has effects
            return graph
        given, nodes = listing_of(graph)
        inputs = tuple(given.inputs)
        new = checked(function(given), whose, hint)
        if new.inputs != inputs:
            raise ArgumentError(f"the pass {name} changed the inputs of the graph", hint)

        def results(*symbols: Tensor) -> list[Tensor]:
            found = evaluate(new, symbols, nodes, whose, hint)
            before, after = ([str(x.spec) for x in each] for each in (graph.results, found))
            if before != after:
                raise ShapeError(f"the pass {name} changed the outputs {before} to {after}", hint)
            return found

        return rebuilt(graph, results)

    _add_pass(function, run, replaces)
    return function


def _name_and_hint(function: Any) -> tuple[str, str]:
    name = name_of(function)
    if name in (*passes(), *_REPLACEABLE, "lower", "all") and (name, "pass") not in ADDED:
        raise ArgumentError(f"{name} is the name of a built-in pass", f"Call yours my_{name}.")
    return name, f"Mend the pass, or take it out with extend.remove({name!r})."


def _add_pass(function: Function, run: Function, replaces: str | None = None) -> None:
    run.__doc__ = function.__doc__ or "A pass of your own."
    step, steps = pipeline.Pass(function.__name__, run), pipeline.SIMPLIFY
    if replaces is None:
        add(step.name, "pass", lambda: steps.insert(-1, step), lambda: steps.remove(step))
        return

    def install() -> None:
        steps[steps.index(_REPLACEABLE[replaces])], _STAND_INS[replaces] = step, step.name

    def uninstall() -> None:
        steps[steps.index(step)] = _REPLACEABLE[replaces]
        del _STAND_INS[replaces]

    if replaces in _STAND_INS:
        drop(_STAND_INS[replaces], "pass")
    add(step.name, "pass", install, uninstall)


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
