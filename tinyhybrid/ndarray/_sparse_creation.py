"""Making sparse arrays: from their parts, from other arrays, or from SciPy's."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core import sparse as _core
from .._core.device import CPU
from .._core.errors import ArgumentError, ShapeError
from .._core.ops.sparse import summed
from .._core.spec import INT64, DType, Shape, Spec
from .._mxnet.frontend.context import Context, device_of
from .._mxnet.frontend.convert import tensor_from
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.sparse import BaseSparseNDArray, check_parts
from .._mxnet.operators.attrs import converter_for, to_dtype


def zeros(stype: str, shape: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """An array of zeros. If it is sparse, nothing is stored."""
    return NDArray._wrap(_core.zeros(Spec(_shape(shape), to_dtype(dtype), stype), device_of(ctx)))


def empty(stype: str, shape: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """An array to be filled later. It starts as zeros."""
    return zeros(stype, shape, ctx, dtype)


def array(source_array: Any, ctx: Context | None = None, dtype: Any = None) -> Any:
    """A copy of a sparse array, or of a SciPy sparse matrix."""
    if not is_sparse_source(source_array):
        raise ArgumentError(
            f"needs a sparse array or a SciPy matrix, not a {type(source_array).__name__}",
            hint="Use mx.nd.array(...).tostype(...).",
        )
    return _converted(source_array, getattr(source_array, "stype", "csr"), None, ctx, dtype)


def row_sparse_array(
    arg1: Any, shape: Any = None, ctx: Context | None = None, dtype: Any = None
) -> Any:
    """A row-sparse array from `(data, indices)`, from another array, or from a shape (all zeros).

    The indices may be in any order. Rows with the same index are added up.
    """
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _converted(arg1, "row_sparse", shape, ctx, dtype)
    if len(arg1) != 2:
        raise ArgumentError(f"a row-sparse array is made of (data, indices), not {len(arg1)} parts")
    values, rows = _values(arg1[0], dtype), _integers(arg1[1])
    shape = (_extent(rows), *values.shape[1:]) if shape is None else _shape(shape)
    _core.check_stype("row_sparse", shape)
    if not values.size and not rows.size:
        values = values.reshape(0, *shape[1:])
    return _finished(_core.Compressed(shape, values, rows), ctx)


def csr_matrix(arg1: Any, shape: Any = None, ctx: Context | None = None, dtype: Any = None) -> Any:
    """A CSR matrix from `(data, indices, indptr)`, `(data, (rows, columns))`, or another array.

    That may be SciPy's. A shape gives zeros. Values at the same position are added up.
    """
    if not isinstance(arg1, tuple) or _is_shape(arg1):
        return _converted(arg1, "csr", shape, ctx, dtype)
    if len(arg1) == 3:
        values, columns, indptr = _values(arg1[0], dtype), *map(_integers, arg1[1:])
        shape = (len(indptr) - 1, _extent(columns)) if shape is None else _shape(shape)
        _core.check_stype("csr", shape)
        return _finished(_core.Compressed(shape, values, columns, indptr), ctx)
    if len(arg1) != 2 or not isinstance(arg1[1], (tuple, list)) or len(arg1[1]) != 2:
        raise ArgumentError("a CSR matrix needs (data, indices, indptr) or (data, (rows, columns))")
    values, (rows, columns) = _values(arg1[0], dtype), map(_integers, arg1[1])
    shape = (_extent(rows), _extent(columns)) if shape is None else _shape(shape)
    _core.check_stype("csr", shape)
    for size, positions in zip(shape, (rows, columns), strict=True):
        check_parts(_core.Compressed((size,), values, positions))
    return NDArray._wrap(summed(shape, values, rows, columns).tensor(device_of(ctx)))


def is_sparse_source(source: Any) -> bool:
    return isinstance(source, BaseSparseNDArray) or hasattr(source, "tocsr")


def _converted(source: Any, stype: str, shape: Any, ctx: Any, dtype: Any) -> Any:
    if isinstance(source, tuple):
        result = zeros(stype, source, ctx, dtype)
    elif hasattr(source, "tocsr"):
        own = source.tocsr()
        parts = own.data, own.indices, own.indptr
        result = csr_matrix(parts, own.shape, ctx, dtype).tostype(stype)
    elif isinstance(source, BaseSparseNDArray):
        result = source.detach().astype(_dtype(source, dtype)).tostype(stype)
        result = result if ctx is None else result.as_in_context(ctx)
    else:
        result = NDArray._wrap(_core.compress(_values(source, dtype), stype).tensor(device_of(ctx)))
    if shape is not None and _shape(shape) != result.shape:
        raise ShapeError(f"the source has the shape {result.shape}, not {shape}")
    return result


def _finished(stored: _core.Compressed, ctx: Context | None) -> Any:
    check_parts(stored)
    ordered = summed(stored.shape, stored.values, *stored.positions())
    return NDArray._wrap(ordered.tensor(device_of(ctx)))


def _is_shape(items: tuple[Any, ...]) -> bool:
    return all(isinstance(each, (int, np.integer)) for each in items)


def _shape(given: Any) -> Shape:
    convert, words = converter_for("Shape")
    try:
        shape = convert(given)
    except (TypeError, ValueError):
        raise ArgumentError(f"the shape must be {words}, not {given!r}") from None
    if min(shape, default=0) < 0:
        raise ShapeError(f"a size cannot be negative, as in {shape}")
    return shape


def _extent(indices: Any) -> int:
    if not indices.size:
        raise ShapeError("with no indices, the shape must be given")
    return int(indices.max()) + 1


def _dtype(source: Any, dtype: Any) -> DType:
    return to_dtype(getattr(source, "dtype", None) if dtype is None else dtype)


def _values(source: Any, dtype: Any) -> Any:
    return tensor_from(source, _dtype(source, dtype), CPU).data


def _integers(source: Any) -> Any:
    given = tensor_from(source, None, CPU).data
    if given.ndim != 1 or (given != np.floor(given)).any():
        raise ArgumentError(f"indices must be a vector of whole numbers, not {given}")
    return given.astype(INT64)
