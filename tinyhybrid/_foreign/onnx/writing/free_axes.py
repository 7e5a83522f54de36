"""Which axes of the inputs can have any size, and the one graph that serves for all of them.

Two traces for each free size give every number in the graph as a formula. Further traces then put
that to the test: at the least and the greatest sizes, and wherever the block's code may decide
otherwise. An axis that fails stays fixed, so a runtime refuses other sizes.
"""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...._core.errors import TraceError, UnsupportedError
from .outline import Meanings, Outline, Probes, Tied, generalize
from .sizes import corners
from .tracing import Example, Traced

Axis = tuple[int, int]  # which input, and which of its axes
Group = tuple[Axis, ...]  # axes that have one size
MOST_FREE, _MOST_GROUPINGS, LARGEST = 3, 32, 100_003
#: Sizes that no layer is likely to have, and then some for blocks that take only short inputs.
_PROBES = [((13, 17), (7, 11), (19, 23)), ((2, 3), (4, 5), (6, 9))]


class General(NamedTuple):
    outline: Outline
    traced: Traced  # has the stored arrays
    free: list[Group]


class Search:
    def __init__(self, example: Example) -> None:
        self.example = example
        given = Traced(example, example.specs)
        self.best = General(given.outline, given, [])
        self.obstacles: dict[Axis, Exception] = {}  # why an axis stays fixed
        self._traces: dict[object, Traced | Exception] = {tuple(example.specs): given}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the first trace has given them
            for number, spec in enumerate(example.specs):
                for axis in range(min(spec.ndim, 2)):  # the batch and the time, in either order
                    self._free((number, axis))

    def _size(self, axis: Axis) -> int:
        return self.example.specs[axis[0]].shape[axis[1]]

    def _free(self, axis: Axis) -> None:
        if len(self.best.free) == MOST_FREE or any(axis in group for group in self.best.free):
            return
        for group, probes in itertools.product(self._groups_with(axis), _PROBES):
            groups = [*self.best.free, group]
            outcome = self._generalized(groups, probes[: len(groups)])
            if isinstance(outcome, General):
                self.best = outcome
                for each in group:
                    self.obstacles.pop(each, None)
                return
            if not isinstance(self.obstacles.get(axis), Tied):
                self.obstacles[axis] = outcome

    def _groups_with(self, axis: Axis) -> list[Group]:
        """Other axes of its size may have to change with it. The likeliest choices come first."""
        taken, specs = {axis}.union(*self.best.free), self.example.specs
        others = [(i, j) for i, spec in enumerate(specs) for j in range(spec.ndim)]
        alike = [
            each for each in others if self._size(each) == self._size(axis) and each not in taken
        ]
        in_line = tuple(each for each in alike if each[1] == axis[1])
        # A size of 1 can change alone only because it is broadcast.
        likely = [in_line, ()] if axis[1] == 0 or self._size(axis) == 1 else [(), in_line]
        some = (x for count in range(1, len(alike)) for x in itertools.combinations(alike, count))
        choices = [*likely, tuple(alike), *itertools.islice(some, _MOST_GROUPINGS)]
        return [(axis, *each) for each in dict.fromkeys(choices)]

    def _trace(self, groups: Sequence[Group], sizes: Sequence[int]) -> Traced | Exception:
        new = {axis: size for group, size in zip(groups, sizes, strict=True) for axis in group}
        specs = tuple(
            spec.with_shape(*[new.get((i, j), size) for j, size in enumerate(spec.shape)])
            for i, spec in enumerate(self.example.specs)
        )
        if specs not in self._traces:
            try:
                self._traces[specs] = Traced(self.example, specs)
            except (TraceError, UnsupportedError) as error:  # it takes this size, but no file can
                self._traces[specs] = Tied(error.origin)
            except Exception as error:  # the user's code may raise anything for a size it rejects
                self._traces[specs] = error
        return self._traces[specs]

    def _generalized(self, groups: list[Group], probes: Probes) -> General | Exception:
        traces: list[Traced] = []
        for sizes in corners(probes):
            if isinstance(traced := self._trace(groups, sizes), Exception):
                return traced
            traces.append(traced)
        try:
            outline = generalize([each.outline for each in traces], probes)
            if any(
                (x.keys, len(x.margins)) != (traces[0].keys, len(traces[0].margins)) for x in traces
            ):
                raise Tied
            general = General(outline, traces[0], groups)
            self._holds(general, [self._size(group[0]) for group in groups])
            self._holds(general, [1] * len(groups))
            for v, probe in enumerate(probes):
                turns = _turning_points(traces[0], traces[1 << v], *probe)
                self._test_one_size(general, corners(probes)[0], v, {1, 2, *turns})
        except Tied as error:
            return error
        return general

    def _test_one_size(
        self, general: General, base: Sequence[int], v: int, sizes: set[int]
    ) -> None:
        def holds(size: int) -> bool:
            return self._holds(general, [*base[:v], size, *base[v + 1 :]])

        low = max([base[v], *filter(holds, sorted(each for each in sizes if each > 0))])
        if holds(LARGEST):
            return
        high, middle = LARGEST, low + 1  # find the greatest size that it takes, and so test that
        while middle < high:
            low, high = (middle, high) if holds(middle) else (low, middle)
            middle = (low + high + 1) // 2

    def _holds(self, general: General, sizes: Sequence[int]) -> bool:
        """False if the block rejects these sizes. If it does something else, that raises Tied."""
        traced, meanings = self._trace(general.free, sizes), Meanings()
        if isinstance(traced, Tied):
            raise traced
        if isinstance(traced, Exception):
            return False
        found = []
        for outline, keys in (general.outline, general.traced.keys), (traced.outline, traced.keys):
            meanings.first_new = None
            inputs = [meanings.number(key) for key in (*range(len(self.example.specs)), *keys)]
            found.append(meanings.of(outline, inputs, sizes))
        if found[0] != found[1]:
            raise Tied(meanings.first_new)
        return True


def _turning_points(first: Traced, second: Traced, low: int, high: int) -> Iterator[int]:
    """The sizes around which a comparison in the block's code may come out the other way."""
    for a, b in zip(first.margins, second.margins, strict=True):
        if a != b:
            root = math.floor(low - a * (high - low) / (b - a))
            yield from (root - 1, root, root + 1)
    if first.escaped != second.escaped:
        yield from (n + more for n in first.named_numbers() if n < LARGEST for more in (0, 1))
