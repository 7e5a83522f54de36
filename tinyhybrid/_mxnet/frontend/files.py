"""Between arrays and what files hold; and the `save` and `load` of `mx.nd`."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

from ..._core.errors import ArgumentError
from ..._core.ops.sparse import summed
from ..._core.sparse import Compressed, is_sparse, parts
from ..._core.state import state
from ..._core.tensor import Tensor, from_numpy
from ..._files.arrays import Sparse, load_arrays, read_arrays, save_arrays
from ..._files.atomic import PathLike
from ..._files.reader import naming
from .legacy import NDArray
from .modes import modes


def values_of(data: Any, keep_sparse: bool = False) -> Any:
    """The numbers of an array, or of a list or dict of arrays, as a list or dict."""
    if isinstance(data, Mapping):
        return dict(zip(data, values_of(list(data.values()), keep_sparse), strict=True))
    arrays = data if isinstance(data, (list, tuple)) else [data]
    for each in arrays:
        if not isinstance(each, NDArray):
            raise ArgumentError(
                f"can save an array, or a list or dict of arrays, but not a {type(each).__name__}",
                hint="Convert numbers with mx.nd.array(...). A block has .save_parameters(...).",
            )
    tensors = [each._tensor for each in arrays]
    return [_record(x) if keep_sparse and is_sparse(x) else x.numpy() for x in tensors]


def _record(tensor: Tensor) -> Sparse:
    stored = parts(tensor)
    return Sparse(stored.stype, stored.shape, stored.values, stored.indices, stored.indptr)


def _tensor(record: Any) -> Tensor:
    if not isinstance(record, Sparse):
        return from_numpy(record, state.device)
    stored = Compressed(*record[1:])  # a file's indices need not be in order
    return summed(stored.shape, stored.values, *stored.positions()).tensor(state.device)


def wrapped(kind: type[NDArray], found: Any) -> Any:
    if isinstance(found, dict):
        return dict(zip(found, wrapped(kind, list(found.values())), strict=True))
    return [kind._wrap(_tensor(each)) for each in found]


def save(fname: PathLike, data: Any) -> None:
    """Save an array, a list of arrays, or a dict of them. An old file is safe until it is done."""
    save_arrays(fname, values_of(data, keep_sparse=True), modes.np_shape)


def load(fname: PathLike) -> Any:
    """Load a dict of arrays, or a list if they were saved without names."""
    return wrapped(NDArray, load_arrays(fname))


def load_frombuffer(buf: bytes) -> Any:
    """As `load`, from the bytes of a file."""
    if not isinstance(buf, (bytes, bytearray, memoryview)):
        raise ArgumentError(f"buf must be bytes, not {type(buf).__name__}")
    with naming("the buffer"):
        return wrapped(NDArray, read_arrays(io.BytesIO(buf)))
