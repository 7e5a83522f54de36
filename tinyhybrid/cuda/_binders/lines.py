"""Primitives that work along lines: reductions, softmax and normalisation."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._core import ops
from ..._core.program import Operand
from ..._core.spec import FLOAT64, Shape, Spec
from .layout import broadcast_walk, layout, walk
from .plan import BLOCK, Plan, ints, kernel, kernel_file

#: Enough threads to keep a large card busy. It is not asked of the card, so that sums are split,
#: and therefore rounded, in the same way on all of them.
BUSY = 2**17
_SHARE = 8  # elements that make a thread worth starting


class Lines(NamedTuple):
    packed: bytes  # the struct of `kernels/lines.cuh`
    number: int
    threads: int
    parts: int  # blocks for each line


def lines_of(shape: Shape, axes: Shape, may_split: bool = False) -> Lines:
    """The lines that run along `axes`, and how threads share them."""
    along = [each for i, each in enumerate(walk(shape)) if i in axes]
    starts = [each for i, each in enumerate(walk(shape)) if i not in axes]
    length, count = (math.prod(size for size, _ in each) for each in (along, starts))
    contiguous = any(size > 1 and stride == 1 for size, stride in along)
    # Where neighbours in memory belong to different lines, a warp takes 32 lines side by side.
    largest = BLOCK if contiguous else BLOCK // min(32, _power_of_two(count))
    team = min(largest, _power_of_two(-(-length // _SHARE)))
    parts = min(length // (team * _SHARE * 4), BUSY // (count * team), 256) if may_split else 1
    sizes = ints(count, length, team, 1 if contiguous else BLOCK // team)
    return Lines(layout(starts) + layout(along) + sizes, count, count * team, max(parts, 1))


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def reduce(name: str, plan: Plan, x: Operand, y: Operand, *, axes: Shape, **_: Any) -> None:
    lines = lines_of(x.spec.shape, axes, may_split=True)
    target = y if lines.parts == 1 else plan.temporary(x.spec.with_shape(lines.number, lines.parts))
    source = kernel_file("reduce.cu", x.spec.dtype)
    plan.launch(source, name, lines.threads, x, target, lines.packed, parts=lines.parts)
    if target is not y:
        reduce(name.replace("mean", "sum"), plan, target, y, axes=(1,))


def along(file: str, name: str, flags: Shape, plan: Plan, *arrays: Operand, **attrs: Any) -> None:
    """A kernel that takes its arrays, then the lines along `axis`, then `flags`."""
    spec = arrays[0].spec
    lines = lines_of(spec.shape, (attrs["axis"],))
    plan.launch(kernel_file(file, spec.dtype), name, lines.threads, *arrays, lines.packed, *flags)


for _op in (ops.sum_, ops.mean_, ops.prod, ops.max_, ops.min_):
    kernel(_op)(partial(reduce, f"reduce_{_op.name}"))
kernel(ops.argmax)(partial(along, "reduce.cu", "find_extreme", (True,)))
kernel(ops.argmin)(partial(along, "reduce.cu", "find_extreme", (False,)))
cumsum = kernel(ops.cumsum)(partial(along, "reduce.cu", "cumsum", ()))
kernel(ops.softmax)(partial(along, "softmax.cu", "softmax", (False,)))
kernel(ops.log_softmax)(partial(along, "softmax.cu", "softmax", (True,)))
kernel(ops.softmax_grad)(partial(along, "softmax.cu", "softmax_grad", (False,)))
kernel(ops.log_softmax_grad)(partial(along, "softmax.cu", "softmax_grad", (True,)))


class _Normalization:
    """What the two passes work out from the attributes."""

    def __init__(self, plan: Plan, x: Spec, axis: int, across: bool, eps: float) -> None:
        self._plan, self.across, self.eps = plan, across, np.float64(eps)
        self.launch = partial(plan.launch, kernel_file("normalize.cu", x.dtype))
        others = tuple(each for each in range(x.ndim) if each != axis)
        self._reduced = reduced = others if across else (axis,)
        self.statistics, self.channels = (lines_of(x.shape, a, True) for a in (reduced, others))
        kept = [ops.reduced_shape(x.shape, axes, keepdims=True) for axes in (reduced, others)]
        self.places = b"".join(layout(broadcast_walk(shape, x.shape)) for shape in kept)

    def sums(self, name: str, lines: Lines, arrays: Any, *settings: Any) -> Operand:
        sums = self._plan.temporary(Spec((lines.number, lines.parts, 2), FLOAT64))
        self.launch(name, lines.threads, *arrays, sums, lines.packed, *settings, parts=lines.parts)
        return sums

    def measure(self, x: Operand, mean: Operand, var: Operand) -> Operand:
        """Fill in the statistics, and return the `Standard` of `normalize.cu` for each line."""
        lines, temporary, extremes = self.statistics, self._plan.temporary, [x, x]
        if x.spec.dtype == FLOAT64:  # for no other dtype are they read
            extremes = [temporary(mean.spec), temporary(mean.spec)]
            for name, extreme in zip(("reduce_min", "reduce_max"), extremes, strict=True):
                reduce(name, self._plan, x, extreme, axes=self._reduced)
        sums = self.sums("moment_sums", lines, [x, *extremes], self.eps)
        standards = temporary(x.spec.with_shape(lines.number, 4))
        arrays = x, *extremes, sums, mean, var, standards
        self.launch("moments", lines.number, *arrays, lines.packed, self.eps, lines.parts)
        return standards


@kernel(ops.normalize)
def _(plan: Plan, *operands: Operand, **attrs: Any) -> None:
    x, gamma, beta, y, mean, var = operands
    norm, count = _Normalization(plan, x.spec, **attrs), x.spec.size
    standards = norm.measure(x, mean, var)
    norm.launch("normalize", count, x, gamma, beta, standards, y, norm.places, count)


@kernel(ops.normalize_grad)
def _(plan: Plan, *operands: Operand, **attrs: Any) -> None:
    dy, x, gamma, mean, _, dx, dgamma, dbeta = operands
    norm, count = _Normalization(plan, dx.spec, **attrs), dx.spec.size
    inputs = dy, x, gamma, norm.measure(x, plan.temporary(mean.spec), plan.temporary(mean.spec))

    def add_up(lines: Lines, totals: list[Operand], scaled: bool) -> None:
        sums = norm.sums("gradient_sums", lines, inputs, norm.places, scaled)
        norm.launch("gradient_totals", lines.number, sums, *totals, lines.parts, lines.number)

    totals, scaled = [dbeta, dgamma], not norm.across
    add_up(norm.channels, totals, False)
    if scaled:  # gamma varies along a layer's line, so dx needs sums of its own
        totals = [plan.temporary(mean.spec) for _ in totals]
        add_up(norm.statistics, totals, True)
    settings = norm.places, scaled, count // norm.statistics.number, count
    norm.launch("normalize_grad", count, *inputs, *totals, dx, *settings)
