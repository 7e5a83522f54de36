"""One trace of a function: its guards, its graph, and how to replay it.

Tracing leaves nothing changed: whatever the code wrote is put back. A replay then writes it again,
with real arrays. If it cannot, the function runs eagerly instead, as if for the first time.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..device import Device
from ..errors import TraceError
from ..graph import Graph, Tensors
from ..origin import Origin, current_origin
from ..state import SETTINGS, state, using
from ..tensor import Tensor, Wrapper
from ..trace import Trace
from ..tracebacks import users_line
from .guards import MISSING, LikeArray
from .places import store
from .results import Builder, Results
from .survey import Survey, Untraceable
from .watch import Watch


class Version:
    """If `reason` says why, there is no graph, and calls that pass the guards run eagerly."""

    def __init__(self, function: Callable[..., Any], args: Any, kwargs: Any, watched: bool) -> None:
        self.mode = state.training, state.recording, state.device
        self.reason, self.for_now = "", False
        self.error: TraceError | None = None
        self.origin: Origin | None = None
        self.run: Any = None  # the compiled graph
        survey = Survey(args, kwargs)
        self.guards, watch = survey.guards, Watch(survey)
        try:
            with using(training=state.training, recording=state.recording):
                self._trace(function, args, kwargs, watch if watched else None, survey)
        except Untraceable as stop:
            self.reason, self.for_now = stop.reason, stop.for_now
            self.origin = stop.origin or users_line(stop) or current_origin()
        except TraceError as error:
            watch.errors.append(error)
        finally:
            survey.undo()
            survey.finish()
        if watch.errors:
            self.refuse(watch.errors[0])

    def refuse(self, error: TraceError) -> None:
        self.reason, self.origin = error.message, error.origin
        self.error = error.with_traceback(None)

    def _trace(self, function: Any, args: Any, kwargs: Any, watch: Any, survey: Survey) -> None:
        code = getattr(function, "__code__", None)
        survey.start(code.co_varnames[: code.co_argcount] if code else ())
        given = [place.value._tensor for place in _arrays(survey)]
        if watch:
            survey.add_root(function, getattr(function, "__name__", "the function"))
            for settings in SETTINGS:
                survey.add_root(settings, type(settings).__name__.lower())
        self.device: Device = given[0].device if given else state.device
        trace, results = Trace(device=self.device), Results(survey)

        def traced() -> list[Tensor]:
            for tensor in given:  # so that the arguments are the first inputs
                trace.lift(tensor)
            result = watch.run(function, args, kwargs) if watch else function(*args, **kwargs)
            if (state.training, state.recording) != self.mode[:2]:
                raise Untraceable("it leaves training or recording switched")
            self.result = results.builder(result)
            #: The class of the result, if it is one array and there is nothing more to do.
            self.only_kind = (
                type(result)._kind_with_values()
                if results.tensors and isinstance(result, Wrapper) and not result._maker()
                else None
            )
            self.stores = self._stores(survey, results, args, kwargs)
            return list(results.tensors)

        #: The whole computation. Its inputs stand for `sources`.
        self.graph = trace.run(traced)
        self.sources = list(trace.captured)
        self._find_inputs(survey, trace)
        constants = watch.constants if watch else ()
        self.body, self.views = _without_final_views(self.graph, trace, constants)
        if self.stores or self.views:
            self.only_kind = None

    def _stores(self, survey: Survey, results: Results, args: Any, kwargs: Any) -> list[Any]:
        """A write can be replayed if it leaves the guards true, as storing a new array does."""
        changes = list(survey.changes())
        survey.finish()
        arrays = [place.guard for place in _arrays(survey) if changes]
        for guard in arrays:
            guard.may_be_symbolic = True
        failure = changes and self.guards.first_failure(
            args, kwargs, [None] * len(self.guards.slots)
        )
        for guard in arrays:
            guard.may_be_symbolic = False
        if failure:
            changed = failure[0].source
            stop = Untraceable(f"it changes {changed}, which it may also read", for_now=True)
            stop.origin = survey.line_that_changes(changed)
            raise stop
        return [
            (
                results.builder(place.value) if place.guard.slot >= 0 else _constant(place.value),
                how,
                name,
                _constant(new) if new is MISSING else results.builder(new),
                how == "entry" and place.guard.is_namespace,
            )
            for place, how, name, new in changes
        ]

    def _find_inputs(self, survey: Survey, trace: Trace) -> None:
        """An input is a fixed tensor, such as a parameter's, or whichever array a guard finds."""
        holders: dict[Tensor, list[Any]] = {}
        for place in _arrays(survey):
            holders.setdefault(place.value._tensor, []).append(place.guard)
        self.inputs: list[Tensor | None] = list(self.sources)
        self.found_inputs: list[tuple[int, int]] = []  # position among the inputs, and slot
        for position, tensor in enumerate(self.sources):
            guards = holders.get(tensor, [])
            if len(guards) == 1 and tensor not in survey.tensors:
                self.inputs[position] = None
                self.found_inputs.append((position, guards[0].slot))
                continue
            if tensor.data is None:
                raise TraceError("it uses a symbolic array that is left over from another trace")
            for guard in guards:
                guard.pinned = tensor
        written = trace.aliases.overwritten
        self.written = [i for i, tensor in enumerate(self.graph.inputs) if tensor in written]
        if self.written and shares_written_memory(tuple(self.sources), self.written):
            raise TraceError("it overwrites an array that shares memory with another that it uses")

    def finish(self, inputs: Tensors, outputs: Tensors, found: list[Any]) -> Any:
        """After the graph has run: make the stores, and the result."""
        if self.views is not None:
            outputs = self.views.evaluate(inputs + outputs)
        built: dict[int, Any] = {}
        writes = [
            (target(outputs, found, built), how, name, value(outputs, found, built), is_namespace)
            for target, how, name, value, is_namespace in self.stores
        ]
        for write in writes:
            store(*write)
        return self.result(outputs, found, built)


def shares_written_memory(inputs: Tensors, written: list[int]) -> bool:
    """A graph takes its inputs to be separate, so it would miss a write to one in another."""
    memories = [id(tensor.written) for tensor in inputs]
    targets = {memories[position] for position in written}
    return sum(map(targets.__contains__, memories)) > len(targets)


def _without_final_views(graph: Graph, trace: Trace, constants: Any) -> tuple[Graph, Graph | None]:
    """Compiled outputs have memory of their own. Results that share some are made afterwards.

    Returns what is to be compiled, and a graph from its inputs and outputs to the results.
    """
    outer = {symbol for tensor, symbol in trace.captured.items() if tensor not in constants}
    owners = [trace.aliases.owners(tensor) for tensor in graph.outputs]
    views, computed = set[Any](), dict[Tensor, None]()
    for position, tensor in enumerate(graph.outputs):
        shared = outer.union(*owners[:position], *owners[position + 1 :])
        node: Any = tensor.node
        while len(node.inputs) == 1 and node.op.is_view:
            if shared.isdisjoint(owners[position]) and not getattr(node.op, "cuts_history", False):
                break
            views.add(node)
            tensor, node = node.inputs[0], node.inputs[0].node
        if tensor not in outer:
            computed[tensor] = None
    if tuple(computed) == graph.outputs:
        return graph, None
    nodes = tuple(node for node in graph.nodes if node in views)
    return (
        Graph(graph.inputs, graph.nodes, tuple(computed)),
        Graph((*graph.inputs, *computed), nodes, graph.outputs),
    )


def _arrays(survey: Survey) -> list[Any]:
    return [place for place in survey.places.values() if isinstance(place.guard, LikeArray)]


def _constant(value: Any) -> Builder:
    return lambda outputs, found, built: value
