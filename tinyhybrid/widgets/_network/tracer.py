"""Tracing a network's Python code, so that even one that fails or reads values has a graph."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from ..._core.apply import apply_all
from ..._core.assign import assign
from ..._core.device import Device
from ..._core.errors import Error, TraceError
from ..._core.graph import Tensors
from ..._core.node import GraphNode, tick
from ..._core.observe import Observer, observing
from ..._core.op import Attrs, Op
from ..._core.origin import Origin, current_origin
from ..._core.spec import UNKNOWN
from ..._core.state import state, using
from ..._core.tensor import Tensor
from ..._core.trace import Trace
from ..._core.tracebacks import users_line
from ..._core.tree import flatten, unflatten
from ..._formats.progress import progress
from ..._frontend.handle import Handle
from ..._frontend.legacy import NDArray
from ..._frontend.modes import modes
from ..._frontend.symbol import TracedSymbol
from ...gluon import Block, HybridBlock, _naming
from ...gluon._trace_cache import Traced
from .arguments import input_names
from .look import copied, draws_so_far, quietly, rewind
from .model import Model, built_in_layers, named_parameters
from .nodes import Lister, failure_at

_UNRECORDED: Any = 0  # false, yet not the False that `pause()` sets
_LOOP_INPUT = Op("loop_input", lambda: None)


class _PausableTrace(Trace):
    """Notices `autograd.pause()` even in code that was told that nothing is being recorded."""

    advance: Callable[[], None]  # the progress bar

    def add(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        self.recording = state.recording is not _UNRECORDED
        self.advance()
        return super().add(op, inputs, attrs)


class ComputingTrace(_PausableTrace):
    """A trace that also computes each value, for code that branches on one or is sized by one."""

    def __init__(self, device: Device) -> None:
        super().__init__(device=device)
        self.dynamic: set[Any] = set()

    def lift(self, tensor: Tensor) -> Tensor:
        symbol = super().lift(tensor)
        if symbol.data is None and tensor.data is not None:
            symbol.data = (tensor if tensor.node else copied(tensor)).data
        return symbol

    def add(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        count, given = len(self.nodes), [self.lift(tensor).detached() for tensor in inputs]
        if op is assign:
            self.lift(inputs[0]).data = copied(given[1]).data
            return super().add(op, inputs, attrs)
        outputs = super().add(op, inputs, attrs)
        try:
            with using(trace=None, observers=(), recording=False):
                values = apply_all(op, tuple(given), attrs)
        except Exception:
            del self.nodes[count:]
            raise
        for symbol, value in zip(outputs, values, strict=True):
            if symbol.spec is UNKNOWN:
                self.dynamic.add(symbol.node)
            symbol.spec, symbol.data = value.spec, value.data
        for node in self.nodes[count:]:
            if len(node.specs) == len(values):
                node.specs = [value.spec for value in values]
        return outputs


class Tracer(Observer):
    """One run of the network's Python code, noting where blocks end and what fails."""

    def __init__(self, model: Model, kind: Any = _PausableTrace) -> None:
        self.model, self.trace = model, kind(device=model.device)
        self.returns: dict[str, list[int]] = defaultdict(list)
        self.exception: Exception | None = None
        self.outputs: list[Tensor] = []
        self._failures: dict[int, tuple[Any, ...]] = {}
        self._open: list[tuple[Block, Any, Origin]] = []
        self._arrays, structure = flatten((model.inputs, model.labels), Handle)
        subject, computing = model.subject, kind is ComputingTrace
        blocks = [block for _, block in _naming.walk(subject)] if isinstance(subject, Block) else []
        hooks = [block.register_forward_pre_hook(self._enter) for block in blocks]
        symbolic = isinstance(subject, HybridBlock) and type(subject).forward is HybridBlock.forward
        before = draws_so_far(model.device)
        mode = using(training=model.training, recording=model.training or _UNRECORDED)
        with self.trace, observing(self), mode, quietly(), progress("tracing") as advance:
            self.trace.advance = advance
            handles = []
            for array in self._arrays:
                symbol = self.trace.input(array._tensor.spec)
                symbol.data = copied(array._tensor).data if computing else None
                as_symbol = symbolic and not computing and type(array) is NDArray
                handles.append((TracedSymbol if as_symbol else type(array))._wrap(symbol))
            try:
                with modes.using(hybridizing=Traced()):
                    self.outputs = [
                        out._tensor for out in model.call(*unflatten(structure, handles))
                    ]
            except Exception as error:
                self.exception = error
        for hook in hooks:
            hook.detach()
        model.draws = before if computing else draws_so_far(model.device)
        rewind(model.device, model.draws)

    def _enter(self, block: Block, args: Any) -> None:
        self._open.append((block, args, current_origin()))

    def block(self, block: Any, inputs: Sequence[Any], outputs: Any) -> None:
        self.returns[current_origin().path].append(tick())
        if self._open and self._open[-1][0] is block:
            self._open.pop()

    def failure(self, error: Error, op: Op, inputs: Sequence[Tensor], attrs: Attrs) -> None:
        if state.trace is not None and not state.trace.lowering:
            self._failures[id(error)] = error, state.trace, op, tuple(inputs), attrs

    def needs_values(self) -> bool:
        if self.exception is not None and not isinstance(self.exception, Error):
            return True  # eager code may be fine, as when it treats arrays as NumPy's
        unknown = any(UNKNOWN in node.specs for node in self.trace.nodes)
        return unknown or isinstance(self.exception, TraceError)

    def describe(self) -> None:
        """Fill in the model."""
        model, trace = self.model, self.trace
        failed = None if self.exception is None else self._failed_node(self.exception)
        model.graph = trace.finish(self.outputs)
        model.arguments = [copied(array._tensor) for array in self._arrays] + list(trace.captured)
        model.called = set(self.returns)
        model.dynamic = getattr(trace, "dynamic", set())
        for symbol in (*model.graph.inputs, *[t for node in trace.nodes for t in node.outputs]):
            symbol.data = None
        lister = Lister(self.returns, built_in_layers(model))
        names = input_names(model.subject, model.inputs)
        names += ["label"] * (len(self._arrays) - len(names))
        owners = {
            t: (path, p) for path, p in named_parameters(model)[::-1] for t in p._copies.values()
        }
        for position, symbol in enumerate(model.graph.inputs):
            if position < len(names):
                lister.entry(symbol, names[position], "input")
            elif (tensor := model.arguments[position]) in owners:
                path, parameter = owners[tensor]
                model.parameters[lister.entry(symbol, path, "parameter").id] = parameter
            else:  # a function's parameters have no path, but they do want a gradient
                kind = "parameter" if tensor.on_tape else "constant"
                lister.entry(symbol, kind, kind)
        lister.operators(model.graph.nodes)
        model.nodes, model.of = lister.nodes, lister.of
        if self.exception is not None:
            model.error = failure_at(lister.of[failed], self.exception)

    def _failed_node(self, error: Exception) -> GraphNode:
        """Add a node for the operator that raised, or else for the exception itself."""
        origin = error.origin if isinstance(error, Error) else self._origin_of(error)
        if id(error) in self._failures:
            _, trace, op, inputs, attrs = self._failures[id(error)]
        else:
            trace, op, attrs = self.trace, Op(type(error).__name__, lambda: None), {}
            given = flatten(self._open[-1][1], Handle)[0] if self._open else []
            inputs = tuple(t for x in given if (t := x._tensor).node in trace._own)
        inputs = tuple(map(trace.lift, inputs))
        if trace is not self.trace:
            inputs = self._adopt(trace, inputs)
        with using(origin=origin):
            return self.trace.append(op, inputs, attrs, [UNKNOWN])[0].node

    def _adopt(self, body: Trace, wanted: Tensors) -> Tensors:
        """Copy the finished part of a loop's body into the graph, and find `wanted` there."""
        new = {}
        outer = {symbol: tensor for tensor, symbol in body.captured.items()}
        for symbol in (*body.inputs, *outer):
            tensor = outer.get(symbol)
            if tensor is not None and (tensor.data is not None or tensor.node in self.trace._own):
                new[symbol] = self.trace.lift(tensor)
            else:
                with using(origin=body.nodes[0].origin if body.nodes else None):
                    new[symbol] = self.trace.append(_LOOP_INPUT, (), {}, [symbol.spec])[0]
        for node in body.nodes:
            with using(origin=node.origin):
                inputs = tuple(new[tensor] for tensor in node.inputs)
                outputs = self.trace.append(node.op, inputs, node.attrs, node.specs)
            new.update(zip(node.outputs, outputs, strict=True))
        return tuple(new[tensor] for tensor in wanted)

    def _origin_of(self, error: Exception) -> Origin:
        entered = self._open[-1][2] if self._open else current_origin()
        line = users_line(error, or_library=True) or entered
        return Origin(line.file, line.line, entered.blocks)
