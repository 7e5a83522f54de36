"""The `Axis` and `Layout` of `kernels/common.cuh`, packed as bytes."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable

from ..._core.spec import Shape
from .plan import NoKernel, ints

_MOST_AXES = 8

#: (size, stride) for each axis, the slowest first.
Walk = list[tuple[int, int]]


def axis(size: int) -> bytes:
    shift = (size - 1).bit_length()
    return ints(size) + struct.pack("II", 2**32 * (2**shift - size) // size + 1, shift)


def walk(shape: Shape) -> Walk:
    """Through a contiguous array, in order."""
    return [(size, math.prod(shape[i + 1 :])) for i, size in enumerate(shape)]


def broadcast_walk(shape: Shape, target: Shape) -> Walk:
    """Through an array of `shape`, as if it had been stretched to `target`."""
    own = walk((1,) * (len(target) - len(shape)) + shape)
    return [(n, stride if size > 1 else 0) for n, (size, stride) in zip(target, own, strict=True)]


def layout(axes: Iterable[tuple[int, int]]) -> bytes:
    """Axes that run on from each other are merged, which saves the kernel a division."""
    merged: Walk = []
    for size, stride in reversed(list(axes)):
        if merged and stride == merged[-1][0] * merged[-1][1]:
            merged[-1] = merged[-1][0] * size, merged[-1][1]
        elif size > 1:
            merged.append((size, stride))
    if len(merged) > _MOST_AXES:
        raise NoKernel(f" for more than {_MOST_AXES} separate axes")
    sizes, strides = zip(*merged, *[(1, 0)] * (_MOST_AXES - len(merged)), strict=True)
    return ints(len(merged)) + b"".join(map(axis, sizes)) + ints(*strides)
