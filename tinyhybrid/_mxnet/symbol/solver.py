"""The one solver behind `infer_shape`, `infer_type`, `simple_bind` and deferred initialisation.

It sweeps the graph forwards and backwards, applying each node's rules, until nothing changes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..._core.errors import ArgumentError, DTypeError, Error, ShapeError
from ..._core.graph import Graph
from ..._core.node import GraphNode
from ..._core.spec import FLOAT16, FLOAT32, UNKNOWN, DType, Spec
from ..._core.state import using
from ..._core.tensor import Tensor
from ..._files.codes import DTYPES
from ..operators.attrs import converter_for
from ..operators.control import slice_shape
from ..operators.legacy.network.recurrent import joined_parameters
from ..symbol_format.control import bodies_of
from ..symbol_format.nodes import INFIX, is_variable, node_of
from .solver_rules import (
    Experiments,
    Partial,
    custom_shapes,
    is_complete,
    output_specs,
    tied_dtypes,
    title_of,
    weight_shapes,
)

_SOURCES = {"_zeros", "_ones", "_full"}


def partial_shape(shape: Any, zero_is_known: bool = False) -> Partial:
    """A shape as MXNet gives it, where -1 means unknown, and outside NumPy mode so do 0 and ()."""
    if shape is None or (isinstance(shape, str) and shape == "None"):
        return None
    try:
        sizes = converter_for("Bounds")[0](shape)
    except (TypeError, ValueError, OverflowError):
        raise ArgumentError(f"a shape must be a tuple of integers, not {shape!r}") from None
    if not sizes:
        return () if zero_is_known else None
    least = 0 if zero_is_known else 1
    return tuple(size if size is not None and size >= least else None for size in sizes)


def open_shape(node: GraphNode) -> Partial:
    """For a node such as `zeros((2, 0, 200))`, its shape with the gaps. Else None."""
    if node.op.name in _SOURCES and min(node.attrs["shape"], default=1) <= 0:
        return partial_shape(node.attrs["shape"])
    if node.attrs.get("infer_range") and node.attrs.get("stop") is None:
        return (None,)
    return None


class Solver:
    """What is known of every tensor of a graph.

    What is given for a variable takes the place of the hint that it carries.
    """

    def __init__(
        self,
        nodes: Sequence[GraphNode],
        shapes: Mapping[Tensor, Partial] | None = None,
        dtypes: Mapping[Tensor, DType] | None = None,
    ) -> None:
        self.nodes = [node for node in nodes if not is_variable(node)]
        self.shapes: dict[Tensor, Partial] = {}
        self.dtypes: dict[Tensor, DType] = {}
        self.clash: Error | None = None  # the first operator that refused its dtypes
        self._variables = [node.outputs[0] for node in nodes if is_variable(node)]
        self._experiments: dict[GraphNode, Experiments] = {}
        self._settled: set[GraphNode] = set()
        self._entered: dict[Graph, list[Partial]] = {}  # what was known when a body was solved
        self._same: list[tuple[Tensor, Tensor]] = []  # a loop's states, before and after a step
        self._changes = 0
        for tensor in self._variables:
            notes = node_of(tensor).notes
            self.shapes[tensor] = partial_shape(notes.get("__shape__"))
            code = notes.get("__dtype__", "")
            if code.isdecimal() and int(code) < len(DTYPES):
                self.dtypes[tensor] = DTYPES[int(code)]
        self.shapes.update(shapes or {})
        self.dtypes.update(dtypes or {})

    def spec(self, tensor: Tensor) -> Spec:
        shape: Any = self.shapes.get(tensor)
        return Spec(shape, self.dtypes.get(tensor, FLOAT32)) if is_complete(shape) else UNKNOWN

    def solve_dtypes(self) -> Solver:
        self._repeat(self._relate_dtypes)
        return self

    def solve(self) -> Solver:
        """Find the shapes. A variable whose dtype does not follow from another's is float32."""
        self.solve_dtypes()
        for tensor in self._variables:
            self.dtypes.setdefault(tensor, FLOAT32)
        self._repeat(self._forward)
        while self._repeat(self._any_direction) or self._guess():
            pass
        return self

    def _repeat(self, rule: Callable[[GraphNode], None]) -> bool:
        start = self._changes
        while True:
            before = self._changes
            for node in (*self.nodes, *reversed(self.nodes)):
                if node not in self._settled:
                    rule(node)
            if self._changes == before:
                return before != start

    # Shapes

    def _forward(self, node: GraphNode) -> None:
        """The exact rules: weights from complete data, and outputs from complete inputs."""
        if open_shape(node) is not None:
            self._learn(node, node.outputs[0], open_shape(node))
            return
        known = [self.shapes.get(tensor) for tensor in node.inputs]
        if not all(map(is_complete, known)) and is_complete(known[0]):
            for tensor, shape in zip(node.inputs, self._weights(node, known), strict=False):
                if not is_complete(self.shapes.get(tensor)):
                    self._learn(node, tensor, shape)
            for tensor, shape in joined_parameters(node, known[0]):
                self._learn(node, tensor, shape)
        specs = [self.spec(tensor) for tensor in node.inputs]
        if UNKNOWN not in specs:
            self._settled.add(node)
            for tensor, spec in zip(node.outputs, output_specs(node, specs), strict=True):
                if spec is not UNKNOWN:
                    self._learn(node, tensor, spec.shape)
                    self.dtypes[tensor] = spec.dtype

    def _weights(self, node: GraphNode, known: Any) -> list[Partial]:
        if node.op.name == "Custom":
            return custom_shapes(node, known)
        data = known[0]
        try:
            return weight_shapes(node, data)
        except (IndexError, ValueError) as error:
            reason = f": {error.message}" if isinstance(error, Error) else ""
            raise self._error(ShapeError, node, f"cannot take data of {data}{reason}") from None

    def _any_direction(self, node: GraphNode) -> None:
        self._forward(node)
        if node in self._settled or not node.inputs:
            return
        if bodies_of(node):
            self._enter_bodies(node)
            return
        if node.op.opaque:
            return
        if node.op.name in ("Concat", "_npi_concatenate", "_rnn_param_concat"):
            self._relate_concat(node)
            return
        if node not in self._experiments:
            self._experiments[node] = Experiments(node, list(map(self.dtypes.get, node.inputs)))
        experiments, tensors = self._experiments[node], (*node.inputs, *node.outputs)
        if all(self.shapes.get(tensor) is None for tensor in tensors):
            return
        self._make_equal(node, [*[node.inputs[i] for i in experiments.alike], *node.outputs[:1]])
        shapes = [self.shapes.get(tensor) for tensor in tensors]
        if shapes[0] is not None and not all(map(is_complete, shapes[: len(node.inputs)])):
            found = experiments.forward(shapes[: len(node.inputs)]) or ()
            for tensor, shape in zip(tensors, found, strict=False):
                self._learn(node, tensor, shape)
            self._learn(node, tensors[0], experiments.backward(shapes))

    def _guess(self) -> bool:
        """Once nothing else helps, take the unknown sizes in one `a + b` from the other side."""
        before = self._changes
        for pair in self._same:
            self._make_equal(node_of(pair[1]), pair)
        if self._changes != before:
            return True
        for node in self.nodes:
            if INFIX in node.notes and node not in self._settled:
                tensors = (*node.inputs, *node.outputs)
                for tensor in tensors:
                    for other in tensors:
                        own, shape = self.shapes.get(tensor), self.shapes.get(other)
                        if own and shape and tensor in node.inputs:  # the last axes line up
                            shape = shape[-len(own) :]
                        self._learn(node, tensor, shape, lenient=True)
                if self._changes != before:
                    return True
        return False

    def _relate_concat(self, node: GraphNode) -> None:
        tensors, settings = (*node.inputs, *node.outputs), {**node.op.defaults, **node.attrs}
        known = [shape for shape in map(self.shapes.get, tensors) if shape]
        axis = settings.get("dim", settings.get("axis"))
        if not known or axis is None:
            return
        axis %= len(known[0])
        for shape in known:
            for tensor in tensors:
                self._learn(node, tensor, (*shape[:axis], None, *shape[axis + 1 :]))
        shapes: Any = [self.shapes[tensor] for tensor in tensors]
        sizes = [shape[axis] for shape in shapes]
        if sizes.count(None) == 1:
            gap, total = sizes.index(None), sum(size or 0 for size in sizes[:-1])
            size = total if gap == len(sizes) - 1 else sizes[-1] - total
            if size < 0:
                raise self._error(ShapeError, node, f"the inputs exceed the size {sizes[-1]}")
            self._learn(node, tensors[gap], (*shapes[gap][:axis], size, *shapes[gap][axis + 1 :]))

    def _enter_bodies(self, node: GraphNode) -> None:
        """Solve the graphs inside a loop or a branch, for the sake of the weights used there."""
        sliced = node.attrs.get("num_data", 0)
        for body, sources in bodies_of(node):
            outer = [node.inputs[source] for source in sources]
            shapes = [self.shapes.get(tensor) for tensor in outer]
            if self._entered.get(body) == shapes:
                continue
            self._entered[body] = list(shapes)
            legacy = node.attrs.get("legacy", False)
            shapes[:sliced] = [shape and slice_shape(shape, legacy) for shape in shapes[:sliced]]
            inner = self._solver_of(body, outer)
            inner.shapes.update(zip(body.inputs, shapes, strict=True))
            inner._same = _carried(node, body)
            inner.solve()
            for tensor, own in list(zip(outer, body.inputs, strict=True))[sliced:]:
                self._learn(node, tensor, inner.shapes.get(own))

    def _solver_of(self, body: Graph, outer: Sequence[Tensor]) -> Solver:
        pairs = zip(body.inputs, outer, strict=True)
        dtypes = {own: self.dtypes[tensor] for own, tensor in pairs if tensor in self.dtypes}
        return Solver([*map(node_of, body.inputs), *body.nodes], None, dtypes)

    def _make_equal(self, node: GraphNode, tensors: Sequence[Tensor]) -> None:
        for tensor in tensors[1:]:
            self._learn(node, tensors[0], self.shapes.get(tensor))
        for tensor in tensors[1:]:
            self._learn(node, tensor, self.shapes.get(tensors[0]))

    def _learn(self, node: GraphNode, tensor: Tensor, new: Partial, lenient: bool = False) -> None:
        old = self.shapes.get(tensor)
        if new is None or new == old:
            return
        if old is not None:
            pairs = list(zip(old, new, strict=False))
            clash = any(None not in pair and pair[0] != pair[1] for pair in pairs)
            if len(old) != len(new) or (clash and not lenient):
                if lenient:
                    return
                name = node_of(tensor).name or "an array"
                message = f"needs {name} to have the shape {_shown(new)}, but it has {_shown(old)}"
                raise self._error(ShapeError, node, message)
            new = tuple(b if a is None else a for a, b in pairs)
        if new != old:
            self.shapes[tensor] = new
            self._changes += 1

    # Dtypes

    def _relate_dtypes(self, node: GraphNode) -> None:
        for body, sources in bodies_of(node):
            outer = [node.inputs[source] for source in sources]
            inner = self._solver_of(body, outer).solve_dtypes().dtypes
            results = () if body is node.attrs.get("cond") else node.outputs
            for tensor, own in zip((*outer, *results), body.inputs + body.outputs, strict=False):
                if own in inner:
                    self._learn_dtype(tensor, inner[own])
        if bodies_of(node):
            return
        positions, fixed = tied_dtypes(node)
        tied = [node.inputs[position] for position in positions]
        given = [self.dtypes[tensor] for tensor in tied if tensor in self.dtypes]
        if fixed is None:
            given += [self.dtypes[tensor] for tensor in node.outputs if tensor in self.dtypes]
        if not given and "input_dim" in node.attrs:
            given = [{**node.op.defaults, **node.attrs}.get("dtype") or FLOAT32]
        for position, tensor in enumerate(tied if given else ()):
            is_statistic = position and node.op.name.endswith("BatchNorm") and given[0] == FLOAT16
            self._learn_dtype(tensor, FLOAT32 if is_statistic else given[0])
        if (fixed is not None or given) and not all(t in self.dtypes for t in node.outputs):
            guesses = [given[0] if fixed is None else fixed] * len(node.specs)
            for tensor, dtype in zip(node.outputs, self._try(node) or guesses, strict=True):
                self._learn_dtype(tensor, dtype)

    def _try(self, node: GraphNode) -> list[DType]:
        """The outputs' dtypes, if the operator accepts inputs of one element."""
        if not node.op.opaque and all(tensor in self.dtypes for tensor in node.inputs):
            specs = [Spec((1, 1), self.dtypes[tensor]) for tensor in node.inputs]
            try:
                results = output_specs(node, specs)
            except DTypeError as error:
                self.clash = self.clash or self._error(DTypeError, node, error.message)
            except (Error, IndexError, ValueError):
                pass
            else:
                return [] if UNKNOWN in results else [spec.dtype for spec in results]
        return []

    def _learn_dtype(self, tensor: Tensor, dtype: DType) -> None:
        if tensor not in self.dtypes:
            self.dtypes[tensor] = dtype
            self._changes += 1

    def _error(self, kind: type[ShapeError | DTypeError], node: GraphNode, message: str) -> Error:
        with using(origin=node.origin):
            error = kind(message)
        error.blame(title_of(node), ())
        return error


def _carried(node: GraphNode, body: Graph) -> list[tuple[Tensor, Tensor]]:
    count = node.attrs.get("num_states", 0) if body is node.attrs.get("body") else 0
    before = body.inputs[node.attrs.get("num_data", 0) :]
    return list(zip(before, body.outputs[len(body.outputs) - count :], strict=False))


def _shown(shape: Sequence[int | None]) -> str:
    return str(tuple(shape)).replace("None", "?")
