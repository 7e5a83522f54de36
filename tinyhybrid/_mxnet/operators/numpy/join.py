"""Joining arrays, and cutting them apart."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from ...._core import ops
from ...._core.errors import ArgumentError, ShapeError
from ...._core.op import Attrs
from ...._core.ops.checks import normalize_axis
from ...._core.tensor import Tensor
from ..attrs import Axes, DType
from ..rules import flat, numbered, some
from .arithmetic import promote
from .define import numpy_op
from .shape import at_least


def _alike(arrays: Sequence[Tensor], dtype: DType | None = None) -> list[Tensor]:
    return promote(*some(arrays)) if dtype is None else [ops.astype(x, dtype) for x in some(arrays)]


@numpy_op(public="concatenate concat", signature="seq:arrays axis out dtype")
def concatenate(
    *arrays: Tensor, axis: int | None = 0, dtype: DType | None = None, dim: int | None = None
) -> Tensor:
    """Join arrays along an axis that they have. With `axis=None` they are flattened first."""
    parts, axis = _alike(arrays, dtype), axis if dim is None else dim  # MXNet 2 writes `dim`
    if axis is None:
        return ops.concat(*map(flat, parts), axis=0)
    return ops.concat(*parts, axis=normalize_axis(axis, parts[0].ndim))


@numpy_op(signature="arrays axis out dtype")
def stack(*arrays: Tensor, axis: int = 0, dtype: DType | None = None) -> Tensor:
    """Join arrays of one shape along a new axis."""
    parts = _alike(arrays, dtype)
    for part in parts:
        if part.shape != parts[0].shape:
            raise ShapeError(f"cannot stack {parts[0].shape} and {part.shape}: they must be equal")
    return ops.stack(parts, axis)


@numpy_op(public="vstack row_stack", signature="tup:arrays out dtype")
def vstack(*arrays: Tensor, dtype: DType | None = None) -> Tensor:
    """Join arrays one below another. A vector is a row."""
    return ops.concat(*[at_least.function(x, ndim=2) for x in _alike(arrays, dtype)], axis=0)


@numpy_op(signature="tup:arrays out dtype")
def hstack(*arrays: Tensor, dtype: DType | None = None) -> Tensor:
    """Join arrays side by side. Vectors make a longer vector."""
    parts = [at_least.function(x, ndim=1) for x in _alike(arrays, dtype)]
    return ops.concat(*parts, axis=min(1, parts[0].ndim - 1))


@numpy_op(signature="tup:arrays")
def dstack(*arrays: Tensor) -> Tensor:
    """Join arrays along the third axis."""
    return ops.concat(*[at_least.function(x, ndim=3) for x in _alike(arrays)], axis=2)


@numpy_op(signature="tup:arrays")
def column_stack(*arrays: Tensor) -> Tensor:
    """Join arrays side by side. A vector is a column."""
    columns = [x if x.ndim > 1 else ops.reshape(x, shape=(x.size, 1)) for x in _alike(arrays)]
    return ops.concat(*columns, axis=1)


@numpy_op()
def append(arr: Tensor, values: Tensor, *, axis: int | None = None) -> Tensor:
    """`arr`, followed by `values`. With no `axis` both are flattened."""
    return concatenate.function(arr, values, axis=axis)


_MOST_EMPTY_PIECES = 1 << 20  # more would only fill the memory with Python objects


def _pieces(attrs: Attrs) -> list[str]:
    cuts = attrs["indices_or_sections"]
    return numbered(cuts if isinstance(cuts, int) else len(cuts) + 1)


@numpy_op("_np_array_split", outputs=_pieces, returns=list)
def array_split(ary: Tensor, *, indices_or_sections: Axes, axis: int = 0) -> list[Tensor]:
    """Cut at the given positions, or into that many pieces whose sizes differ by at most 1."""
    axis, cuts = normalize_axis(axis, ary.ndim), indices_or_sections
    if isinstance(cuts, int):
        if cuts < 1:
            raise ArgumentError(f"cannot cut an array into {cuts} pieces")
        if cuts > max(ary.shape[axis], _MOST_EMPTY_PIECES):
            raise ArgumentError(f"cannot cut {ary.shape[axis]} elements into {cuts:,} pieces")
        size, longer = divmod(ary.shape[axis], cuts)
        cuts = tuple(piece * size + min(piece, longer) for piece in range(1, cuts))
    spans = [range(ary.shape[axis])[a:b] for a, b in itertools.pairwise([0, *cuts, None])]
    return [ops.narrow(ary, axis, span.start, len(span)) for span in spans]


@numpy_op("_np_split", outputs=_pieces, returns=list)
def split(ary: Tensor, *, indices_or_sections: Axes, axis: int = 0) -> list[Tensor]:
    """Cut at the given positions, or into that many equal pieces."""
    size, cuts = ary.shape[normalize_axis(axis, ary.ndim)], indices_or_sections
    if isinstance(cuts, int) and cuts > 0 and size % cuts:
        raise ShapeError(
            f"axis {axis} of {ary.shape} does not split into {cuts} equal pieces",
            hint="array_split allows unequal ones.",
        )
    return array_split.function(ary, indices_or_sections=cuts, axis=axis)


@numpy_op("_np_hsplit", outputs=_pieces, returns=list)
def hsplit(ary: Tensor, *, indices_or_sections: Axes) -> list[Tensor]:
    """`split` into groups of columns."""
    return split.function(ary, indices_or_sections=indices_or_sections, axis=int(ary.ndim > 1))


@numpy_op("_np_vsplit", outputs=_pieces, returns=list)
def vsplit(ary: Tensor, *, indices_or_sections: Axes) -> list[Tensor]:
    """`split` into groups of rows."""
    return split.function(ary, indices_or_sections=indices_or_sections, axis=0)


@numpy_op("_np_dsplit", outputs=_pieces, returns=list)
def dsplit(ary: Tensor, *, indices_or_sections: Axes) -> list[Tensor]:
    """`split` along the third axis."""
    return split.function(ary, indices_or_sections=indices_or_sections, axis=2)
