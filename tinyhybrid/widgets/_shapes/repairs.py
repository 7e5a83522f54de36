"""The settings of one operator that a slip could have changed, and how likely each slip is.

A weight of 1 is an ordinary slip, such as a mistyped width. Weights order the candidates.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._core.spec import Shape
from .._network.nodes import Node, title_of
from .sizes import (
    JOINS,
    NORMS,
    PRODUCTS,
    TRANSPOSES,
    WINDOWED,
    family,
    settings_of,
    vocabulary_of,
    window_of,
    worded,
)

Clashes = Sequence[tuple[int, int]]  # pairs of sizes that should have been equal
_WIDTHS = {"num_hidden": "units", "num_filter": "channels", "output_dim": "output_dim"}
_AXES = "axis", "dim"


@dataclass
class Repair:
    """Other `attrs` for a node, another `shape` for an input, or a `turned` operand."""

    weight: float
    fix: str
    attrs: dict[str, Any] = field(default_factory=dict)
    shape: Shape | None = None
    turned: tuple[int, tuple[int, ...]] | None = None  # its position, and its new order of axes
    stretches: bool = False  # may it make an axis of 1, which then is broadcast?


def guesses(value: int, clashes: Clashes) -> list[int]:
    """What a size might be, if it is behind one side of a clash as a factor or as a term."""
    found = []
    for have, want in (each for pair in clashes for each in (pair, pair[::-1])):
        if have and value * want % have == 0:
            found.append(value * want // have)
        found.append(value + want - have)
    return [each for each in dict.fromkeys(found) if each > 0 and each != value]


def repairs_of(node: Node, shapes: Sequence[Shape], clashes: Clashes) -> Iterator[Repair]:
    """`shapes` are those of the node's inputs."""
    own = vocabulary_of(node)
    for repair in _repairs(node, shapes, clashes):
        if not own or all(own.can_change(node._node, key) for key in repair.attrs):
            yield repair
    if own and family(node) == "slice" and node.shape and node.attrs.get("end", 0) > 0:
        for size in guesses(node.shape[node.attrs["dim"]], clashes):
            end = node.attrs.get("start", 0) + size
            yield Repair(0.7, _give(node, "end", end), {"end": end})
    if own and family(node) == "transpose" and not node.attrs:  # as in `x.T`
        yield Repair(
            1, f"It would fit without {title_of(node)}.", turned=(0, settings_of(node)["axes"])
        )


def _give(node: Node, setting: str, value: Any) -> str:
    return f"Give {title_of(node)} {worded(node, setting)}={value}."


def _repairs(node: Node, shapes: Sequence[Shape], clashes: Clashes) -> Iterator[Repair]:
    settings, kind = settings_of(node), family(node)
    rank = len(shapes[0]) if shapes else 0
    for key, word in _WIDTHS.items():
        for value in guesses(settings[key], clashes) if settings.get(key) else ():
            yield Repair(1, _give(node, word, value), {key: value})
    if kind in WINDOWED and not settings.get("global_pool"):
        yield from _windows(node)
    elif kind == "fullyconnected" and rank > 2:
        flatten = not settings["flatten"]
        yield Repair(0.3 if flatten else 2, _give(node, "flatten", flatten), {"flatten": flatten})
    elif kind in TRANSPOSES:
        yield from _orders(node, rank)
    elif kind in PRODUCTS and "transpose_a" in settings:
        for key, weight in (("transpose_a", 0.5), ("transpose_b", 1)):
            yield Repair(weight, _give(node, key, not settings[key]), {key: not settings[key]})
    elif named := [key for key in _AXES if key in settings]:
        yield from _axes(node, named[0], rank)


def _axes(node: Node, key: str, rank: int) -> Iterator[Repair]:
    settings, kind = settings_of(node), family(node)
    if "keepdims" in settings:
        keep = not settings["keepdims"]
        attrs = {"keepdims": keep}
        yield Repair(2 if keep else 0.7, _give(node, "keepdims", keep), attrs, stretches=True)
    given = settings[key]
    listed = given if isinstance(given, tuple) else (given,)
    count = rank + (kind in ("expanddims", "stack"))
    if not listed or not all(isinstance(each, int) for each in listed) or not count:
        return
    # Joining or reducing along the batch is seldom what is meant.
    batchwise = kind in (*JOINS, *NORMS) or "keepdims" in settings
    now = {each % count for each in listed if -count <= each < count}
    for axes in itertools.combinations(range(count), len(listed)):
        if set(axes) != now:
            value = axes if isinstance(given, tuple) else axes[0]
            weight = 1 if not batchwise else 0.2 if 0 in axes else 4 if 0 in now else 1
            shown = axes if len(axes) > 1 else axes[0]
            yield Repair(weight, _give(node, key, shown), {key: value}, stretches=True)


def _orders(node: Node, rank: int) -> Iterator[Repair]:
    settings, name = settings_of(node), title_of(node)
    keys: list[str] = [key for key in ("dim1", "dim2", "axis1", "axis2") if key in settings]
    if keys:
        yield Repair(1, f"It would fit without {name}.", dict.fromkeys(keys, 0))
        for pair in itertools.combinations(range(rank), 2):
            attrs = dict(zip(keys, pair, strict=True))
            yield Repair(1 if pair[0] else 0.3, f"Let {name} swap the axes {pair}.", attrs)
    elif rank <= 5:
        for order in itertools.permutations(range(rank)):
            same = order == tuple(range(rank))
            fix = f"It would fit without {name}." if same else _give(node, "axes", order)
            yield Repair(1 if same or order[0] == 0 else 0.3, fix, {"axes": order})


def _windows(node: Node) -> Iterator[Repair]:
    settings, kind = settings_of(node), family(node)
    count, old = len(settings.get("kernel") or ()), window_of(node, 0)
    kernel, stride, pad, dilate = old
    size = "pool_size" if kind == "pooling" else "kernel_size"
    # Large kernels are chosen with care, so one is proposed only if the padding asks for it.
    kernels = {1, 2, 3, 4, 5, 2 * pad + 1, stride + 2 * pad}
    paddings = {*range(pad + 3), dilate * (kernel - 1) // 2}
    follows = kind == "pooling" and kernel == stride  # by default, a pool's stride is its size
    options = [(size, k, (k, k if follows else stride, pad, dilate)) for k in sorted(kernels)]
    options += [("strides", s, (kernel, s, pad, dilate)) for s in sorted({1, 2, 3, 4, kernel})]
    options += [("padding", p, (kernel, stride, p, dilate)) for p in sorted(paddings)]
    if kind != "pooling":
        options += [("dilation", d, (kernel, stride, pad, d)) for d in (1, 2)]
    for word, value, new in options:
        pairs = zip(("kernel", "stride", "pad", "dilate"), old, new, strict=True)
        if attrs := {key: (after,) * count for key, before, after in pairs if after != before}:
            weight = 0.5 * _usual(kind, *new) / _usual(kind, *old)
            if word == size and value == 1 < kernel:  # that would be another kind of layer
                weight /= 5
            yield Repair(min(max(weight, 0.04), 8), _give(node, word, value), attrs)
    if kind == "pooling" and settings.get("pooling_convention") == "valid":
        yield Repair(0.1, _give(node, "ceil_mode", True), {"pooling_convention": "full"})
    if kind == "deconvolution" and stride > 1:
        for extra in range(stride):
            yield Repair(0.5, _give(node, "output_padding", extra), {"adj": (extra,) * count})


def _usual(kind: str, kernel: int, stride: int, pad: int, dilate: int) -> float:
    """How common such a window is, roughly, beside the commonest of its kind."""
    same = 2 * pad == dilate * (kernel - 1)
    if kind == "pooling":
        if kernel == stride > 1 and not pad:
            return 1 if kernel == 2 else 0.15
        return 0.3 if kernel == 3 and (stride == 2 or same) and pad < 2 else 0.02
    if kind == "deconvolution":
        if dilate > 1:
            return 0.005
        return 1 if stride > 1 and (same or kernel - 2 * pad == stride) else 0.2 if same else 0.05
    if kernel == stride > 1 and not pad:  # patches
        return 0.1
    usual = 1 if same else 0.3 if not pad else 0.03
    usual *= {1: 1, 2: 0.3}.get(stride, 0.03) * {3: 1, 1: 0.6, 5: 0.4}.get(kernel, 0.1)
    return usual * (1 if dilate == 1 else 0.2)
