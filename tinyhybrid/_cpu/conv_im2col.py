"""The sizes of a convolution, and how im2col in `conv.c` is to cut it into tasks."""

from __future__ import annotations

import math
from typing import NamedTuple

from .._core.ops.window import Window
from .._core.spec import Shape
from . import machine
from .launch import Call
from .linalg import (
    BLOCK_COLUMNS,
    BLOCK_DEPTH,
    ENOUGH_TASKS,
    GEMM_SCRATCH,
    TILE_ROWS,
    WIDEST_TILE,
    ceil_div,
    even_block,
    round_up,
    scratch_bytes,
)
from .patches import lanes

#: The three passes, named as their kernels are.
FORWARD, DATA_GRAD, WEIGHT_GRAD = "conv", "conv_data_grad", "conv_weight_grad"


class Conv(NamedTuple):
    """A convolution in three spatial axes. `channels` and `filters` are those of one group."""

    batch: int
    groups: int
    channels: int
    filters: int
    size: Shape
    out: Shape
    window: Window

    @property
    def pixels(self) -> int:
        return math.prod(self.out)

    @property
    def taps(self) -> int:
        return math.prod(self.window.kernel)

    @property
    def depth(self) -> int:
        """The weights of one filter."""
        return self.channels * self.taps

    @property
    def weights(self) -> int:
        return self.groups * self.filters * self.depth


def im2col(name: str, c: Conv) -> Call | None:
    """One pass by im2col and GEMM. Its parameters are the `Conv` of `conv.h`."""
    window, all_columns = c.window, c.batch * c.pixels
    padded = math.prod(map(sum, zip(c.size, window.before, window.after, strict=True)))
    images = min(c.batch, BLOCK_COLUMNS // c.pixels + 2)
    if (images * c.groups * c.channels + 1) * padded >= 1 << 31:  # offsets in a block have 32 bits
        return None

    columns = even_block(all_columns, BLOCK_COLUMNS, WIDEST_TILE)
    rows, filters = even_block(c.depth, BLOCK_DEPTH), even_block(c.filters, 512, TILE_ROWS)
    task_images = task_rows = task_columns = shared = 0
    if name == FORWARD:
        # Neither cut changes the rounding. Each block of filters repeats the im2col.
        columns = even_block(all_columns, 128, 2 * lanes())
        blocks = c.groups * ceil_div(all_columns, columns)
        if blocks < 3 * machine.threads:
            shares = machine.threads // math.gcd(blocks, machine.threads)
            filters = even_block(c.filters, min(max(ceil_div(c.filters, shares), 64), 512), 2)
    elif name == DATA_GRAD:
        task_images, filters = even_block(c.batch, BLOCK_COLUMNS // c.pixels), c.filters
        columns = even_block(task_images * c.pixels, BLOCK_COLUMNS, WIDEST_TILE)
        shares = ceil_div(ENOUGH_TASKS, c.groups * ceil_div(c.batch, task_images))
        task_rows = c.taps * even_block(c.channels, max(c.channels // shares, 96 // c.taps))
        rows = even_block(task_rows, 192, TILE_ROWS)
    else:
        rows = even_block(c.depth, 160, WIDEST_TILE)
        blocks = c.groups * ceil_div(c.depth, rows) * ceil_div(c.filters, filters)
        parts = ceil_div(2 * ENOUGH_TASKS, blocks)
        task_columns = round_up(max(ceil_div(all_columns, parts), 1024), columns)
        if task_columns < all_columns:
            shared = ceil_div(all_columns, task_columns) * c.weights

    worker = GEMM_SCRATCH + (rows + 1 + filters) * (columns + 16)
    params = [*c[:4], *c.size, *c.out, *window.kernel, *window.stride, *window.before]
    params += [*window.dilation, columns, rows, filters, task_images, task_rows, task_columns]
    return Call(name, [*params, worker], scratch_bytes(shared, worker))
