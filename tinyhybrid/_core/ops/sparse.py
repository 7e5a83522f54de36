"""Operators on sparse storage. Each costs what is stored or touched, not what the shape says."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..node import tick
from ..op import Grads
from ..sparse import Compressed, SparseOp, as_dense, from_positions, is_sparse, parts
from ..spec import Shape
from ..state import state
from ..tensor import Tensor, from_numpy
from .linalg import matmul
from .source import Array, widened
from .take import scatter_add, take


def read_rows(x: Tensor, rows: Array) -> Array:
    """`x[rows]`, for a tensor of any storage."""
    if x.spec.stype != "row_sparse":
        if x.device.kind == "cpu" or is_sparse(x):
            return x.numpy()[rows]
        return take(x.detached(), from_numpy(rows, x.device)).numpy()
    stored, result = parts(x), np.zeros((*rows.shape, *x.shape[1:]), x.dtype)
    found = np.isin(rows, stored.indices)
    result[found] = stored.values[np.searchsorted(stored.indices, rows[found])]
    return result


def write_rows(x: Tensor, rows: Array, new: Tensor) -> None:
    """`x[rows] = new` in place, for distinct rows of a dense or row-sparse tensor."""
    if is_sparse(x):
        stored = parts(x)
        indices = np.union1d(stored.indices, rows)
        values = read_rows(x, indices)
        values[np.searchsorted(indices, rows)] = new.numpy()
        stored.indices, stored.values = indices, values
    elif x.device.kind == "cpu":
        x.data[rows] = new.numpy()
    else:
        backend, row = x.device.backend, x.spec.with_shape(*x.shape[1:])
        for source, target in enumerate(rows.tolist()):
            place = backend.view(x.data, target * row.size, row)
            backend.write(place, backend.view(new.data, source * row.size, row))
    x.written[0] = tick()


def summed(shape: Shape, values: Array, *positions: Array) -> Compressed:
    """Storage from values at positions in any order. Those at the same position add up."""
    sizes = shape[: len(positions)]
    flat = np.ravel_multi_index(positions, sizes)
    order = np.argsort(flat, kind="stable")
    distinct, starts = np.unique(flat[order], return_index=True)
    terms = widened(values[order])
    totals = np.add.reduceat(terms, starts, dtype=terms.dtype) if len(flat) else terms
    return from_positions(
        shape, totals.astype(values.dtype, copy=False), *np.unravel_index(distinct, sizes)
    )


def add(a: Compressed, b: Compressed) -> Compressed:
    """The sum of two of the same storage type and shape."""
    positions = map(np.concatenate, zip(a.positions(), b.positions(), strict=True))
    return summed(a.shape, np.concatenate([a.values, b.values]), *positions)


def overlap(a: Compressed, b: Compressed) -> tuple[Compressed, Array]:
    """The part of `a` where `b` stores something too, and what `b` stores there."""
    mine, theirs = a.positions(), b.positions()
    flat = [np.ravel_multi_index(each, a.shape[: len(mine)]) for each in (mine, theirs)]
    _, left, right = np.intersect1d(*flat, assume_unique=True, return_indices=True)  # type: ignore[call-overload]
    return from_positions(a.shape, a.values[left], *[axis[left] for axis in mine]), b.values[right]


def _can_get_sparse_gradient(x: Tensor) -> bool:
    """Leaves can, and a few operators. No other gradient rule expects one."""
    node: Any = x.node
    takes = not node.inputs or getattr(node.op, "takes_sparse_gradient", False)
    return takes and not state.recording


@SparseOp
def lookup(table: Tensor, rows: Tensor) -> Tensor:
    """`take`, with a gradient that holds only the rows that were read."""
    return from_numpy(read_rows(table, rows.numpy()), table.device)


@lookup.grad
def _(dy: Tensor, y: Tensor, table: Tensor, rows: Tensor) -> Grads:
    def of_table() -> Tensor:
        if not _can_get_sparse_gradient(table):
            return scatter_add(dy, rows, size=table.shape[0])
        values = dy.numpy().reshape(rows.size, *table.shape[1:])
        return summed(table.shape, values, rows.numpy().ravel()).tensor(dy.device)

    return [of_table, None]


@SparseOp
def retain(x: Tensor, rows: Tensor) -> Tensor:
    """A row-sparse tensor with only the given rows of `x`."""
    kept = np.unique(rows.numpy())
    if x.spec.stype == "row_sparse":
        kept = np.intersect1d(kept, parts(x).indices)
    return Compressed(x.shape, read_rows(x, kept), kept).tensor(x.device)


retain.takes_sparse_gradient = True


@retain.grad
def _(dy: Tensor, y: Tensor, x: Tensor, rows: Tensor) -> Grads:
    return [lambda: _fit_for(x, retain(dy, rows)), None]


def _fit_for(x: Tensor, gradient: Tensor) -> Tensor:
    return gradient if _can_get_sparse_gradient(x) else as_dense(gradient)


@SparseOp
def product(a: Tensor, b: Tensor, *, transpose: bool) -> Tensor:
    """A CSR matrix times a matrix, which is dense; or its transpose times one, row-sparse."""
    from scipy.sparse import csr_matrix  # slow to import

    stored, wide = parts(a), np.promote_types(a.dtype, np.float32)
    wide = wide if a.dtype.kind == "f" else a.dtype
    used, columns = np.unique(stored.indices, return_inverse=True)
    narrow = csr_matrix(
        (stored.values.astype(wide), columns, stored.indptr), (a.shape[0], len(used))
    )
    if not transpose:
        return from_numpy((narrow @ read_rows(b, used).astype(wide)).astype(a.dtype), a.device)
    rows = (narrow.T @ b.numpy().astype(wide, copy=False)).astype(a.dtype)
    return Compressed((a.shape[1], b.shape[1]), rows, used).tensor(a.device)


@product.grad
def _(dy: Tensor, y: Tensor, a: Tensor, b: Tensor, *, transpose: bool) -> Grads:
    def of_a() -> Tensor:
        left, right = (as_dense(b), dy) if transpose else (dy, as_dense(b))
        return matmul(left, right, transpose_b=True)

    return [of_a, lambda: _fit_for(b, product(a, dy, transpose=not transpose))]


def csr_rows(x: Compressed, rows: Array) -> Compressed:
    """The given rows of CSR storage, in the given order."""
    assert x.indptr is not None
    starts, counts = x.indptr[rows], x.indptr[rows + 1] - x.indptr[rows]
    indptr = np.concatenate([[0], np.cumsum(counts)])
    picked = np.repeat(starts - indptr[:-1], counts) + np.arange(indptr[-1])
    return Compressed((len(rows), x.shape[1]), x.values[picked], x.indices[picked], indptr)


def with_values(x: Compressed, values: Tensor) -> Tensor:
    """Other values at the same positions."""
    return replace(x, values=values.numpy().copy()).tensor(values.device)
