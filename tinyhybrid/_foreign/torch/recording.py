"""One call of PyTorch code as a graph, even if it fails part of the way."""

from __future__ import annotations

import bisect
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from ..._core.assign import overwrite
from ..._core.device import CPU
from ..._core.errors import BoundsError, ShapeError, UnsupportedError
from ..._core.graph import Graph
from ..._core.node import GraphNode, ancestors
from ..._core.op import Op
from ..._core.ops import random
from ..._core.origin import Origin
from ..._core.spec import UNKNOWN
from ..._core.state import using
from ..._core.tensor import Tensor, from_numpy
from ..._core.tracebacks import _is_library
from .blanks import as_input
from .calls import Scope, place_of
from .dispatcher import Failed
from .ledger import Entry, Lost
from .nests import map_leaves
from .opaque import tensors_in
from .recorder import Recorder
from .requirements import requirement_of
from .tape import nodes_behind
from .twins import Twins, torch_aside

#: Is given the recorder and the inputs. It names its modules, and returns the call to record.
Setup = Callable[[Recorder, list[torch.Tensor]], Callable[[], Any]]


class Recording:
    """The graph's first inputs are those of the call. After a failure, its last node failed."""

    def __init__(self, recorder: Recorder, count: int) -> None:
        self.recorder, self.count = recorder, count
        self.result: Any = None  # as the code returned it
        self.outputs: Any = None  # the same nest, with symbols
        self.failed: Failed | None = None
        self.whole: dict[str, str] = {}  # the modules that are one node each, and why

    def run(self, call: Callable[[], Any]) -> None:
        recorder = self.recorder
        try:
            self.result = recorder.run(call)
            self.outputs = map_leaves(self._symbol, self.result, torch.Tensor)
            recorder.ledger.check_hooks()
        except Exception as error:
            self.fail(error)

    def _symbol(self, tensor: torch.Tensor) -> Tensor:
        return self.recorder.symbols([self.recorder.own(tensor)])[0]

    def fail(self, error: Exception) -> None:
        recorder = self.recorder
        failed = recorder.failed
        if failed is None or failed.error is not error:
            origin, scopes = place_of(error)
            failed = self._raised_by_python(error, origin, scopes[-1] if scopes else None)
        vars(error).pop("_scopes", None)
        with using(origin=failed.origin):
            recorder.ledger.trace.append(failed.op, tuple(failed.inputs), failed.attrs, [UNKNOWN])
        self.failed, self.outputs = failed, None
        traceback.clear_frames(error.__traceback__)  # their variables would keep the module alive

    def _raised_by_python(self, error: Exception, origin: Origin, scope: Scope | None) -> Failed:
        """Some layers check their input before any operator can."""
        recorder = self.recorder
        given = [
            x for x in tensors_in(scope.args if scope else ()) if id(x) in recorder.ledger.held
        ]
        if scope and given and (found := requirement_of(scope.module)) is not None:
            op, weights, attrs = found
            inputs = recorder.symbols([given[0], *weights])
            try:
                op.infer_specs([each.spec for each in inputs], attrs)
            except ShapeError as refusal:
                return Failed(error, op, inputs, attrs, origin, refusal)
        inputs = [recorder.ledger.present(recorder.held(each)) for each in given]
        return Failed(error, Op(type(error).__name__, type(error)), inputs, {}, origin)

    @property
    def needs_numbers(self) -> bool:
        """Might the code have gone another way, had nothing been left blank?"""
        recorder, failed = self.recorder, self.failed
        unexplained = failed is not None and not isinstance(
            failed.refusal, (ShapeError, BoundsError)
        )
        return recorder.has_skipped and bool(recorder.read_at or recorder.dynamic or unexplained)

    def graph(self, outputs: Sequence[Tensor]) -> Graph:
        """Without side work that neither reads an input nor leads to these, such as counting."""
        trace = self.recorder.ledger.trace
        given = set(trace.inputs[: self.count])
        kept = [*outputs, *[t for node in self.recorder.drawing for t in node.outputs]]
        for node in trace.nodes:
            if not given.isdisjoint(node.inputs) or node.op.overwritten(
                node.inputs, node.attrs, True
            ):
                given.update(node.outputs)
                kept += node.outputs
        if self.failed is not None:
            kept += trace.nodes[-1].outputs
        needed = set(ancestors(kept))
        inputs = [x for i, x in enumerate(trace.inputs) if i < self.count or x.node in needed]
        return Graph(tuple(inputs), tuple(n for n in trace.nodes if n in needed), tuple(outputs))

    def entry(self, symbol: Tensor) -> Entry:
        return self.recorder.ledger.entries[symbol]

    def saw_nan(self) -> bool:
        held = self.recorder.ledger.held.values()
        tensors = [each.tensor.detach() for each in held if each.view is None]
        return any(x.is_floating_point() and x.numel() and x.max().isnan() for x in tensors)

    def spoiling_write(self) -> tuple[GraphNode, GraphNode, Exception] | None:
        """A write in place at which PyTorch's own backward pass stops, and the node it spoils."""
        steps = self.recorder.steps
        heads = [each for each in tensors_in(self.result) if each.grad_fn is not None]
        if not heads or not any(step.written for step in steps):
            return None
        nodes, entered = nodes_behind([each.grad_fn for each in heads]), []
        for node in nodes:
            node.register_prehook(lambda _, node=node: entered.append(node._sequence_nr()))
        leaves = [node.variable for node in nodes if hasattr(node, "variable")]
        try:
            with torch_aside():
                torch.autograd.grad([each.sum() for each in heads], leaves, allow_unused=True)
        except Exception as error:  # any other is met when its operator is run alone
            if "modified by an inplace operation" in str(error):
                at = bisect.bisect([step.number for step in steps], entered[-1]) - 1
                for step in steps[at + 1 :]:
                    if step.written in steps[at].memories:
                        return step.symbol.node, steps[at].symbol.node, error  # type: ignore[return-value]
        return None


def record(
    setup: Setup,
    inputs: Sequence[Tensor],
    requires_grad: Sequence[bool] = (),
    given: Callable[[], Mapping[int, torch.Tensor]] = dict,
    shapes_only: bool = False,
) -> Recording:
    """Run the code on twins. `given()` has tensors to take the place of some of the originals.

    Our random numbers are put back afterwards, so that the graph draws what the code drew.
    """
    whole: dict[str, str] = {}

    def attempt(shapes_only: bool) -> Recording:
        with _same_draws(), torch_aside():
            recorder = Recorder(Twins(given()), whole, shapes_only)
            recording = Recording(recorder, len(inputs))
            tensors = [as_input(each, shapes_only) for each in inputs]
            recorder.has_skipped = any(each.is_meta for each in tensors)
            for tensor, requires in zip(tensors, requires_grad, strict=False):
                tensor.requires_grad_(requires and tensor.is_floating_point())
            for tensor in tensors:
                recorder.ledger.enter(tensor, varies=True, flows=True, is_given=True)
            recording.whole, call = whole, setup(recorder, tensors)
            try:
                recording.run(call)
                return recording
            except Lost as lost:
                path = lost.path if lost.path is not None or "" in whole else _root_of(recorder)
                if path is None:
                    recording.fail(UnsupportedError(f"its code cannot be followed: {lost.reason}"))
                    return recording
                whole[path] = lost.reason
        return attempt(shapes_only)

    recording = attempt(shapes_only)
    if (read_at := recording.recorder.read_at) is not None and _is_library(read_at.file):
        with _as_when_compiling():
            other = attempt(shapes_only)
        if other.recorder.read_at is None and (other.failed is None or recording.failed):
            return other
    return recording


def _root_of(recorder: Recorder) -> str | None:
    return "" if "" in recorder.calls.returns else None


@contextmanager
def _same_draws() -> Iterator[None]:
    with random.draw_lock, using(trace=None, recording=False, observers=(), device=CPU):
        counter = random.counter(CPU)
        start = from_numpy(counter.numpy().copy())
        try:
            yield
        finally:
            overwrite(counter, start)


@contextmanager
def _as_when_compiling() -> Iterator[None]:
    """Told so, a library such as transformers takes no shortcut that depends on the data."""
    before, torch.compiler._is_compiling_flag = torch.compiler._is_compiling_flag, True
    try:
        yield
    finally:
        torch.compiler._is_compiling_flag = before
