"""The trace that is exported, and the sizes of its inputs that it is tied to.

A file holds no guards. So where Python code read a size, the block is traced at other sizes too.
An axis along which the graph, or a decision of the code's, then changes is marked as fixed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from .._core.errors import Error, TraceError
from .._core.graph import Graph, Tensors
from .._core.jit import rehearse, tracing_lock
from .._core.jit.survey import Survey
from .._core.origin import is_ours
from .._core.spec import Shape, Spec
from .._core.state import state, using
from .._core.tensor import Tensor
from .._core.trace import Trace
from .._core.tree import flatten, unflatten
from .._mxnet.frontend.handle import Handle
from .._mxnet.operators import OPERATORS
from .._mxnet.symbol_format.nodes import NEEDED_SIZES, node_of
from . import _naming

if TYPE_CHECKING:
    from ._hybrid import HybridBlock

Axis = tuple[int, int]  # which input, and which of its axes


def trace_for_export(block: HybridBlock) -> tuple[Graph, Tensors]:
    """The graph for inputs like the latest, in predict mode, and the tensors that it captured."""
    arrays = block._last_call[1] if block._last_call else ()
    if not arrays or any(spec is None for _, spec in arrays):
        raise Error(
            f"{type(block).__name__} has no graph yet",
            hint="Call .hybridize(), and then pass one batch through it.",
        )
    kinds, specs = zip(*arrays, strict=True)
    try:
        with tracing_lock(), using(training=False, recording=False, blocks=(block, None)):
            base = _Traced(block, kinds, specs)
            axes = [(i, axis) for i, spec in enumerate(specs) for axis in range(spec.ndim)]
            fixed = {each for each in axes if base.reads_sizes and base.is_tied_to(each)}
            traced = _Traced(block, kinds, specs, fixed) if fixed else base
    except TraceError as error:
        error.message = f"{type(block).__name__} cannot be written as a graph: {error.message}"
        raise
    vars(block)["_exported_nesting"] = traced.nesting  # which the graph's file cannot hold
    return traced.graph, traced.captured


def refuse_effects(survey: Survey, trace: Trace) -> None:
    """A file cannot keep state in Python, or draw Python's random numbers."""
    carried = [
        place.guard.source
        for place, _, name, _ in survey.undone
        for array in flatten(place.entries.get(name, place.contents), Handle)[0]
        if array._tensor in trace.captured
    ]
    if carried:
        raise TraceError("it replaces an array that it also reads")
    for stop in survey.stops:
        if stop.is_chance:
            raise TraceError(stop.reason, hint="Use mx.nd.random or mx.np.random.")


class _Traced:
    def __init__(self, block: Any, kinds: Any, specs: Sequence[Spec], fixed: Any = ()) -> None:
        self.block, self.kinds, self.specs, self.fixed = block, kinds, specs, fixed
        self.reads_sizes = False
        self.decisions: list[Any] = []  # what the user's code made of the sizes that it read
        devices = [d for *_, p in _naming.named_parameters(block) for d in p._copies]
        trace = Trace(device=devices[0] if devices else state.device)
        self.graph, self.captured = trace.run(self._call, specs), tuple(trace.captured)
        refuse_effects(self._survey, trace)

    def _call(self, *inputs: Tensor) -> list[Tensor]:
        block, pairs = self.block, enumerate(zip(self.kinds, inputs, strict=True))
        arrays = [kind._wrap(self._checked(number, tensor)) for number, (kind, tensor) in pairs]
        structure = block._last_call[0]
        args, kwargs = unflatten(structure, arrays) if structure else (arrays, {})
        self._survey = Survey((block, *args), kwargs, strict=False)
        function = type(block)._call_forward
        result = rehearse(function, (block, *args), kwargs, self._survey, self._on_shape)
        outputs, self.nesting = flatten(result, Handle)
        return [array._tensor for array in outputs]

    def _checked(self, number: int, tensor: Tensor) -> Tensor:
        """A note gives us a clear error at other sizes. A reshape makes MXNet refuse them too."""
        sizes = [
            size if (number, axis) in self.fixed else None for axis, size in enumerate(tensor.shape)
        ]
        if not any(size is not None for size in sizes):
            return tensor
        words = ["any" if size is None else str(size) for size in sizes]
        node_of(tensor).notes[NEEDED_SIZES] = f"({', '.join(words)}{',' * (len(words) == 1)})"
        if 0 in tensor.shape:
            return tensor
        checked = OPERATORS["Reshape"](tensor, shape=tuple(size or 0 for size in sizes))
        node_of(checked).name = f"input{number}_must_be_{'_x_'.join(words)}"
        return checked

    def _on_shape(self, shape: Shape) -> Shape:
        self.reads_sizes = True
        return tuple(_Size.of(size, self.decisions) for size in shape)

    def is_tied_to(self, axis: Axis) -> bool:
        """Try another size on this axis alone or, if that fails, with others of its size."""
        size = self.specs[axis[0]].shape[axis[1]]
        alike = {
            (i, j) for i, x in enumerate(self.specs) for j, n in enumerate(x.shape) if n == size
        }
        for axes in ({axis}, {each for each in alike if each[1] == axis[1]}, alike):
            for other in (size + 1, 2 * size or 2):
                specs = [
                    x.with_shape(*[other if (i, j) in axes else n for j, n in enumerate(x.shape)])
                    for i, x in enumerate(self.specs)
                ]
                try:
                    return _Traced(self.block, self.kinds, specs)._outline() != self._outline()
                except Exception:  # the user's code may raise anything for a size that it rejects
                    continue
        return bool(self.decisions)

    def _outline(self) -> Any:
        constants = [x.numpy().tobytes() if x.node is None else x for x in self.captured]
        return self.decisions, _outline(self.graph), constants


def _outline(value: Any) -> Any:
    """A graph without its Specs."""
    if not isinstance(value, Graph):
        return value
    values = [*value.inputs, *[tensor for node in value.nodes for tensor in node.outputs]]
    number = {tensor: position for position, tensor in enumerate(values)}
    return [number[tensor] for tensor in value.outputs], [
        (node.op, [number[x] for x in node.inputs], {k: _outline(v) for k, v in node.attrs.items()})
        for node in value.nodes
    ]


class _Size(int):
    """A size that notes what the user's code does with it. Passing it on shows in the graph."""

    decisions: list[Any]

    @classmethod
    def of(cls, size: int, decisions: list[Any]) -> _Size:
        made = cls(size)
        made.decisions = decisions
        return made


def _noting(name: str) -> Callable[..., Any]:
    def method(self: _Size, *others: Any) -> Any:
        result = getattr(int, name)(self, *others)
        if name == "__pos__" or not is_ours(sys._getframe(1).f_code.co_filename):
            among_sizes = type(result) is bool and others and type(others[0]) is _Size
            self.decisions.append(result if among_sizes else int.__int__(self))
        return result

    return method


for _name in "eq ne lt le gt ge bool hash pos neg float".split():  # noqa: SIM905
    setattr(_Size, f"__{_name}__", _noting(f"__{_name}__"))
for _name in "add sub mul truediv floordiv mod pow and".split():  # noqa: SIM905
    setattr(_Size, f"__{_name}__", _noting(f"__{_name}__"))
    setattr(_Size, f"__r{_name}__", _noting(f"__r{_name}__"))
