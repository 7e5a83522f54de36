"""Where each size comes from: the node that last set it, and by what arithmetic."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._drawing.text import MINUS, TIMES, op_title
from .._network.model import Model
from .._network.nodes import Node

_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True, eq=False)
class Size:
    """The size of one axis. Its `value` was set by the node `origin`, and `why` says how.

    It has a `name` if it depends on the data. An operator that leaves an axis alone passes this
    very object on.
    """

    value: int
    origin: str
    why: str = ""  # the arithmetic, or the setting
    name: str = ""
    _parents: tuple[Size, ...] = field(default=(), repr=False)
    _regroups: bool = field(default=False, repr=False)  # it only multiplies its parents

    def __str__(self) -> str:
        return self.name or str(self.value)


Sizes = list[Size]


def vocabulary_of(node: Node) -> Any:
    """For another framework's operator: what turns its settings into Gluon's, and back."""
    return getattr(node._node and node._node.op, "vocabulary", None)


def worded(node: Node, setting: str) -> str:
    """What the node's own framework calls one of Gluon's settings."""
    return own.word(node._node, setting) if (own := vocabulary_of(node)) else setting


def target_of(node: Node) -> Any:
    """The shape that a reshape asks for."""
    return next(
        (node.attrs[key] for key in ("shape", "newshape", "size") if key in node.attrs), None
    )


def settings_of(node: Node) -> dict[str, Any]:
    if own := vocabulary_of(node):
        return own.settings(node._node)
    return {**getattr(node._node and node._node.op, "defaults", {}), **node.attrs}


def family(node: Node) -> str:
    """One name for an operator in both dialects: `_npx_fully_connected` is `fullyconnected`."""
    if own := vocabulary_of(node):
        return own.family(node._node)
    return op_title(node.op).replace("_", "").lower()


class Provenance:
    """The sizes of every output of every node whose shape is known."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.outputs: dict[str, list[Sizes | None]] = {}
        self.dynamic: dict[str, str] = {}  # by node, a remark on its data-dependent size
        for node in model.nodes.values():
            inputs = self.inputs(node)
            self.outputs[node.id] = [
                None if shape is None else self._explain(node, inputs, shape, index)
                for index, shape in enumerate(node.shapes)
            ]

    def inputs(self, node: Node) -> list[Sizes]:
        pairs = zip(node.inputs, node._reads, strict=True)
        return [self.outputs[name][index] or [] for name, index in pairs]

    def _explain(self, node: Node, inputs: list[Sizes], shape: Sequence[int], index: int) -> Sizes:
        if not inputs:
            why = "given" if node.op == "input" else ""
            return [Size(value, node.id, why) for value in shape]
        if node._node in self.model.dynamic and not node.subgraphs:
            return self._data_dependent(node, inputs, shape)
        if node.subgraphs:
            result = node._results[index - len(node.shapes)]
            inputs = [*filter(None, self.outputs[result]), *inputs]
        rule = _RULES.get(family(node))
        found = rule(node, inputs, shape) if rule and inputs[0] and index == 0 else None
        if found is None or [size.value for size in found] != list(shape):
            found = _matched(node, inputs, shape)
        return found

    def _data_dependent(self, node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
        name = f"n{len(self.dynamic) + 1}".translate(_SUBSCRIPTS)
        if not shape:
            return []
        kept = inputs[0][len(inputs[0]) - len(shape) + 1 :] if len(shape) > 1 else []
        if [size.value for size in kept] != list(shape[1:]):
            kept = [Size(value, node.id) for value in shape[1:]]
        rest = inputs[0][: len(inputs[0]) - len(kept)] or inputs[0]
        most = math.prod(size.value for size in rest)
        bound = f" ≤ {most}" if shape[0] <= most else ""
        why = self.dynamic[node.id] = (
            f"{name}{bound}, from {op_title(node.op)}; {shape[0]} this run"
        )
        return [Size(shape[0], node.id, why, name), *kept]


def _matched(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    """With no rule of its own: a size that an input has in the same place came from there."""
    found: list[Size | None] = [None] * len(shape)
    for sizes in sorted(inputs, key=lambda each: len(each) != len(shape)):
        offset = len(shape) - len(sizes)
        if offset == 0 or (offset > 0 and len(inputs) > 1):  # broadcasting lines up on the right
            for axis, size in enumerate(sizes, offset):
                if found[axis] is None and size.value == shape[axis]:
                    found[axis] = size
    if len(inputs[0]) != len(shape):  # axes came or went, and the others kept their order
        rest = [size for size in inputs[0] if size not in found]
        for axis, value in enumerate(shape):
            same = [i for i, size in enumerate(rest) if size.value == value]
            if found[axis] is None and same:
                found[axis], rest = rest[same[0]], rest[same[0] + 1 :]
    why = ", ".join(f"{key}={value}" for key, value in node.attrs.items() if value is not None)[:80]
    if node.op == "_getitem":  # its key is kept in a form that nobody typed
        why = "by indexing"
    return [
        size or Size(value, node.id, why or f"by {op_title(node.op)}", _parents=tuple(inputs[0]))
        for size, value in zip(found, shape, strict=True)
    ]


def channel_axis(node: Node, ndim: int) -> int:
    settings = settings_of(node)
    if ndim - 1 == settings.get("spatial_axes"):  # PyTorch lets the batch axis be left out
        return 0
    return ndim - 1 if str(settings.get("layout")).endswith("C") else 1


def window_of(node: Node, axis: int) -> tuple[int, int, int, int]:
    """Kernel, stride, padding and dilation along one spatial axis."""
    settings = settings_of(node)
    given = [(settings.get(key) or (), default) for key, default in _WINDOW]
    kernel, stride, pad, dilate = (each[axis] if axis < len(each) else d for each, d in given)
    return kernel, stride, pad, dilate


_WINDOW = ("kernel", 1), ("stride", 1), ("pad", 0), ("dilate", 1)


def _windowed(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    settings, data = settings_of(node), inputs[0]
    channels, found = channel_axis(node, len(data)), list(data)
    if "num_filter" in settings:
        found[channels] = Size(
            shape[channels], node.id, f"{worded(node, 'channels')}={shape[channels]}"
        )
    spatial = [axis for axis in range(1, len(data)) if axis != channels]
    for number, axis in enumerate(spatial):
        size, (kernel, stride, pad, dilate) = data[axis], window_of(node, number)
        reach = f"{kernel}" if dilate == 1 else f"({dilate}·({kernel} {MINUS} 1) + 1)"
        if settings.get("global_pool"):
            why = f"output_size={shape[axis]}" if "output_size" in settings else "global pooling"
        elif family(node) == "deconvolution":
            extra = shape[axis] - ((size.value - 1) * stride - 2 * pad + dilate * (kernel - 1) + 1)
            why = f"({size} {MINUS} 1)·{stride} {MINUS} 2·{pad} + {reach}"
            why += f"{f' + {extra}' if extra else ''} = {shape[axis]}"
        elif settings.get("pooling_convention") == "same":
            why = f"ceil({size} / {stride}) = {shape[axis]}"
        else:
            rounding = "ceil" if settings.get("pooling_convention") == "full" else "floor"
            why = f"{rounding}(({size} + 2·{pad} {MINUS} {reach}) / {stride}) + 1 = {shape[axis]}"
        if shape[axis] != size.value:
            parents = () if settings.get("global_pool") else (size,)
            found[axis] = Size(shape[axis], node.id, why, _parents=parents)
        else:
            node._remarks[axis] = why
    return found


def _dense(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    return [
        *inputs[0][: len(shape) - 1],
        Size(shape[-1], node.id, f"{worded(node, 'units')}={shape[-1]}"),
    ]


def _recurrent(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    directions = 1 + bool(node.attrs.get("bidirectional"))
    why = f"hidden_size={shape[-1] // directions}" + ", in two directions" * (directions > 1)
    return [*inputs[0][:-1], Size(shape[-1], node.id, why)]


def product(node: Node, factors: Sizes) -> Size:
    if len(factors) == 1:
        return factors[0]
    value = math.prod(size.value for size in factors)
    words = TIMES.join(map(str, factors)) or "1"
    name = words.replace(TIMES, "·") if any(size.name for size in factors) else ""
    return Size(value, node.id, f"{words} = {value}", name, tuple(factors), _regroups=True)


def _reshaped(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    """Pair off runs of axes that hold the same number of elements."""
    rest, found = list(inputs[0]), list[Size]()
    target = target_of(node)
    while len(found) < len(shape):
        wanted = list(shape[len(found) :])
        runs = (
            (taken, made)
            for made in range(1, len(wanted) + 1)
            for taken in range(len(rest) + 1)
            if math.prod(size.value for size in rest[:taken]) == math.prod(wanted[:made])
            and (taken or not rest or rest[0].value != 1)
        )
        taken, made = next(runs, (len(rest), len(wanted)))
        taken = len(rest) if made == len(wanted) else taken
        run, rest = rest[:taken], rest[taken:]
        if made == 1 and run:
            found.append(product(node, run))
            continue
        whole = TIMES.join(map(str, run)) or "1"
        why = f"{whole} as {TIMES.join(map(str, wanted[:made]))}"
        why += f", for shape={target}" if target else ""
        found += [Size(value, node.id, why, _parents=tuple(run)) for value in wanted[:made]]
    return found


def joined_axis(node: Node, ndim: int) -> int | None:
    settings = settings_of(node)
    axis = settings.get("dim", settings.get("axis"))
    return axis % ndim if isinstance(axis, int) and ndim else None


def _joined(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes | None:
    axis = joined_axis(node, len(inputs[0]))
    if axis is None or len(inputs) == 1:
        return None
    parts = tuple(sizes[axis] for sizes in inputs)
    total = " + ".join(map(str, parts))
    name = f"({total})" if any(size.name for size in parts) else ""
    joined = Size(shape[axis], node.id, f"{total} = {shape[axis]}", name, parts)
    return [*inputs[0][:axis], joined, *inputs[0][axis + 1 :]]


def _transposed(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    settings, found = settings_of(node), list(inputs[0])
    pair = [settings[key] for key in ("dim1", "dim2", "axis1", "axis2") if key in settings]
    if pair:
        found[pair[0]], found[pair[1]] = found[pair[1]], found[pair[0]]
        return found
    return [found[axis] for axis in settings["axes"]] if settings.get("axes") else found[::-1]


def inner_axes(node: Node, left: int, right: int) -> tuple[int, int]:
    """The axes that a matrix product sums over, given its operands' numbers of axes."""
    settings = settings_of(node)
    first, second = settings.get("transpose_a"), settings.get("transpose_b")
    if node.op == "dot":
        return 0 if first else left - 1, right - 1 if second else 0
    return max(left - (2 if first else 1), 0), max(right - (1 if second else 2), 0)


def _multiplied(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    left, right = inputs
    i, j = inner_axes(node, len(left), len(right))
    kept = [*left[:i], *left[i + 1 :]]
    others = [*right[:j], *right[j + 1 :]]
    return kept + others[len(others) - (len(shape) - len(kept)) :]


def _reduced(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes | None:
    settings, data = settings_of(node), inputs[0]
    given = settings.get("axis")
    listed = [given] if isinstance(given, int) else given or range(len(data))
    axes = {axis % len(data) for axis in listed}
    if settings.get("exclude"):
        axes = set(range(len(data))) - axes
    if len(shape) != len(data):
        return [size for axis, size in enumerate(data) if axis not in axes]
    # An `nd` array has no scalars, so it may keep an axis without being asked to.
    kept = f", with {worded(node, 'keepdims')}" if settings.get("keepdims") else ""
    one = Size(1, node.id, f"{op_title(node.op)} over this axis{kept}")
    return [one if axis in axes else size for axis, size in enumerate(data)]


def _embedded(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    return [*inputs[0], Size(shape[-1], node.id, f"{worded(node, 'output_dim')}={shape[-1]}")]


def _split_heads(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    batch, tokens, features = inputs[0]
    size = Size(shape[3], node.id, f"{features} / {shape[1]} = {shape[3]}", _parents=(features,))
    return [batch, Size(shape[1], node.id, f"heads={shape[1]}"), tokens, size]


def _merge_heads(node: Node, inputs: list[Sizes], shape: Sequence[int]) -> Sizes:
    batch, heads, tokens, size = inputs[0]
    return [batch, tokens, product(node, [heads, size])]


WINDOWED = "convolution", "deconvolution", "pooling"
ATTENTION = "scaleddotproductattention"
PRODUCTS, JOINS = ("dot", "batchdot", "matmul"), ("concat", "concatenate")
NORMS = "batchnorm", "syncbatchnorm", "instancenorm", "layernorm", "groupnorm"
RESHAPES, TRANSPOSES = ("reshape", "flatten", "batchflatten"), ("transpose", "swapaxis", "swapaxes")
_RULES: dict[str, Callable[[Node, list[Sizes], Sequence[int]], Sizes | None]] = {
    **dict.fromkeys(WINDOWED, _windowed),
    **dict.fromkeys(RESHAPES, _reshaped),
    **dict.fromkeys(JOINS, _joined),
    **dict.fromkeys(TRANSPOSES, _transposed),
    **dict.fromkeys(PRODUCTS, _multiplied),
    **dict.fromkeys(("sum", "mean", "max", "min", "prod", "argmax", "argmin"), _reduced),
    "recurrent": _recurrent,
    **dict.fromkeys(("fullyconnected", "compactdense"), _dense),
    **dict.fromkeys(("embedding", "compactembedding"), _embedded),
    "splitheads": _split_heads,
    "mergeheads": _merge_heads,
    ATTENTION: lambda node, inputs, shape: [*inputs[0][:-1], inputs[2][-1]],
}
