"""Tracing: run Python code on symbolic tensors, and write down the operators that it applies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .device import Device
from .errors import TraceError
from .graph import Graph, NodeRule, Tensors, reapply
from .node import GraphNode
from .origin import current_origin
from .spec import Spec
from .state import state, using
from .tensor import PRIMITIVES, Tensor, check_same_device

if TYPE_CHECKING:
    from .op import Op


class _Input:
    """Stands in for the operator of a node that is only a graph's input."""

    name = "input"


INPUT: Any = _Input()


def placeholder(spec: Spec, device: Device | None = None) -> Tensor:
    """A symbolic tensor that no operator made."""
    return GraphNode(INPUT, (), {}, (spec,), device or state.device, None).outputs[0]


class Trace:
    """While a trace runs, nothing is computed, and each `apply` adds a node.

    An ordinary trace keeps composites whole, and writes as `assign` nodes: it reads like the
    user's code. A *lowering* trace opens composites and turns writes into the graph's updates,
    which leaves a pure function of primitives.
    """

    def __init__(self, lowering: bool = False, device: Device | None = None) -> None:
        self.lowering, self.device = lowering, device or state.device
        self.recording = state.recording
        self.fixes_mode = True  # if not, whoever runs the graph chooses training or predicting
        self.inputs: list[Tensor] = []
        self.nodes: list[GraphNode] = []
        self.captured: dict[Tensor, Tensor] = {}  # tensor from outside: its placeholder
        self.writes: dict[Tensor, Tensor] = {}  # placeholder: its latest value
        self.aliases = Aliases()
        self._own: set[Any] = set()

    def run(self, function: Callable[..., Sequence[Tensor]], specs: Sequence[Spec] = ()) -> Graph:
        """Call `function` on a symbolic tensor for each Spec. Every trace starts here."""
        with using(trace=self, device=self.device):
            return self.finish(function(*map(self.input, specs)))

    def input(self, spec: Spec) -> Tensor:
        """Add an input to the graph."""
        self.inputs.append(self._placeholder(spec))
        return self.inputs[-1]

    def lift(self, tensor: Tensor) -> Tensor:
        """The tensor that stands for `tensor` here. One from outside becomes an extra input."""
        if tensor.node in self._own:
            if tensor in self.aliases.stale:
                raise TraceError("it uses a view of an array after an operator updated that array")
            return tensor
        if tensor not in self.captured:
            if tensor.data is not None:
                check_same_device(self.device, tensor.device)
            self.captured[tensor] = self._placeholder(tensor.spec)
        return self.captured[tensor]

    def read(self, tensor: Tensor) -> Tensor:
        """The present value of `tensor`, which an earlier write may have changed."""
        tensor = self.lift(tensor)
        return self.writes.get(tensor, tensor)

    def add(self, op: Op, inputs: Tensors, attrs: Mapping[str, Any]) -> Tensors:
        if state.watch is not None:  # an operator reads nothing but its arguments
            return state.watch.unwatched(Trace.add, self, op, inputs, attrs)
        inputs = tuple(map(self.lift, inputs))
        outputs = op.on_trace(self, inputs, attrs)
        if self.recording and not state.recording and inputs:  # paused inside the traced code
            stop = PRIMITIVES["stop_gradient"]
            outputs = tuple(self.append(stop, (out,), {}, (out.spec,))[0] for out in outputs)
        if not self.lowering:
            for tensor in op.overwritten(inputs, attrs, state.training):
                self.aliases.overwrite(tensor)
            if op.is_view:
                self.aliases.share(outputs[0], inputs[:1])
        return outputs

    def append(
        self, op: Op, inputs: Tensors, attrs: Mapping[str, Any], specs: Sequence[Spec]
    ) -> Tensors:
        """Add one node whose Specs are settled."""
        if self.writes:
            inputs = tuple(map(self.read, inputs))
        fields = op, inputs, attrs, specs, self.device, current_origin()
        node = GraphNode(*fields, training=state.training if self.fixes_mode else None)
        self.nodes.append(node)
        self._own.add(node)
        return node.outputs

    def finish(self, outputs: Sequence[Tensor]) -> Graph:
        """The graph so far. Its inputs are the declared ones, then those for `captured`."""
        outputs = tuple(map(self.read, outputs))
        inputs = (*self.inputs, *self.captured.values())
        updates = [(i, self.writes[each]) for i, each in enumerate(inputs) if each in self.writes]
        return Graph(inputs, tuple(self.nodes), outputs, tuple(updates))

    def _placeholder(self, spec: Spec) -> Tensor:
        tensor = placeholder(spec, self.device)
        self._own.add(tensor.node)
        return tensor


class Aliases:
    """Which tensors of a trace would share memory in eager code.

    Real tensors share memory if they share their `written`. In a graph a view is a value of its
    own, so it would keep its old numbers when what it shows is overwritten. A trace refuses that.
    """

    def __init__(self) -> None:
        self.overwritten: set[Tensor] = set()
        self.stale: set[Tensor] = set()  # views of what was overwritten afterwards
        self._owners: dict[Tensor, set[Tensor]] = {}  # of each view
        self._views: dict[Tensor, list[Tensor]] = {}  # of each owner

    def owners(self, tensor: Tensor) -> set[Tensor]:
        """Whose memory it may be."""
        return self._owners.get(tensor) or {tensor}

    def is_shared(self, tensor: Tensor) -> bool:
        return tensor in self._owners or tensor in self._views

    def share(self, view: Tensor, sources: Iterable[Tensor]) -> None:
        """`view` may be the memory of any of `sources`."""
        self._owners[view] = {owner for source in sources for owner in self.owners(source)}
        for owner in self._owners[view] - {view}:
            self._views.setdefault(owner, []).append(view)

    def overwrite(self, tensor: Tensor) -> None:
        self.overwritten |= self.owners(tensor)
        self.stale.update(self._views.get(tensor, ()))


def trace_function(
    function: Callable[..., Sequence[Tensor]], specs: Sequence[Spec], lowering: bool = False
) -> tuple[Graph, Tensors]:
    """Trace `function`. Returns its graph, and the outer tensors that are its last inputs."""
    trace = Trace(lowering)
    return trace.run(function, specs), tuple(trace.captured)


def rewrite(graph: Graph, rule: NodeRule = reapply) -> Graph:
    """Build a new graph of primitives by giving each node of the old one to `rule`."""
    return rebuilt(graph, lambda *inputs: graph.evaluate(inputs, rule))


def rebuilt(graph: Graph, results: Callable[..., Sequence[Tensor]]) -> Graph:
    """A graph like `graph`, whose outputs and updates are what `results(*inputs)` computes."""
    trace, count = Trace(lowering=True), len(graph.outputs)
    new = trace.run(results, [tensor.spec for tensor in graph.inputs])
    updates = zip([position for position, _ in graph.updates], new.outputs[count:], strict=True)
    return Graph(tuple(trace.inputs), new.nodes, new.outputs[:count], tuple(updates))
