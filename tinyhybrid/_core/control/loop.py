"""The one loop primitive, which `foreach` and `while_loop` both become.

    for t in range(length):
        *rows, *states = body(*[sequence[t] for sequence in sequences], *states, *constants)

Its results are each kind of row, stacked, and the final states.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..device import Device, Launch, Storage
from ..graph import Graph
from ..spec import Spec
from .subgraph import HoldsGraphs

T = TypeVar("T")


class Layout(NamedTuple):
    length: int
    sequences: int
    states: int
    reverse: bool = False
    #: The first state is a flag. Once it is false the loop ends, and the other rows are zeros.
    stops: bool = False

    def inputs(self, items: Sequence[T]) -> tuple[list[T], list[T], list[T]]:
        """Sequences, states and constants."""
        middle = self.sequences + self.states
        return (
            list(items[: self.sequences]),
            list(items[self.sequences : middle]),
            list(items[middle:]),
        )

    def outputs(self, items: Sequence[T]) -> tuple[list[T], list[T]]:
        """Rows and states."""
        middle = len(items) - self.states
        return list(items[:middle]), list(items[middle:])


def _drive(
    device: Device,
    launches: Sequence[Launch],
    outputs: Sequence[Spec],
    *,
    body: Graph,
    layout: Layout,
) -> Launch:
    """Run a body once for each position along the sequences, carrying states between the steps."""
    backend, (step,) = device.backend, launches
    slices = [tensor.spec for tensor in body.inputs]
    rows = [tensor.spec for tensor in layout.outputs(body.outputs)[0]]
    if hasattr(step, "unrolled") and (whole := step.unrolled(layout, slices, outputs)):
        return whole  # a GPU makes all the steps part of one CUDA graph

    def at(t: int, arrays: Sequence[Storage], specs: Sequence[Spec]) -> list[Storage]:
        return [
            backend.view(a, t * spec.size, spec) for a, spec in zip(arrays, specs, strict=False)
        ]

    def launch(inputs: Sequence[Storage]) -> tuple[Storage, ...]:
        sequences, states, constants = layout.inputs(inputs)
        stacks, finals = layout.outputs([backend.empty(spec) for spec in outputs])
        for stack, spec in zip(stacks, outputs, strict=False) if layout.stops else ():
            backend.write(stack, backend.upload(np.zeros(spec.shape, spec.dtype)))
        for t in range(layout.length)[:: -1 if layout.reverse else 1]:
            if layout.stops and not backend.download(states[0]):
                break
            made, states = layout.outputs(step([*at(t, sequences, slices), *states, *constants]))
            for row, value in zip(at(t, stacks, rows), made, strict=True):
                backend.write(row, value)
        for final, value in zip(finals, states, strict=True):
            backend.write(final, value)
        return (*stacks, *finals)

    return launch


loop = HoldsGraphs("loop", _drive)


@loop.infer
def _(*inputs: Spec, body: Graph, layout: Layout) -> list[Spec]:
    def stacked(spec: Spec) -> Spec:
        return spec.with_shape(layout.length, *spec.shape)

    slices, states, constants = layout.inputs([tensor.spec for tensor in body.inputs])
    rows, next_states = layout.outputs([tensor.spec for tensor in body.outputs])
    assert list(inputs) == [*map(stacked, slices), *states, *constants] and states == next_states
    return [*map(stacked, rows), *states]
