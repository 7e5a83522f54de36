"""What each compiler pass does to a model's graph, and what its backward pass is made of."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any

from ..._core.autodiff.reverse import backward_graph
from ..._core.compiler import pipeline
from ..._core.compiler.pipeline import compiling
from ..._core.errors import Error
from ..._core.graph import Graph
from ..._core.jit.cache import interrupts
from ..._core.observe import Observer, observing
from ..._core.ops import FUSIONS
from ..._core.state import using
from ..._files.progress import tracked
from .._drawing.text import op_title
from .._network.look import aside
from .._network.model import Model
from .._network.nodes import Lister, Node, Nodes
from .._network.programs import by_origin, compiler_progress, is_view, retrace, stays_eager
from .._network.run import wanted_inputs


@dataclass(eq=False)
class Pass:
    """One step of the compiler: its `name` and `reason`; what it `removed`, `added`, `fused`.

    An id such as `conv1/Convolution:add` says where a node is from.
    """

    name: str
    removed: list[str]
    added: list[str]
    fused: dict[str, list[str]]  # for each new kernel, the nodes that it replaces
    reason: str
    _before: Nodes = field(repr=False)
    _after: Nodes = field(repr=False)

    @property
    def change(self) -> int:
        """How many more nodes there are afterwards."""
        return len(self._after.ops()) - len(self._before.ops())

    def _marked(self) -> tuple[Nodes, Nodes]:
        marks = dict.fromkeys(self.removed, "removed") | dict.fromkeys(self.added, "added")
        marks |= {
            name: "fused" for kernel, names in self.fused.items() for name in (kernel, *names)
        }
        before, after = (
            Nodes({name: replace(node, _mark=marks.get(name, "")) for name, node in side.items()})
            for side in (self._before, self._after)
        )
        return before, after


class Compilation(Observer):
    """The forward graph through every pass. No cache of the user's is touched."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.kernels: int | None = None
        self.note = ""
        self._events: list[tuple[str, str, Graph]] = []
        self._simplified: Graph | None = None
        self._sources = by_origin(model)
        if model.error or not model.graph.nodes:
            return
        if not all(symbol.spec.known for symbol in model.graph.inputs):
            self.note = "Compiling needs the shapes of the inputs."
            return
        try:
            self._compile()
        except Error as error:
            self._events, self.note = [], f"It cannot be compiled: {error.message}."

    def _compile(self) -> None:
        model, graph = self.model, self.model.graph
        specs = [symbol.spec for symbol in graph.inputs]
        with aside(), using(training=model.training), compiling(model.device):
            if model.dynamic or model.eager_only or any(map(interrupts, graph.nodes)):
                graph = self._first_stage(retrace(graph, specs, model.device))
            with observing(self), compiler_progress():
                self._simplified = pipeline.simplify(pipeline.lower(graph, specs)[0])
                final = pipeline.finish(self._simplified)
        if note := stays_eager(model):
            self.note = note + " This is one path." * note.startswith("Its code reads")
        elif not self.note:
            self.kernels = sum(not is_view(node) for node in final.nodes)

    def _first_stage(self, graph: Graph) -> Graph:
        cut = next((i for i, node in enumerate(graph.nodes) if interrupts(node)), None)
        if cut is None:
            return graph
        name = op_title(graph.nodes[cut].op.name)
        self.note = f"It compiles in stages, cut at {name}. The passes show the first stage."
        later = [tensor for node in graph.nodes[cut:] for tensor in node.inputs]
        before = set(graph.nodes[:cut])
        crossing = dict.fromkeys(t for t in (*later, *graph.outputs) if t.node in before)
        return Graph(graph.inputs, graph.nodes[:cut], tuple(crossing))

    def compiler_pass(self, name: str, before: Graph, after: Graph) -> None:
        self._events.append((name, _reason(name), after))  # the pass may be removed later

    @cached_property
    def passes(self) -> list[Pass]:
        found, before = [], self.model.nodes
        names = [self.model.of[symbol.node] for symbol in self.model.graph.inputs]
        for name, reason, graph in tracked(self._events, "comparing the passes"):
            after = self._listed(graph, names, before)
            gone: dict[Any, list[str]] = defaultdict(list)
            for node in before.ops():
                if node.id not in after:
                    gone[node._node.origin, node._node.op].append(node.id)
            kernels = {
                node.id: _members(node, gone)
                for node in after.values()
                if "members" in node.attrs and node.id not in before
            }
            inside = {member for members in kernels.values() for member in members}
            removed = [n.id for n in before.ops() if n.id not in after and n.id not in inside]
            added = [n.id for n in after.ops() if n.id not in before and n.id not in kernels]
            found.append(Pass(name, removed, added, kernels, reason, before, after))
            before = after
        return found

    @cached_property
    def backward(self) -> Nodes:
        """The operators of the backward pass, from the outputs' gradients and the saved values."""
        model, forward = self.model, self._simplified
        if forward is None:
            return Nodes()
        wanted = [*wanted_inputs(model), *[False] * len(forward.inputs)][: len(forward.inputs)]
        flowing = [tensor.dtype.kind == "f" for tensor in forward.outputs]
        with aside(), using(training=model.training), compiling(model.device):
            half = backward_graph(forward, wanted, flowing)
            graph = pipeline.simplify(half.graph)
        entries = [Node("gradient", "input") for _ in range(sum(flowing))]
        entries += [Node("saved", "constant") for _ in half.saved]
        return self._listed(graph, entries, Nodes(), "backward_")

    def _listed(self, graph: Graph, entries: list[Node], earlier: Nodes, prefix: str = "") -> Nodes:
        """Name each node after the traced one that it comes from, and as in `earlier` if it can."""
        lister = Lister({}, set())
        for position, symbol in enumerate(graph.inputs):
            entry = entries[position] if position < len(entries) else Node("random", "constant")
            lister.entry(symbol, entry.id, entry.op)
        survivors: dict[Any, list[str]] = defaultdict(list)
        for node in reversed(earlier.ops()):
            survivors[_identity(node._node)].append(node.id)
        for each in graph.nodes:
            source = self._sources.get(each.origin)
            same, name = survivors[_identity(each)], f"{prefix}{each.op.name}"
            fresh = map(lister.unique, repeat(f"{source.id}:{name}" if source else name))
            name = same.pop() if same else next(free for free in fresh if free not in earlier)
            node = Node(name, each.op.name, _settings(each), _node=each)
            if source is not None:
                node.block, node.source, node._frames = source.block, source.source, source._frames
            lister.connect(node, each.inputs)
            lister.nodes[node.id] = lister.of[each] = node._describe(each.specs)
        return lister.nodes


def _identity(node: Any) -> Any:
    """Passes rebuild nodes, but one that survives keeps all this."""
    return node.origin, node.op, tuple(node.specs), str(_settings(node))


def _settings(node: Any) -> dict[str, Any]:
    if node.op in FUSIONS:
        return {"members": [each.op.name for each in node.attrs["body"].nodes if each.inputs]}
    return {
        key: f"{len(value.nodes)} operators" if isinstance(value, Graph) else value
        for key, value in node.attrs.items()
        if not isinstance(value, bytes) and not callable(value)
    }


def _members(kernel: Node, gone: dict[Any, list[str]]) -> list[str]:
    """`gone` has the ids that did not survive the pass, by origin and operator."""
    places = [
        gone[each.origin, each.op] for each in kernel._node.attrs["body"].nodes if each.inputs
    ]
    return [ids.pop(0) for ids in places if ids]


def _reason(name: str) -> str:
    steps = {each.name: each.function for each in pipeline.SIMPLIFY + pipeline.FINISH}
    return " ".join((steps.get(name, pipeline.lower).__doc__ or "").partition("\n\n")[0].split())


def generated_source(node: Node) -> str:
    """The CUDA source that a GPU would run for a fused kernel."""
    from ...cuda._binders.elementwise import cuda_source

    return cuda_source(node._node) or ""
