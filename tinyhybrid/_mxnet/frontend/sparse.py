"""The handles of sparse tensors. Whatever they do not define works on a dense copy."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.errors import ArgumentError, BoundsError, ShapeError, UnsupportedError
from ..._core.sparse import Compressed, as_dense, convert, is_sparse, parts
from ..._core.state import state
from ..._core.tensor import Tensor, from_numpy
from ..operators.sparse import csr_part
from .context import PICKLING, Context, device_of
from .handle import Handle
from .legacy import Fluent, NDArray
from .signatures import forwards


def check_parts(stored: Compressed) -> None:
    """Refuse storage that the operators could not trust."""
    shape, values, indices, indptr = stored.shape, stored.values, stored.indices, stored.indptr
    axes = 1 if indptr is None else 2
    if indices.ndim != 1 or values.shape != (len(indices), *shape[axes:]):
        raise ShapeError(
            f"data of shape {values.shape} and indices of shape {indices.shape} "
            f"do not make a {stored.stype} array of shape {shape}"
        )
    if indptr is not None and (
        indptr.shape != (shape[0] + 1,)
        or (indptr[0], indptr[-1]) != (0, len(values))
        or (np.diff(indptr) < 0).any()
    ):
        raise ArgumentError(f"indptr must be {shape[0] + 1} numbers rising from 0 to {len(values)}")
    if len(outside := indices[(indices < 0) | (indices >= shape[axes - 1])]):
        raise BoundsError(f"index {outside[0]} is outside axis {axes - 1} of the shape {shape}")


def _is_everything(index: Any) -> bool:
    return index is Ellipsis or (isinstance(index, slice) and index == slice(None))


class BaseSparseNDArray(NDArray):
    """An array that does not store all of its zeros."""

    __slots__ = ()
    __hash__ = Handle.__hash__

    @classmethod
    def _wrap(cls, tensor: Tensor) -> Any:
        return NDArray._wrap(tensor)

    @classmethod
    def _call(cls, *args: Any, **kwargs: Any) -> Any:
        return NDArray._call(*args, **kwargs)

    def _part(self, name: str) -> NDArray:
        values = getattr(parts(self._tensor), name)
        return NDArray._wrap(from_numpy(values.copy(), self._tensor.device))

    @property
    def data(self) -> NDArray:
        """A copy of the values that are stored."""
        return self._part("values")

    @property
    def indices(self) -> NDArray:
        """A copy of their row numbers, or in a CSR array their column numbers."""
        return self._part("indices")

    def check_format(self, full_check: bool = True) -> None:
        """Raise unless the indices are valid. They are also checked when an array is made."""
        check_parts(parts(self._tensor))

    @forwards(shape=None, reverse=False)
    def reshape(self, *sizes: Any, **kwargs: Any) -> Any:
        """Refuse: only a dense array can be reshaped."""
        raise UnsupportedError(
            f"a {self.stype} array cannot be reshaped", hint="Use .tostype('default') first."
        )

    def __getitem__(self, index: Any) -> Any:
        if _is_everything(index):
            return self
        raise UnsupportedError(
            f"a {self.stype} array cannot be indexed by {index!r}",
            hint="Use .retain(rows) if it is row_sparse, or .tostype('default') first.",
        )

    def __setitem__(self, index: Any, value: Any) -> None:
        if not _is_everything(index):
            raise UnsupportedError(f"a {self.stype} array can only be assigned whole: x[:] = ...")
        if isinstance(value, Handle) and value.shape == self.shape:
            self._store(value._tensor)
            return
        dense = NDArray._wrap(from_numpy(np.zeros(self.shape, self.dtype), self._tensor.device))
        dense[:] = value
        self._store(dense._tensor)

    def __reduce__(self) -> tuple[Any, ...]:
        stored = parts(self._tensor)
        return sparse_from, (self.context, self.shape, stored.values, stored.indices, stored.indptr)

    def __repr__(self) -> str:
        return f"\n<{type(self).__name__} {'x'.join(map(str, self.shape))} @{self.context}>"


class RowSparseNDArray(BaseSparseNDArray):
    """An array of which only some rows are stored: `data[i]` is the row `indices[i]`."""

    __slots__ = ()
    retain = Fluent("_sparse_retain")


class CSRNDArray(BaseSparseNDArray):
    """A matrix in compressed sparse row form.

    Row `r` has the values `data[indptr[r]:indptr[r + 1]]`, in the columns that `indices` gives.
    """

    __slots__ = ()

    @property
    def indptr(self) -> NDArray:
        """A copy of where each row starts in `data` and `indices`, and where the last one ends."""
        return self._part("indptr")

    def asscipy(self) -> Any:
        """A copy, as a `scipy.sparse.csr_matrix`."""
        from scipy.sparse import csr_matrix  # slow to import

        stored = parts(self._tensor)
        return csr_matrix((stored.values, stored.indices, stored.indptr), self.shape, copy=True)

    def __getitem__(self, index: Any) -> Any:
        """A copy of some rows, and perhaps of a slice of the columns. It is always a matrix."""
        if _is_everything(index):
            return self
        pair = isinstance(index, tuple) and len(index) == 2 and isinstance(index[1], slice)
        rows, columns = index if pair else (index, slice(None))
        if isinstance(rows, tuple) or (columns.step or 1) < 0:
            return super().__getitem__(index)
        rows = self._row_numbers(rows)
        if state.recording and self._tensor.on_tape:
            dense = NDArray._wrap(as_dense(self._tensor))[rows][:, columns]
            return self._wrap(convert(dense._tensor, stype="csr"))
        return self._wrap(csr_part(self._tensor, rows, columns))

    def _row_numbers(self, index: Any) -> Any:
        count = self.shape[0]
        if isinstance(index, slice):
            return np.arange(*index.indices(count))
        given = np.atleast_1d(index)
        if given.ndim != 1 or given.dtype.kind not in "iuf":
            raise ArgumentError(f"rows are picked by a number, a slice or a vector, not {index!r}")
        if len(outside := given[~((given >= -count) & (given < count))]):
            raise BoundsError(f"there is no row {outside[0]} among {count}")
        return given.astype(np.int64) % max(count, 1)


def _kind_for(cls: type[Handle], tensor: Tensor) -> type[Handle]:
    if not is_sparse(tensor) or tensor.data is None:
        return cls
    return CSRNDArray if tensor.spec.stype == "csr" else RowSparseNDArray


def sparse_from(ctx: Context, *fields: Any) -> Any:
    """Unpickle a sparse array."""
    return NDArray._wrap(Compressed(*fields).tensor(device_of(ctx)))


NDArray._kind_for = classmethod(_kind_for)  # type: ignore[method-assign, assignment]


sparse_from.__module__ = PICKLING
