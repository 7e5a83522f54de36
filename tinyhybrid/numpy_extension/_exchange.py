"""The arrays of `mx.np`, to and from files and NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._files import numpy_files
from .._files.arrays import load_arrays, save_arrays
from .._files.atomic import PathLike, atomic_write, expand
from .._mxnet.frontend.files import values_of, wrapped
from .._mxnet.frontend.legacy import NDArray
from ..numpy import from_dlpack, ndarray


def from_numpy(ndarray: Any, zero_copy: bool = True) -> Any:
    """An array on the memory of a contiguous NumPy array; or, without `zero_copy`, a copy."""
    return from_dlpack(ndarray, copy=not zero_copy)


def save(file: PathLike, arr: Any) -> None:
    """Save an array, a list or a dict. One array under a `.npy` name gets NumPy's format."""
    values = values_of(arr)
    if isinstance(arr, NDArray) and expand(file).endswith(".npy"):
        with atomic_write(file) as stream:
            np.save(stream, values[0], allow_pickle=False)
    else:
        save_arrays(file, values, numpy_mode=True)


def savez(file: PathLike, /, *args: Any, **kwds: Any) -> None:
    """Save arrays in NumPy's `.npz` format. Those without a keyword become arr_0, arr_1, ..."""
    numbered = {f"arr_{position}": each for position, each in enumerate(args)}
    if taken := numbered.keys() & kwds.keys():
        raise ArgumentError(f"{min(taken)} is already the name of an array without a keyword")
    values = values_of(numbered | kwds)
    with atomic_write(file) as stream:
        numpy_files.write_npz(stream, values)


def load(file: PathLike) -> Any:
    """Load a dict of arrays, or a list if they have no names. A `.npy` file gives its one array."""
    found = wrapped(ndarray, load_arrays(file, keep_sparse=False))
    is_npy = isinstance(found, list) and len(found) == 1 and expand(file).endswith(".npy")
    return found[0] if is_npy else found
