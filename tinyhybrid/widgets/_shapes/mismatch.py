"""Why a shape did not fit: for each kind of operator, the axes that clash and what to try."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..._core.spec import Shape
from .._drawing.text import TIMES, op_title, shape_text
from .._network.failure import Failure
from .._network.nodes import title_of
from .history import Suspects, history_of, roots_of, through_regrouping
from .sizes import (
    JOINS,
    PRODUCTS,
    TRANSPOSES,
    Provenance,
    Sizes,
    channel_axis,
    family,
    inner_axes,
    joined_axis,
    settings_of,
    window_of,
)

_VERBS = {"add": "add", "plus": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}
_CHANNELS_LAST = "The channels come last (NHWC). Put them second: x.transpose((0, 3, 1, 2))."
_NORMS = {"batchnorm", "syncbatchnorm", "instancenorm", "layernorm", "groupnorm"}


@dataclass
class Mismatch(Failure):
    """`node` is where it failed, and `cause` the node that is most likely wrong."""

    cause: str = ""
    operands: list[Shape] = field(default_factory=list)
    axes: list[int] = field(default_factory=list)  # that clash, in the first operand
    origins: list[str] = field(default_factory=list)  # the nodes that set the clashing sizes
    rule: str = ""  # what the operator asks of its operands
    _sides: list[tuple[str, Sizes, list[int]]] = field(default_factory=list, repr=False)


class Detective:
    """Each kind of operator has a method, which fills in `found`."""

    def __init__(self, sizes: Provenance, failure: Failure) -> None:
        self.model, self.nodes = sizes.model, sizes.model.nodes
        self.sizes, self.node = sizes, self.nodes[failure.node]
        self.suspects = Suspects(self.nodes, failure.node)
        self.inputs, self.kind = sizes.inputs(self.node), family(self.node)
        self.found = Mismatch(**vars(failure), cause=failure.node)

    def explain(self) -> Mismatch:
        found, checks = self.found, (self._rank, self._weight, self._window, self._product)
        if self.inputs and not any(check() for check in (*checks, self._count, self._operands)):
            self._anything_else()
        found.operands = [tuple(size.value for size in sizes) for _, sizes, _ in found._sides]
        found.axes = found._sides[0][2] if found._sides else []
        clashing = [sizes[axis] for _, sizes, axes in found._sides for axis in axes]
        origins = [each.origin for size in clashing for each in through_regrouping(size)]
        found.origins = list(dict.fromkeys([found.cause, *origins]))
        return found

    def _side(self, label: str, sizes: Sizes, axes: Any) -> None:
        self.found._sides.append((label, sizes, list(axes)))

    def _say(self, message: str, rule: str, cause: str, hint: str = "") -> bool:
        found = self.found
        found.message, found.rule, found.cause = message, rule, cause
        found.hint = hint or found.hint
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
        if not kernel or len(data) == len(kernel) + 2:
            return False
        self._side("input", data, range(len(data)))
        cause, hint = self._changed_rank(0), ""
        if len(data) == len(kernel) + 1 and self.nodes[cause].op == "input":
            shape = tuple(size.value for size in data)
            hint = f"Add the missing batch axis, to make {(1, *shape)}"
            hint += f"; or for one channel, {(shape[0], 1, *shape[1:])}."
        return self._say(
            f"{title_of(self.node)} needs {len(kernel) + 2} axes, but gets {shape_text(data)}",
            "Its input has a batch axis, a channel axis, and one for each axis of the kernel.",
            cause,
            hint,
        )

    def _layer(self) -> Any:
        block = self.model.subject
        for key in filter(None, self.node.block.split(".")):
            block = getattr(block, "_children", {}).get(key)
        return block if self.node.op.endswith("Error") else None

    def _weight(self) -> bool:
        """The data has another number of features or channels than a parameter was made for."""
        data, settings = self.inputs[0], settings_of(self.node)
        if len(self.inputs) < 2 or not data or not self.inputs[1]:
            return False
        if self.kind == "fullyconnected":
            axes = list(range(1, len(data))) if settings["flatten"] else [len(data) - 1]
            at, factor, noun, setting = 1, 1, "features", "in_units"
        elif self.kind in ("convolution", "deconvolution"):
            axes = [channel_axis(self.node, len(data))]
            at, factor = (axes[0], settings["num_group"]) if self.kind == "convolution" else (0, 1)
            noun, setting = "channels", "in_channels"
        elif self.kind in _NORMS:
            axes = [settings.get("axis", 1) % len(data)]
            at, factor, noun, setting = 0, 1, "channels", "in_channels"
        else:
            return False
        weight, sizes = self.inputs[1], [data[axis] for axis in axes if axis < len(data)]
        given = math.prod(size.value for size in sizes)
        if at >= len(weight) or given == (wanted := weight[at].value * factor):
            return False
        self._side("input", data, axes[: len(sizes)])
        self._side(self.node.inputs[1].rpartition(".")[2], weight, [at])
        cause, name = self.suspects.last_setter(sizes), title_of(self.node)
        hint = f"Give {name} {setting}={given}, or leave that out to have it inferred."
        declared = self.model.declared.get(self.node.inputs[1], [0] * len(weight))
        if declared is None or declared[at] < 0:  # an earlier call settled it
            sources = [name for name in roots_of(sizes) if self.nodes[name].op == "input"]
            earlier = self.node._frames and "@" in self.node._frames[-1].id
            cause = sources[0] if sources and not earlier else cause
            hint = f"{name} took its size from the first input that it saw. Use that size again."
        elif self.node.inputs[1] not in self.model.declared:
            hint = ""
        dense, last_fits = self.kind == "fullyconnected", data[-1].value == wanted
        if self.kind == "convolution" and last_fits and self._is_image_input(data):
            cause, hint = data[-1].origin, _CHANNELS_LAST
        elif dense and len(axes) > 1 and last_fits:
            cause, hint = self.node.id, f"To use only the last axis, give {name} flatten=False."
        elif dense and not self.nodes[cause].is_op and math.prod(s.value for s in data) == wanted:
            hint = f"Add the missing batch axis, to make {(1, *[size.value for size in data])}."
        count = f"{TIMES.join(map(str, sizes))} = {given}" if len(sizes) > 1 else given
        return self._say(
            f"{name} gets {count} {noun}, but was built for {wanted}",
            f"The {noun} of its input must match its {self.found._sides[1][0]}.",
            cause,
            hint,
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
        cause = self.suspects.last_setter([data[axis] for axis in axes])
        hint = "Use a smaller kernel, add padding, or shrink the image less before it."
        if self.nodes[cause].op == "input":
            hint = "Use a larger input, a smaller kernel, or padding."
            if len(data) == 4 and axes == [3] and data[3].value <= 4 < data[1].value:
                hint = _CHANNELS_LAST
        return self._say(
            f"The {shape_text(reach)} window of {title_of(self.node)} does not fit in "
            f"{shape_text(room)}",
            "A window must fit inside its padded input at least once.",
            cause,
            hint,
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
        cause = self.suspects.culprit([(left[i], right[j])])
        hint = ""
        for position, (sizes, wanted) in enumerate([(left, right[j]), (right, left[i])]):
            if inner and wanted.value in [size.value for size in sizes[-2:]]:  # only turned round
                before, side = self.nodes[self.node.inputs[position]], ("left", "right")[position]
                if family(before) in TRANSPOSES:
                    cause, hint = before.id, f"It would fit without {title_of(before)}."
                    break
                if wanted in sizes[-2:] or sizes[-2:][0] in (left, right)[1 - position]:
                    cause, hint = self.node.id, f"It would fit with the {side} side transposed."
        return self._say(
            f"Cannot multiply {shape_text(left)} by {shape_text(right)}: "
            f"{left[i]} is not {right[j]}",
            "The columns on the left must be as many as the rows on the right."
            if inner
            else "Both operands must have the same batch size.",
            cause,
            hint,
        )

    def _count(self) -> bool:
        target = self.node.attrs.get("shape", self.node.attrs.get("newshape"))
        if self.kind != "reshape" or not isinstance(target, tuple):
            return False
        data = self.inputs[0]
        values = [size.value for size in data]
        keeps_batch = len(target) > 1 and (target[0] <= 0 or target[:1] == tuple(values[:1]))
        axes = list(range(keeps_batch, len(data)))
        batch_only = len(target) > 1 and not keeps_batch and min(target) > 0
        if batch_only and math.prod(target[1:]) == math.prod(values[1:]):
            self._side("input", data, [0])
            cause, hint = self.node.id, f"Write -1 for the batch size: {(-1, *target[1:])}."
        else:
            self._side("input", data, axes)
            cause = self.suspects.last_setter([data[axis] for axis in axes])
            hint = f"Each example has {math.prod(values[1:])} elements. Make the new sizes "
            hint += "multiply to that, or write -1 for one of them."
        return self._say(
            f"Cannot reshape {shape_text(data)} ({math.prod(values):,} elements) to {target}",
            "Reshaping keeps the number of elements.",
            cause,
            hint,
        )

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
        cause, hint = self.suspects.culprit([(left[axis], right[axis]) for axis in axes]), ""
        verb = next((v for k, v in _VERBS.items() if k in self.kind), "join" if joins else "")
        if len(left) != len(right) and (exact or left[:1] == right[:1]):
            cause = max(map(self._changed_rank, (0, position)), key=self.suspects.order.__getitem__)
            if settings_of(self.nodes[cause]).get("keepdims") is False:
                hint = f"Give {title_of(self.nodes[cause])} keepdims=True."
        elif Counter(left) == Counter(right):  # the very same axes, in another order
            cause = self.suspects.last_transpose() or cause
        elif verb == "add":
            hint = self._shortcut(left, right, position)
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
        return self._say(message + where, rule, cause, hint)

    def _anything_else(self) -> None:
        """The operator's own message stands. Suspect the batch sizes, or the latest change."""
        pairs = zip(self.node.inputs, self.inputs, strict=True)
        data = [sizes for name, sizes in pairs if self.nodes[name].op != "parameter"][:2]
        batches = [sizes[0] for sizes in data if sizes]
        differ = len({size.value for size in batches}) > 1
        for label, sizes in zip(["left", "right"] if data[1:] else ["input"], data, strict=False):
            self._side(label, sizes, [0] * differ)
        rest = [size for sizes in data for size in sizes[1:] or sizes]
        self.found.cause = self.suspects.last_setter(batches if differ else rest)

    def _shortcut(self, left: Sizes, right: Sizes, position: int) -> str:
        """For a residual block: one operand is the input of the branch that made the other."""
        names = self.node.inputs[0], self.node.inputs[position]
        for shortcut, branch, a, b in ((*names, left, right), (*names[::-1], right, left)):
            if shortcut not in self.suspects.behind(branch) or len(a) != len(b):
                continue
            if len(a) == 2 and a[0].value == b[0].value:
                return f"Give the shortcut a Dense({b[1].value})."
            borders = [
                s for size in b[2:] for s in history_of(size) if self.suspects.loses_border(s)
            ]
            if late := [
                s for s in borders if self.suspects.order[s.origin] > self.suspects.order[shortcut]
            ]:
                node = self.nodes[late[0].origin]
                kernel, _, _, dilate = window_of(node, 0)
                padding = f"padding={dilate * (kernel - 1) // 2}"
                return f"Give {title_of(node)} {padding}." if kernel % 2 else ""
            if 2 < len(a) <= 5 and 0 < b[2].value <= a[2].value:
                stride = round(a[2].value / b[2].value)
                strides = f", strides={stride}" if stride > 1 else ""
                return (
                    f"Give the shortcut a Conv{len(a) - 2}D({b[1].value}, kernel_size=1{strides})."
                )
        return ""
