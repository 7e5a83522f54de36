"""A graph as plain data, in which a size may be a formula."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...._core import ops
from ...._core.graph import Graph
from ...._core.origin import Origin
from ...._core.spec import INT64, Spec
from .sizes import Size, interpolate

#: The attributes that can be written as formulas.
_MAY_VARY = ("shape", "size", "starts", "value", "layout")
Probes = Sequence[tuple[int, int]]


class Step(NamedTuple):
    op: str
    inputs: tuple[int, ...]  # values are numbered: the inputs first, then each step's outputs
    attrs: dict[str, Any]
    specs: tuple[Spec, ...]
    origin: Origin | None


@dataclass
class Outline:
    inputs: tuple[Spec, ...]
    steps: list[Step]
    outputs: tuple[int, ...]

    @property
    def specs(self) -> list[Spec]:
        """Of every value."""
        return [*self.inputs, *[spec for step in self.steps for spec in step.specs]]


class Tied(Exception):
    """No one graph serves for every size."""

    def __init__(self, origin: Origin | None = None) -> None:
        super().__init__("what the block does depends on that size")
        self.origin = origin


def outline_of(graph: Graph) -> Outline:
    values = [*graph.inputs, *[tensor for node in graph.nodes for tensor in node.outputs]]
    number = {tensor: position for position, tensor in enumerate(values)}
    steps = []
    for node in graph.nodes:
        op, attrs = node.op.name, {key: _plain(value) for key, value in node.attrs.items()}
        if node.op is ops.constant and node.specs[0] in [Spec((n,), INT64) for n in range(1, 9)]:
            op, attrs = "sizes", {"value": tuple(np.frombuffer(attrs["data"], INT64).tolist())}
        inputs = tuple(number[tensor] for tensor in node.inputs)
        steps.append(Step(op, inputs, attrs, _plain(tuple(node.specs)), node.origin))
    inputs = _plain(tuple(tensor.spec for tensor in graph.inputs))
    return Outline(inputs, steps, tuple(number[tensor] for tensor in graph.outputs))


def _like(old: tuple[Any, ...], items: Any) -> Any:
    return old._make(items) if hasattr(old, "_make") else tuple(items)


def _plain(value: Any) -> Any:
    if isinstance(value, Graph):
        return outline_of(value)
    if isinstance(value, (tuple, list)):
        return _like(value, map(_plain, value))  # type: ignore[arg-type]
    is_integer = isinstance(value, (int, np.integer)) and not isinstance(value, bool)
    return int(value) if is_integer else value.item() if isinstance(value, np.generic) else value


# From several sizes to formulas


def generalize(outlines: Sequence[Outline], probes: Probes) -> Outline:
    """The one outline that gives each of these, which were traced at the `corners` of `probes`."""
    first, steps = outlines[0], []
    for alike in zip(*[each.steps for each in outlines], strict=False):
        step = alike[0]
        try:
            _same([(each.op, each.inputs) for each in alike])
            attrs = {}
            for key, value in step.attrs.items():
                values = [each.attrs[key] for each in alike]
                may_vary = key in _MAY_VARY or isinstance(value, Outline)
                attrs[key] = _formula(values, probes) if may_vary else _same(values)
            steps.append(
                step._replace(attrs=attrs, specs=_formula([x.specs for x in alike], probes))
            )
        except Tied as error:
            raise Tied(error.origin or step.origin) from None
    _same([(len(each.steps), each.outputs) for each in outlines])
    return Outline(_formula([each.inputs for each in outlines], probes), steps, first.outputs)


def _same(values: Sequence[Any]) -> Any:
    if any(_hashable(each) != _hashable(values[0]) for each in values[1:]):
        raise Tied
    return values[0]


def _formula(values: Sequence[Any], probes: Probes) -> Any:
    first = values[0]
    if isinstance(first, Outline):
        return generalize(values, probes)
    if isinstance(first, tuple):
        _same(list(map(len, values)))
        return _like(first, [_formula(each, probes) for each in zip(*values, strict=True)])
    if not isinstance(first, (int, float)) or len(set(map(_hashable, values))) == 1:
        return _same(values)
    if (formula := interpolate(values, probes)) is None:
        raise Tied
    return formula


def _hashable(value: Any, free: Sequence[int] = ()) -> Any:
    """With formulas worked out, and NaN equal to itself."""
    if isinstance(value, tuple):
        return _like(value, [_hashable(each, free) for each in value])
    return value.at(free) if isinstance(value, Size) else "nan" if value != value else value


# And back


class Meanings:
    """Gives equal numbers to values that are computed alike.

    Operators skip a reshape or a broadcast that would change nothing, so a graph for a batch of 1
    has fewer steps than the others. Such steps do not count here.
    """

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}
        self._reshaped_from: dict[int, tuple[int, Spec]] = {}
        self.first_new: Origin | None = None  # of the first step with a meaning not seen before

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def of(
        self, outline: Outline, inputs: Sequence[int], free: Sequence[int], depth: int = 0
    ) -> Any:
        values, specs = list(inputs), _hashable(tuple(outline.specs), free)
        for step in outline.steps:
            given, known = [values[i] for i in step.inputs], len(self._numbers)
            attrs = {key: _hashable(value, free) for key, value in step.attrs.items()}
            own = specs[len(values) : len(values) + len(step.specs)]
            if step.op in ("loop", "branch"):
                keys = self._of_control(given, attrs, free, depth)
                values += map(self.number, keys)
            elif step.op in ("reshape", "broadcast_to", "slice"):
                values.append(
                    self._of_view(step.op, given[0], specs[step.inputs[0]], own[0], attrs)
                )
            else:
                key = step.op, *given, *sorted(attrs.items())
                values += [self.number((key, position)) for position in range(len(own))]
            if len(self._numbers) > known:
                self.first_new = self.first_new or step.origin
        return [values[i] for i in outline.outputs]

    def _of_view(self, op: str, x: int, old: Spec, new: Spec, attrs: dict[str, Any]) -> int:
        if 0 in new.shape:
            return self.number(new)
        steps = [
            step for step, size in zip(attrs.get("steps", ()), new.shape, strict=False) if size > 1
        ]
        if old.size != new.size or min(steps, default=1) < 0:
            return self.number((op, x, attrs.get("starts"), *steps, new))
        x, old = self._reshaped_from.get(x, (x, old))
        if old != new:
            self._reshaped_from[self.number((x, new))] = x, old
        return x if old == new else self.number((x, new))

    def _of_control(self, given: list[int], attrs: Any, free: Sequence[int], depth: int) -> Any:
        if "layout" not in attrs:
            arms = [self.of(attrs[key], given[1:], free, depth) for key in ("if_true", "if_false")]
            return [("branch", given[0], *pair) for pair in zip(*arms, strict=True)]
        layout = attrs["layout"]
        sequences, states, constants = layout.inputs(given)
        inner = [self.number(("slice", depth, x)) for x in sequences]
        inner += [self.number(("state", depth, i, x)) for i, x in enumerate(states)]
        outputs = self.of(attrs["body"], inner + constants, free, depth + 1)
        rows, states = layout.outputs(outputs)
        whole = layout.length, layout.reverse, layout.stops, *states
        return [("rows", x, whole) for x in rows] + [("last", i, whole) for i in range(len(states))]
