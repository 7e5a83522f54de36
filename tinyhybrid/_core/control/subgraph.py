"""What the operators that hold subgraphs share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..errors import UnknownShapeError
from ..graph import Graph, Tensors
from ..op import Primitive
from ..ops import astype, reshaped
from ..spec import BOOL, UNKNOWN, Spec
from ..tensor import Tensor
from ..trace import trace_function

Body = Callable[..., Sequence[Tensor]]


class HoldsGraphs(Primitive):
    """Its `function(device, launches, outputs, **attrs)` drives its compiled subgraphs from
    Python, on any device. A back end may have a quicker way."""

    holds_graphs = True


def trace_body(function: Body, specs: Sequence[Spec]) -> tuple[Graph, Tensors]:
    """A closed graph of primitives, and the outer tensors that it uses."""
    graph, captured = trace_function(function, specs, lowering=True)
    if any(UNKNOWN in node.specs for node in graph.nodes):
        raise UnknownShapeError("a shape in this body depends on the data")
    return graph, captured


def truth(x: Tensor) -> Tensor:
    """A condition as one boolean. `reshape` refuses any other size."""
    return astype(reshaped(x, ()), BOOL)
