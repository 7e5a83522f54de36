"""Kernels for convolution: which form suits which shapes."""

from __future__ import annotations

import math
from collections.abc import Callable

from .. import _ops as ops
from .._core.spec import Shape, Spec
from .._ops.window import Window
from .conv_direct import DATA_GRAD, FORWARD, WEIGHT_GRAD, Conv, direct
from .conv_forms import batch_in_lanes, depthwise, turned, winograd, winograd_suits, winograd_tiles
from .linalg import Strides, product, round_up
from .patches import in_three_axes, lanes
from .registry import Call, all_float32, kernel

_UNFOLDING = 8  # the input takes about as long as this many more filters would


@kernel(ops.conv)
def _(x: Spec, w: Spec, *, window: Window, groups: int) -> Call | None:
    return _choose(FORWARD, x, w.shape[0], window, groups)


@kernel(ops.conv_data_grad)
def _(dy: Spec, w: Spec, *, size: Shape, window: Window, groups: int) -> Call | None:
    x = dy.with_shape(dy.shape[0], w.shape[1] * groups, *size)
    return _choose(DATA_GRAD, x, w.shape[0], window, groups)


@kernel(ops.conv_weight_grad)
def _(x: Spec, dy: Spec, *, window: Window, groups: int) -> Call | None:
    return _choose(WEIGHT_GRAD, x, dy.shape[1], window, groups)


def _choose(name: str, x: Spec, filters: int, window: Window, groups: int) -> Call | None:
    if not all_float32(x) or not 3 <= x.ndim <= 5:
        return None
    size, window = in_three_axes(x.shape[2:], window)
    channels, filters = x.shape[1] // groups, filters // groups
    c = Conv(x.shape[0], groups, channels, filters, size, window.output_size(size), window)
    if call := _as_product(name, c):
        return call
    general = direct(name, c)
    form = _best_form(name, c)
    special = form(name, c) if general and form else None
    if not (general and special):
        return general
    params = [*general.params, *special.params]
    return Call(special.kernel, params, max(general.scratch, special.scratch))


def _best_form(name: str, c: Conv) -> Callable[[str, Conv], Call | None] | None:
    """The special form that is likely to beat the direct one."""
    if c.channels == c.filters == 1 and c.groups > 2:
        return depthwise
    if winograd_suits(c) and _winograd_pays(name, c):
        return winograd
    if _turning_pays(name, c):
        return turned
    return batch_in_lanes if _lanes_pay(name, c) else None


def _lanes_pay(name: str, c: Conv) -> bool:
    if c.filters > 50 or c.channels * c.filters > 4096:
        return False
    if name == DATA_GRAD and c.filters > 6 and math.prod(c.size) * (c.channels + c.filters) > 6000:
        return False  # the images would be cut into patches, which repeat each other's windows
    return _lanes_cost(c) < _direct_cost(c.pixels * c.depth, c.filters, name == DATA_GRAD)


def _direct_cost(unfolded: int, filters: int, folding: bool) -> float:
    """In multiplications for one image. Folding takes twice as long as unfolding."""
    return unfolded * (filters + _UNFOLDING * (1 + folding))


def _lanes_cost(c: Conv) -> float:
    """Likewise. Empty lanes and the empty rows of a tile cost as much as full ones."""
    products, transposes = c.pixels * c.depth * max(c.filters, 4), c.channels * math.prod(c.size)
    return (products + 6 * transposes) * round_up(c.batch, 2 * lanes()) / c.batch


def _turning_pays(name: str, c: Conv) -> bool:
    if c.taps == 1 or max(c.window.stride) > 1 or c.batch * c.pixels < 256:
        return False
    plain = _direct_cost(c.pixels * c.depth, c.filters, name == DATA_GRAD)
    other = _direct_cost(math.prod(c.size) * c.taps * c.filters, c.channels, name == FORWARD)
    return other < 0.9 * (_lanes_cost(c) if _lanes_pay(name, c) else plain)


def _winograd_pays(name: str, c: Conv) -> bool:
    """Compare estimates, in cycles, that were fitted to timings."""
    direct_cycles = round_up(c.batch * c.pixels, 8) * c.depth * (c.filters + _UNFOLDING) / 14
    channels, filters = round_up(c.channels, 8), round_up(c.filters, 8)
    tile = 36 * c.channels * filters / 16 + 30 * (channels + filters)
    weights = (40 if name == WEIGHT_GRAD else 24) * channels * filters
    # Winograd rounds even whole numbers, so leave it out where someone may check by hand.
    worth_it = direct_cycles > 50_000 and max(c.channels, c.filters) >= 8
    return worth_it and winograd_tiles(name, c) * tile + weights < direct_cycles


def _as_product(name: str, c: Conv) -> Call | None:
    """A window of the whole image, or of one pixel, needs no unfolding."""
    if c.groups > 1 or any(c.window.before + c.window.after):
        return None
    if c.window.kernel == c.size:  # a dense layer
        rows, dy = Strides(0, c.depth, 1), Strides(0, c.filters, 1)  # x and w have such rows
        if name == FORWARD:
            return product(1, c.batch, c.filters, c.depth, rows, rows.transposed())
        if name == DATA_GRAD:
            return product(1, c.batch, c.depth, c.filters, dy, rows)
        return product(1, c.filters, c.depth, c.batch, dy.transposed(), rows, swapped=True)
    # The direct form joins small images together, which fills the vectors better.
    if c.taps > 1 or c.out != c.size or (c.batch > 1 and (c.pixels < 128 or name == WEIGHT_GRAD)):
        return None
    if name == WEIGHT_GRAD:
        rows = Strides(0, c.pixels, 1)
        return product(1, c.filters, c.channels, c.pixels, rows, rows.transposed(), swapped=True)
    w, m, depth = Strides(0, c.channels, 1), c.filters, c.channels
    if name == DATA_GRAD:
        w, m, depth = w.transposed(), depth, m
    images = Strides(depth * c.pixels, c.pixels, 1)
    return product(c.batch, m, c.pixels, depth, w, images, swapped=True)
