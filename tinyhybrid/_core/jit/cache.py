"""The choice at each call: replay a trace whose guards hold, make a new one, or run eagerly."""

from __future__ import annotations

import gc
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..compiler.call import Executable, interpret
from ..errors import BoundsError, TraceError, warn
from ..graph import Graph, Tensors
from ..node import GraphNode
from ..spec import UNKNOWN
from ..state import state
from ..tensor import Tensor, Wrapper, wrap
from .places import PLAIN
from .stages import Stages
from .version import Version, shares_written_memory

MOST_VERSIONS = 32
#: Compiling costs as much as some hundred small eager calls. So only the first few kinds of call
#: in a mode are compiled at once. Each further one has to come four times as often as the last.
FREE_TRACES, MOST_PATIENCE = 3, 1024
#: Inside a function that is eager for now: the calls to wait for, and one of how many is counted.
_INNER_PATIENCE, _SAMPLE = 64, 7
_REPLAYS_PER_TRACE = 2048  # which earn one more free trace

_all: weakref.WeakSet[Jit] = weakref.WeakSet()
_tracing = [threading.RLock()]  # a trace writes, and puts back, what other threads can see
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _tracing.__setitem__(0, threading.RLock()))


def tracing_lock() -> threading.RLock:
    return _tracing[0]


class Jit:
    """`function`, compiled.

    One that is not `watched` is trusted to read nothing but its arguments. A kind of call is first
    compiled when it has come `patience` times. With 0, all are compiled at once, however many.
    """

    is_cache = True  # no result depends on what it holds, so another trace need not guard that

    def __init__(self, function: Callable[..., Any], watched: bool = True, patience: int = 1):
        self.function, self.watched, self.patience = function, watched, patience
        self.forget()

    def forget(self) -> None:
        self.versions: dict[Any, list[Version]] = {}  # by mode, and by the arguments' Specs
        self.latest: Any = None  # the version that served the latest call, if any did
        self.put_off: Any = None  # the latest version that could not be compiled for now
        self.last_failure: Any = None  # the guard that failed last, and what it met
        self.waiting: Any = None  # how often the latest call has come, and how often it has to
        self._sightings: dict[Any, int] = {}
        self._traces: dict[Any, int] = {}  # by mode
        self._replays = self._passed = 0

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        now = state.__dict__
        if now["trace"] is not None:  # it becomes part of the larger graph
            return self.function(*args, **kwargs)
        if now["patient"] and self.patience and not self.versions:
            self._passed += 1
            if self._passed % _SAMPLE:  # even counting kinds of call would slow small layers
                return self.function(*args, **kwargs)
        version, mode = self.latest, (now["training"], now["recording"], now["device"])
        found = None
        if version is not None and version.mode == mode:
            guards = version.guards
            found = guards.check(args, kwargs)
        if type(found) is list and version.run is not None:
            return self._replay(version, found, args, kwargs)
        if type(found) is not list or version.for_now:
            version, found = self._choose(mode, args, kwargs, found)
        if version is None or version.for_now:
            return self._run_patiently(args, kwargs)
        if version.run is None:
            return self.function(*args, **kwargs)
        return self._replay(version, found, args, kwargs)

    def _replay(self, version: Any, found: list[Any], args: Any, kwargs: Any) -> Any:
        gathered = list(version.inputs)
        for position, slot in version.found_inputs:
            array = found[slot]
            gathered[position] = array._tensor
        inputs, run = tuple(gathered), version.run
        if version.written and shares_written_memory(inputs, version.written):
            return self.function(*args, **kwargs)
        self._replays += 1
        if type(run) is not Executable:
            return version.finish(inputs, run.run(inputs, version.mode[1]), found)
        try:
            program = run
            outputs = program.run(inputs, version.mode[1])
        except BoundsError:
            outputs = None  # a kernel only knows that some index was bad; eager code says which
        if outputs is None:
            return self._run_patiently(args, kwargs)
        if version.only_kind is not None:
            return wrap(version.only_kind, outputs[0])
        return version.finish(inputs, outputs, found)

    def _run_patiently(self, args: Any, kwargs: Any) -> Any:
        """What keeps this function from being compiled may well hold for those that it calls."""
        now = state.__dict__
        was_patient = now["patient"]
        try:
            now["patient"] = True
            return self.function(*args, **kwargs)
        finally:
            now["patient"] = was_patient

    def _choose(self, mode: Any, args: Any, kwargs: Any, failure: Any) -> tuple[Any, Any]:
        """A version whose guards hold, and what they found. None if it is too early to trace."""
        key = (mode, *[_brief(each) for each in args], *[_brief(kwargs[k]) for k in kwargs])
        sighting = key
        for version in self.versions.get(key, ()):
            found = version.guards.check(args, kwargs)
            if type(found) is list:
                self.latest, self.waiting = version, None
                return version, found
            if sighting is key:
                failure, sighting = found, (key, found[0].source, _brief(found[1]))
        if type(failure) is tuple:
            self.last_failure = failure[0], _brief(failure[1])

        while self._replays >= _REPLAYS_PER_TRACE:
            self._replays -= _REPLAYS_PER_TRACE
            self._traces = {each: max(0, count - 1) for each, count in self._traces.items()}
        excess = self._traces.get(mode, 0) + 1 - FREE_TRACES
        least = self.patience
        if state.patient:
            least = _INNER_PATIENCE if self.versions else _INNER_PATIENCE // _SAMPLE
        patience = least << 2 * min(max(excess, 0), 5)
        patience = min(patience, MOST_PATIENCE) if self.patience else 0
        if len(self._sightings) > MOST_PATIENCE:
            self._sightings.clear()
        seen = self._sightings[sighting] = self._sightings.get(sighting, 0) + 1
        self.latest, self.waiting = None, (seen, patience)
        if seen < patience:
            return None, None
        with tracing_lock():
            return self._trace(key, sighting, args, kwargs)

    def _trace(self, key: Any, sighting: Any, args: Any, kwargs: Any) -> tuple[Any, Any]:
        for version in self.versions.get(key, ()):  # another thread may just have made it
            if type(found := version.guards.check(args, kwargs)) is list:
                return version, found
        self._sightings.pop(sighting, None)
        was_collecting = gc.isenabled()
        try:
            gc.disable()  # so many new objects would set off searches of the whole heap
            version = Version(self.function, args, kwargs, self.watched)
        except Exception:  # eager code will raise the same, after the same effects
            return None, None
        finally:
            if was_collecting:
                gc.enable()
        if not version.reason:
            try:
                version.run = compile_graph(version.body, version.device)
            except TraceError as error:
                version.refuse(error)
        if version.error is not None and not version.for_now:
            name = _name_of(self.function, args)
            warn(
                f"{name} cannot be compiled, so its own code runs eagerly: "
                f"{version.reason} ({version.origin})"
            )
        found = version.guards.check(args, kwargs)
        if self.put_off or not version.for_now:  # a first call often has something to set up
            self._traces[key[0]] = self._traces.get(key[0], 0) + 1
        self.put_off = version if version.for_now else None
        if not version.for_now:
            self._keep(key, version)
        self.latest, self.waiting = version, None
        for observer in state.observers:
            observer.traced(self, version)
        return (version, found) if type(found) is list or version.reason else (None, None)

    def _keep(self, key: Any, version: Version) -> None:
        versions = {**self.versions}
        versions[key] = [version, *versions.pop(key, [])[:3]]
        while sum(map(len, versions.values())) > MOST_VERSIONS:
            del versions[next(iter(versions))]
        self.versions = versions
        _all.add(self)


def _brief(value: Any) -> Any:
    """Enough to tell most values apart, without keeping them alive."""
    if isinstance(value, Wrapper):
        return value._tensor.spec
    if isinstance(value, PLAIN):
        return value if value == value else "nan"
    if type(value) in (list, tuple) and len(value) <= 8:
        return tuple([_brief(each) if isinstance(each, Wrapper) else None for each in value])
    if type(value) in (list, tuple, dict):
        return f"{len(value)} items"
    return type(value)


def interrupts(node: GraphNode) -> bool:
    return UNKNOWN in node.specs or node.op.runs_eagerly(node.attrs)


def compile_graph(graph: Graph, device: Any) -> Any:
    if any([tensor.spec.stype != "default" for tensor in graph.inputs]):
        return _Interpreted(graph)  # the size of sparse storage is in its data
    for cut, node in enumerate(graph.nodes):
        if interrupts(node):
            return Stages(graph, device, cut, partial(jit_graph, patience=2))
    return Executable(graph, device)


class _Interpreted:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def run(self, inputs: Tensors, recording: bool) -> Tensors:
        return interpret(self.graph, inputs)


def jit_tensors(function: Callable[..., Tensors], patience: int = 1) -> Callable[..., Tensors]:
    """Compile a function of ours, from tensors to tensors, that reads nothing else."""

    def on_wrappers(*inputs: Wrapper) -> list[Wrapper]:
        return [Wrapper._wrap(each) for each in function(*[x._tensor for x in inputs])]

    jit = Jit(on_wrappers, False, patience)

    def call(inputs: Sequence[Tensor]) -> Tensors:
        if any([tensor.data is None for tensor in inputs]):
            return function(*inputs)
        wrappers = {tensor: Wrapper._wrap(tensor) for tensor in inputs}
        return tuple([each._tensor for each in jit.call(tuple([wrappers[x] for x in inputs]), {})])

    return call


def jit_graph(graph: Graph, patience: int = 1) -> Callable[[Sequence[Tensor]], Tensors]:
    """A graph as a compiled function, whatever Specs it was built with."""
    return jit_tensors(lambda *inputs: interpret(graph, inputs), patience)


def _name_of(function: Any, args: Any) -> str:
    """A method goes by its object's class."""
    is_method = args and getattr(type(args[0]), getattr(function, "__name__", ""), None) is function
    return type(args[0]).__name__ if is_method else getattr(function, "__name__", "it").strip("_")


def forget_traces() -> None:
    """Make everything trace and compile again at its next call."""
    with tracing_lock():
        for jit in list(_all):
            jit.forget()
