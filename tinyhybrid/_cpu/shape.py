"""Every primitive that only moves elements is a few strided copies, which `shape.c` runs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from .._core import ops
from .._core.spec import Shape, Spec
from .launch import Call
from .registry import kernel

_TILE_ELEMENTS = 1 << 14
_SQUARE = 32  # the side of a transposed tile, whose source and target both stay in the cache


class _View(NamedTuple):
    """Where elements lie in an array, counted in elements."""

    strides: Sequence[int]
    offset: int = 0


class _Axis(NamedTuple):
    size: int
    source: int  # strides
    target: int


def _whole(shape: Shape) -> _View:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return _View(strides)


def _window(shape: Shape, starts: Shape, steps: Shape) -> _View:
    strides = _whole(shape).strides
    offset = sum(start * stride for start, stride in zip(starts, strides, strict=True))
    # A step longer than its axis is never taken, and might not even fit in 64 bits.
    triples = zip(steps, strides, shape, strict=True)
    return _View([step * stride if abs(step) <= n else 0 for step, stride, n in triples], offset)


def _merged_axes(shape: Shape, source: _View, target: _View) -> list[_Axis]:
    """Innermost first, and at least two. Neighbours that run on from each other become one."""
    axes: list[_Axis] = []
    for size, *strides in zip(shape[::-1], source.strides[::-1], target.strides[::-1], strict=True):
        if axes and strides == [axes[-1].size * stride for stride in axes[-1][1:]]:
            axes[-1] = _Axis(axes[-1].size * size, *axes[-1][1:])
        elif size > 1:
            axes.append(_Axis(size, *strides))
    return axes + [_Axis(1, 1, 1)] * (2 - len(axes))


def _move(moved: Spec, source: _View, target: _View) -> list[int]:
    """A `Move` of `shape.c`, for elements that have the shape and dtype of `moved`."""
    columns, *others = _merged_axes(moved.shape, source, target)
    contiguous = next((axis for axis in others if axis.source == 1 and axis.size > 1), None)
    width, area = _TILE_ELEMENTS, _TILE_ELEMENTS
    if contiguous and abs(columns.source) > 1:  # a transposition: read along the rows of a tile
        others.insert(0, others.pop(others.index(contiguous)))
        area = _SQUARE * _SQUARE
        width = area // min(_SQUARE, contiguous.size)
        if columns.size < 4 and columns.size < contiguous.size:  # keep the inner loop long
            columns, others[0], width = contiguous, columns, area // columns.size
    width = min(width, columns.size)
    tiles = [width, min(others[0].size, area // width), *[1] * (len(others) - 1)]
    item = moved.dtype.itemsize
    params = [source.offset * item, target.offset * item, item, len(tiles)]
    for axis, tile in zip([columns, *others], tiles, strict=True):
        params += axis.size, tile, axis.source * item, axis.target * item
    return params


def _copies(*moves: list[int], cleared: int = 0) -> Call:
    """One move from each input into the output."""
    return Call("strided_copy", [cleared, len(moves), *itertools.chain(*moves)])


def _gather(x: Spec, shape: Shape, source: _View) -> Call:
    return _copies(_move(x.with_shape(*shape), source, _whole(shape)))


@kernel(ops.transpose)
def _(x: Spec, *, axes: Shape) -> Call:
    strides = _whole(x.shape).strides
    return _gather(x, tuple(x.shape[a] for a in axes), _View([strides[a] for a in axes]))


@kernel(ops.broadcast_to)
def _(x: Spec, *, shape: Shape) -> Call:
    own = (1,) * (len(shape) - x.ndim) + x.shape
    pairs = zip(own, _whole(own).strides, strict=True)
    return _gather(x, shape, _View([stride if size > 1 else 0 for size, stride in pairs]))


@kernel(ops.slice_)
def _(x: Spec, *, starts: Shape, steps: Shape, shape: Shape) -> Call:
    return _gather(x, shape, _window(x.shape, starts, steps))


@kernel(ops.unslice)
def _(x: Spec, *, starts: Shape, steps: Shape, shape: Shape) -> Call:
    move = _move(x, _whole(x.shape), _window(shape, starts, steps))
    return _copies(move, cleared=x.with_shape(*shape).nbytes)


@kernel(ops.update_slice)
def _(x: Spec, part: Spec, *, starts: Shape, steps: Shape) -> Call:
    everything = _move(x, _whole(x.shape), _whole(x.shape))
    return _copies(everything, _move(part, _whole(part.shape), _window(x.shape, starts, steps)))


@kernel(ops.concat)
def _(*parts: Spec, axis: int) -> Call:
    rows = math.prod(parts[0].shape[:axis])
    runs = [part.nbytes // rows for part in parts]
    if min(runs) >= 16 and sum(runs) <= 4 * _TILE_ELEMENTS:  # write each row in one go
        return Call("join_rows", [rows, sum(runs), len(runs), *runs])
    strides = _whole(ops.concat.spec_rule(*parts, axis=axis).shape).strides
    moves, start = [], 0
    for part in parts:
        target = _View(strides, start * strides[axis])
        moves.append(_move(part, _whole(part.shape), target))
        start += part.shape[axis]
    return _copies(*moves)
