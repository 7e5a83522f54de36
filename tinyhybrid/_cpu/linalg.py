"""GEMM, the general matrix product: how `gemm.c` is to cut it into tasks."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._core import ops
from .._core.ops.panels import NARROW_PANEL, WIDE_PANEL
from .._core.spec import Shape, Spec
from . import machine
from .launch import Call, all_float32
from .registry import kernel

# As in `gemm.h`.
BLOCK_DEPTH = BLOCK_COLUMNS = 256
GEMM_SCRATCH = BLOCK_DEPTH * (BLOCK_COLUMNS + 64)
TILE_ROWS = 6
WIDEST_TILE = 32

#: Sums are cut by their shape alone, so that they round alike however many threads there are.
ENOUGH_TASKS = 8
SMALLEST_TASK = 1 << 18  # multiplications


class Strides(NamedTuple):
    """From one matrix of a batch, one row and one column to the next, in elements."""

    batch: int
    row: int
    column: int

    def transposed(self) -> Strides:
        return Strides(self.batch, self.column, self.row)


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit


def even_block(size: int, largest: int, unit: int = 1) -> int:
    """A multiple of `unit` that cuts `size` into nearly equal blocks of about `largest` at most."""
    return round_up(ceil_div(size, ceil_div(size, max(largest, 1))), unit)


def scratch_bytes(shared: int, per_worker: int) -> int:
    """Room for so many floats, with the workers' part starting on a cache line."""
    return 4 * (round_up(shared, 16) + machine.threads * per_worker)


def _cut(products: int, m: int, n: int, packs_a: bool, most_tasks: int) -> tuple[int, int]:
    """The rows and columns of a task: enough tasks to share out evenly, and little packing."""
    threads = machine.threads
    # A task is never long, so that a thread that falls behind holds up little.
    tallest, widest = ceil_div(m, 1024), ceil_div(n, 512 if m > TILE_ROWS else 4096)

    def cycles(block: tuple[int, int]) -> float:
        """For each step of the depth. A task packs b again, and reads or packs a again."""
        rows, columns = min(block[0], m), min(block[1], n)
        tasks = products * ceil_div(m, rows) * ceil_div(n, columns)
        reading = rows * ceil_div(columns, BLOCK_COLUMNS) * (0.6 if packs_a else 0.15)
        each = rows * columns / 16 + 0.5 * columns + reading
        return each * (ceil_div(tasks, threads) + 0.1)  # some of the last one is spent waiting

    most_cuts = ceil_div(min(4 * threads, most_tasks), products * tallest * widest)
    cuts = [1 << power for power in range(max(most_cuts, 1).bit_length())]
    blocks = [
        (round_up(ceil_div(m, tallest * down), 2), round_up(ceil_div(n, widest * across), 16))
        for down in cuts
        for across in cuts
        if down * across <= cuts[-1]
    ]
    return min(blocks, key=cycles)


def gemm(
    batch: int, m: int, n: int, depth: int, a: Strides, b: Strides, swapped: bool = False
) -> Call:
    """`batch` products of (m, depth) by (depth, n). If `swapped`, `a` is the second operand."""
    if n == 1 and m > 1:  # one row suits the vectors better than one column, and lies the same
        return gemm(batch, 1, m, depth, b.transposed(), a.transposed(), not swapped)
    # Only split-K, a cut through the depth, changes the rounding: so it depends on shapes alone.
    blocks = batch * ceil_div(m, 128) * ceil_div(n, 128)
    most_tasks = batch * (m + 8) * n * depth // SMALLEST_TASK
    parts = max(1, min(ENOUGH_TASKS // blocks, most_tasks // blocks, depth // 512))
    part = even_block(depth, ceil_div(depth, 1 << (parts.bit_length() - 1)), 16)
    return _split_k(batch, m, n, depth, part, (*a, part * a.column), (*b, part * b.row), swapped)


def cycling(call: Call, count: int) -> Call:
    """The same products, where `a` has only `count` matrices and they take turns."""
    return call._replace(params=[*call.params[:-1], count])


def batch_reduce_gemm(count: int, batch: int, m: int, n: int, depth: int) -> Call:
    """The sum of `a @ b.T` along the first axis, where `a` is the second operand.

    `a` is (count, batch, m, depth), and `b` is (count, batch, n, depth).
    """
    swapped = n > 1
    if not swapped:  # as in `gemm`
        m, n = n, m
    a, b = (m * depth, depth, 1, batch * m * depth), (n * depth, 1, depth, batch * n * depth)
    return _split_k(batch, m, n, count * depth, depth, a, b, swapped)


def _split_k(
    batch: int, m: int, n: int, depth: int, part: int, a: Shape, b: Shape, swapped: bool
) -> Call:
    """`a` and `b` are `Strides`, and then the stride from one `part` of the depth to the next."""
    most_tasks = batch * (m + 8) * n * depth // SMALLEST_TASK
    rows, columns = _cut(batch * ceil_div(depth, part), m, n, a[2] != 1, most_tasks)
    partial_sums = ceil_div(depth, part) * batch * m * n if part < depth else 0
    params = [batch, m, n, depth, *a, *b, min(rows, m), min(columns, n), min(part, depth)]
    params += [int(swapped), batch]
    return Call("matmul", params, scratch_bytes(partial_sums, GEMM_SCRATCH))


@kernel(ops.matmul)
def _(a: Spec, b: Spec, *, transpose_a: bool, transpose_b: bool) -> Call | None:
    if not all_float32(a, b):
        return None

    def strides(x: Spec, transpose: bool) -> Strides:
        plain = Strides(x.shape[-2] * x.shape[-1], x.shape[-1], 1)
        return plain.transposed() if transpose else plain

    m, depth = a.shape[:-3:-1] if transpose_a else a.shape[-2:]
    n = b.shape[-2 if transpose_b else -1]
    batch = math.prod(a.shape[:-2])
    return gemm(batch, m, n, depth, strides(a, transpose_a), strides(b, transpose_b))


@kernel(ops.matmul_panels)
def _(a: Spec, panels: Spec) -> Call | None:
    strips, depth, width = panels.shape
    if not all_float32(a, panels) or width not in (NARROW_PANEL, WIDE_PANEL):
        return None
    return Call("matmul_panels", [a.shape[0], strips * width, depth, width])
