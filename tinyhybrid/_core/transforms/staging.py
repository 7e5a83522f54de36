"""From a user's function of nested arrays to a graph of primitives, and back."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ..assign import assign
from ..compiler.pipeline import compiling, lower
from ..errors import ArgumentError
from ..graph import Graph, Tensors
from ..jit import Jit, traced_once, unwatched
from ..ops import copy
from ..spec import Spec
from ..state import state, using
from ..tensor import Tensor, Wrapper
from ..trace import trace_function
from ..tree import flatten, unflatten

Function = Callable[..., Any]
#: So that `vmap(f)(x)` in a loop compiles once. By the innermost function, then by transform.
_jits: weakref.WeakKeyDictionary[Any, dict[Any, Jit]] = weakref.WeakKeyDictionary()


class Nest:
    """Arrays in any nest of lists, tuples and dicts, as a flat list of tensors."""

    def __init__(self, tree: Any) -> None:
        arrays, self.structure = flatten(tree, Wrapper)
        self.kinds = [type(array) for array in arrays]
        self.tensors: list[Tensor] = [array._tensor for array in arrays]

    def like(self, tensors: Sequence[Tensor]) -> Any:
        pairs = zip(self.kinds, tensors, strict=True)
        return unflatten(self.structure, [kind._wrap(tensor) for kind, tensor in pairs])


class Flat:
    """`function(*given)` as a function of tensors. After a call, `returned` knows the nesting."""

    def __init__(self, function: Function, given: Nest) -> None:
        self.function, self.given = function, given

    def __call__(self, *tensors: Tensor) -> list[Tensor]:
        result = self.function(*self.given.like(tensors))
        self.returned = Nest(result)
        if not self.returned.tensors:
            hint = "Return an array, or lists, tuples and dicts of arrays."
            raise ArgumentError(f"the function returned a {type(result).__name__}", hint)
        return self.returned.tensors


def lowered(flat: Flat, specs: Sequence[Spec], transform: str) -> tuple[Graph, Tensors]:
    """Its graph of primitives, and the outer tensors that are that graph's last inputs."""
    with traced_once(flat.function, f"the function given to {transform}"):
        graph, captured = trace_function(flat, specs)
    graph, more = unwatched(_lower, graph)
    return graph, captured + more


def _lower(graph: Graph) -> tuple[Graph, Tensors]:
    with compiling(state.device), using(observers=()):
        return lower(graph, [tensor.spec for tensor in graph.inputs])


def inline(graph: Graph, inputs: Sequence[Tensor], evaluate: Function | None = None) -> Tensors:
    """Add a lowered graph to the present trace. A gradient may read what it updates, as it was."""
    updated = [position for position, _ in graph.updates]
    before = [copy(x) if position in updated else x for position, x in enumerate(inputs)]
    results = unwatched(evaluate or graph.evaluate, before)
    for position, value in zip(updated, results[len(graph.outputs) :], strict=True):
        assign(inputs[position], value)
    return results[: len(graph.outputs)]


def jitted(body: Function, function: Function, *settings: Any) -> Function:
    """`body(function, *settings, args, kwargs)`, traced and compiled wherever it can be."""
    innermost = function
    while getattr(innermost, "_transforms", None) is not None:
        innermost = innermost._transforms  # type: ignore[attr-defined]
    jit = Jit(body, patience=0)
    with contextlib.suppress(TypeError):  # not everything can be a weak key
        jit = _jits.setdefault(innermost, {}).setdefault(body, jit)

    def transformed(*args: Any, **kwargs: Any) -> Any:
        return jit.call((function, *settings, args, kwargs), {})

    return named(transformed, body.__name__.strip("_"), function)


def named(transformed: Any, transform: str, function: Function) -> Function:
    """Let it go by a name such as `vmap(grad(loss))`."""
    if not callable(function):
        raise ArgumentError(f"{transform} needs a function or a block, not {function!r:.80}")
    name = getattr(function, "__name__", type(function).__name__)
    transformed.__name__ = transformed.__qualname__ = f"{transform}({name})"
    transformed._transforms = function
    return transformed
