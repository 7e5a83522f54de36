"""One run of a network's Python code, from which even a network that fails gets a graph."""

from __future__ import annotations

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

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
from ..._files.progress import progress
from ..._mxnet.frontend.modes import modes
from ...gluon import Block, _naming
from . import engine
from .arguments import input_names
from .chance import has_drawn
from .failure import source_of
from .look import draws_so_far, quietly, rewind
from .model import Model, built_in_layers, named_parameters
from .nests import arrays_in
from .nodes import Lister, failure_at
from .opaque import as_one_node, function_as_one_node
from .recorder import UNRECORDED, Recorder

_LOOP_INPUT = Op("loop_input", lambda: None)


def _attempt(function: Callable[[], Any]) -> Iterator[tuple[Any, Exception | None]]:
    """A generator, so that the traceback of an error does not hold on to the callers' frames."""
    result: tuple[Any, Exception | None]
    try:
        result = function(), None
    except Exception as error:
        result = None, error
    del function
    yield result


# The search for the user's line ends in this frame, which has no file. Otherwise an operator that
# no line of theirs ran, as in a Sequential, would be credited to the line that called the view.
_attempt.__code__ = _attempt.__code__.replace(co_filename="")


def attempt(function: Callable[[], Any]) -> tuple[Any, Exception | None]:
    """What `function` returns, or else what it raises."""
    (outcome,) = _attempt(function)
    return outcome


def has_gluon1_code(model: Model) -> bool:
    blocks = [block for _, root in model.roots for _, block in _naming.walk(root)]
    return any(map(_naming.has_users_hybrid_forward, blocks))


class Tracer(Observer):
    """Notes where blocks begin and end, and what fails."""

    def __init__(
        self, model: Model, shapes_only: bool, hybridized: bool, opaque: Sequence[Any] = ()
    ) -> None:
        self.model, self.trace = model, Recorder(model.device, shapes_only, model.twins.tensors)
        self.returns: dict[str, list[int]] = defaultdict(list)
        self._opaque, self._results = opaque, list[tuple[str, Tensor]]()
        self._failures: dict[int, tuple[Any, ...]] = {}
        self._open: list[tuple[Block, Any, Origin]] = []
        self._known = {id(b) for _, root in model.roots for _, b in _naming.walk(root)}
        self._replaced: list[Block] = []  # those whose `forward` is drawn as one node
        waiting = any(p._deferred_init for _, p in named_parameters(model))
        self.start = draws_so_far(model.device, lasting=True)

        functions = {"twin": model.twin, "loss": model.loss}
        whole: dict[str, Any] = {
            key: function_as_one_node(function)
            for key, function in functions.items()
            if not isinstance(function, Block) and self._is_opaque(function)
        }
        called = replace(model, **whole)

        def call() -> Tensors:
            arrays = [x._wrap(self.trace.given(x._tensor)) for x in model.arrays()]
            results, self.exception = attempt(lambda: called.call_on(arrays))
            self.outputs = [self.trace.lift(each._tensor) for each in results or ()]
            return ()

        self.gives_symbols = shapes_only or (hybridized and has_gluon1_code(model))
        scope = modes.using(traced_symbols=self.gives_symbols)
        with observing(self), self._mode(), self._watching(), scope:
            self.trace.run(call)
        model.draws_elsewhere = has_drawn()
        model.draws = draws_so_far(model.device, lasting=True) if waiting else self.start
        rewind(model.device, model.draws)

    @contextmanager
    def _mode(self) -> Iterator[None]:
        training = self.model.training
        with using(training=training, recording=training or UNRECORDED), quietly():
            yield

    @contextmanager
    def _watching(self) -> Iterator[None]:
        twins = self.model.twins
        try:
            twins.recorder, twins.entering = self.trace, self._enter
            with progress("tracing") as self.trace.advance:
                yield
        finally:
            twins.recorder = twins.entering = None
            for block in self._replaced:
                vars(block).pop("forward", None)

    def _enter(self, block: Block, args: Any) -> None:
        if not state.observers:  # it is only being asked for the shapes of its parameters
            return
        with using(blocks=(block, state.blocks)):
            origin = current_origin()
        self._open.append((block, args, origin))
        if id(block) not in self._known:
            self.model.roots.append((f"{origin.path}." if origin.path else "", block))
            self._known.update(id(each) for _, each in _naming.walk(block))
        own = vars(block)
        if self._is_opaque(block) and state.trace is self.trace:
            own["forward"] = partial(as_one_node, block)
            self._replaced.append(block)

    def block(self, block: Any, inputs: Sequence[Any], outputs: Any) -> None:
        path = current_origin().path
        self.returns[path].append(tick())
        for array in arrays_in(outputs)[:1]:
            if self.trace.knows(array._tensor):
                self._results.append((path, self.trace.lift(array._tensor)))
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

    def untraceable(self) -> Any:
        """The block or function, if any, that failed only because it was being written down."""
        if not isinstance(self.exception, TraceError):
            return None
        for block, args, _ in reversed(self._open):
            real = all(each._tensor.data is not None for each in arrays_in(args))
            if real and arrays_in(args) and not self._is_opaque(block):
                return block
        in_loss = self.exception.origin.path.partition(".")[0] == "loss"
        function = self.model.loss if in_loss else self.model.twin
        return None if isinstance(function, Block) or self._is_opaque(function) else function

    def _is_opaque(self, code: Any) -> bool:
        return any(code is each for each in self._opaque)

    def describe(self) -> None:
        """Fill in the model."""
        model, trace = self.model, self.trace
        failed = None if self.exception is None else self._failed_node(self.exception)
        model.graph = trace.finish(self.outputs)
        model.arguments = [array._tensor for array in model.arrays()] + list(trace.captured)
        model.called, model.dynamic, model.saw_nan = set(self.returns), trace.dynamic, trace.saw_nan
        model.results = self._results
        lister = Lister(self.returns, built_in_layers(model))
        names = input_names(model.twin, model.inputs, model.keywords)
        names += ["label"] * len(arrays_in(model.labels))
        owners = {}
        for path, parameter in reversed(named_parameters(model)):
            model.declared[path] = parameter._declared_shape
            owners.update(dict.fromkeys(parameter._copies.values(), (path, parameter)))
        for position, symbol in enumerate(model.graph.inputs):
            if position < len(names):
                lister.entry(symbol, names[position], "input")
            elif (tensor := model.arguments[position]) in owners:
                path, parameter = owners[tensor]
                model.parameters[lister.entry(symbol, path, "parameter").id] = parameter
            else:  # an array with `attach_grad` has no path, but it does want a gradient
                kind = "parameter" if tensor.on_tape else "constant"
                lister.entry(symbol, kind, kind)
        lister.operators(model.graph.nodes)
        model.nodes, model.of = lister.nodes, lister.of
        if self.exception is not None:
            model.error = failure_at(lister.of[failed], self.exception)
            _forget_frames(self.exception)
        else:
            self._ask_about_hybridizing()
        for block in self._opaque:
            name = getattr(block, "__name__", type(block).__name__)
            model.notes.append(f"The code of {name} cannot be traced, so it is drawn as one node.")
        if source := source_of(trace.recorded_write):
            model.notes.append(
                f"autograd.record() would refuse to write in place, at {source}. "
                "To train it, write y = y + x for y += x."
            )

    def _ask_about_hybridizing(self) -> None:
        model = self.model
        roots = [root for _, root in model.roots]
        only_blocks = all(isinstance(each, Block | None) for each in (model.twin, model.loss))
        if only_blocks and not model.draws_elsewhere and engine.is_built_in(roots):
            return
        with self._mode(), using(recording=model.training), model.twins.active():
            model.why_eager, _ = attempt(lambda: engine.why_eager(*model.given()))
        rewind(model.device, model.draws)

    def _failed_node(self, error: Exception) -> GraphNode:
        """Add a node for the operator that raised, or else for the exception itself."""
        origin = error.origin if isinstance(error, Error) else self._origin_of(error)
        if id(error) in self._failures:
            _, trace, op, inputs, attrs = self._failures[id(error)]
        else:
            trace, op, attrs = self.trace, Op(type(error).__name__, type(error)), {}
            given = arrays_in(self._open[-1][1]) if self._open else []
            inputs = tuple(x._tensor for x in given if self.trace.knows(x._tensor))
        inputs = tuple(map(trace.lift, inputs))
        if trace is not self.trace:
            inputs = self._adopt(trace, inputs)
        with using(origin=origin):
            self.trace.append(op, inputs, attrs, [UNKNOWN])
        return self.trace.nodes[-1]

    def _adopt(self, body: Trace, wanted: Tensors) -> Tensors:
        """Copy the finished part of a loop's body into the graph, and find `wanted` there."""
        new = {}
        outer = {symbol: tensor for tensor, symbol in body.captured.items()}
        for symbol in (*body.inputs, *outer):
            tensor = outer.get(symbol)
            if tensor is not None and (tensor.data is not None or self.trace.knows(tensor)):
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
        entered = self._open[-1][2] if self._open else Origin("", 0, ())
        line = users_line(error, or_library=True)
        line = line if line and line.file else entered
        return Origin(line.file, line.line, entered.blocks)


def _forget_frames(error: BaseException | None) -> None:
    """Their variables would keep the network alive. And the error needs a line to show."""
    if isinstance(error, Error) and not error.origin.file:
        caller = current_origin()
        error.origin = Origin(caller.file, caller.line, error.origin.blocks)
    if error is not None and (entry := error.__traceback__) is not None:
        traceback.clear_frames(entry)
        error.__traceback__ = entry.tb_next
