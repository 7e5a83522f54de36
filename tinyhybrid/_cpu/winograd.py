"""How a convolution by Winograd's method is cut into tasks: see `winograd.h`."""

from __future__ import annotations

from . import machine
from .conv_im2col import DATA_GRAD, FORWARD, WEIGHT_GRAD, Conv
from .launch import Call
from .linalg import ENOUGH_TASKS, ceil_div, even_block, round_up, scratch_bytes
from .patches import lanes

_STRIP_PIXELS = 400  # as in `winograd.h`
_WIDEST_STRIP, _TALLEST_STRIP = 16, 8  # in tiles
_FEW_TILES = 16  # up to here, weights too many for the cache are transformed on the fly
_MOST_FLOATS = 1 << 20  # of one block's transformed tiles


def winograd_tiles(name: str, c: Conv) -> int:
    """How many 4 x 4 tiles cover what a pass transforms its results back into."""
    _, height, width = c.size if name == DATA_GRAD else c.out
    return c.batch * ceil_div(height, 4) * ceil_div(width, 4)


def winograd_suits(c: Conv) -> bool:
    window = c.window
    flat = c.size[0] == c.out[0] == 1 and window.kernel == (1, 3, 3)
    return flat and c.groups == max(window.stride + window.dilation) == 1


def winograd(name: str, c: Conv) -> Call | None:
    """For 3 x 3 windows with stride 1.

    Only the `chunk`, and for dw the blocks and `parts`, change the rounding. So the other cuts may
    depend on the number of threads.
    """
    if not winograd_suits(c):
        return None
    inputs, outputs = (c.filters, c.channels) if name == DATA_GRAD else (c.channels, c.filters)
    rows, columns = (ceil_div(n, 4) for n in (c.size if name == DATA_GRAD else c.out)[1:])
    across = even_block(columns, _WIDEST_STRIP)
    down = even_block(rows, min((_STRIP_PIXELS // (4 * across + 2) - 2) // 4, _TALLEST_STRIP))
    strips = c.batch * ceil_div(rows, down) * ceil_div(columns, across)
    tiles, panel, threads = winograd_tiles(name, c), 2 * lanes(), machine.threads

    def blocks_of(most_tiles: int) -> int:
        return ceil_div(strips, max(most_tiles // (down * across), 1))

    def points(rows: int, width: int) -> int:
        return 36 * (rows * width + 16)

    on_the_fly = name == FORWARD and tiles <= _FEW_TILES and tiles <= outputs and inputs > 32
    parts, shared = 1, 0
    if name == WEIGHT_GRAD:
        chunk, blocks = even_block(inputs, 128, panel), blocks_of(64)
        parts = min(ceil_div(ENOUGH_TASKS, ceil_div(inputs, 64) * ceil_div(outputs, 64)), blocks)
        shares = ceil_div(threads, parts * ceil_div(inputs, chunk))
        task_outputs = even_block(outputs, min(ceil_div(outputs, shares), 128), panel)
        block = ceil_div(strips, blocks) * down * across
        worker = (chunk + task_outputs) // panel * points(block, panel) + points(panel, panel)
        worker += 9 * chunk * task_outputs
        shared = round_up(parts * c.weights, 16) if parts > 1 else 0
    else:
        chunk = 32 if on_the_fly else even_block(inputs, 64, lanes())
        # Each block transforms the weights again, and each thread that shares it the inputs.
        blocks = blocks_of(min(max(outputs // 2, 96), _MOST_FLOATS // (36 * inputs)))
        blocks = 1 if on_the_fly or blocks == 1 else min(round_up(blocks, threads), strips)
        task_outputs = even_block(outputs, outputs if blocks >= threads else panel, panel)
        block = round_up(ceil_div(strips, blocks) * down * across, 4)
        worker = ceil_div(inputs, chunk) * points(block, chunk)
        worker += points(block, panel) + points(chunk, panel)
    # `winograd_outliers.c` keeps one pixel of results, and a band of 34 rows twice.
    band = round_up(34 * (max(c.size[2], c.out[2]) + lanes() + 2), 16)
    worker += round_up(outputs, 16) + 2 * band
    params = [down, across, blocks, block, task_outputs, chunk, on_the_fly, parts, shared, worker]
    return Call(f"winograd_{name}", params, scratch_bytes(shared, worker))
