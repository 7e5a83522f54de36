"""What the operators that hold subgraphs share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._compiler.call import compiling, load
from .._compiler.pipeline import simplify
from .._core.device import Device, Launch
from .._core.errors import UnknownShapeError
from .._core.graph import Graph, Tensors
from .._core.op import Attrs, Primitive
from .._core.spec import BOOL, UNKNOWN, Spec
from .._core.state import using
from .._core.tensor import Tensor
from .._core.trace import trace_function
from .._kernels import machine
from .._kernels.program import is_native
from .._kernels.registry import Call, native_launch
from .._ops import astype, reshaped

Body = Callable[..., Sequence[Tensor]]


class HoldsGraphs(Primitive):
    """Its `function(device, launches, outputs, **attrs)` drives its compiled subgraphs from
    Python, on any device. Where they are all native, `native_call` does so without Python."""

    native_call: Callable[..., Call]

    def bind(
        self, device: Device, inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
    ) -> Launch:
        launches = self.load(device, attrs)
        native = self.bind_natively(launches, inputs, attrs, outputs)
        return native or self.function(device, launches, outputs, **attrs)

    def load(self, device: Device, attrs: Attrs) -> list[Launch]:
        graphs = [value for _, value in sorted(attrs.items()) if isinstance(value, Graph)]
        with compiling(device), using(observers=()):
            return [load(simplify(graph), device) for graph in graphs]

    def bind_natively(
        self, launches: Sequence[Any], inputs: Sequence[Spec], attrs: Attrs, outputs: Sequence[Spec]
    ) -> Launch | None:
        fits = machine.native and len(inputs) + len(outputs) < machine.native.MOST_OPERANDS
        if not (fits and all(map(is_native, launches))):
            return None
        launch = native_launch(self.native_call(launches, **attrs), inputs, outputs)
        launch.explain = launches[0].explain
        return launch


def trace_body(function: Body, specs: Sequence[Spec]) -> tuple[Graph, Tensors]:
    """A closed graph of primitives, and the outer tensors that it uses."""
    graph, captured = trace_function(function, specs, lowering=True)
    if any(UNKNOWN in node.specs for node in graph.nodes):
        raise UnknownShapeError("a shape in this body depends on the data")
    return graph, captured


def truth(x: Tensor) -> Tensor:
    """A condition as one boolean. `reshape` refuses any other size."""
    return astype(reshaped(x, ()), BOOL)
