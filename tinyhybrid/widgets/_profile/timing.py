"""The profile's measurements: whole calls left alone, and then each kernel on its own."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ..._core.autodiff.reverse import gradients, vjp
from ..._core.autodiff.tape import Leaf
from ..._core.compiler import pipeline
from ..._core.compiler.call import Executable
from ..._core.compiler.call import call as compiled_call
from ..._core.compiler.pipeline import compiling
from ..._core.graph import Tensors, reapply
from ..._core.jit.stages import Stages
from ..._core.node import ancestors
from ..._core.observe import Observer, observing
from ..._core.op import Primitive
from ..._core.ops import FUSIONS, full
from ..._core.state import state, using
from ..._cpu.launch import is_native
from ..._cpu.registry import kernel_name
from ..._files.progress import progress, tracked
from ..._host import SHORTEST_TIMING
from ...gluon import HybridBlock
from .._network import engine, programs
from .._network.look import copied
from .._network.model import Model, block_behind
from .._network.run import leaf, statistics_kept

_BUDGET, _FEWEST, _MOST = 0.6, 3, 200  # seconds for all the timed calls; calls in each mode
_SHORT = max(3e-4, SHORTEST_TIMING)  # seconds


@dataclass
class KernelTime:
    """The `seconds` in the kernels of one `node`, in one call of the network.

    `calls` counts those kernels, and `fused` names the other nodes whose work they do.
    `kernels` has the names of those that are written in C. `mode` is "eager" or "hybrid", and
    `phase` is "forward" or "backward".
    """

    node: str
    mode: str
    phase: str
    calls: int = 0
    seconds: float = 0.0
    fused: list[str] = field(default_factory=list)
    kernels: list[str] = field(default_factory=list)


class _Wrapped(HybridBlock):
    """Lets a function be hybridized."""

    def __init__(self, function: Any) -> None:
        super().__init__(prefix="")
        self._function = function

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        return self._function(*inputs, **keywords)


def _timed(model: Model, function: Callable[[], Any], least: float = SHORTEST_TIMING) -> float:
    """Seconds for one call. It is repeated until `least` seconds have passed."""
    start, calls = time.perf_counter(), 0
    while True:
        function()
        model.device.backend.synchronize()
        elapsed, calls = time.perf_counter() - start, calls + 1
        if elapsed >= least:
            return elapsed / calls


def _ones(tensors: Tensors) -> list[Any]:
    return [
        full(shape=each.shape, value=1, dtype=each.dtype) if each.dtype.kind == "f" else None
        for each in tensors
    ]


def _go_back(outputs: Tensors, step: Any = None) -> None:
    """A backward pass that stores no gradient."""
    with using(recording=False):
        nodes = ancestors(outputs)
        leaves = [(node, 0) for node in nodes if type(node) is Leaf]
        gradients(nodes, outputs, _ones(outputs), leaves, step=step)


def time_calls(model: Model, repeats: int | None) -> tuple[dict[str, list[float]], float]:
    """Seconds for each call in each mode, and for the first hybridized one. Use in `borrowed`.

    The modes take turns, so that a busy moment on the machine slows both.
    """
    subject = _Wrapped(model.twin) if block_behind(model.twin) is None else model.twin
    timed = replace(model, twin=subject)
    given = zip(model.arrays(), programs.learning(model), strict=False)
    inputs = [type(x)._wrap(leaf(copied(x._tensor), wanted)) for x, wanted in given]
    roots = [model.twins.twin_of(subject)] if isinstance(subject, _Wrapped) else []
    switch = engine.mode_switch([*roots, *[root for _, root in model.roots]])
    modes = "eager", "hybrid"

    def call() -> None:
        outputs = timed.call_on(inputs)
        if model.training:
            _go_back(tuple(each._tensor for each in outputs))

    def once(mode: str, least: float = SHORTEST_TIMING) -> float:
        switch(mode == "hybrid")
        return _timed(model, call, least)

    with statistics_kept(model), using(recording=model.training, training=model.training):
        slowest, first = (once(mode, least=0) for mode in tracked(modes, "the first calls"))
        for _ in range(2 if slowest < _BUDGET / 4 else 0):  # eager code learns its shortcuts
            slowest = once("eager") + once("hybrid")
        count = repeats or min(max(int(_BUDGET / slowest), _FEWEST), _MOST)
        turns = [[once(mode) for mode in modes] for _ in tracked(range(count), "timing calls")]
    switch(False)
    return {mode: [turn[i] for turn in turns] for i, mode in enumerate(modes)}, first


class Kernels(Observer):
    """Times each kernel as it is seen.

    A short one is launched again, with a clock around nothing else. A long one is timed where
    it runs, since a second launch would find its operands in the cache.
    """

    def __init__(self, model: Model) -> None:
        self.model, self._nodes = model, programs.by_origin(model)
        self.rows: dict[tuple[str, str, str], KernelTime] = {}
        self._has_unseen_work = False
        self._seen = 0  # primitives so far
        self._begin("eager", "forward")

    def _begin(self, mode: str, phase: str) -> None:
        self._now, self._since = (mode, phase), time.perf_counter()

    def op(self, op: Any, inputs: Any, attrs: Any, outputs: Any) -> None:
        self.model.device.backend.synchronize()
        elapsed = time.perf_counter() - self._since
        self._seen += isinstance(op, Primitive)
        dense = all(each.spec.stype == "default" for each in inputs)
        if type(op).run is Primitive.run and not op.opaque and dense:
            self._time(op, inputs, attrs, elapsed)
        self._advance()
        self._since = time.perf_counter()

    def _time(self, op: Any, inputs: Any, attrs: Any, elapsed: float) -> None:
        launch = op.step(tuple(inputs), attrs, self.model.device).launch
        if isinstance(launch, int) or state.origin not in self._nodes:  # a view moves nothing
            return
        name, data = self._nodes[state.origin].id, [each.data for each in inputs]
        with using(observers=()):
            seconds = [_timed(self.model, lambda: launch(data))]
            while len(seconds) < (5 if min(seconds) < 10 * _SHORT else 3):
                seconds.append(_timed(self.model, lambda: launch(data)))
        spent = statistics.median(seconds) if min(seconds) < _SHORT else elapsed
        row = self._book(name, min(spent, 2 * min(seconds)))  # any more is another program's turn
        if is_native(launch) and self.model.device.kind == "cpu":
            kernel = kernel_name(op, [each.spec for each in inputs], {**op.defaults, **attrs})
            row.kernels = list(filter(None, dict.fromkeys([*row.kernels, kernel])))
        for member in attrs["body"].nodes if op in FUSIONS else ():
            other = self._nodes.get(member.origin)
            if member.inputs and other is not None and other.id not in (name, *row.fused):
                row.fused.append(other.id)

    def _book(self, name: str, seconds: float) -> KernelTime:
        row = self.rows.setdefault((name, *self._now), KernelTime(name, *self._now))
        row.calls += 1
        row.seconds += seconds
        return row

    def _book_whole(self, origin: Any, work: Callable[[], Any]) -> None:
        with using(observers=()):
            seconds = statistics.median(_timed(self.model, work) for _ in range(_FEWEST))
        if origin in self._nodes:
            self._book(self._nodes[origin].id, seconds)
        self._since = time.perf_counter()

    def _forward(self, node: Any, inputs: Tensors) -> Tensors:
        """An operator may run a whole program unseen, as an LSTM does, or else the user's code."""
        seen, outputs = self._seen, reapply(node, inputs)
        new = any(out.written is not inputs[0].written for out in outputs) if inputs else False
        if new and (node.op.opaque or seen == self._seen):
            self._book_whole(node.origin, partial(reapply, node, inputs))
            self._has_unseen_work = True
        return outputs

    def _backward(self, node: Any, wanted: Any, dys: Any) -> Any:
        found = vjp(node, wanted, dys)
        if node.op is compiled_call or node.op.opaque:
            self._book_whole(node.origin, partial(vjp, node, wanted, dys))
        return found

    def measure(self) -> list[KernelTime]:
        model = self.model
        mode = using(training=model.training, device=model.device)
        with statistics_kept(model), mode, progress("timing kernels") as self._advance:
            pairs = zip(model.arguments, programs.learning(model), strict=True)
            inputs = tuple(leaf(each, model.training and want) for each, want in pairs)
            with observing(self), using(recording=model.training):
                self._begin("eager", "forward")
                outputs = model.graph.evaluate(inputs, self._forward)
                self._begin("eager", "backward")
                if model.training:
                    _go_back(outputs)
            if model.training and self._has_unseen_work:
                _go_back(outputs, self._backward)
            del outputs
            if not model.eager_only:
                self._stages(inputs)
        return list(self.rows.values())

    def _stages(self, inputs: Tensors) -> None:
        version = programs.compiled(self.model.graph, inputs, self.model)
        while isinstance(version, Stages):
            self._compiled(version.before, inputs)
            between = self._nodes.get(version.node.origin)  # it runs as it does in eager code
            for (name, mode, phase), row in list(self.rows.items()):
                if between is not None and (name, mode) == (between.id, "eager"):
                    self.rows[name, "hybrid", phase] = replace(row, mode="hybrid", fused=[])
            with using(recording=self.model.training):
                inputs = version.advance(inputs, self.model.training)
            version = programs.compiled(version.rest, inputs, self.model)
        if isinstance(version, Executable):
            self._compiled(version, inputs)

    def _compiled(self, executable: Executable, inputs: Tensors) -> None:
        """Go through the very graphs that become the programs."""
        call = programs.recorded(executable, [each.on_tape for each in inputs])
        graph, inputs = executable.graph, inputs + executable.captured
        wanted = (*graph.outputs, *(call.kept if call else ()))
        results = self._evaluate("forward", replace(graph, outputs=wanted), inputs)
        if call:
            half = call.graphs[programs.flowing(executable)]
            values = dict(zip((*graph.inputs, *wanted), (*inputs, *results), strict=False))
            seeds = [each for each in _ones(results[: len(graph.outputs)]) if each is not None]
            self._evaluate("backward", half.graph, (*seeds, *[values[t] for t in half.saved]))

    def _evaluate(self, phase: str, graph: Any, inputs: Tensors) -> Tensors:
        with compiling(self.model.device):
            graph = pipeline.finish(graph)
            graph.evaluate(inputs)  # choosing kernels is not part of their time
            with observing(self):
                self._begin("hybrid", phase)
                return graph.evaluate(inputs)
