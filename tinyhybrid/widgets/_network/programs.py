"""A model compiled as `hybridize()` would, for the views of its passes, memory and time."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..._core.compiler.call import Executable, RecordedCall
from ..._core.compiler.pipeline import compiling
from ..._core.graph import Graph, reapply
from ..._core.jit.cache import compile_graph
from ..._core.observe import Observer, observing
from ..._core.origin import Origin
from ..._core.tensor import Tensor
from ..._core.trace import trace_function
from ..._files.progress import progress
from .model import Model
from .nodes import Node, title_of


def compiled(graph: Graph, inputs: Sequence[Tensor], model: Model) -> Any:
    """An `Executable`, or the first stage of a graph that has to be cut."""
    return compile_graph(retrace(graph, [each.spec for each in inputs], model.device), model.device)


def retrace(graph: Graph, specs: Sequence[Any], device: Any, rule: Any = reapply) -> Graph:
    """The same graph, with the Specs that follow from these inputs."""
    with compiling(device):
        return trace_function(lambda *inputs: graph.evaluate(inputs, rule), specs)[0]


def learning(model: Model) -> list[bool]:
    """Which inputs get a gradient: the parameters, or the data if there are none."""
    kinds = [model.of[symbol.node].op for symbol in model.graph.inputs]
    pairs = list(zip(kinds, model.arguments, strict=True))
    wanted = [kind == "parameter" and (t is None or t.on_tape) for kind, t in pairs]
    floats = [symbol.dtype.kind == "f" for symbol in model.graph.inputs]
    data = [kind == "input" and real for kind, real in zip(kinds, floats, strict=True)]
    return wanted if any(wanted) else data


def recorded(executable: Executable, wanted: Sequence[bool]) -> RecordedCall | None:
    """The two halves of a call while recording, or None if no gradient would flow."""
    flags = list(wanted)
    if not any(flags) or not any(flowing(executable)):
        return None
    flags += [False] * len(executable.captured)
    return RecordedCall(executable, tuple(flags))


def flowing(executable: Executable) -> tuple[bool, ...]:
    return tuple(spec.dtype.kind == "f" for spec in executable.specs)


def by_origin(model: Model) -> dict[Origin | None, Node]:
    """All that the compiler derives from a node keeps that node's origin."""
    return {node._node.origin: node for node in model.nodes.ops() if node._node}


def is_view(node: Any) -> bool:
    """Does it only give its input another shape, with no kernel and no memory of its own?"""
    return node.view_offset is not None


@contextmanager
def compiler_progress() -> Iterator[None]:
    """Count the compiler's passes on a progress bar."""
    with progress("compiling") as advance, observing(_PassCounter(advance)):
        yield


class _PassCounter(Observer):
    def __init__(self, advance: Callable[[], None]) -> None:
        self._advance = advance

    def compiler_pass(self, name: str, before: Graph, after: Graph) -> None:
        self._advance()


def stays_eager(model: Model) -> str:
    """A sentence on why `hybridize()` cannot compile the model, if it cannot."""
    if model.why_eager is None:
        return ""
    reason = model.why_eager.message.rstrip(".")
    if reason.partition(" ")[0].isalpha():  # and not the name of a function
        reason = reason[0].upper() + reason[1:]
    return f"{reason}, so hybridize() leaves it eager."


def obstacle(model: Model, call: str) -> str:
    """Why the model cannot be compiled and run, if it cannot."""
    if model.error is not None:
        where = title_of(model.nodes[model.error.node])
        return f"{model.name} fails at {where}: {model.error.message}"
    if not model.graph.inputs or not all(each.spec.known for each in model.graph.inputs):
        return f"No input seen yet: {call}(net, x)."
    return ""
