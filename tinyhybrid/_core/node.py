"""One application of an operator. The autograd tape and traced graphs are both made of these."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .device import Device
from .origin import Origin, current_origin
from .spec import Spec
from .state import state
from .tensor import Tensor

if TYPE_CHECKING:
    from .op import Op

#: Ticks for every node and every write. Sorting nodes by their tick puts inputs first.
tick = itertools.count(1).__next__


class Node:
    """An operator, its inputs and its attributes.

    A tensor points to its node and a node to its inputs, never the other way. With no cycles,
    dropping a result frees its whole history at once.
    """

    def __init__(
        self,
        op: Op,
        inputs: tuple[Tensor, ...],
        attrs: Mapping[str, Any],
        specs: Sequence[Spec],
        device: Device,
        origin: Origin | None,
    ) -> None:
        self.op, self.inputs, self.attrs = op, inputs, attrs
        self.specs = specs  # of the outputs
        self.device, self.origin = device, origin
        self.time = tick()
        self.freed_at = 0

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"<{self.op.name} -> {', '.join(map(str, self.specs))}>"


class TapeNode(Node):
    """An operation that ran while recording. It keeps its results for the gradient rule."""

    results: Sequence[tuple[Any, list[int]]]  # (storage, when written) of each output

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        outputs: tuple[Tensor, ...] = ()
        for index, (data, written) in enumerate(self.results):
            outputs += (Tensor(self.specs[index], self.device, data, written, self, index),)
        return outputs

    def free(self) -> None:
        """Let go of everything that only a backward pass needed."""
        self.inputs = self.results = ()
        self.attrs = {}
        self.freed_at = tick()


def record(
    op: Op, inputs: tuple[Tensor, ...], attrs: Mapping[str, Any], outputs: tuple[Tensor, ...]
) -> None:
    """Put fresh `outputs` on the tape, if a gradient could flow back through an input."""
    for tensor in inputs:
        if tensor.node is not None:
            break
    else:
        return
    origin = (
        current_origin() if state.__dict__["observers"] else None
    )  # too slow to look up every time
    node = TapeNode(op, inputs, attrs, [out.spec for out in outputs], outputs[0].device, origin)
    node.results = [(out.data, out.written) for out in outputs]
    for index, tensor in enumerate(outputs):
        tensor.node, tensor.index = node, index


class GraphNode(Node):
    """An operation that was written down instead of run. Its outputs are symbolic."""

    __slots__ = ("_outputs", "name", "notes", "training")

    def __init__(self, *fields: Any, training: bool | None = None) -> None:
        super().__init__(*fields)
        self.training = training  # None leaves the mode to whoever runs the graph
        self.name = ""
        self.notes: dict[str, str] = {}  # text that travels with the node and changes no result
        self._outputs: dict[int, weakref.ref[Tensor]] = {}

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The same Tensor objects each time, for as long as anyone holds them."""
        return tuple([self._output(index) for index in range(len(self.specs))])

    @property
    def view_offset(self) -> int | None:
        """If its result already lies in its first input: how many elements in."""
        return self.op.offset_of_view([tensor.spec for tensor in self.inputs], self.attrs)

    def _output(self, index: int) -> Tensor:
        tensor = self._outputs[index]() if index in self._outputs else None
        if tensor is None:
            tensor = Tensor(self.specs[index], self.device, node=self, index=index)
            self._outputs[index] = weakref.ref(tensor)
        return tensor


def ancestors(tensors: Iterable[Tensor], stop_at: Iterable[Tensor] = ()) -> list[Any]:
    """Every node behind `tensors`, inputs first. A loop, since a tape can be very deep."""
    boundary = set(stop_at) if stop_at else None
    found: dict[Node, int] = {}  # with the time of each
    pending = list(tensors)
    for tensor in pending:  # the list grows as we go
        node = tensor.node
        if node is not None and node not in found and not (boundary and tensor in boundary):
            found[node] = node.time
            if node.inputs:
                pending.extend(node.inputs)
    return sorted(found, key=found.__getitem__)
