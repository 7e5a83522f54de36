"""The matrix product: how `gemm.c` is to cut it into tasks."""

from __future__ import annotations

import math
from typing import NamedTuple

from .. import _ops as ops
from .._core.spec import Spec
from . import machine
from .registry import Call, all_float32, kernel

# As in `gemm.h`.
BLOCK_DEPTH = BLOCK_COLUMNS = 256
GEMM_SCRATCH = BLOCK_DEPTH * (BLOCK_COLUMNS + 64)
TILE_ROWS = 6
WIDEST_TILE = 32
PANEL_WIDTH = 16  # as in `gemm_panels.c`

#: Work is cut by its shape alone, so that sums round alike however many threads there are.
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


def product(
    batch: int, m: int, n: int, depth: int, a: Strides, b: Strides, swapped: bool = False
) -> Call:
    """`batch` products of (m, depth) by (depth, n). If `swapped`, `a` is the second operand."""
    if n == 1 and m > 1:  # one row suits the vectors better than one column, and lies the same
        return product(batch, 1, m, depth, b.transposed(), a.transposed(), not swapped)
    wanted = min(ENOUGH_TASKS, batch * (m + 8) * n * depth // SMALLEST_TASK)
    rows, columns, part = even_block(m, 768, TILE_ROWS), even_block(n, 256, WIDEST_TILE), depth
    # Every block of rows packs b again, and every block of columns packs a transposed a again.
    fewest_columns = 64 if a.column == 1 else 128
    while batch * ceil_div(m, rows) * ceil_div(n, columns) * ceil_div(depth, part) < wanted:
        if rows >= (384 if a.column == 1 else 192):
            rows = round_up(ceil_div(rows, 2), TILE_ROWS)
        elif columns >= 2 * fewest_columns:
            columns = round_up(columns // 2, WIDEST_TILE)
        elif part >= 1024:
            part = round_up(ceil_div(part, 2), 16)
        elif rows >= 192:
            rows = round_up(ceil_div(rows, 2), TILE_ROWS)
        else:
            break
    partial_sums = ceil_div(depth, part) * batch * m * n if part < depth else 0
    params = [batch, m, n, depth, *a, *b, min(rows, m), min(columns, n), part, int(swapped)]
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
    return product(batch, m, n, depth, strides(a, transpose_a), strides(b, transpose_b))


@kernel(ops.matmul_panels)
def _(a: Spec, panels: Spec) -> Call | None:
    strips, depth, width = panels.shape
    if not all_float32(a, panels) or width != PANEL_WIDTH:
        return None
    return Call("matmul_panels", [a.shape[0], strips * width, depth])
