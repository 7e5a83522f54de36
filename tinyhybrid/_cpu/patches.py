"""Cutting planes into patches that fit the cache, for the kernels that use `patches.h`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._core.ops.source import Array
from .._core.ops.window import Window
from .._core.spec import Shape
from . import machine
from .linalg import ceil_div, even_block

_MOST_PIXELS = 1 << 20


def lanes() -> int:
    """The floats in a vector."""
    return 4 << machine.level


def in_three_axes(size: Shape, window: Window) -> tuple[Shape, Window]:
    """The same sliding window, with axes of length 1 in front."""
    ones, zeros = (1,) * (3 - len(size)), (0,) * (3 - len(size))
    kernel, stride, before, after, dilation = window
    return ones + size, Window(
        ones + kernel, ones + stride, zeros + before, zeros + after, ones + dilation
    )


class Cut(NamedTuple):
    """One axis of a `Side` in `patches.h`."""

    size: int
    box: int
    start: int
    step: int
    skip: int = 0


class Patches(NamedTuple):
    total: int  # in a plane
    in_pixels: int
    out_pixels: int
    taps: Array
    layout: list[Any]

    @property
    def params(self) -> list[Any]:
        """The `Patches` of `patches.h`."""
        return [*self.layout, self.taps]


def cut_into_patches(
    size: Shape, window: Window, pixels: int, backward: bool = False, thin: bool = False
) -> Patches | None:
    """Patches of about `pixels` of the input, or more if the window needs it, within reason.

    Going `backward` a patch owns a part of the input, and has every window that touches it.
    `thin` patches overlap more, to keep their rows whole.
    """
    size, window = in_three_axes(size, window)
    axes = list(
        zip(size, window.output_size(size), window.reach, window.stride, window.before, strict=True)
    )
    cuts = [_whole_axis(*axis, backward) for axis in axes]
    for index, (length, out, reach, stride, before) in enumerate(axes):
        others = math.prod(cut[0].box for cut in cuts) // cuts[index][0].box
        overlap = (reach - 1) // stride
        # Or the edges would be much of it. Going backward, their windows are even worked twice.
        shortest = max((12 if backward else 1 if thin else 4) * overlap, 32 if index == 2 else 1)
        steps = ceil_div(length + before, stride) if backward else out
        step = even_block(steps, max(pixels // (others * stride) - overlap, shortest))
        if step < out:
            extra = overlap if backward else 0  # earlier windows that reach into the patch
            span = max((step + extra - 1) * stride + reach, (step + extra) * stride * backward)
            cuts[index] = (
                Cut(length, span, -before - extra * stride, step * stride, extra * stride),
                Cut(out, step + extra, -extra, step),
                ceil_div(steps, step),
            )
    inputs, outputs, grid = zip(*cuts, strict=True)
    box, windows = [cut.box for cut in inputs], [cut.box for cut in outputs]
    if math.prod(box) > _MOST_PIXELS:
        return None
    corners = _offsets(windows, window.stride, box)
    taps = _offsets(window.kernel, window.dilation, box)
    layout = [*_side(inputs), *_side(outputs), *grid, math.prod(grid), len(taps), corners]
    return Patches(math.prod(grid), math.prod(box), len(corners), taps, layout)


def _whole_axis(
    size: int, out: int, reach: int, stride: int, before: int, backward: bool
) -> tuple[Cut, Cut, int]:
    box = max((out - 1) * stride + reach, (before + size) * backward)
    return Cut(size, box, -before, box), Cut(out, out, 0, out), 1


def _side(cuts: Sequence[Cut]) -> list[int]:
    size, box, start, step, skip = zip(*cuts, strict=True)
    return [*size, *box, *start, *step, *skip, math.prod(size), math.prod(box)]


def _offsets(counts: Sequence[int], steps: Shape, box: Sequence[int]) -> Array:
    """Where the points of a grid lie in a flattened box."""
    z, y, x = (np.arange(n, dtype=np.int64) * step for n, step in zip(counts, steps, strict=True))
    return ((z[:, None, None] * box[1] + y[:, None]) * box[2] + x).ravel()
