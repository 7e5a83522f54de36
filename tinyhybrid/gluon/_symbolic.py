"""Calling a block on symbols, and learning the shapes of its parameters from its code."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING, Any

from .. import symbol
from .._core.apply import apply_all
from .._core.assign import assign
from .._core.errors import TraceError, UnknownShapeError
from .._core.jit import rehearse
from .._core.jit.survey import Survey
from .._core.node import ancestors
from .._core.op import Attrs, Op, Tensors
from .._core.spec import UNKNOWN
from .._core.state import state, using
from .._core.tensor import Tensor, from_numpy
from .._core.trace import Trace
from .._core.tree import flatten, unflatten
from .._mxnet.frontend.handle import Handle
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.modes import modes
from .._mxnet.frontend.names import Prefix
from .._mxnet.frontend.numpy_array import ndarray
from .._mxnet.symbol import Symbol, TracedSymbol, is_free
from .._mxnet.symbol.functions import as_symbol, group
from .._mxnet.symbol.graph import OpenTrace
from .._mxnet.symbol.solver import Solver
from .._mxnet.symbol_format import nodes
from .._mxnet.symbol_format.nodes import INFIX, PATH, node_of
from . import _naming
from ._parameter import Parameter
from ._variables import hints_for, variable_of

if TYPE_CHECKING:
    from ._hybrid import HybridBlock

_ARITHMETIC = {"add", "sub", "subtract", "mul", "multiply", "div", "divide"}


def call_in_gluon1_style(block: HybridBlock, args: Any, kwargs: dict[str, Any]) -> Any:
    """Call `hybrid_forward` with `mx.sym`, and in a trace with Symbols that act as arrays."""
    trace, made = state.trace, dict[int, Handle]()

    def converted(value: Any) -> Any:
        if type(value) is not NDArray or trace is None or not trace.fixes_mode:
            return value
        return made.setdefault(id(value), TracedSymbol._wrap(value._tensor))

    named = {name: converted(value) for name, value in kwargs.items()}
    return block.hybrid_forward(symbol, *map(converted, args), **named)


def call_on_symbols(block: HybridBlock, args: Any, kwargs: Any, run: Any) -> Any:
    """Extend the graph of the inputs by the block's, with variables for its parameters."""
    given, structure = flatten((args, kwargs), Handle)
    with contextlib.ExitStack() as scopes:
        if not modes.on_symbols:
            for path, name, parameter in reversed(list(_naming.named_parameters(block))):
                node = node_of(variable_of(parameter))
                node.name, node.notes[PATH] = name, path
            scopes.enter_context(modes.using(on_symbols=True, stand_in=variable_of))
        if state.trace is None:
            scopes.enter_context(using(trace=OpenTrace()))
        if not block._naming._transparent:  # with prefix="", its parent's count goes on
            scopes.enter_context(Prefix(block.prefix))
        inputs = given
        is_users = _naming.is_users(type(block).forward)
        if is_users and block._kind is not NDArray:  # Gluon 2's code expects NumPy's rules
            block._follow(ndarray)
            inputs = [ndarray._wrap(x._tensor) if type(x) is Symbol else x for x in given]
        outputs, nesting = flatten(run(*unflatten(structure, inputs)), Handle)
    if given and not any(map(is_free, given)):
        return unflatten(nesting, outputs)
    numpy = bool(given) and isinstance(given[0], ndarray)
    return unflatten(nesting, [as_symbol(each, numpy) for each in outputs])


def infer_dtypes(block: HybridBlock, args: Any) -> None:
    arrays, structure = flatten(args, Handle)
    dtypes = {nodes.variable("data"): array._tensor.dtype for array in arrays}
    result = block._run_python(unflatten(structure, map(Symbol._wrap, dtypes)), {})
    waiting = {variable_of(p): p for *_, p in _naming.named_parameters(block) if not p._copies}
    solver = Solver(nodes.walk(group(flatten(result, Handle)[0])._heads), None, dtypes)
    solver.dtypes = {t: dtype for t, dtype in solver.dtypes.items() if t not in waiting}
    for variable, dtype in solver.solve_dtypes().dtypes.items():
        if variable in waiting:
            waiting[variable].cast(dtype)


class _AllKnown(BaseException):
    """Ends a probe. The block's own `except Exception` must not catch it."""


class _Probe(Trace):
    """A trace in which a parameter gets its Spec as soon as an operator reveals it."""

    def __init__(self, wanted: list[Parameter]) -> None:
        super().__init__()
        self.wanted, self.recording = wanted, False
        self.variables: dict[Parameter, Tensor] = {}

    def stand_in(self, parameter: Parameter) -> Tensor | None:
        if parameter._copies:
            return None
        if parameter not in self.variables:
            tensor = self.variables[parameter] = self.input(UNKNOWN)
            node_of(tensor).name, node_of(tensor).notes = parameter.name, hints_for(parameter)
            self.settle([tensor])
        return self.variables[parameter]

    def add(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        if state.watch is not None:
            return state.watch.unwatched(self.add, op, inputs, attrs)
        if op is assign:
            return ()  # the real call is still to come
        if inputs and all(tensor.data is not None for tensor in inputs):
            with using(trace=None, training=False):
                return apply_all(op, inputs, attrs)
        outputs = super().add(op, inputs, attrs)
        if any(tensor.spec is UNKNOWN for tensor in inputs):
            if len(inputs) == 2 and op.name.split("_")[-1] in _ARITHMETIC:
                node_of(outputs[0]).notes[INFIX] = "True"
            self.settle(outputs)
        return outputs

    def settle(self, tensors: Any) -> None:
        """Solve the part of the graph that is still open behind `tensors`."""
        known = [t for node in self.nodes for t in node.inputs if t.spec is not UNKNOWN]
        order = ancestors(tensors, stop_at=known)
        shapes, dtypes = {t: t.shape for t in known}, {t: t.dtype for t in known}
        solver = Solver(order, shapes, dtypes).solve()
        for node in order:
            node.specs = tuple(map(solver.spec, node.outputs))
            for tensor, spec in zip(node.outputs, node.specs, strict=True):
                tensor.spec = spec
        for parameter, tensor in self.variables.items():
            if tensor.spec is not UNKNOWN:
                parameter.shape = tensor.shape
        if all(parameter._shape_is_known for parameter in self.wanted):
            raise _AllKnown

    def call(self, block: HybridBlock, args: Any, kwargs: Any, with_values: bool) -> None:
        arrays, structure = flatten((args, kwargs), Handle)

        def traced() -> Tensors:
            inputs = [_input_for(self, array, with_values) for array in arrays]
            inner_args, inner_kwargs = unflatten(structure, inputs)
            survey = Survey((block, *inner_args), inner_kwargs, strict=False)
            try:
                rehearse(type(block).forward, (block, *inner_args), inner_kwargs, survey)
            finally:  # the shapes are the one effect that is to last
                for place, _, name, shape in survey.undone:
                    if name == "_shape" and isinstance(place.value, Parameter):
                        place.value._shape = shape
            return ()

        probing = modes.using(stand_in=self.stand_in, probing=True)
        with using(recording=False, observers=()), probing:
            self.run(traced)


def infer_shapes(block: HybridBlock, parameters: Any, args: Any, kwargs: Any) -> None:
    """Run the block's code, without effects, until the shapes of `parameters` are known.

    First it gets arrays with no values. Only if it needs them does it get copies of the real ones.
    """
    arrays, _ = flatten((args, kwargs), Handle)
    has_values = all(array._tensor.data is not None for array in arrays)
    for with_values in (False, True) if has_values else (False,):
        wanted = [parameter for parameter in parameters if not parameter._shape_is_known]
        if not wanted or modes.probing:
            return
        with using(device=arrays[0]._tensor.device if arrays else state.device):
            probe = _Probe(wanted)
        try:
            probe.call(block, args, kwargs, with_values)
        except _AllKnown:
            return
        except TraceError:
            if with_values:
                return
            if not has_values:
                raise
        else:
            if not _has_dynamic_shape(probe):
                return  # the rest are not used in this call
            if not has_values:
                raise UnknownShapeError("the shape of a parameter depends on the data")


def _has_dynamic_shape(probe: _Probe) -> bool:
    waiting = set(probe.variables.values())
    return any(t.spec is UNKNOWN and t not in waiting for n in probe.nodes for t in n.inputs)


def _input_for(probe: _Probe, array: Handle, with_values: bool) -> Handle:
    tensor = array._tensor
    if with_values:
        return array._wrap(from_numpy(tensor.numpy().copy(), tensor.device))
    return array._wrap(probe.input(tensor.spec))
