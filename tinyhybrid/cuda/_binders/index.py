"""Primitives that get positions from data, and those that find positions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..._core import ops
from ..._core.device import Launch
from ..._core.program import Operand
from ..._core.spec import BOOL, INT64, Spec
from .._card import Card
from .._indices import Site
from .._launch import Kernels
from .._memory import DeviceArray
from .elementwise import convert
from .layout import axis as packed_axis
from .lines import BUSY, cumsum
from .move import bits_file, fill, move
from .plan import WAITING, Plan, ints, kernel, kernel_file

_INT32 = np.dtype("int32")


def _check(plan: Plan, size: int) -> tuple[DeviceArray, Site]:
    return plan.card.bad_indices.note, Site("index", f" for an axis of size {size}")


@kernel(ops.wrap_index)
def _(plan: Plan, indices: Operand, y: Operand, *, size: int) -> None:
    source, count = kernel_file("index.cu", INT64), y.spec.size
    plan.launch(source, "wrap_index", count, indices, y, np.int64(size), count, *_check(plan, size))


@kernel(ops.check_index)
def _(plan: Plan, indices: Operand, y: Operand, *, size: int, noun: str, whole: bool) -> None:
    source, count = kernel_file("index.cu", indices.spec.dtype), y.spec.size
    allowed = f": there are {size}, {'whole numbers ' * whole}from 0 to {size - 1}"
    check = whole, plan.card.bad_indices.note, Site(noun, allowed)
    plan.launch(source, "check_index", count, indices, y, np.int64(size), count, *check)


def _lookup(table: Spec, picked: Spec, axis: int, along: bool) -> bytes:
    outer, inner = math.prod(table.shape[:axis]), math.prod(table.shape[axis + 1 :])
    picks = picked.size // (outer * inner)
    return packed_axis(inner) + packed_axis(picks) + ints(outer, table.shape[axis], along)


def _gather(along: bool, plan: Plan, x: Operand, indices: Operand, y: Operand, axis: int) -> None:
    settings = _lookup(x.spec, y.spec, axis, along), *_check(plan, x.spec.shape[axis])
    source = bits_file("index.cu", x.spec.dtype)
    plan.launch(source, "gather", y.spec.size, x, indices, y, *settings)


def _scatter(plan: Plan, arrays: Sequence[Operand], axis: int, along: bool, adds: bool) -> None:
    picked, table = arrays[0].spec, arrays[2].spec
    size = table.shape[axis]
    lines = table.size // size
    owners = max(1, min(size, picked.size // lines // 4, BUSY // lines, 256))
    source = (kernel_file if adds else bits_file)("index.cu", table.dtype)
    settings = _lookup(table, picked, axis, along), packed_axis(owners), adds, *_check(plan, size)
    plan.launch(source, "scatter", lines * owners, *arrays, *settings)


def _scatter_add(along: bool, plan: Plan, *arrays: Operand, axis: int, size: int) -> None:
    fill(plan, arrays[2], 0)
    _scatter(plan, arrays, axis, along, adds=True)


kernel(ops.take, takes_half=True)(partial(_gather, False))
kernel(ops.take_along, takes_half=True)(partial(_gather, True))
kernel(ops.scatter_add)(partial(_scatter_add, False))
kernel(ops.scatter_along)(partial(_scatter_add, True))


@kernel(ops.put, takes_half=True)
def _(plan: Plan, x: Operand, indices: Operand, values: Operand, y: Operand, *, axis: int) -> None:
    move(plan, x, y)
    _scatter(plan, (values, indices, y), axis, along=False, adds=False)


@kernel(ops.argsort)
def _(plan: Plan, x: Operand, y: Operand, *, axis: int, descending: bool) -> None:
    length, count = x.spec.shape[axis], x.spec.size
    axes = packed_axis(math.prod(x.spec.shape[axis + 1 :])), packed_axis(length)
    passes, spare = max(1, (length - 1).bit_length()), plan.temporary(y.spec)
    order, merged = (spare, y) if passes % 2 else (y, spare)  # so that the last pass writes `y`
    for turn in range(passes):
        arguments = x, order, merged, *axes, 1 << turn, bool(descending), count
        plan.launch(kernel_file("sort.cu", x.spec.dtype), "merge_runs", count, *arguments)
        order, merged = merged, order


def _nonzero(card: Card, x: Spec) -> Launch:
    """Count on the card, read the total to learn the result's size, and then fill it in."""
    flat = Spec((x.size,), _INT32)
    counting, totals = Plan(card, 2), Operand(1, 0, flat)
    flags, ones = counting.temporary(flat.with_dtype(BOOL)), counting.temporary(flat)
    convert(counting, Operand(0, 0, flat.with_dtype(x.dtype)), flags)
    convert(counting, flags, ones)
    cumsum(counting, ones, totals, axis=0)
    count = Kernels(card, counting.steps, [flat], counting.scratch)
    listing, operands = Plan(card, 2), (Operand(0, 0, flat), Operand(1, 0, flat))
    listing.launch(kernel_file("index.cu", _INT32), "list_rises", x.size, *operands, x.size)
    list_rises = Kernels(card, listing.steps)

    def launch(inputs: Sequence[DeviceArray]) -> tuple[Any, ...]:
        (totals,) = count(inputs)
        last = DeviceArray(totals.block, totals.address + totals.nbytes - 4, (), _INT32)
        positions = card.empty(Spec((int(card.download(last)),), INT64))
        list_rises([totals, positions])
        return (positions,)

    return launch


WAITING[ops.nonzero] = _nonzero
