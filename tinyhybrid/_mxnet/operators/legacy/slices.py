"""Cutting arrays into parts, and joining them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...._core import ops
from ...._core.errors import ArgumentError, BoundsError, ShapeError
from ...._core.op import Attrs
from ...._core.tensor import Tensor
from ..attrs import Bounds, Number, Shape
from ..registry import operator
from ..rules import at_least_1d, numbered, some


def _window(data: Tensor, begin: Bounds, end: Bounds, step: Bounds) -> dict[str, Shape]:
    if len(begin) != len(end) or len(begin) > data.ndim or len(step) not in (0, len(begin)):
        raise ArgumentError(
            f"begin {begin}, end {end} and step {step} must be of one length, at most {data.ndim}"
        )
    if 0 in step:
        raise ArgumentError("a step cannot be 0")
    rows = itertools.zip_longest(data.shape, begin, end, step)
    runs = [range(size)[slice(*bounds)] for size, *bounds in rows]
    return {
        "starts": tuple(run.start if run else 0 for run in runs),
        "steps": tuple(run.step for run in runs),
        "shape": tuple(map(len, runs)),
    }


@operator("slice", "crop", "_npx_slice")
def slice_(data: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()) -> Tensor:
    """`data[begin[0]:end[0]:step[0], begin[1]:end[1]:step[1], ...]`"""
    return ops.slice_(data, **_window(data, begin, end, step))


@operator("_slice_assign", "_crop_assign")
def slice_assign(
    lhs: Tensor, rhs: Tensor, *, begin: Bounds, end: Bounds, step: Bounds = ()
) -> Tensor:
    """`lhs`, with `rhs` in place of a slice."""
    window = _window(lhs, begin, end, step)
    return ops.update_slice(lhs, ops.broadcasted(rhs, window.pop("shape")), **window)


@operator("_slice_assign_scalar", "_crop_assign_scalar")
def slice_assign_scalar(
    data: Tensor, *, scalar: Number = 0, begin: Bounds, end: Bounds, step: Bounds = ()
) -> Tensor:
    """`data`, with a number in place of a slice."""
    return slice_assign(data, ops.scalar_like(data, scalar), begin=begin, end=end, step=step)


@operator("slice_axis")
def slice_axis(data: Tensor, *, axis: int, begin: int, end: int | None) -> Tensor:
    """Positions `begin` up to `end` of one axis. With `end=None`, all from `begin` on."""
    axis = ops.checks.normalize_axis(axis, data.ndim)
    size = data.shape[axis]
    first, last = (i + size if i < 0 else i for i in (begin, size if end is None else end))
    if not 0 <= first <= last <= size:
        raise BoundsError(f"{begin}:{end} is not within axis {axis}, which has size {size}")
    return ops.narrow(data, axis, first, last - first)


@operator("slice_like")
def slice_like(data: Tensor, shape_like: Tensor, *, axes: Shape = ()) -> Tensor:
    """The first corner of `data`, as long as `shape_like` along `axes` (by default, all)."""
    if not axes and data.ndim != shape_like.ndim:
        raise ShapeError(f"{data.shape} and {shape_like.shape} need equally many axes")
    for axis in ops.checks.normalize_axes(axes or None, data.ndim):
        ops.checks.valid_axis(axis, shape_like.ndim)
        if shape_like.shape[axis] > data.shape[axis]:
            raise ShapeError(f"{shape_like.shape} is longer than {data.shape} along axis {axis}")
        data = ops.narrow(data, axis, 0, shape_like.shape[axis])
    return data


def _even_edges(size: int, count: int) -> list[int]:
    if count < 1 or size % count:
        raise ShapeError(f"an axis of size {size} does not split into {count} equal parts")
    return [size // count * index for index in range(count + 1)]


def _cut(data: Tensor, axis: int, edges: Sequence[int], squeeze: bool) -> tuple[Tensor, ...]:
    runs = [range(data.shape[axis])[start:end] for start, end in itertools.pairwise(edges)]
    parts = tuple(ops.narrow(data, axis, run.start, len(run)) for run in runs)
    if not squeeze:
        return parts
    if any(len(run) != 1 for run in runs):
        raise ShapeError(f"squeeze_axis needs parts of size 1 along axis {axis}")
    shape = data.shape[:axis] + data.shape[axis + 1 :]
    return tuple(at_least_1d(ops.reshape(part, shape=shape)) for part in parts)


@operator("SliceChannel", "split", outputs=lambda attrs: numbered(attrs["num_outputs"]))
def split(
    data: Tensor, *, num_outputs: int, axis: int = 1, squeeze_axis: bool = False
) -> tuple[Tensor, ...]:
    """Cut an axis into equal parts. If they have size 1, `squeeze_axis` removes the axis."""
    axis = ops.checks.normalize_axis(axis, data.ndim)
    return _cut(data, axis, _even_edges(data.shape[axis], num_outputs), squeeze_axis)


def _parts(attrs: Attrs) -> list[str]:
    return numbered(attrs["sections"] or len(attrs["indices"]))


@operator("_split_v2", outputs=_parts)
def split_v2(
    data: Tensor,
    *,
    indices: Shape = (),
    axis: int = 1,
    squeeze_axis: bool = False,
    sections: int = 0,
) -> tuple[Tensor, ...]:
    """Cut an axis into equal `sections`, or into parts that start at `indices`."""
    axis = ops.checks.normalize_axis(axis, data.ndim)
    size = data.shape[axis]
    edges = [*indices, size] if indices and not sections else _even_edges(size, sections)
    return _cut(data, axis, edges, squeeze_axis)


@operator("Concat", "concat")
def concat(*data: Tensor, dim: int = 1) -> Tensor:
    """Join arrays along the axis `dim`."""
    return ops.concat(*data, axis=ops.checks.normalize_axis(dim, some(data)[0].ndim))


@operator("stack")
def stack(*data: Tensor, axis: int = 0) -> Tensor:
    """Join arrays of one shape along a new axis."""
    for position, each in enumerate(some(data)):
        ops.checks.has_shape(f"input {position}", each.spec, data[0].shape)
    return ops.stack(data, axis)
