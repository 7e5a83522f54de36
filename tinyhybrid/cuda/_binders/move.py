"""Primitives that move numbers around, and those that make them from nothing."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.program import Operand
from ..._core.spec import FLOAT16, DType, Shape, Spec
from .._compile import Source
from .elementwise import Work, access, step_for
from .layout import Walk, broadcast_walk, layout, walk
from .plan import Plan, kernel, kernel_file

_MOST_PARTS_IN_ONE_KERNEL = 8  # of a concatenation


def bits_file(name: str, dtype: DType) -> Source:
    """A file for kernels that only move elements, and so care only how wide they are."""
    return kernel_file(name, np.dtype(f"u{dtype.itemsize}"))


def move(plan: Plan, x: Any, y: Operand, source: Walk = (), target: Walk = ()) -> None:  # type: ignore[assignment]
    """Copy along two walks of equal length. One that is left out goes straight through."""
    count = math.prod(size for size, _ in source or target or walk(y.spec.shape))
    walks = [each or [(count, 1)] for each in (source, target)]
    work = Work(count, (access(walks[0]),), (access(walks[1]),), _unchanged)
    file = bits_file("move.cu", y.spec.dtype)
    plan.launch(file, "move", count, x, y, *map(layout, walks), count, work=work)


def _unchanged(writer: Any, loaded: Any) -> Any:
    return loaded


def fill(plan: Plan, y: Operand, value: float) -> None:
    with np.errstate(all="ignore"):
        bits = np.full((), value, y.spec.dtype).tobytes()
    plan.launch(bits_file("move.cu", y.spec.dtype), "fill", y.spec.size, y, bits, y.spec.size)


def _window(x: Operand, starts: Shape, steps: Shape, shape: Shape) -> tuple[Operand, Walk]:
    """The first element of a slice of `x`, and the walk from there."""
    strides = [stride for _, stride in walk(x.spec.shape)]
    first = sum(start * stride for start, stride in zip(starts, strides, strict=True))
    axes = [(n, step * stride) for n, step, stride in zip(shape, steps, strides, strict=True)]
    return x._replace(offset=x.offset + first * x.spec.dtype.itemsize), axes


def _place(plan: Plan, part: Operand, y: Operand, starts: Shape, steps: Shape) -> None:
    corner, target = _window(y, starts, steps, part.spec.shape)
    move(plan, part, corner, target=target)


@kernel(ops.copy, takes_half=True)
def _(plan: Plan, x: Operand, y: Operand) -> None:
    move(plan, x, y)


@kernel(ops.transpose, takes_half=True)
def _(plan: Plan, x: Operand, y: Operand, *, axes: Shape) -> None:
    move(plan, x, y, [walk(x.spec.shape)[axis] for axis in axes])


@kernel(ops.broadcast_to, takes_half=True)
def _(plan: Plan, x: Operand, y: Operand, *, shape: Shape) -> None:
    move(plan, x, y, broadcast_walk(x.spec.shape, shape))


@kernel(ops.slice_, takes_half=True)
def _(plan: Plan, x: Operand, y: Operand, **window: Shape) -> None:
    corner, source = _window(x, **window)
    move(plan, corner, y, source)


@kernel(ops.unslice, takes_half=True)
def _(plan: Plan, x: Operand, y: Operand, *, starts: Shape, steps: Shape, shape: Shape) -> None:
    fill(plan, y, 0)
    _place(plan, x, y, starts, steps)


@kernel(ops.update_slice, takes_half=True)
def _(plan: Plan, x: Operand, part: Operand, y: Operand, *, starts: Shape, steps: Shape) -> None:
    move(plan, x, y)
    _place(plan, part, y, starts, steps)


@kernel(ops.concat, takes_half=True)
def _(plan: Plan, *operands: Operand, axis: int) -> None:
    *parts, y = operands
    parts, places = [part for part in parts if part.spec.size], []
    starts = [0] * y.spec.ndim
    for part in parts:
        places.append(_window(y, tuple(starts), (1,) * y.spec.ndim, part.spec.shape))
        starts[axis] += part.spec.shape[axis]
    alike = len({part.spec for part in parts}) == 1 and y.spec.dtype != FLOAT16
    if alike and len(parts) <= _MOST_PARTS_IN_ONE_KERNEL:  # a thread moves one element of each
        corners, targets = zip(*places, strict=True)
        reads = (access(walk(parts[0].spec.shape)),) * len(parts)
        work = Work(parts[0].spec.size, reads, tuple(map(access, targets)), _unchanged)
        plan.steps.append(step_for(work, "concat", [*parts, *corners]))
    else:
        for part, (corner, target) in zip(parts, places, strict=True):
            move(plan, part, corner, target=target)


@kernel(ops.widen)
def _(plan: Plan, codes: Operand, y: Operand) -> None:
    count = y.spec.size
    plan.launch(kernel_file("widen.cu", codes.spec.dtype), "widen", count, codes, y, count)


@kernel(ops.full, takes_half=True)
def _(plan: Plan, y: Operand, *, value: float, **_: Any) -> None:
    fill(plan, y, value)


@kernel(ops.constant, takes_half=True)
def _(plan: Plan, y: Operand, *, data: bytes, spec: Spec) -> None:
    move(plan, plan.card.upload(np.frombuffer(data, spec.dtype)), y)


@kernel(ops.iota)
def _(plan: Plan, y: Operand, *, size: int, dtype: DType) -> None:
    plan.launch(kernel_file("source.cu", y.spec.dtype), "iota", size, y, y.spec.size)


@kernel(ops.random.uniform_from)
def _(plan: Plan, key: Operand, y: Operand, *, shape: Shape, dtype: DType) -> None:
    digits, count = np.finfo(dtype).nmant + 1, y.spec.size
    plan.launch(kernel_file("source.cu", y.spec.dtype), "uniform", count, key, y, digits, count)
