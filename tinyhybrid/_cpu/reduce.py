"""Kernels for reductions."""

from __future__ import annotations

import itertools
import math
from functools import partial

from .._core import ops
from .._core.spec import Shape, Spec
from .registry import Call, all_float32, kernel

# How many numbers one pass combines: where several lanes share them, and where one lane does.
_ROW_CHUNK, _COLUMN_CHUNK = 1024, 256


def lines(shape: Shape | list[int], axis: int) -> tuple[int, int, int]:
    """Any array as three axes: all those before `axis`, itself, and all those after."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def _reduction(name: str, x: Spec, *, axes: Shape, keepdims: bool) -> Call | None:
    if not all_float32(x):
        return None
    sizes: list[int] = []
    pending = []
    real_axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    for reduced, neighbours in itertools.groupby(real_axes, lambda axis: axis in axes):
        if reduced:
            pending.append(len(sizes))
        sizes.append(math.prod(x.shape[axis] for axis in neighbours))

    passes: list[tuple[int, ...]] = []
    scratch = end = 0
    for axis in sorted(pending, key=lambda axis: -sizes[axis]):  # the longest leaves least to do
        while sizes[axis] > 1:
            outer, length, inner = lines(sizes, axis)
            chunk = min(length, _ROW_CHUNK if inner < 8 else _COLUMN_CHUNK)
            passes.append((outer, length, inner, chunk, end))
            sizes[axis] = -(-length // chunk)
            scratch, end = end, end + 4 * math.prod(sizes)
    if not passes:
        return Call("copy", [x.nbytes])
    return Call(name, [len(passes), *itertools.chain(*passes)], scratch)


def _position(name: str, x: Spec, *, axis: int, keepdims: bool) -> Call | None:
    return Call(name, lines(x.shape, axis)) if all_float32(x) else None


for _op in ops.sum_, ops.prod, ops.max_, ops.min_:
    kernel(_op)(partial(_reduction, _op.name))
for _op in ops.argmax, ops.argmin:
    kernel(_op)(partial(_position, _op.name))
