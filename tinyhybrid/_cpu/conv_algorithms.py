"""Convolution algorithms that beat im2col for some shapes.

Each gives the parameters that follow those of im2col, which its kernel falls back on when it meets
NaN, infinity or outliers. It declines only what it cannot do: `conv.py` judges what pays.
"""

from __future__ import annotations

import math

import numpy as np

from .._core.ops.window import Window
from . import machine
from .conv_im2col import DATA_GRAD, FORWARD, WEIGHT_GRAD, Conv, im2col
from .launch import Call
from .linalg import ENOUGH_TASKS, ceil_div, even_block, round_up, scratch_bytes
from .patches import cut_into_patches, lanes

_PATCH_FLOATS = 1 << 13  # of one plane in each lane, for the first-level cache
_TASK_FLOATS = 1 << 16  # of all the channels, for the second-level cache
_MOST_FLOATS = 1 << 22


def batch_in_lanes(name: str, c: Conv) -> Call | None:
    """For few channels and many images: see `conv_lanes.c`."""
    width = 2 * lanes()
    pixels = _TASK_FLOATS // (width * (c.channels + c.filters))
    patches = cut_into_patches(c.size, c.window, pixels, backward=name == DATA_GRAD)
    if patches is None:
        return None
    worker = width * (c.channels * patches.in_pixels + c.filters * patches.out_pixels)
    parts = ceil_div(c.batch, width) * patches.total
    shared = round_up(parts * c.weights, 16) if name == WEIGHT_GRAD else 0
    if max(worker, shared) > _MOST_FLOATS:
        return None
    rows = width * (np.arange(c.channels)[:, None] * patches.in_pixels + patches.taps)
    return Call(f"lanes_{name}", [*patches.params, rows, shared], scratch_bytes(shared, worker))


def channels_in_lanes(name: str, c: Conv) -> Call | None:
    """For the gradients of few filters with large windows: see `conv_channels.c`."""
    width = round_up(c.filters, lanes())
    pixels = _TASK_FLOATS // (2 * lanes() + width // math.prod(c.window.stride))
    patches = cut_into_patches(c.size, c.window, pixels, backward=name == DATA_GRAD)
    if name == FORWARD or patches is None:
        return None
    pieces, blocks = c.batch * patches.total, c.groups * ceil_div(c.channels, lanes())
    task_pieces = ceil_div(pieces, ceil_div(2 * ENOUGH_TASKS, blocks))
    parts = ceil_div(pieces, task_pieces)
    shared = round_up(parts * c.weights, 16) if name == WEIGHT_GRAD and parts > 1 else 0
    worker = lanes() * (width * c.taps + patches.in_pixels) + width * patches.out_pixels
    if max(worker, shared) > _MOST_FLOATS:
        return None
    params = [*patches.params, task_pieces, shared]
    return Call(f"channels_{name}", params, scratch_bytes(shared, worker))


def filters_in_lanes(name: str, c: Conv) -> Call | None:
    """For windows that im2col would take long to copy out: see `conv_filters.c`."""
    panel, stride = 2 * lanes(), math.prod(c.window.stride)
    pixels = min(_TASK_FLOATS // c.channels, _PATCH_FLOATS // panel * 2 * stride)
    thin = name == FORWARD and c.channels <= 8
    patches = cut_into_patches(c.size, c.window, pixels * (1 + thin), thin=thin)
    if name == DATA_GRAD or patches is None:
        return None
    pieces, panels = c.batch * patches.total, ceil_div(c.filters, panel)
    task_filters = panel * ceil_div(panels, ceil_div(2 * machine.threads, pieces * c.groups))
    task_pieces = ceil_div(pieces, ceil_div(ENOUGH_TASKS, panels * c.groups))
    worker = round_up(c.channels * patches.in_pixels, 16) + panel * patches.out_pixels
    shared = 0
    if name == WEIGHT_GRAD:
        parts = ceil_div(pieces, task_pieces)
        shared, worker = parts * c.weights * (parts > 1), worker + panel * c.depth
    if max(worker, shared) > _MOST_FLOATS:
        return None
    rows = np.arange(c.channels, dtype=np.int64)[:, None] * patches.in_pixels + patches.taps
    params = [*patches.params, rows, task_pieces, task_filters, round_up(shared, 16), worker]
    return Call(f"filters_{name}", params, scratch_bytes(shared, worker))


def depthwise(name: str, c: Conv) -> Call | None:
    """For one channel and one filter in each group: see `conv_depthwise.c`."""
    if c.channels > 1 or c.filters > 1:
        return None
    pixels = _PATCH_FLOATS // lanes()
    window = _flipped_window(c.window) if name == DATA_GRAD else None
    if window:
        patches = cut_into_patches(c.out, window, pixels)
        patches = patches and patches._replace(taps=patches.taps[::-1].copy())
    else:
        patches = cut_into_patches(c.size, c.window, pixels, backward=name == DATA_GRAD)
    if patches is None:
        return None
    worker = lanes() * (c.taps + patches.in_pixels + patches.out_pixels)
    images = even_block(c.batch, 4 * pixels // patches.in_pixels)
    parts = ceil_div(c.batch, images) * patches.total
    shared = round_up(parts * c.weights, 16) if name == WEIGHT_GRAD else 0
    if max(worker, shared) > _MOST_FLOATS:
        return None
    params = [*patches.params, images, shared, int(window is not None)]
    return Call(f"depthwise_{name}", params, scratch_bytes(shared, worker))


def flipped(name: str, c: Conv) -> Call | None:
    """For stride 1 and fewer filters than channels: see `conv_flipped.c`."""
    opposite = flipped_pass(name, c)
    call = opposite and im2col(*opposite)
    return call and Call(f"flipped_{name}", call.params, scratch_bytes(c.weights, 0) + call.scratch)


def flipped_pass(name: str, c: Conv) -> tuple[str, Conv] | None:
    """The pass of another convolution that has the same result."""
    window = _flipped_window(c.window)
    if window is None:
        return None
    opposite = {FORWARD: DATA_GRAD, DATA_GRAD: FORWARD}.get(name, name)
    return opposite, Conv(c.batch, c.groups, c.filters, c.channels, c.out, c.size, window)


def _flipped_window(window: Window) -> Window | None:
    """With stride 1, dx is a convolution of dy: over this window, with the taps in reverse."""
    before, after = (
        tuple(reach - 1 - padding for reach, padding in zip(window.reach, side, strict=True))
        for side in (window.before, window.after)
    )
    if max(window.stride) > 1 or min(before + after) < 0:
        return None
    return window._replace(before=before, after=after)
