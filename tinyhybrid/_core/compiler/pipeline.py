"""The compiler's steps, in order."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ..control.loop import loop
from ..device import Device, Launch
from ..errors import ArgumentError
from ..graph import Graph, Tensors, reapply
from ..node import GraphNode
from ..op import Attrs, Op
from ..ops import copy, softmax
from ..spec import Spec
from ..state import state, using
from ..tensor import Tensor
from ..trace import trace_function
from .passes.attention import fuse_attention
from .passes.epilogue import fuse_epilogues
from .passes.fuse import fuse_elementwise
from .passes.pack import pack_loop_weights
from .passes.simplify import drop_dead_code, fold_constants, merge_duplicates
from .passes.trim import trim_loops
from .schedule import schedule


class Pass(NamedTuple):
    name: str
    function: Callable[[Graph], Graph]
    needs: Op | None = None  # it has nothing to do in a graph without this operator


#: Run on the forward graph, and again on the backward graph. Gradients must survive them.
SIMPLIFY = [
    Pass("fold", fold_constants),
    Pass("cse", merge_duplicates),
    Pass("attention", fuse_attention, needs=softmax),
    Pass("dce", drop_dead_code),
]
#: Run last, on graphs that will not be differentiated again.
FINISH = [
    Pass("trim", trim_loops, needs=loop),
    Pass("pack", pack_loop_weights, needs=loop),
    Pass("epilogue", fuse_epilogues),
    Pass("fuse", fuse_elementwise),
]

_switched_off = set(filter(None, os.environ.get("TINYHYBRID_PASSES_OFF", "").split(",")))


@contextmanager
def compiling(device: Device) -> Iterator[None]:
    """The compiler's own operators belong to no tape and no trace of the user's.

    Python's garbage collector is paused: so many new objects would set off searches of the whole
    heap, and graphs have no cycles.
    """
    was_collecting = gc.isenabled()
    try:
        gc.disable()
        with using(device=device, recording=False, trace=None, watch=None):
            yield
    finally:
        if was_collecting:
            gc.enable()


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


def load(graph: Graph, device: Device, in_place: bool = False) -> Launch:
    """Take a simplified graph of primitives the rest of the way, to one launch."""
    with compiling(device):
        return device.backend.load(schedule(finish(graph), device, in_place))


def load_bodies(attrs: Attrs, device: Device) -> list[Launch]:
    """A launch for each graph that a loop or a branch holds, in the order of their names."""
    bodies = [value for _, value in sorted(attrs.items()) if isinstance(value, Graph)]
    with compiling(device), using(observers=()):
        return [load(simplify(body), device) for body in bodies]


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
    for name, function, needs in passes:
        if _switched_off.isdisjoint((name, "all")):
            before = graph
            if needs is None or any(node.op is needs for node in graph.nodes):
                graph = function(graph)
            _report(name, before, graph)
    return graph


def _report(name: str, before: Graph, after: Graph) -> None:
    for observer in state.observers:
        observer.compiler_pass(name, before, after)
