"""Rules that make arrays, or move elements about."""

from __future__ import annotations

import itertools
import math
from typing import Any, Literal

import numpy as np

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.ops.checks import broadcast_shapes, normalize_axes, normalize_axis
from ...._core.spec import BOOL, FLOAT32, FLOAT64, INT64, Shape
from ...._core.tensor import Tensor
from ...._mxnet.operators.rules import has_axes, picked, positions
from .table import Operand, Rule, as_array, rule, single

Rule("Identity", lambda x: x, raw=True)
Rule("Size", lambda x: np.array(x.size, INT64), raw=True)
Rule("Shape", lambda x, *, start=0, end=None: np.array(x.shape[start:end], INT64), raw=True)


@rule("Constant", raw=True)
def _constant(
    *,
    value: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
    value_int: Any = None,
    value_ints: Any = None,
) -> Operand:
    floats, ints = (value_float, value_floats), (value_int, value_ints)
    for given, dtype in ((value,), None), (floats, FLOAT32), (ints, INT64):
        for each in given:
            if each is not None:
                return np.asarray(each, dtype)
    raise ArgumentError("the model has a Constant with no value")


@rule("ConstantOfShape", known="input", raw=True)
def _constant_of_shape(*, input: Operand, value: Any = None) -> Tensor:
    value = np.float32(0) if value is None else value
    return ops.full(shape=tuple(as_array(input).tolist()), value=value.item(), dtype=value.dtype)


@rule("Range", known="start limit delta", raw=True)
def _range(*, start: Operand, limit: Operand, delta: Operand, stash_type: int = 1) -> Tensor:
    first, end, step = (as_array(each).item() for each in (start, limit, delta))
    dtype = start.dtype
    count = math.ceil((end - first) / step) if dtype.kind == "f" else -((first - end) // step)
    steps = ops.iota(size=max(count, 0), dtype=FLOAT64 if dtype.kind == "f" else INT64)
    return ops.astype(steps if (first, step) == (0, 1) else steps * step + first, dtype)


@rule("EyeLike")
def _eye_like(x: Tensor, *, k: int = 0, dtype: Any = None) -> Tensor:
    rows, columns = has_axes("the input", x, "rows", "columns")
    on_diagonal = ops.equal(positions(rows, 0, 2) + k, positions(columns, 1, 2))
    return ops.astype(on_diagonal, dtype or x.dtype)


@rule("Trilu", known="k")
def _triangle(x: Tensor, *, k: Any = 0, upper: int = 1) -> Tensor:
    offset = positions(x.shape[-1], 1, 2) - positions(x.shape[-2], 0, 2)
    return ops.keep(offset >= single(k) if upper else offset <= single(k), x)


@rule("Reshape", known="shape")
def _reshape(x: Tensor, *, shape: Shape, allowzero: int = 0) -> Tensor:
    """A size of -1 takes what is left. Unless `allowzero`, 0 keeps the size that was there."""
    sizes = [
        x.shape[axis] if size == 0 and not allowzero else size for axis, size in enumerate(shape)
    ]
    if sizes.count(-1) == 1:
        others = -math.prod(sizes)
        if others <= 0 or x.size % others:
            raise ShapeError(f"cannot reshape {x.shape} ({x.size} elements) into {shape}")
        sizes[sizes.index(-1)] = x.size // others
    return ops.reshaped(x, sizes)


@rule("Flatten")
def _flatten(x: Tensor, *, axis: int = 1) -> Tensor:
    axis = axis if axis == x.ndim else normalize_axis(axis, x.ndim)
    return ops.reshaped(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@rule("Squeeze", known="axes")
def _squeeze(x: Tensor, *, axes: Any = ()) -> Tensor:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = normalize_axes(ones if axes == () else axes, x.ndim)
    if not set(axes) <= set(ones):
        raise ShapeError(f"cannot drop the axes {axes} of {x.shape}, since their size is not 1")
    return ops.reshaped(x, ops.reduced_shape(x.shape, axes, keepdims=False))


@rule("Unsqueeze", known="axes")
def _unsqueeze(x: Tensor, *, axes: Any) -> Tensor:
    shape = list(x.shape)
    for axis in normalize_axes(axes, x.ndim + np.size(axes)):
        shape.insert(axis, 1)
    return ops.reshaped(x, shape)


@rule("Expand", known="shape")
def _expand(x: Tensor, *, shape: Shape) -> Tensor:
    return ops.broadcasted(x, broadcast_shapes(x.shape, shape))


@rule("Tile", known="repeats")
def _tile(x: Tensor, *, repeats: Shape) -> Tensor:
    pairs = list(zip(repeats, x.shape, strict=True))
    spaced = ops.reshaped(x, [size for _, own in pairs for size in (1, own)])
    tiled = ops.broadcasted(spaced, [size for pair in pairs for size in pair])
    return ops.reshaped(tiled, list(map(math.prod, pairs)))


@rule("Transpose")
def _transpose(x: Tensor, *, perm: Shape = ()) -> Tensor:
    return ops.transpose(x, axes=perm or tuple(reversed(range(x.ndim))))


@rule("Concat")
def _concat(*parts: Tensor, axis: int) -> Tensor:
    """PyTorch lets an empty vector join arrays of any shape."""
    full = [part for part in parts if part.shape != (0,)] or parts
    return ops.concat(*full, axis=normalize_axis(axis, full[0].ndim))


@rule("Split", known="split")
def _split(
    x: Tensor, *, split: Shape = (), axis: int = 0, num_outputs: int = 0, outputs: int = 1
) -> list[Tensor]:
    axis = normalize_axis(axis, x.ndim)
    size, each = x.shape[axis], -(-x.shape[axis] // outputs)
    sizes = split or (each,) * (outputs - 1) + (size - each * (outputs - 1),)
    if sum(sizes) != size or len(sizes) != outputs or num_outputs not in (0, outputs):
        raise ShapeError(f"cannot split an axis of {size} into {outputs} parts of {sizes}")
    starts = itertools.accumulate(sizes, initial=0)
    return [ops.narrow(x, axis, *span) for span in zip(starts, sizes, strict=False)]


@rule("Slice", known="starts ends axes steps")
def _slice(x: Tensor, *, starts: Shape, ends: Shape, axes: Any = (), steps: Shape = ()) -> Tensor:
    spans = [range(size) for size in x.shape]
    given = axes or range(len(starts)), starts, ends, steps or (1,) * len(starts)
    for axis, start, end, step in zip(*given, strict=True):
        size = x.shape[normalize_axis(axis, x.ndim)]
        spans[axis] = range(size)[max(start, -size) : end : step]  # unlike in Python, it is clamped
    return ops.slice_(
        x,
        starts=tuple(span.start if span else 0 for span in spans),
        steps=tuple(span.step if len(span) > 1 else 1 for span in spans),
        shape=tuple(map(len, spans)),
    )


def padded(x: Tensor, before: Shape, after: Shape) -> Tensor:
    """With zeros at both ends of each axis. A negative number cuts elements off."""
    ones, sides = (1,) * x.ndim, list(zip(x.shape, before, after, strict=True))
    if max(before + after, default=0) > 0:
        grown = tuple(size + max(a, 0) + max(b, 0) for size, a, b in sides)
        x = ops.unslice(x, starts=tuple(max(a, 0) for a in before), steps=ones, shape=grown)
    if min(before + after, default=0) < 0:
        starts = tuple(max(-a, 0) for a in before)
        x = ops.slice_(x, starts=starts, steps=ones, shape=tuple(map(sum, sides)))
    return x


@rule("Pad", known="pads axes")
def _pad(
    x: Tensor,
    filler: Tensor | None = None,
    *,
    pads: Shape,
    axes: Any = (),
    mode: Literal["constant", "reflect", "edge", "wrap"] = "constant",
    value: float = 0.0,
) -> Tensor:
    axes = [normalize_axis(axis, x.ndim) for axis in axes or range(x.ndim)]
    ends = [dict(zip(axes, half, strict=True)) for half in (pads[: len(axes)], pads[len(axes) :])]
    before, after = (tuple(end.get(axis, 0) for axis in range(x.ndim)) for end in ends)
    if mode == "constant":
        y = padded(x, before, after)
        if filler is None and value == 0:
            return y
        inside = padded(ops.full(shape=x.shape, value=True, dtype=BOOL), before, after)
        filler = ops.scalar_like(x, value) if filler is None else ops.reshaped(filler, ())
        return ops.where(inside, y, filler)
    for axis, (size, a, b) in enumerate(zip(x.shape, before, after, strict=True)):
        if a or b:
            kept = np.arange(max(-a, 0), size + min(b, 0))
            x = picked(x, np.pad(kept, (max(a, 0), max(b, 0)), mode), axis)
    return x


@rule("DepthToSpace")
def _depth_to_space(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    (n, c, h, w), b = has_axes("the input", x, "batch", "channels", "height", "width"), blocksize
    depth = (b, b, c // b**2) if mode == "DCR" else (c // b**2, b, b)
    order = (0, 3, 4, 1, 5, 2) if mode == "DCR" else (0, 1, 4, 2, 5, 3)
    blocks = ops.transpose(ops.reshaped(x, (n, *depth, h, w)), axes=order)
    return ops.reshaped(blocks, (n, c // b**2, h * b, w * b))


@rule("SpaceToDepth")
def _space_to_depth(x: Tensor, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Tensor:
    (n, c, h, w), b = has_axes("the input", x, "batch", "channels", "height", "width"), blocksize
    order = (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4)
    blocks = ops.transpose(ops.reshaped(x, (n, c, h // b, b, w // b, b)), axes=order)
    return ops.reshaped(blocks, (n, c * b * b, h // b, w // b))
