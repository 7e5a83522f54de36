"""A module without its weights, from which a graph is recorded for each kind of call.

Python code may do anything with a size or with the mode, so one graph cannot serve them all.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from ..._core import ops
from ..._core.device import CPU
from ..._core.errors import ArgumentError, TraceError, UnsupportedError, warn
from ..._core.graph import Graph, Tensors, reapply
from ..._core.node import GraphNode
from ..._core.origin import Origin, current_origin
from ..._core.state import state, using
from ..._core.tensor import Tensor, from_numpy
from ..._core.tree import LEAF, unflatten
from .nests import leaves_of, map_leaves
from .opaque import Opaque
from .recorder import Recorder
from .recording import Recording, record
from .twins import Twins
from .values import as_torch

#: Gives each parameter's numbers, and whether it learns, by path.
Values = Callable[[], Mapping[str, tuple[Tensor, bool]]]
_MOST_PROGRAMS = 64
_PLAIN = (type(None), int, float, str, np.number, torch.dtype)


def saved_tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """Its own part of a `state_dict`."""
    unsaved, own = module._non_persistent_buffers_set, {**module._parameters, **module._buffers}
    return {name: each for name, each in own.items() if each is not None and name not in unsaved}


def _state_of(module: nn.Module) -> dict[str, torch.Tensor]:
    return {
        f"{path}.{name}".lstrip("."): tensor
        for path, part in module.named_modules(remove_duplicate=False)
        for name, tensor in saved_tensors(part).items()
    }


@dataclass(eq=False)
class Program:
    """After the call's own, each input of the graph has a parameter's path or a constant."""

    graph: Graph
    sources: list[str | Tensor]
    outputs: Any  # a nest of the graph's first outputs
    updated: list[str]  # the buffers that get its last ones

    def run(self, inputs: Sequence[Tensor], weights: Mapping[str, Tensor]) -> tuple[Any, Any]:
        device, caller = inputs[0].device, current_origin()
        others = [
            weights[each] if isinstance(each, str) else _on(each, device) for each in self.sources
        ]

        def rule(node: GraphNode, given: Tensors) -> Tensors:
            own: Any = node.origin
            line = own if own.file else caller
            inside = tuple(frame for frame in own.blocks if frame.key)
            state.origin = Origin(line.file, line.line, caller.blocks + inside)
            return reapply(node, given)

        with using(device=device):
            inputs = list(map(ops.astype, inputs, [each.dtype for each in self.graph.inputs]))
            values = self.graph.evaluate([*inputs, *others], rule)
            found = iter(ops.unshared(values, [*inputs, *others]))
        result = map_leaves(lambda _: next(found), self.outputs, Tensor)
        return result, dict(zip(self.updated, found, strict=True))


def _on(constant: Tensor, device: Any) -> Tensor:
    return constant if constant.device is device else from_numpy(constant.numpy().copy(), device)


class Recipe:
    is_cache = True  # its module never changes, so `jit` need not keep watch on it

    def __init__(self, module: nn.Module) -> None:
        self.module = module
        self._programs: dict[Any, Program] = {}
        self._dtypes: dict[Any, Any] = {}  # of the example's integer inputs, by place

    @classmethod
    def of(cls, module: nn.Module) -> tuple[Recipe, dict[int, tuple[str, torch.Tensor]]]:
        """Also the name and the original of each tensor that it lacks, by its stand-in's id."""
        state = {id(x): (path.rpartition(".")[2], x) for path, x in _state_of(module).items()}
        blanks = {
            key: _holder(x, torch.empty(0, device="cpu"), False) for key, (_, x) in state.items()
        }
        return cls(Twins(blanks).of(module)), {id(blanks[key]): each for key, each in state.items()}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_programs": {}}

    def program(
        self, structure: Any, inputs: list[Tensor], values: Values, weights: Any, training: bool
    ) -> Program:
        specs = [each.spec for each in (*inputs, *weights.values())]
        key = (structure, training, *specs) if _is_plain(structure) else None
        if key in self._programs:
            return self._programs[key]
        is_traced = state.trace is not None or any(each.data is None for each in inputs)
        if is_traced:
            inputs = [Tensor(each.spec, CPU) for each in inputs]
        recording = self._record(structure, inputs, values, training)
        pairs = list(zip(_places(structure), inputs, strict=True))
        if recording.failed and any(self._dtypes.get(p, x.dtype) != x.dtype for p, x in pairs):
            # Gluon's arrays are float32 unless told otherwise, even where they hold indices.
            inputs = [_cast(x, self._dtypes.get(place, x.dtype)) for place, x in pairs]
            recording = self._record(structure, inputs, values, training)
        read_at, failed = recording.recorder.read_at, recording.failed
        if is_traced and read_at is not None:
            with using(origin=read_at):
                raise TraceError(
                    "it reads the values of an array, which may differ at the next call"
                )
        if is_traced and failed is not None and failed.refusal is None:
            raise TraceError(f"it fails without its real input: {failed.error}")
        if failed is not None and failed.refusal is None:
            raise failed.error
        program = self._finish(recording)  # if it failed, running it gives our own error
        if key is not None and read_at is None and failed is None:
            self._programs = dict(list(self._programs.items())[-_MOST_PROGRAMS:]) | {key: program}
        return program

    def _record(
        self, structure: Any, inputs: list[Tensor], values: Values, training: bool
    ) -> Recording:
        def given() -> dict[int, torch.Tensor]:
            found = values()
            return {
                id(blank): _holder(blank, as_torch(found[path][0]), found[path][1])
                for path, blank in _state_of(self.module).items()
            }

        def setup(recorder: Recorder, tensors: list[torch.Tensor]) -> Callable[[], Any]:
            twin = recorder.twins.of(self.module)
            recorder.calls.adopt(twin, "")
            if not training:
                twin.eval()
            args, kwargs = unflatten(structure, tensors)
            return lambda: twin(*args, **kwargs)

        return record(setup, inputs, given=given, shapes_only=any(x.data is None for x in inputs))

    def _finish(self, recording: Recording) -> Program:
        recorder, count = recording.recorder, recording.count
        paths = {id(recorder.twins.of(x)): path for path, x in _state_of(self.module).items()}
        updates = {}
        for path, tensor in _state_of(recorder.twins.of(self.module)).items():
            held = recorder.ledger.held.get(id(tensor))
            if (
                held is not None
                and not recording.failed
                and (held.writes or id(tensor) not in paths)
            ):
                updates[path] = recorder.ledger.present(held)
        graph = recording.graph([*leaves_of(recording.outputs, Tensor), *updates.values()])
        refuse_missing(self.module, _missing(recording, graph))
        entries = list(map(recording.entry, graph.inputs[count:]))
        for tensor in (entry.tensor for entry in entries if entry.tensor.requires_grad):
            if id(tensor) not in paths and isinstance(tensor, nn.Parameter):
                name = recorder.calls.names.get(id(tensor), "a parameter")
                raise UnsupportedError(
                    f"{type(self.module).__name__} uses {name}, which is not among its parameters",
                    hint="Make it an attribute, and keep layers in an nn.ModuleList, not a list.",
                )
        for other in _others(recording.outputs):
            raise UnsupportedError(
                f"{type(self.module).__name__} returns a {type(other).__name__}",
                hint="A block returns tensors and numbers, in tuples, lists, dicts or dataclasses.",
            )
        sources = [paths.get(id(entry.tensor), entry.value) for entry in entries]
        return Program(graph, sources, recording.outputs, list(updates))

    def check(self, structure: Any, inputs: list[Tensor], values: Values) -> None:
        """Refuse at once what would fail or go wrong later, in either mode."""
        pairs = zip(_places(structure), inputs, strict=True)
        self._dtypes = {place: x.dtype for place, x in pairs if x.dtype.kind != "f"}
        modes = [False, True] if any(each.training for each in self.module.modules()) else [False]
        missing: dict[str, str] = {}
        chance = np.random.get_state(legacy=False), random.getstate()
        try:
            for training in modes:
                first = self._record(structure, inputs, values, training)
                if first.failed is not None and not training:
                    raise ArgumentError(
                        f"the module fails on this example: {first.failed.error}",
                        hint="w.shapes(module, x) shows where, and why.",
                    ) from first.failed.error
                if first.failed is None:
                    missing |= _missing(first, first.graph(leaves_of(first.outputs, Tensor)))
                    if not missing:
                        self._finish(first)
                        self._check_repeats(first, structure, inputs, values, training)
            drew = str(chance) != str((np.random.get_state(legacy=False), random.getstate()))
        finally:
            np.random.set_state(chance[0])
            random.setstate(chance[1])
        refuse_missing(self.module, missing)
        if drew:
            raise _not_repeatable(self.module, "it draws NumPy's or Python's random numbers")

    def _check_repeats(
        self, first: Recording, structure: Any, inputs: list[Tensor], values: Values, training: bool
    ) -> None:
        """A graph holds no Python state. So a second call must do what the first did."""
        used = Recipe.of(first.recorder.twins.of(self.module))[0]
        second = used._record(structure, inputs, values, training)
        results = [leaves_of(each.result, torch.Tensor) for each in (first, second)]
        if [x.shape for x in results[0]] != [x.shape for x in results[1]] or not all(
            torch.allclose(a, b, 1e-4, 1e-6, equal_nan=True) for a, b in zip(*results, strict=True)
        ):
            raise _not_repeatable(self.module, "a second call gives another result")
        for before, after in second.recorder.twins.modules:
            for name, value in vars(after).items():
                if type(value) in (int, float) and value != vars(before).get(name, value):
                    warn(
                        f"{type(after).__name__}.{name} changes at each call, but not in the block"
                    )


def _cast(x: Tensor, dtype: Any) -> Tensor:
    if x.data is None:
        return Tensor(x.spec.with_dtype(dtype), CPU)
    return from_numpy(x.numpy().astype(dtype))


def _holder(like: torch.Tensor, value: torch.Tensor, learns: bool) -> torch.Tensor:
    return nn.Parameter(value, learns) if isinstance(like, nn.Parameter) else value


def _is_plain(structure: Any) -> bool:
    """Are all the arguments but the arrays such as cannot change?"""
    if structure == LEAF:
        return True
    kind, content = structure
    if kind is None:
        return isinstance(content[1], _PLAIN)
    return all(_is_plain(each[1] if kind is dict else each) for each in content)


def _others(nest: Any) -> list[Any]:
    """The objects in a result that may hide tensors."""
    if isinstance(nest, (dict, list, tuple)):
        return [
            x for each in (nest.values() if isinstance(nest, dict) else nest) for x in _others(each)
        ]
    return [] if isinstance(nest, (*_PLAIN, Tensor, np.ndarray)) else [nest]


def _places(structure: Any, place: Any = ()) -> list[Any]:
    """Where each array is among the arguments."""
    if structure == LEAF:
        return [place]
    kind, content = structure
    parts = () if kind is None else content if kind is dict else enumerate(content)
    return [found for key, each in parts for found in _places(each, (*place, key))]


def _missing(recording: Recording, graph: Graph) -> dict[str, str]:
    """What would have to run in PyTorch, and where each is first used."""
    found: dict[str, str] = {}
    for node in graph.nodes:
        if isinstance(node.op, Opaque) and (origin := node.origin) is not None:
            places = [origin.path and f"in {origin.path}", origin.file and origin.place]
            if node.op.title == "Module":
                places.append(recording.whole[origin.path])
            kind = " (an autograd.Function)" * (node.op.title == "Function")
            found.setdefault(node.op.label + kind, ", ".join(filter(None, places)))
    return found


def refuse_missing(module: nn.Module, missing: dict[str, str]) -> None:
    if missing:
        lines = [f"{name}: {place}" for name, place in missing.items() if place]
        raise UnsupportedError(
            f"{type(module).__name__} uses what has no counterpart here: {', '.join(missing)}",
            hint="\n".join([*lines, "The views take the module as it is: w.graph(module, x)."]),
        )


def _not_repeatable(module: nn.Module, reason: str) -> UnsupportedError:
    return UnsupportedError(
        f"{type(module).__name__} cannot become a graph: {reason}",
        hint="Keep state in buffers or pass it in, and draw random numbers from torch.",
    )
