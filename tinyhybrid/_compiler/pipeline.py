"""The compiler's steps, in order."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from .._core.errors import ArgumentError
from .._core.graph import Graph, Tensors, reapply
from .._core.node import GraphNode
from .._core.spec import Spec
from .._core.state import state
from .._core.tensor import Tensor
from .._core.trace import trace_function
from .._ops import copy
from .passes.cse import merge_duplicates
from .passes.dce import drop_dead_code
from .passes.fold import fold_constants
from .passes.fuse import fuse_elementwise


class Pass(NamedTuple):
    name: str
    function: Callable[[Graph], Graph]


#: Run on the forward graph, and again on the backward graph. Gradients must survive them.
SIMPLIFY = [
    Pass("fold", fold_constants),
    Pass("cse", merge_duplicates),
    Pass("dce", drop_dead_code),
]
#: Run last, on graphs that will not be differentiated again.
FINISH = [Pass("fuse", fuse_elementwise)]

_switched_off = set(filter(None, os.environ.get("TINYHYBRID_PASSES_OFF", "").split(",")))


def lower(graph: Graph, specs: Sequence[Spec]) -> tuple[Graph, Tensors]:
    """Open every composite, leaving a pure function of primitives.

    Also returns the tensors that the composites reached for, such as the random counter.
    They are the new graph's last inputs.
    """
    # A composite with nothing to do returns its input, but must not see later writes to that.
    passed_on: set[Tensor] = set()
    to_copy: set[Tensor] = set()

    def rule(node: GraphNode, inputs: Tensors) -> Sequence[Tensor]:
        outputs, old = reapply(node, inputs), dict(zip(inputs, node.inputs, strict=True))
        passed_on.update(out for out in outputs if out in old)
        return [copy(out) if old.get(out) in to_copy else out for out in outputs]

    def open_all() -> tuple[Graph, Tensors]:
        return trace_function(lambda *inputs: graph.evaluate(inputs, rule), specs, lowering=True)

    lowered, captured = open_all()
    if to_copy := {graph.inputs[i] for i, _ in lowered.updates if lowered.inputs[i] in passed_on}:
        lowered, captured = open_all()
    _report("lower", graph, lowered)
    return lowered, captured


def simplify(graph: Graph) -> Graph:
    return _run(SIMPLIFY, graph)


def finish(graph: Graph) -> Graph:
    return _run(FINISH, graph)


@contextmanager
def passes_off(*names: str) -> Iterator[None]:
    """Compile without the named passes, or with "all" without any, inside a `with` block."""
    known = [each.name for each in SIMPLIFY + FINISH]
    if unknown := set(names) - {"all", *known}:
        raise ArgumentError(f"there is no pass {unknown.pop()!r}; there are {', '.join(known)}")
    added = set(names) - _switched_off
    _switched_off.update(added)
    try:
        yield
    finally:
        _switched_off.difference_update(added)


def _run(passes: Sequence[Pass], graph: Graph) -> Graph:
    for name, function in passes:
        if _switched_off.isdisjoint((name, "all")):
            before, graph = graph, function(graph)
            _report(name, before, graph)
    return graph


def _report(name: str, before: Graph, after: Graph) -> None:
    for observer in state.observers:
        observer.compiler_pass(name, before, after)
