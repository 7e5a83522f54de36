"""What `hybridize()` keeps: one traced and compiled graph for each kind of call."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from .._compiler.call import Executable
from .._compiler.collector import without_collecting
from .._compiler.function import compile_graph, remember
from .._core.apply import check_same_device
from .._core.assign import assign
from .._core.device import Device
from .._core.errors import TraceError, UnknownShapeError, warn
from .._core.graph import Graph, Tensors
from .._core.state import state, using
from .._core.tensor import Tensor
from .._core.trace import Trace
from .._core.tree import LEAF, flatten, flatten_call, unflatten
from .._frontend.handle import Handle
from .._frontend.legacy import NDArray
from .._frontend.modes import modes
from .._kernels.machine import native
from . import _naming
from ._stale_views import updated_inputs
from ._symbolic import traced_kind
from ._watch import first_call_lock

if TYPE_CHECKING:
    from ._hybrid import HybridBlock


_everything_traced: weakref.WeakSet[Traced] = weakref.WeakSet()


def forget_traces(reason: str) -> None:
    """Make every hybridized block trace and compile again at its next call."""
    with first_call_lock:
        for entry in list(_everything_traced):
            entry.stale = reason
        _everything_traced.clear()


class Traced:
    """A block's graph for one kind of call.

    Its inputs are the call's arrays and then `captured`: the parameters and any other arrays that
    the code used. They are inputs rather than constants, so their values may change freely.
    """

    graph: Graph
    captured: Tensors
    run: Callable[[Tensors], Tensors] | None = None  # None if the block has to run eagerly
    writes: Collection[int] = ()  # the positions of the inputs that are overwritten
    stale = ""  # why it no longer describes the block

    def trace(
        self, block: HybridBlock, structure: Any, arrays: Sequence[Handle], device: Device
    ) -> None:
        """Run the block's Python code once, on symbolic arrays."""
        with Trace(device=device) as trace, modes.using(hybridizing=self):
            symbols = [traced_kind(block, x)._wrap(trace.input(x._tensor.spec)) for x in arrays]
            result = block._run_python(*unflatten(structure, symbols))
            outputs, self.structure = flatten(result, Handle)
            self.graph = trace.finish([output._tensor for output in outputs])
        self.captured = tuple(trace.captured)
        targets = {node.inputs[0] for node in self.graph.nodes if node.op is assign}
        self._assigns = bool(targets)
        targets |= updated_inputs(self.graph)
        self.writes = {i for i, tensor in enumerate(self.graph.inputs) if tensor in targets}
        self._memories: dict[int, bool] = {}  # of the captured arrays: is it written?
        if self.writes and self._clash(self.captured, len(arrays), self._memories):
            raise TraceError("it overwrites an array that shares memory with another that it uses")
        self.kinds = [type(out) if isinstance(out, NDArray) else NDArray for out in outputs]
        for tensor in self.captured:
            if tensor.data is None:
                raise TraceError("it uses a symbolic array that is left over from another trace")

    def writes_shared_memory(self, arrays: Sequence[Handle]) -> bool:
        """A graph takes its inputs to be separate, so it would miss a write to one in another."""
        if len(arrays) == 1 and id(arrays[0]._tensor.written) not in self._memories:
            return False
        return self._clash([array._tensor for array in arrays], 0, dict(self._memories))

    def _clash(self, tensors: Sequence[Tensor], first: int, memories: dict[int, bool]) -> bool:
        for position, tensor in enumerate(tensors, first):
            memory, is_written = id(tensor.written), position in self.writes
            if memory in memories and (is_written or memories[memory]):
                return True
            memories[memory] = is_written
        return False

    def __call__(self, arrays: Sequence[Handle]) -> Any:
        assert self.run is not None
        outputs = self.run((*[array._tensor for array in arrays], *self.captured))
        if self.structure == LEAF:
            return self.kinds[0]._wrap(outputs[0])
        return unflatten(
            self.structure, [k._wrap(t) for k, t in zip(self.kinds, outputs, strict=True)]
        )

    def shortcut(self, args: Sequence[Handle]) -> Any:
        """After a call on these arrays, a native object that repeats it; or None."""
        if not isinstance(self.run, Executable):
            return None
        written = [self.graph.inputs[position] for position in self.writes]
        if any(array.size <= target.size for array in args for target in written) or self._assigns:
            return None  # another such argument could be a view of what is overwritten
        call = self.run.shortcut(tuple([array._tensor for array in args]), self.captured)
        rebuild = None if self.structure == LEAF else partial(unflatten, self.structure)
        return call and native.RepeatedBlockCall(call, self, args, rebuild, Handle)


class TraceCache:
    """A copy starts empty, since a copied block has parameters of its own."""

    def __init__(self) -> None:
        self._entries: dict[Any, Traced] = {}
        self.latest: Traced | None = None
        self.repeat: Any = None  # a shortcut for a call just like the latest

    def __reduce__(self) -> tuple[Any, ...]:
        return TraceCache, ()

    def call(self, block: HybridBlock, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self.repeat = None
        arrays, structure = flatten_call(args, kwargs, Handle)
        key: tuple[Any, ...] = structure, state.training, state.recording
        for array in arrays:
            if not isinstance(array, NDArray) or array._tensor.data is None:
                return block._run_python(args, kwargs)  # Symbols: there is nothing to run
            key += ((type(array), array._tensor.spec, array._tensor.device),)
        try:
            entry = self._entries.get(key)
        except TypeError as error:
            _warn_eager(block, f"an argument is neither an array nor a plain value ({error})")
            return block._run_python(args, kwargs)
        if entry is None or entry.stale:
            with first_call_lock, using(trace=None, device=state.device):  # whatever Ctrl-C cuts
                entry = self._entries.get(key)
                if entry is None or entry.stale:
                    entry = self._build(block, structure, arrays)
                    remember(self._entries, key, entry)
                    _everything_traced.add(entry)
        if entry.run is None or (entry.writes and entry.writes_shared_memory(arrays)):
            return block._run_python(args, kwargs)
        self.latest = entry
        result = entry(arrays)
        if args and arrays is args and not block._forward_pre_hooks:
            self.repeat = entry.shortcut(args)
        return result

    @without_collecting
    def _build(self, block: HybridBlock, structure: Any, arrays: Sequence[Handle]) -> Traced:
        entry, device = Traced(), arrays[0]._tensor.device if arrays else state.device
        for array in arrays:
            check_same_device(device, array._tensor.device)
        try:
            entry.trace(block, structure, arrays, device)
            entry.run = compile_graph(entry.graph, device)
        except TraceError as error:
            waiting = any(p._deferred_init for *_, p in _naming.named_parameters(block))
            if waiting and isinstance(error, UnknownShapeError):
                entry.stale = "its parameters needed real data to learn their shapes"
            else:
                _warn_eager(block, f"{error.message} ({error.origin})")
        return entry


def _warn_eager(block: HybridBlock, reason: str) -> None:
    warn(f"{type(block).__name__} cannot be compiled, so its own code runs eagerly: {reason}")
