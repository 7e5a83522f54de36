"""Why a shape did not fit: for each kind of operator, the axes that clash and what to try."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from ..._core.spec import Shape
from .._drawing.text import TIMES, op_title, shape_text
from .._network.failure import Failure
from .._network.nodes import title_of
from .candidates import Candidates
from .history import behind, roots_of, through_regrouping
from .sizes import (
    ATTENTION,
    JOINS,
    NORMS,
    PRODUCTS,
    Provenance,
    Sizes,
    channel_axis,
    family,
    inner_axes,
    joined_axis,
    settings_of,
    target_of,
    vocabulary_of,
    window_of,
    worded,
)

_VERBS = {"add": "add", "plus": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}
PROJECT = "Give the shortcut a"
_TELLING = 100  # the weight of a pattern that chance would hardly make


@dataclass
class Mismatch(Failure):
    """`node` is where it failed. `candidates` are the nodes that could be wrong, likeliest first.

    If there is only one, it is the `cause`; else that is None. `fixes` has what to try in each.
    The `axes` of the `operands` break the operator's `rule`, and `origins` set their sizes.
    """

    cause: str | None = None
    candidates: list[str] = field(default_factory=list)
    fixes: dict[str, str] = field(default_factory=dict)
    operands: list[Shape] = field(default_factory=list)
    axes: list[int] = field(default_factory=list)  # that clash, in the first operand
    origins: list[str] = field(default_factory=list)
    rule: str = ""  # what the operator asks of its operands
    _sides: list[tuple[str, Sizes, list[int]]] = field(default_factory=list, repr=False)


class Detective:
    """Each kind of operator has a method, which fills in `found`."""

    def __init__(self, sizes: Provenance, failure: Failure) -> None:
        self.model, self.nodes = sizes.model, sizes.model.nodes
        self.sizes, self.node = sizes, self.nodes[failure.node]
        self.suspects = Candidates(sizes, self.node)
        self.inputs, self.kind = sizes.inputs(self.node), family(self.node)
        self.found = Mismatch(**vars(failure))
        self._settled = False  # there is no need to search further
        self._vocabulary = own = vocabulary_of(self.node)
        move = own.channels_first if own else "x.transpose((0, 3, 1, 2))"
        self._channels_last = f"The channels come last (NHWC). Put them second: {move}."

    def explain(self) -> Mismatch:
        found, checks = self.found, (self._rank, self._weight, self._window, self._product)
        others = self._count, self._attention, self._operands
        if self.inputs and not any(check() for check in (*checks, *others)):
            self._anything_else()
        found.operands = [tuple(size.value for size in sizes) for _, sizes, _ in found._sides]
        found.axes = found._sides[0][2] if found._sides else []
        clashing = [sizes[axis] for _, sizes, axes in found._sides for axis in axes]
        origins = [each.origin for size in clashing for each in through_regrouping(size)]
        if not self._settled:
            data = [side for side in found._sides if side[0] in ("input", "left", "right")]
            self.suspects.search([[sizes[axis] for axis in axes] for _, sizes, axes in data])
        found.fixes = self.suspects.ranked()
        found.candidates = list(found.fixes)
        found.cause = found.candidates[0] if len(found.candidates) == 1 else None
        found.hint = " Or: ".join(filter(None, found.fixes.values())) or found.hint
        found.origins = list(dict.fromkeys([*found.candidates, *origins]))
        return found

    def _side(self, label: str, sizes: Sizes, axes: Any) -> None:
        self.found._sides.append((label, sizes, list(axes)))

    def _say(self, message: str, rule: str) -> bool:
        self.found.message, self.found.rule = message, rule
        return True

    def _changed_rank(self, position: int) -> str:
        """The node that last gave an operand its number of axes."""
        node, rank = self.nodes[self.node.inputs[position]], len(self.inputs[position])
        while node.inputs and len(self.sizes.inputs(node)[0]) == rank:
            node = self.nodes[node.inputs[0]]
        return node.id

    def _rank(self) -> bool:
        """A window slides over an input with too few or too many axes."""
        layer = self._layer()
        kernel = settings_of(self.node).get("kernel") or getattr(layer, "_kwargs", {}).get("kernel")
        data = self.inputs[0]
        if not kernel or len(data) == len(kernel) + 2 or channel_axis(self.node, len(data)) == 0:
            return False
        self._side("input", data, range(len(data)))
        cause, hint = self._changed_rank(0), ""
        if len(data) == len(kernel) + 1 and self.nodes[cause].op == "input":
            shape = tuple(size.value for size in data)
            hint = f"Add the missing batch axis, to make {(1, *shape)}"
            hint += f"; or for one channel, {(shape[0], 1, *shape[1:])}."
        self.suspects.add(cause, 1, hint)
        self._settled = True
        return self._say(
            f"{title_of(self.node)} needs {len(kernel) + 2} axes, but gets {shape_text(data)}",
            "Its input has a batch axis, a channel axis, and one for each axis of the kernel.",
        )

    def _layer(self) -> Any:
        block = self.model.twin
        for key in filter(None, self.node.block.split(".")):
            block = getattr(block, "_children", {}).get(key)
        return block if self.node.op.endswith("Error") else None

    def _weight(self) -> bool:
        """The data has another number of features or channels than a parameter was made for."""
        data, settings = self.inputs[0], settings_of(self.node)
        if len(self.inputs) < 2 or not data or not self.inputs[1]:
            return False
        if self.kind in ("fullyconnected", "compactdense"):
            axes = list(range(1, len(data))) if settings["flatten"] else [len(data) - 1]
            at, factor, noun, setting = 1, 1, "features", "in_units"
        elif self.kind in ("convolution", "deconvolution"):
            axes = [channel_axis(self.node, len(data))]
            at, factor = (
                (axes[0] or 1, settings["num_group"]) if self.kind == "convolution" else (0, 1)
            )
            noun, setting = "channels", "in_channels"
        elif self.kind in (*NORMS, "rmsnorm"):
            axes = [settings.get("axis", -1 if self.kind == "rmsnorm" else 1) % len(data)]
            at, factor, noun, setting = 0, 1, "channels", "in_channels"
        else:
            return False
        weight, sizes = self.inputs[1], [data[axis] for axis in axes if axis < len(data)]
        given = math.prod(size.value for size in sizes)
        if at >= len(weight) or given == (wanted := weight[at].value * factor):
            return False
        self._side("input", data, axes[: len(sizes)])
        self._side(self.node.inputs[1].rpartition(".")[2], weight, [at])
        self.suspects.clashes.append((given, wanted))
        name, declared = title_of(self.node), self.model.declared.get(self.node.inputs[1], ())
        inputs = [each for each in roots_of(sizes) if self.nodes[each].op == "input"]
        if declared is not None and (not declared or declared[at] >= 0):
            fix = f"Give {name} {worded(self.node, setting)}={given}"
            fix += "." if self._vocabulary else ", or leave that out to have it inferred."
            is_setting = declared and (
                self._vocabulary or self.found._sides[1][0] in ("weight", "gamma")
            )
            self.suspects.add(self.node.id, 1.5, fix if is_setting else "")
        elif self.node._frames and "@" in self.node._frames[-1].id:
            fix = f"{name} took its size from its first call. Make another layer for this one."
            self.suspects.add(self.node.id, 1.5, fix)
        else:  # the network has worked before
            fix = f"{name} took its size from the first input that it saw. Use that size again."
            self.suspects.add(inputs[0] if inputs else self.node.id, 1, fix)
            self._settled = bool(inputs)
        shape, source = [size.value for size in data], self.nodes[data[-1].origin]
        if self.kind == "convolution" and shape[-1] == wanted and self._is_image_input(data):
            self.suspects.add(source.id, _TELLING, self._channels_last)
        elif self.kind == "fullyconnected" and self._vocabulary:  # which never flattens by itself
            if len(shape) > 2 and math.prod(shape[1:]) == wanted:
                self.suspects.add(self.node.id, _TELLING, "Flatten its input first: x.flatten(1).")
        elif self.kind == "fullyconnected" and source.op == "input" and math.prod(shape) == wanted:
            self.suspects.add(
                source.id, _TELLING, f"Add the missing batch axis, to make {(1, *shape)}."
            )
        count = f"{TIMES.join(map(str, sizes))} = {given}" if len(sizes) > 1 else given
        return self._say(
            f"{name} gets {count} {noun}, but was built for {wanted}",
            f"The {noun} of its input must match its {self.found._sides[1][0]}.",
        )

    def _is_image_input(self, data: Sizes) -> bool:
        return len(data) == 4 and self.nodes[data[-1].origin].op == "input"

    def _window(self) -> bool:
        if self.kind not in ("convolution", "pooling") or not self.inputs[0]:
            return False
        data = self.inputs[0]
        spatial = [a for a in range(1, len(data)) if a != channel_axis(self.node, len(data))]
        windows = [window_of(self.node, number) for number in range(len(spatial))]
        reach = [dilate * (kernel - 1) + 1 for kernel, _, _, dilate in windows]
        room = [data[axis].value + 2 * each[2] for axis, each in zip(spatial, windows, strict=True)]
        axes = [axis for axis, a, b in zip(spatial, reach, room, strict=True) if a > b]
        if not axes:
            return False
        self._side("input", data, axes)
        fix = f"Give {title_of(self.node)} a smaller kernel, or padding."
        self.suspects.add(self.node.id, 1, fix)
        for name in roots_of([data[axis] for axis in axes]):
            if self.nodes[name].op == "input":
                last = (
                    self._is_image_input(data)
                    and axes == [3]
                    and data[3].value <= 4 < data[1].value
                )
                self.suspects.add(
                    name, *(_TELLING, self._channels_last) if last else (0.3, "Use a larger input.")
                )
        return self._say(
            f"The {shape_text(reach)} window of {title_of(self.node)} does not fit in "
            f"{shape_text(room)}",
            "A window must fit inside its padded input at least once.",
        )

    def _product(self) -> bool:
        if self.kind not in PRODUCTS or len(self.inputs) != 2 or not all(self.inputs):
            return False
        left, right = self.inputs
        i, j = inner_axes(self.node, len(left), len(right))
        if not (inner := left[i].value != right[j].value):
            i = j = 0
            if self.kind == "dot" or left[0].value == right[0].value:
                return False
        self._side("left", left, [i])
        self._side("right", right, [j])
        self.suspects.clashes.append((left[i].value, right[j].value))
        return self._say(
            f"Cannot multiply {shape_text(left)} by {shape_text(right)}: "
            f"{left[i]} is not {right[j]}",
            "The columns on the left must be as many as the rows on the right."
            if inner
            else "Both operands must have the same batch size.",
        )

    def _count(self) -> bool:
        target = target_of(self.node)
        if self.kind != "reshape" or not isinstance(target, tuple):
            return False
        data = self.inputs[0]
        values = [size.value for size in data]
        keeps_batch = len(target) > 1 and (target[0] <= 0 or target[:1] == tuple(values[:1]))
        axes = list(range(keeps_batch, len(data)))
        batch_only = len(target) > 1 and not keeps_batch and min(target) > 0
        if batch_only and math.prod(target[1:]) == math.prod(values[1:]):
            self._side("input", data, [0])
            fix = f"Write -1 for the batch size: {(-1, *target[1:])}."
            self.suspects.add(self.node.id, _TELLING, fix)
        else:
            self._side("input", data, axes)
            fix = f"Each example has {math.prod(values[1:])} elements. Make the new sizes "
            fix += "divide that." if -1 in target else "multiply to that, or write -1 for one."
            self.suspects.add(self.node.id, 1.5, fix)
            given = math.prod(v for i, v in enumerate(values) if target[i : i + 1] != (0,))
            typed = math.prod(each for each in target if each > 0)
            for count in (*values[-1:], math.prod(values[1:]), given):
                nearest = max(round(count / typed), 1) * typed
                self.suspects.clashes += [(count, nearest), (count, typed)]
        return self._say(
            f"Cannot reshape {shape_text(data)} ({math.prod(values):,} elements) to {target}",
            "Reshaping keeps the number of elements.",
        )

    def _attention(self) -> bool:
        """Its own message names the clash. This marks the axes, so that they are followed back."""
        if self.kind != ATTENTION or len({len(each) for each in self.inputs[:3]}) > 1:
            return False
        q, k, v, *mask = self.inputs
        if not 2 <= (rank := len(q)) <= 4:
            return False
        pairs = [(q, k, -1), (k, v, -2), *[(q, k, 0), (k, v, 0), (k, v, -3)] * (rank > 2)]
        for each in mask:
            axes = range(-min(len(each), rank), 0)
            pairs += [(k if a == -1 else q, each, a) for a in axes if each[a].value != 1]
        for left, right, axis in pairs:
            own = -2 if axis == -1 and right is not k else axis  # a mask's columns are the keys
            if left[own].value != right[axis].value:
                self._side("left", left, [own % rank])
                self._side("right", right, [axis % len(right)])
                self.suspects.clashes.append((left[own].value, right[axis].value))
                rule = "Queries match keys in size, keys match values in number, and a mask both."
                return self._say(self.found.message, rule)
        return False

    def _operands(self) -> bool:
        """Arrays that are combined element by element, joined or stacked."""
        joins = self.kind in (*JOINS, "stack")
        exact = joins or self.kind.startswith(("elemwise", "addn"))
        if len(self.inputs) < 2 or not (exact or "broadcast" in self.found.message):
            return False
        for position in range(1, len(self.inputs)):
            left, right = self.inputs[0], self.inputs[position]
            free = joined_axis(self.node, len(left)) if self.kind in JOINS else None
            axes = [
                axis
                for axis in range(-min(len(left), len(right)), 0)
                if left[axis].value != right[axis].value
                and axis % len(left) != free
                and (exact or 1 not in (left[axis].value, right[axis].value))
            ]
            if axes or (exact and len(left) != len(right)):
                break
        else:
            return False
        self._side("left", left, [axis % len(left) for axis in axes])
        self._side("right", right, [axis % len(right) for axis in axes])
        self.suspects.clashes += [(left[axis].value, right[axis].value) for axis in axes]
        verb = next((v for k, v in _VERBS.items() if k in self.kind), "join" if joins else "")
        if len(left) != len(right):
            for name in map(self._changed_rank, (0, position)):
                if self.nodes[name].is_op and "keepdims" not in settings_of(self.nodes[name]):
                    self.suspects.add(name, 0.3)
        elif verb == "add":
            self._shortcut(left, right, position)
        rule = "Sizes are lined up from the right, and must be equal or 1."
        if exact:
            rule = (
                f"The sizes must be equal{'' if free is None else f', except along axis {free}'}."
            )
        both = f"{shape_text(left)} and {shape_text(right)}"
        message = (
            f"Cannot {verb} {both}" if verb else f"{op_title(self.node.op)} cannot take {both}"
        )
        where = f" in {self.node.block}" if self.node.block else ""
        return self._say(message + where, rule)

    def _anything_else(self) -> None:
        """The operator's own message stands. Suspect the batch sizes, or else all the others."""
        pairs = zip(self.node.inputs, self.inputs, strict=True)
        data = [sizes for name, sizes in pairs if self.nodes[name].op != "parameter"][:2]
        batches = [sizes[0].value for sizes in data if sizes]
        differ = len(set(batches)) > 1
        for label, sizes in zip(["left", "right"] if data[1:] else ["input"], data, strict=False):
            self._side(label, sizes, [0] if differ else range(len(sizes) > 1, len(sizes)))
        if differ:
            self.suspects.clashes.append((batches[0], batches[1]))
        else:
            self.suspects.add(self.node.id, 1, self.found.hint)

    def _shortcut(self, left: Sizes, right: Sizes, position: int) -> None:
        """In a residual block, a branch that changes the shape may lack a layer beside it."""
        names = self.node.inputs[0], self.node.inputs[position]
        for shortcut, branch, a, b in ((*names, left, right), (*names[::-1], right, left)):
            within = behind(self.nodes, branch)
            if shortcut not in within or len(a) < 2 or a[0].value != b[0].value:
                continue
            within = (within | {branch}) - behind(self.nodes, shortcut)
            before, after = ([size.value for size in each] for each in (a, b))
            layers = [settings_of(self.nodes[name]) for name in within]
            if len(a) == 2 or not any("num_filter" in each for each in layers):
                fits, width, stride = before[:-1] == after[:-1], after[-1], 1
                layer = f"Dense({width}{', flatten=False' * (len(a) > 2)})"
            else:
                width, stride = after[1], max(round(before[2] / max(after[2], 1)), 1)
                fits = len(a) <= 5 and [math.ceil(n / stride) for n in before[2:]] == after[2:]
                strides = f", strides={stride}" if stride > 1 else ""
                layer = f"Conv{len(a) - 2}D({width}, kernel_size=1{strides})"
            is_dense = layer[0] == "D"
            if own := self._vocabulary:
                spatial = 0 if is_dense else len(a) - 2
                layer = own.projection(before[-1 if is_dense else 1], width, spatial, stride)
            # A new width is likelier meant if two layers have it, or if it comes with a stride.
            votes = sum(width in (e.get("num_filter"), e.get("num_hidden")) for e in layers)
            wider = width not in before[1:2] + before[-1:] * is_dense
            if fits:
                weight = 2 if wider and (votes > 1 or stride > 1) else 0.3
                self.suspects.add(self.node.id, weight, f"{PROJECT} {layer}.")
