"""Starting kernels: one by one, or all at once as a CUDA graph."""

from __future__ import annotations

import ctypes
import itertools
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.origin import Origin
from .._core.program import Operand
from .._core.spec import Spec
from ._card import Card
from ._compile import Source
from ._indices import Site
from ._memory import DeviceArray

BYTE = np.dtype("uint8")
_MOST_GRAPHS = 16  # for one program
_MOST_UNROLLED = 20_000  # kernels in one loop

#: A value that is settled, an array that is, an array of each call's, or a check of indices.
Argument = bytes | DeviceArray | Operand | Site


class Step(NamedTuple):
    """One kernel launch. Its operands count from the inputs, then the outputs, then the scratch."""

    source: Source
    name: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    arguments: tuple[Argument, ...]
    shared_bytes: int = 0
    work: Any = None  # if it goes element by element, what `_binders/merge.py` needs to know


class Call(NamedTuple):
    """A step that one of NVIDIA's libraries launches, as `function(stream, *addresses)`."""

    name: str
    function: Callable[..., None]
    arguments: tuple[Any, ...]  # operands


def moved(
    steps: Iterable[Step | Call], homes: Sequence[Operand], origin: Origin | None = None
) -> Iterator[Step | Call]:
    """The same steps as part of something larger, in which base `i` lies at `homes[i]`."""

    def move(argument: Argument) -> Argument:
        if isinstance(argument, Operand):
            home = homes[argument.base]
            return Operand(home.base, home.offset + argument.offset, argument.spec)
        if isinstance(argument, Site) and argument.origin is None:
            return argument._replace(origin=origin)
        return argument

    return (step._replace(arguments=tuple(map(move, step.arguments))) for step in steps)


def aligned(nbytes: int) -> int:
    return -(-nbytes // 64) * 64


class _Packed:
    """A step as `cuLaunchKernel` wants it: its values in memory, and a pointer to each.

    The driver copies the values during the call, so one buffer serves every launch.
    """

    def __init__(self, card: Card, step: Step, sites: list[Site]) -> None:
        self.blanks: list[tuple[int, int, int]] = []  # (word of the buffer, base, offset)
        buffer, starts = bytearray(), []
        for argument in step.arguments:
            starts.append(len(buffer))
            if isinstance(argument, bytes):
                buffer += argument + bytes(-len(argument) % 8)
                continue
            value = 0
            if isinstance(argument, DeviceArray):
                value = argument.address
            elif isinstance(argument, Operand):
                self.blanks.append((len(buffer) // 8, argument.base, argument.offset))
            elif argument.origin is not None:
                value = card.bad_indices.number(argument)
            else:  # its number will be among the last bases, counted from the end
                if argument not in sites:
                    sites.insert(0, argument)
                self.blanks.append((len(buffer) // 8, sites.index(argument) - len(sites), 0))
            buffer += np.uint64(value).tobytes()
        self.words = (ctypes.c_uint64 * (len(buffer) // 8)).from_buffer_copy(buffer)
        first = ctypes.addressof(self.words)
        self.pointers = (ctypes.c_void_p * len(starts))(*[first + start for start in starts])
        function = card.function(step.source, step.name)
        self.shape = function, *step.grid, *step.block, step.shared_bytes
        self.driver = card.driver

    def __call__(self, stream: int, bases: Sequence[int]) -> None:
        for word, base, offset in self.blanks:
            self.words[word] = bases[base] + offset
        self.driver.cuLaunchKernel(*self.shape, stream, self.pointers, None)


def _launcher(card: Card, step: Step | Call, sites: list[Site]) -> Callable[..., None]:
    if isinstance(step, Step):
        return _Packed(card, step, sites)
    return lambda stream, bases: step.function(
        stream, *[bases[base] + offset for base, offset, _ in step.arguments]
    )


class Kernels:
    """A `Launch` that is nothing but kernels. So it can become part of a larger one, or a graph.

    A graph starts any number of kernels with one call, but has their addresses built in. The pool
    gives each step of a training loop the same addresses, so a graph is kept for each set of them
    that comes up twice.
    """

    def __init__(
        self,
        card: Card,
        steps: Iterable[Step | Call],
        outputs: Sequence[Spec] = (),
        scratch: int = 0,
        as_graph: bool = False,
    ) -> None:
        self.card, self.steps, self.outputs, self.scratch = card, tuple(steps), outputs, scratch
        self._made = [(spec, spec.nbytes) for spec in (*outputs, Spec((scratch,), BYTE))]
        self._as_graph = as_graph and len(self.steps) > 1
        self._checks = any(type(each) is Site for step in self.steps for each in step.arguments)
        self._launchers: list[Callable[..., None]] = []
        self._sites: list[Site] = []  # those that depend on the caller
        self._graphs: dict[tuple[int, ...], int | None] = {}  # None: seen once. The oldest first.
        if self._as_graph:
            weakref.finalize(self, _discard, self._graphs.values(), card.unwanted_graphs)

    def __call__(self, inputs: Sequence[DeviceArray]) -> tuple[DeviceArray, ...]:
        card = self.card
        with card:
            made = [card.allocate(spec, nbytes) for spec, nbytes in self._made]
            self.run([array.address for array in (*inputs, *made)])
        return tuple(made[:-1])

    def run(self, bases: list[int]) -> None:
        """Launch with these addresses. Call it inside `with card:`."""
        card = self.card
        if not self._launchers:  # this compiles, which must not happen during a capture
            self._launchers = [_launcher(card, step, self._sites) for step in self.steps]
        if self._checks:
            card.bad_indices.possible = True
            bases = bases + [card.bad_indices.number(site) for site in self._sites]

        def launch_on(stream: int) -> None:
            for launcher in self._launchers:
                launcher(stream, bases)

        graph = None
        if self._as_graph:
            key, graphs = tuple(bases), self._graphs
            if key in graphs:
                graph = graphs.pop(key) or card.capture(launch_on)
            elif len(graphs) == _MOST_GRAPHS:
                _discard([graphs.pop(next(iter(graphs)))], card.unwanted_graphs)
            graphs[key] = graph
        if graph is None:
            launch_on(card.stream)
        else:
            card.driver.cuGraphLaunch(graph, card.stream)

    def unrolled(self, layout: Any, inputs: Sequence[Spec], outputs: Sequence[Spec]) -> Any:
        """This body as a whole loop of `_core/control/loop.py`, or None if Python must drive it.

        `inputs` are the body's, and `outputs` the loop's. Rows go straight to their places, and
        the states alternate between two sets in the scratch memory.
        """
        if layout.stops or not 0 < layout.length * max(len(self.steps), 1) <= _MOST_UNROLLED:
            return None
        operands = [Operand(i, 0, spec) for i, spec in enumerate([*inputs, *self.outputs])]
        sequences, states, constants = layout.inputs(operands[: len(inputs)])
        rows, finals = layout.outputs(operands[len(inputs) :])
        sizes = [self.scratch, *[state.spec.nbytes for state in states] * 2]
        *offsets, scratch = itertools.accumulate(map(aligned, sizes), initial=0)
        arena, *spares = [Operand(len(operands), offset, Spec((), BYTE)) for offset in offsets]

        def at(t: int, arrays: Sequence[Operand]) -> list[Operand]:
            return [array._replace(offset=t * array.spec.nbytes) for array in arrays]

        steps: list[Step | Call] = []
        for turn, t in enumerate(range(layout.length)[:: -1 if layout.reverse else 1]):
            spare = spares[len(states) :] if turn % 2 else spares[: len(states)]
            results = finals if turn == layout.length - 1 else spare
            homes = [*at(t, sequences), *states, *constants, *at(t, rows), *results, arena]
            steps += moved(self.steps, homes)
            states = results
        return Kernels(self.card, steps, outputs, scratch, as_graph=True)


def _discard(graphs: Iterable[int | None], unwanted: deque[int]) -> None:
    """The garbage collector may call this in the middle of a capture, so it only takes note."""
    unwanted.extend(filter(None, graphs))
