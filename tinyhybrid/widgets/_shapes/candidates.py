"""Which nodes could be the cause of a mismatch: those whose repair alone would have cured it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from .._drawing.text import shape_text
from .._network.nodes import Node, layer_of, title_of
from .history import behind, history_of, through_regrouping
from .rehearsal import Rehearsal
from .repairs import Repair, guesses, repairs_of
from .sizes import (
    RESHAPES,
    Provenance,
    Size,
    Sizes,
    channel_axis,
    family,
    settings_of,
    target_of,
    vocabulary_of,
    window_of,
)

_UNLIKELY = 1 / 30  # of the likeliest candidate's weight. Below that, one is not listed.
_MORE_THAN_AN_AXIS = "slice", "split", "repeat", "topk", "take"
_MOST_INFERENCES = 20_000  # a count and no time, so that every machine gives the same list


class Candidates:
    """For each node that could be wrong, the weight of its best repair, and that in words."""

    def __init__(self, sizes: Provenance, failed: Node) -> None:
        self.nodes, self.failed, self.sizes = sizes.model.nodes, failed, sizes
        self.clashes: list[tuple[int, int]] = []
        self._found: dict[str, tuple[float, str]] = {}
        self._rehearsal = Rehearsal(sizes, failed)

    def add(self, name: str, weight: float, fix: str = "") -> None:
        if weight > self._found.get(name, (0, ""))[0]:
            self._found[name] = weight, fix

    def ranked(self) -> dict[str, str]:
        """Their fixes, the likeliest first. Of two as likely, the nearer comes first."""
        order = {name: number for number, name in enumerate(self.nodes)}
        names = sorted(self._found, key=lambda name: (-self._found[name][0], -order[name]))
        least = self._found[names[0]][0] * _UNLIKELY
        places: dict[str, str] = {}  # a layer of PyTorch's may be many operators, and counts once
        for name in names:
            node = self.nodes[name]
            places.setdefault(layer_of(node) if vocabulary_of(node) else name, name)
        return {n: self._found[n][1] for n in places.values() if self._found[n][0] >= least}

    def search(self, sides: list[Sizes]) -> None:
        """`sides` has the clashing sizes of each operand."""
        histories = [{each for size in side for each in history_of(size)} for side in sides]
        shared = set.intersection(*histories) if len(histories) > 1 else set()
        suspect = set().union(*histories) - shared
        direct = {each for side in sides for size in side for each in through_regrouping(size)}
        too_many = len(sides) == 1 and any(have > want for have, want in self.clashes[:1])
        for have, want in [each for pair in self.clashes for each in (pair, pair[::-1])]:
            factors = sorted({size.value for size in direct if size.value and have > size.value})
            # One factor of a flattened size may itself be a sum, as after a concatenation.
            self.clashes += [(n, n * want // have) for n in factors if n * want % have == 0]
        reach, tried = behind(self.nodes, self.failed.id) | {self.failed.id}, set[str]()
        for node in reversed(self._rehearsal.nodes) if self._rehearsal.is_possible else ():
            if node.id in reach and self._rehearsal.inferences < _MOST_INFERENCES:
                tried.update([node.id] * self._try(node))
        for node in self.nodes.values():
            if node.op == "input" and node.id in reach and self._rehearsal.is_possible:
                self._try_input(node, suspect | shared, direct)
                tried.add(node.id)
        # Where there is no setting to try, having set a clashing size is the evidence.
        for size in [size for size in suspect if size.value > 1 or not too_many]:
            node = self.nodes[size.origin]
            if node.id not in tried and not self._only_follows(node, size):
                weight = 0.7 if size in direct else 0.1
                self.add(node.id, weight * (1 if node.is_op else 0.3))
            if len(sides) > 1 and (fix := _leaves_out(node, size)):
                self.add(node.id, 0.4, fix)
        if not self._found:  # it takes more than one repair
            for name in (self.failed.id, *[size.origin for size in direct]):
                self.add(name, 1)

    def _only_follows(self, node: Node, size: Size) -> bool:
        """Does it just flatten each example?"""
        outputs = self.sizes.outputs[node.id][0] or []
        return size._regroups and len(outputs) == 2 and outputs[0] in self.sizes.inputs(node)[0]

    def _try(self, node: Node) -> bool:
        """Returns whether its settings are all that there is to suspect in it."""
        shapes = [tensor.spec.shape for tensor in node._node.inputs if tensor.spec.known]
        if len(shapes) != len(node.inputs):
            return False
        repairs = list(repairs_of(node, shapes, self.clashes))
        if node is self.failed and len(shapes) == 2 and not settings_of(node):
            repairs += self._turnings(shapes)
        calls = self._rehearsal.calls_of(node) if repairs else []
        name = self.failed.id if self.failed in calls else calls[0].id if calls else node.id
        for repair in sorted(repairs, key=lambda each: -each.weight):
            if repair.weight > self._found.get(name, (0, ""))[0]:
                self.add(name, self._rehearsal.weight(calls, repair), repair.fix)
        return bool(repairs) and not any(word in family(node) for word in _MORE_THAN_AN_AXIS)

    def _turnings(self, shapes: list[tuple[int, ...]]) -> Iterator[Repair]:
        """A transpose may be missing before the operator."""
        for position, side in ((1, "right"), (0, "left")):
            rank = len(shapes[position])
            for order in itertools.permutations(range(rank)) if rank <= 4 else ():
                how = "" if rank == 2 else f" to the axes {order}"
                fix = f"It would fit with the {side} side transposed{how}."
                weight = 0.5 if rank < 3 or not order[0] else 0.1
                is_usual = position and order == (*range(rank - 2), rank - 1, rank - 2)
                if is_usual and vocabulary_of(self.failed) and family(self.failed) == "matmul":
                    weight = 2  # as in attention. Gluon has a setting for it
                yield Repair(weight, fix, turned=(position, order))

    def _ran_without_a_batch(self, rank: int) -> bool:
        """Did a layer take data with the input's number of axes for a single example?"""
        for node in self.nodes.ops():
            data = self.sizes.inputs(node)[:1]
            if not (data and len(data[0]) == rank and vocabulary_of(node)):
                continue
            if node is self.failed:  # a reshape that gives all the elements to each example
                return math.prod((target_of(node) or ())[1:]) == node._node.inputs[0].size > 1
            is_vector = rank == 1 and family(node) == "fullyconnected"
            adds_one = family(node) == "expanddims" and layer_of(node) != node.id  # as an LSTM does
            if is_vector or adds_one or channel_axis(node, rank) == 0:
                return True
        return False

    def _try_input(self, node: Node, suspect: set[Size], direct: set[Size]) -> None:
        """The data is taken as meant, unless it clashes itself or an image's size is awkward."""
        sizes, shape = self.sizes.outputs[node.id][0] or [], node.shape or ()
        first = next(iter(self.nodes.values())) is node
        options: list[tuple[float, tuple[int, ...]]] = []
        typed = family(self.failed) in RESHAPES or any(
            self.nodes[name].op == "parameter" for name in self.failed.inputs
        )
        for axis, size in enumerate(sizes):
            weight = 1 if not first else 0.3 if axis and typed and size in direct else 0.02
            for value in guesses(size.value, self.clashes) if size in suspect else ():
                options.append((weight, (*shape[:axis], value, *shape[axis + 1 :])))
        if not typed:
            for multiple in (2, 4, 8, 16, 32):  # so that each pooling halves it evenly
                options.append((0.5, (*shape[:2], *[n + -n % multiple for n in shape[2:]])))
        if first and len(shape) > 2:  # the channels may be last, or first
            options.append((0.7, (shape[0], shape[-1], *shape[1:-1])))
            options.append((0.1, (shape[0], *shape[2:], shape[1])))
        if first:  # the batch axis may be missing
            options.append((0.5, (1, *shape)))
        if first and shape and vocabulary_of(self.failed):  # to PyTorch, a batch is like channels
            options.append((2, (shape[0], 1, *shape[1:])))
            if self._ran_without_a_batch(len(shape)):  # and code may have read a size as the batch
                fix = f"If its batch axis is missing, make it {shape_text((1, *shape))}."
                self.add(node.id, 0.4, fix)
        for weight, new in options:
            fix = f"Make {title_of(node)} {shape_text(new)}."
            if new != shape:
                self.add(
                    node.id, self._rehearsal.weight([node], Repair(weight, fix, shape=new)), fix
                )


def _leaves_out(node: Node, size: Size) -> str:
    """A pooling that drops the last row cannot be undone by upsampling."""
    if family(node) != "pooling" or not size._parents:
        return ""
    (kernel, stride, pad, _), before = window_of(node, 0), size._parents[0].value
    if kernel != stride or pad or size.value * stride >= before:
        return ""
    return f"It drops what is left when {before} is divided by {stride}. Pad or crop to make up."
