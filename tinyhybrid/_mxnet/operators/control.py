"""Control flow as MXNet's graphs hold it: each body is a closed graph of MXNet operators."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..._core import control as _control
from ..._core.graph import Graph
from ..._core.op import Attrs, Tensors
from ..._core.ops import reshaped
from ..._core.tensor import Tensor
from .registry import operator


def _numbered(graph: str) -> Callable[[Attrs], Sequence[str]]:
    def names(attrs: Attrs) -> Sequence[str]:
        count = len(attrs[graph].outputs)
        return ["output"] if count == 1 else [f"output{number}" for number in range(count)]

    return names


def slice_shape(shape: tuple[Any, ...], legacy: bool) -> tuple[Any, ...]:
    """What the body of a loop gets of a sequence. A `legacy` vector's element has shape (1,)."""
    return (1,) if legacy and len(shape) <= 1 else shape[1:]


def stacks(sequences: Sequence[Tensor], legacy: bool) -> list[Tensor]:
    """The sequences, shaped so that their slices are what the body gets."""
    return [
        reshaped(x, (x.size, *slice_shape(x.shape, legacy))) if x.ndim == 1 else x
        for x in sequences
    ]


@operator("_foreach", outputs=_numbered("body"))
def foreach(
    *inputs: Tensor, body: Graph, num_data: int, num_states: int, legacy: bool = False
) -> Tensors:
    """The inputs, and those of `body`, are the sequences, the states and the captured values.

    The body gives its per-step outputs, then the next states.
    """
    captured = inputs[num_data + num_states :]
    data = stacks(inputs[:num_data], legacy)
    states = inputs[num_data : num_data + num_states]
    return _control.foreach(lambda *args: body.evaluate(args + captured), data, states)


@operator("_while_loop", outputs=_numbered("body"))
def while_loop(
    *inputs: Tensor, cond: Graph, body: Graph, num_states: int, max_iterations: int
) -> Tensors:
    """The inputs, and those of both graphs, are the states and then the captured values."""
    captured = inputs[num_states:]
    return _control.while_loop(
        lambda *states: cond.evaluate(states + captured)[0],
        lambda *states: body.evaluate(states + captured),
        inputs[:num_states],
        max_iterations,
    )


@operator("_cond", outputs=_numbered("then_graph"))
def cond(pred: Tensor, *captured: Tensor, then_graph: Graph, else_graph: Graph) -> Tensors:
    """Both graphs take all the captured values."""
    return _control.cond(
        pred, lambda: then_graph.evaluate(captured), lambda: else_graph.evaluate(captured)
    )
