"""What one operator says about shapes that are only partly known.

An operator states only its forward rule, and perhaps how its weights follow from its data. The
rest is found by experiment: try two values for an unknown size, and see what changes.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from ..._core.errors import Error
from ..._core.node import GraphNode
from ..._core.spec import FLOAT32, UNKNOWN, DType, Shape, Spec
from ..._core.state import using
from ..._core.trace import Trace
from ..symbol_format.nodes import input_names

#: A size is None where it is unknown, and the whole shape is None if even the rank is.
Partial = tuple[int | None, ...] | None

_TRIALS = (5040, 10080)  # with many divisors, so that reshapes and splits accept them
_ODD_SHAPES = ((10007, 1, 10009), (3, 10007, 5, 7))  # which few operators preserve by accident
#: Inputs whose dtype says nothing about the others'.
_INDICES = {"indices", "index", "condition", "sequence_length", "length", "mask", "label_lengths"}


def is_complete(shape: Partial) -> bool:
    return shape is not None and None not in shape


def title_of(node: GraphNode) -> str:
    """What an error calls it."""
    return f"{node.op.title} {node.name!r}" if node.name else node.op.title


def output_specs(node: GraphNode, specs: Sequence[Spec]) -> tuple[Spec, ...]:
    """The forward rule. An error names the operator and the line that made the node."""
    try:
        with using(origin=node.origin, recording=False, observers=()):
            scratch = Trace()
            outputs = scratch.run(
                lambda *x: node.op.on_trace(scratch, x, node.attrs), specs
            ).outputs
    except Error as error:
        error.blame(title_of(node), specs)
        raise
    return tuple(tensor.spec for tensor in outputs)


def weight_shapes(node: GraphNode, data: Shape) -> list[Partial]:
    """The shape of each input, as far as it follows from that of the first."""
    op: Any = node.op
    shapes: list[Partial] = [data, *[None] * (len(node.inputs) - 1)]
    if getattr(op, "relate_rule", None):
        with using(origin=node.origin):
            related = op.relate_rule(data, **{**op.defaults, **node.attrs})
        for position, name in enumerate(input_names(node)):
            if related.get(name) is not None:
                shapes[position] = tuple(related[name])
    return shapes


def custom_shapes(node: GraphNode, known: Sequence[Partial]) -> list[Partial]:
    """What a user's `infer_shape` says of the inputs, when it is given [] for unknown ones."""
    op: Any = node.op
    described = op.describe(node.attrs)
    given = [list(shape) if shape and is_complete(shape) else [] for shape in known]
    try:
        arguments, _, *states = described.prop.infer_shape(given[: len(described.arguments)])
    except (IndexError, AssertionError):  # it needs a shape that is not known yet
        return []
    return [tuple(shape) or None for shapes in (arguments, *states) for shape in shapes]


class Experiments:
    """Questions to one node. Shapes are listed for its inputs and then for its outputs."""

    def __init__(self, node: GraphNode, dtypes: Sequence[DType | None]) -> None:
        self.node, self.dtypes = node, [FLOAT32 if each is None else each for each in dtypes]
        self.count = len(node.inputs)

    def attempt(self, inputs: Sequence[Any]) -> list[Partial] | None:
        """All the shapes, given those of the inputs. None if the operator refuses them."""
        try:
            if inputs[0] is not None:
                related = weight_shapes(self.node, inputs[0])
                inputs = [b if a is None else a for a, b in zip(inputs, related, strict=True)]
            if None in inputs:
                return [*inputs, *[None] * len(self.node.specs)]
            specs = output_specs(self.node, list(map(Spec, inputs, self.dtypes)))
        except (Error, IndexError, ValueError):
            return None
        return [*inputs, *[None if spec is UNKNOWN else spec.shape for spec in specs]]

    def forward(self, inputs: Sequence[Partial]) -> list[Partial] | None:
        """The sizes that do not depend on the unknown ones."""
        if getattr(self.node.op, "relate_rule", None):  # weights with gaps follow from the data
            inputs = [inputs[0], *[each if is_complete(each) else None for each in inputs[1:]]]
        first, second = (self.attempt([_filled(each, n) for each in inputs]) for n in _TRIALS)
        return list(map(_common, first, second)) if first and second else None

    def backward(self, shapes: Sequence[Partial]) -> Partial:
        """The first input, with each size that exactly one value could have had."""
        data, others = shapes[0], [None] * (self.count - 1)
        assert data is not None
        if not getattr(self.node.op, "relate_rule", None) and others:
            return data
        base = _filled(data, _TRIALS[0])

        def result(axis: int, size: int) -> list[Partial] | None:
            return self.attempt([(*base[:axis], size, *base[axis + 1 :]), *others])

        solved = list(data)
        for axis in (axis for axis, size in enumerate(data) if size is None):
            low, high = (result(axis, size) for size in _TRIALS)
            for place, dim, wanted in _known_sizes(shapes) if low and high else ():
                a, b = _size_at(low, place, dim), _size_at(high, place, dim)
                if a is None or b is None or a == b or len(data) > 8:
                    continue
                guess = _TRIALS[0] + (wanted - a) * (_TRIALS[1] - _TRIALS[0]) // (b - a)
                near = [n for n in (guess - 1, guess, guess + 1) if n > 0]
                fits = [n for n in near if _size_at(result(axis, n), place, dim) == wanted]
                if len(fits) == 1 and not self._mixes(data, axis, place, dim, a):
                    solved[axis] = fits[0]
        return tuple(solved)

    def _mixes(self, data: Any, axis: int, place: int, dim: int, size: int) -> bool:
        """Does that size depend on another unknown one too, as after flattening?"""
        trial = list(_filled(data, _TRIALS[1]))
        trial[axis] = _TRIALS[0]
        shapes = self.attempt([tuple(trial), *[None] * (self.count - 1)])
        return _size_at(shapes, place, dim) != size

    @functools.cached_property
    def alike(self) -> list[int]:
        """The inputs that always have the shape of the first output."""
        if not self.count or not self.node.specs:
            return []
        has_weights = bool(getattr(self.node.op, "relate_rule", None))
        for shape in _ODD_SHAPES:
            found = self.attempt([shape, *[None if has_weights else shape] * (self.count - 1)])
            if found is None or found[self.count] != shape:
                return []
        if has_weights or self.count == 1:
            return [0]
        shape = _ODD_SHAPES[1]
        thin = (1, *shape[1:])
        for position in {0, 1, self.count - 1}:
            if self.attempt([thin if i == position else shape for i in range(self.count)]):
                return []
        return list(range(self.count))


def tied_dtypes(node: GraphNode) -> tuple[list[int], DType | None]:
    """The inputs that share one dtype, and the outputs' dtype if a setting fixes it."""
    op: Any = node.op
    names, settings = input_names(node), {**op.defaults, **node.attrs}
    free = _INDICES | ({"data"} if "input_dim" in settings else set())
    tied = [i for i in range(len(node.inputs)) if i >= len(names) or names[i] not in free]
    return tied, None if "input_dim" in settings else settings.get("dtype")


def _filled(shape: Partial, size: int) -> Any:
    return shape and tuple(size if each is None else each for each in shape)


def _common(first: Partial, second: Partial) -> Partial:
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def _known_sizes(shapes: Sequence[Partial]) -> list[tuple[int, int, int]]:
    places = [(place, shape) for place, shape in enumerate(shapes) if place and shape]
    return [(p, dim, n) for p, shape in places for dim, n in enumerate(shape) if n is not None]


def _size_at(shapes: Sequence[Partial] | None, place: int, dim: int) -> int | None:
    shape = shapes[place] if shapes else None
    return shape[dim] if shape and dim < len(shape) else None
