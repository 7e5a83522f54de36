"""Kernels for convolution: which algorithm suits which shapes."""

from __future__ import annotations

import math
from collections.abc import Callable

from .._core import ops
from .._core.ops.window import Window
from .._core.spec import Shape, Spec
from .conv_algorithms import (
    batch_in_lanes,
    channels_in_lanes,
    depthwise,
    filters_in_lanes,
    flipped,
    flipped_pass,
)
from .conv_im2col import DATA_GRAD, FORWARD, WEIGHT_GRAD, Conv, im2col
from .launch import Call, all_float32
from .linalg import TILE_ROWS, Strides, batch_reduce_gemm, ceil_div, cycling, gemm, round_up
from .patches import in_three_axes, lanes
from .registry import kernel
from .winograd import winograd, winograd_suits, winograd_tiles

_IM2COL_COST = 8  # it takes about as long as this many more filters would
_MOST_PARTIAL_SUMS = 1 << 20


def _offer(algorithm: Callable[[str, Conv], Call | None]) -> None:
    """For all three passes."""

    def bind(name: str, x: Spec, filters: int, window: Window, groups: int) -> Call | None:
        if not all_float32(x) or not 3 <= x.ndim <= 5:
            return None
        size, window = in_three_axes(x.shape[2:], window)
        channels, filters, out = x.shape[1] // groups, filters // groups, window.output_size(size)
        return algorithm(name, Conv(x.shape[0], groups, channels, filters, size, out, window))

    @kernel(ops.conv)
    def _(x: Spec, w: Spec, *, window: Window, groups: int) -> Call | None:
        return bind(FORWARD, x, w.shape[0], window, groups)

    @kernel(ops.conv_data_grad)
    def _(dy: Spec, w: Spec, *, size: Shape, window: Window, groups: int) -> Call | None:
        x = dy.with_shape(dy.shape[0], w.shape[1] * groups, *size)
        return bind(DATA_GRAD, x, w.shape[0], window, groups)

    @kernel(ops.conv_weight_grad)
    def _(x: Spec, dy: Spec, *, window: Window, groups: int) -> Call | None:
        return bind(WEIGHT_GRAD, x, dy.shape[1], window, groups)


def _special(name: str, c: Conv) -> Call | None:
    if call := _as_gemm(name, c):
        return call
    algorithm = _best_algorithm(name, c)
    general = algorithm and im2col(name, c)
    special = algorithm(name, c) if general and algorithm else None
    if not (general and special):
        return None
    params = [*general.params, *special.params]
    return Call(special.kernel, params, max(general.scratch, special.scratch))


_offer(im2col)
_offer(_special)


def _is_depthwise(c: Conv) -> bool:
    return c.channels == c.filters == 1 and c.groups > 2


def _best_algorithm(name: str, c: Conv) -> Callable[[str, Conv], Call | None] | None:
    """The special algorithm that is likely to beat im2col."""
    if _is_depthwise(c):
        return depthwise
    if winograd_suits(c) and _winograd_pays(name, c):
        return winograd
    costs = {None: _im2col_cost(name, c), batch_in_lanes: _batch_in_lanes_cost(name, c)}
    if name != FORWARD and c.filters <= 128:
        costs[channels_in_lanes] = _channels_in_lanes_cost(name, c)
    if name != DATA_GRAD:
        costs[filters_in_lanes] = _filters_in_lanes_cost(name, c)
    if c.taps > 1 and (opposite := flipped_pass(name, c)):
        costs[flipped] = 1.1 * _im2col_cost(*opposite) + 40 * c.depth * c.filters
    return min(costs, key=costs.__getitem__)


# The costs were fitted to timings. Each is for one group, in units of one multiplication.


def _im2col_cost(name: str, c: Conv) -> float:
    """im2col is slower where a vector of windows is broken by a row's end, or by the edge."""
    width, is_col2im = c.out[2], name == DATA_GRAD
    uneven = width % 8 and (c.window.stride[2] > 1 or width != c.size[2])
    broken = min(1, 8 / width) if uneven else 0
    at_edge = min(1, c.window.before[1] / c.size[1] / 2 + 8 / math.prod(c.size))
    finding = 16 / min(c.channels, max(1, 192 / c.taps))  # once for the channels of a block
    gathering = 13 + finding + broken * (35 if is_col2im else 20) + 12 * at_edge
    columns = round_up(c.batch * c.pixels, lanes())
    return columns * (c.depth * (1.25 * c.filters + gathering) + 12 * c.filters)


def _batch_in_lanes_cost(name: str, c: Conv) -> float:
    """Empty lanes and the empty rows of a tile cost as much as full ones."""
    moved = c.channels * math.prod(c.size) + c.filters * c.pixels
    if c.filters > 50 or c.channels * c.filters > 4096:
        return math.inf
    cost = 1.4 * c.pixels * c.depth * max(c.filters, 4) + 12 * moved + 8 * c.depth * c.filters
    if name == DATA_GRAD and moved > 4096:  # then patches repeat each other's windows
        cost *= 1 + c.window.reach[2] / 8
    return cost * round_up(c.batch, 2 * lanes())


def _channels_in_lanes_cost(name: str, c: Conv) -> float:
    products = (
        (c.pixels + 6) * c.taps * round_up(c.filters, 4) * (1.45 if name == DATA_GRAD else 1.2)
    )
    moved = 8 * math.prod(c.size) + 2 * c.pixels * round_up(c.filters, lanes())
    return round_up(c.channels, lanes()) * (c.batch * (products + moved) + 15 * c.filters * c.taps)


def _filters_in_lanes_cost(name: str, c: Conv) -> float:
    filters, inputs = round_up(c.filters, lanes()), c.channels * math.prod(c.size)
    products = (c.pixels + 3) * c.depth * filters
    if name == FORWARD:
        return c.batch * (1.22 * products + 20 * inputs + (45 * c.pixels + 6 * c.depth) * filters)
    image = 1.35 * products + 40 * inputs * ceil_div(filters, 2 * lanes()) + 10 * c.pixels * filters
    return c.batch * image + 30 * c.depth * filters


def _winograd_pays(name: str, c: Conv) -> bool:
    """Compare estimates, in cycles, that were fitted to timings."""
    im2col_cycles = round_up(c.batch * c.pixels, 8) * c.depth * (c.filters + _IM2COL_COST) / 14
    channels, filters = round_up(c.channels, 8), round_up(c.filters, 8)
    tile = 36 * c.channels * filters / 16 + 30 * (channels + filters)
    weights = (40 if name == WEIGHT_GRAD else 24) * channels * filters
    # Winograd rounds even whole numbers, so leave it out where someone may check by hand.
    worth_it = im2col_cycles > 50_000 and max(c.channels, c.filters) >= 8 and c.filters > 4
    return worth_it and winograd_tiles(name, c) * tile + weights < im2col_cycles


def _as_gemm(name: str, c: Conv) -> Call | None:
    """A window of the whole image, or of one pixel, needs no im2col."""
    if any(c.window.before + c.window.after):
        return None
    if c.window.kernel == c.size and c.groups == 1:  # a dense layer
        rows, dy = Strides(0, c.depth, 1), Strides(0, c.filters, 1)  # x and w have such rows
        if name == FORWARD:
            return gemm(1, c.batch, c.filters, c.depth, rows, rows.transposed())
        if name == DATA_GRAD:
            return gemm(1, c.batch, c.depth, c.filters, dy, rows)
        return gemm(1, c.filters, c.depth, c.batch, dy.transposed(), rows, swapped=True)
    if c.taps > 1 or c.out != c.size:
        return None
    if _is_depthwise(c) and c.pixels < 256:
        return None  # the depthwise kernel does better than so many tiny products
    # im2col joins small images together, which fills the vectors better.
    few_filters, single = c.filters <= TILE_ROWS, c.batch == c.groups == 1
    if c.pixels < (32 if few_filters else 128) and not single:
        return None
    if name == WEIGHT_GRAD:
        if single:
            rows = Strides(0, c.pixels, 1)
            return gemm(1, c.filters, c.channels, c.pixels, rows, rows.transposed(), True)
        thin = few_filters or c.channels == 1 or (c.filters <= 32 and c.pixels >= 512)
        if not thin or c.batch * c.weights > _MOST_PARTIAL_SUMS:
            return None
        return batch_reduce_gemm(c.batch, c.groups, c.filters, c.channels, c.pixels)
    w = Strides(c.filters * c.channels if c.groups > 1 else 0, c.channels, 1)
    m, depth = c.filters, c.channels
    if name == DATA_GRAD:
        w, m, depth = w.transposed(), depth, m
    images = Strides(depth * c.pixels, c.pixels, 1)
    call = gemm(c.batch * c.groups, m, c.pixels, depth, w, images, swapped=True)
    return cycling(call, c.groups) if c.groups > 1 else call
