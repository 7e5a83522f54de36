"""A network as every view sees it: one graph, its nodes by id, and the arrays that feed it."""

from __future__ import annotations

import os
import traceback
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .._core.apply import apply_all
from .._core.assign import assign
from .._core.device import Device
from .._core.errors import ArgumentError, Error, TraceError, UnknownShapeError
from .._core.graph import Graph, Tensors
from .._core.node import GraphNode, tick
from .._core.observe import Observer, observing
from .._core.op import Attrs, Op
from .._core.origin import _PACKAGE, BlockFrame, Origin, current_origin
from .._core.spec import UNKNOWN
from .._core.state import state, using
from .._core.tensor import Tensor
from .._core.trace import Trace
from .._core.tree import flatten, unflatten
from .._frontend.context import context_of
from .._frontend.handle import Handle
from .._frontend.legacy import NDArray
from .._frontend.modes import modes
from .._frontend.symbol import Symbol, TracedSymbol
from ..gluon import Block, HybridBlock, Parameter, _naming
from ..gluon._trace_cache import Traced
from . import _arguments
from ._look import borrowed, copied, draws_so_far, quietly, rewind
from ._nodes import Frame, Lister, Node, Nodes
from ._report import Failure, Source

_UNRECORDED: Any = 0  # false, yet not the False that `pause()` sets
_LOOP_INPUT = Op("loop_input", lambda: None)


@dataclass(eq=False)
class Model:
    """If the network raised, the graph holds all that ran before, and then the failed node."""

    subject: Any
    name: str
    training: bool
    device: Device
    graph: Graph = field(default_factory=lambda: Graph((), (), ()))
    nodes: Nodes = field(default_factory=Nodes)
    of: dict[Any, Node] = field(default_factory=dict)  # by GraphNode
    arguments: list[Any] = field(default_factory=list)  # a Tensor for each input of the graph
    parameters: dict[str, Parameter] = field(default_factory=dict)  # by id
    declared: dict[str, Any] = field(default_factory=dict)  # their shapes before any input came
    dynamic: set[Any] = field(default_factory=set)  # GraphNodes whose size depends on the data
    called: set[str] = field(default_factory=set)  # the paths of the blocks that returned
    inputs: list[Any] = field(default_factory=list)  # as the network takes them
    labels: list[Any] = field(default_factory=list)
    loss: Any = None
    draws: int = 0  # the random state from which every run starts
    error: Failure | None = None
    no_values: str = ""  # why there are no numbers to show
    notes: list[str] = field(default_factory=list)
    eager_only: bool = False  # its Python code reads values

    @property
    def parameter_count(self) -> int:
        nodes = [node for node in self.nodes.values() if node.op == "parameter"]
        return sum(node._node.specs[0].size for node in nodes if node.shape is not None)

    def call(self, inputs: Sequence[Any], labels: Sequence[Any]) -> list[Handle]:
        """Run the network's own Python code, and then the loss."""
        result = self.subject(*inputs)
        if self.loss is not None:
            with using(blocks=(_LossScope(self.loss), None)):
                result = self.loss(result, *labels)
        return flatten(result, Handle)[0]


def capture(
    subject: Any,
    inputs: Sequence[Any] = (),
    *,
    y: Any = None,
    loss: Any = None,
    training: bool | None = None,
) -> Model:
    """Trace a block, a function, a Symbol or a symbol file, and leave it as it was."""
    with borrowed(subject, loss):
        return examine(subject, inputs, y=y, loss=loss, training=training)


def examine(subject: Any, inputs: Sequence[Any], *, y: Any, loss: Any, training: Any) -> Model:
    """`capture`, for code that has `borrowed` the network already."""
    if training not in (None, True, False):
        raise ArgumentError(f"training must be True or False, not {training!r}")
    training = state.training if training is None else bool(training)
    if isinstance(subject, (Symbol, str, os.PathLike)):
        from ._symbols import examine_symbol

        return examine_symbol(subject, inputs, y, loss, training)
    if not callable(subject) or isinstance(subject, type):
        raise ArgumentError(
            f"expected a block, a function, a Symbol or a -symbol.json file, not {subject!r:.60}",
            hint="Make an instance of it first." if isinstance(subject, type) else "",
        )
    inputs, labels = _arguments.split_label(subject, inputs, y, loss)
    name = getattr(subject, "__name__", type(subject).__name__).replace("<lambda>", "function")
    model = Model(subject, name, training, _arguments.home_of(subject)[0], loss=loss)
    model.inputs, real = _arguments.as_arrays(subject, inputs)
    if not inputs:
        model.inputs, real = _arguments.last_inputs(subject), False
    if not model.inputs:
        return _outline(model)
    if not real:
        model.no_values = "Only shapes are known. Pass an array to see numbers: w.graph(net, x)."
    arrays = flatten(model.inputs, Handle)[0]
    model.labels = _arguments.as_arrays(subject, [arrays[0], *labels])[0][1:]
    model.device = arrays[0]._tensor.device
    _initialize(model)
    tracer = Tracer(model)
    if tracer.needs_values():
        refusal, tracer = tracer.exception, Tracer(model, _Computing)
        if isinstance(refusal, UnknownShapeError):  # perhaps only a parameter needed that shape
            draws, refusal = model.draws, Tracer(model).exception
            model.draws = draws
        model.eager_only = refusal is not None
    tracer.describe()
    return model


def named_parameters(model: Model) -> list[tuple[str, Parameter]]:
    roots = [("", model.subject), ("loss.", model.loss)]
    return [
        (prefix + path, parameter)
        for prefix, root in roots
        if isinstance(root, Block)
        for path, _, parameter in _naming.named_parameters(root)
    ]


def _initialize(model: Model) -> None:
    for path, parameter in named_parameters(model):
        model.declared[path] = parameter._declared_shape
        if not parameter._copies and parameter._deferred_init is None:
            model.notes[:] = ["It is not initialised, so this shows a copy with default values."]
            parameter.allow_deferred_init = True
            parameter.initialize(ctx=context_of(model.device))


def _outline(model: Model) -> Model:
    """With no input there is no graph, so list the layers."""
    model.no_values = "No input seen yet: w.graph(net, x)."
    tree = dict(_naming.walk(model.subject)) if isinstance(model.subject, Block) else {}
    layers = _built_in_layers(model)
    for path, block in tree.items():
        above = [path[: end + 1] for end, letter in enumerate(path[:-1]) if letter == "."]
        is_leaf = path[:-1] in layers or not block._children
        if is_leaf and layers.isdisjoint(each[:-1] for each in ["", *above] if each != path):
            frames = [Frame(p[:-1], p[:-1], type(tree[p]).__name__) for p in above if p in tree]
            name = path[:-1] or model.name
            node = Node(name, type(block).__name__, block=path[:-1], _frames=tuple(frames))
            node._title = name
            model.nodes[name] = node
    return model


class _LossScope:
    """Stands in for a block around the loss, so that its nodes have the path `loss`."""

    def __init__(self, loss: Any) -> None:
        self._children = {"": loss}

    def _frame(self, parent: None) -> BlockFrame:
        loss = self._children[""]
        return BlockFrame("loss", getattr(loss, "__name__", type(loss).__name__), "loss")


class _Pausable(Trace):
    """Notices `autograd.pause()` even in code that was told that nothing is being recorded."""

    def add(self, op: Op, inputs: Tensors, attrs: Attrs) -> Tensors:
        self.recording = state.recording is not _UNRECORDED
        return super().add(op, inputs, attrs)


class _Computing(_Pausable):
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

    def __init__(self, model: Model, kind: Any = _Pausable) -> None:
        self.model, self.trace = model, kind(device=model.device)
        self.returns: dict[str, list[int]] = defaultdict(list)
        self.exception: Exception | None = None
        self.outputs: list[Tensor] = []
        self._failures: dict[int, tuple[Any, ...]] = {}
        self._open: list[tuple[Block, Any, Origin]] = []
        self._arrays, structure = flatten((model.inputs, model.labels), Handle)
        subject, computing = model.subject, kind is _Computing
        blocks = [block for _, block in _naming.walk(subject)] if isinstance(subject, Block) else []
        hooks = [block.register_forward_pre_hook(self._enter) for block in blocks]
        symbolic = isinstance(subject, HybridBlock) and type(subject).forward is HybridBlock.forward
        before = draws_so_far(model.device)
        mode = using(training=model.training, recording=model.training or _UNRECORDED)
        with self.trace, observing(self), mode, quietly():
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
        lister = Lister(self.returns, _built_in_layers(model))
        names = _arguments.input_names(model.subject, model.inputs)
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
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
        own = [frame for frame in own if "site-packages" not in frame.filename] or own
        entered = self._open[-1][2] if self._open else current_origin()
        if not own:
            return Origin(entered.file, entered.line, entered.blocks)
        return Origin(own[-1].filename, own[-1].lineno or 0, entered.blocks)


def failure_at(node: Node, error: Exception) -> Failure:
    node._mark = "failed"
    if isinstance(error, Error):
        return Failure(
            node.id, error.message, node.source or Source.of(error.origin), error.hint, error
        )
    return Failure(node.id, f"{type(error).__name__}: {error}", node.source, "", error)


def _built_in_layers(model: Model) -> set[str]:
    tree = _naming.walk(model.subject) if isinstance(model.subject, Block) else ()
    ours = __name__.partition(".")[0] + ".gluon"
    return {"loss"} | {
        path[:-1]
        for path, block in tree
        if ".model_zoo" not in type(block).__module__
        if type(block).__module__.startswith(ours) and (block._reg_params or not block._children)
    }
