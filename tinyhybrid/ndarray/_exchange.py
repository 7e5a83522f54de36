"""Sharing an array's memory with NumPy and other libraries, under the names of MXNet 1."""

from __future__ import annotations

from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from .._core import tensor
from .._core.errors import ArgumentError
from .._mxnet.frontend.dlpack import Writable, tensor_sharing
from .._mxnet.frontend.legacy import NDArray
from .._mxnet.frontend.temporaries import note_foreign

#: The NumPy arrays that were made read-only here, by id. Their memory can still be written to.
_frozen: WeakValueDictionary[int, Any] = WeakValueDictionary()


def from_numpy(ndarray: Any, zero_copy: bool = True) -> NDArray:
    """An array on the CPU with the dtype of a NumPy array, and with `zero_copy` its memory too.

    The NumPy array then becomes read-only, since autograd could not notice writes through it.
    """
    if not isinstance(ndarray, np.ndarray):
        raise ArgumentError(f"from_numpy needs a NumPy array, not {type(ndarray).__name__}")
    if not zero_copy:
        return NDArray._wrap(tensor.from_numpy(ndarray.copy()))
    if not ndarray.flags.c_contiguous:
        raise ArgumentError("only a C-contiguous array can be shared", "Pass zero_copy=False.")
    view = np.asarray(Writable(ndarray)) if id(ndarray) in _frozen else ndarray.view()
    shared = NDArray._wrap(note_foreign(tensor.from_numpy(view)))
    if ndarray.flags.writeable:
        _frozen[id(ndarray)], ndarray.flags.writeable = ndarray, False
    return shared


def from_dlpack(dlpack: Any) -> NDArray:
    """An array on the memory behind a DLPack capsule, or of an object that offers one."""
    return NDArray._wrap(tensor_sharing(dlpack))
