"""Sharing memory with other array libraries, through DLPack. NumPy makes and reads the capsules."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.errors import ArgumentError
from ..._core.tensor import Tensor, from_numpy
from .temporaries import note_foreign

_CPU, _CUDA = 1, 2  # DLPack's numbers for them


def dlpack_device(tensor: Tensor) -> tuple[int, int]:
    return (_CPU, 0) if tensor.device.kind == "cpu" else (_CUDA, tensor.device.index)


def to_capsule(tensor: Tensor, **options: Any) -> Any:
    if tensor.data is None:
        raise tensor.missing_data()
    if not isinstance(tensor.data, np.ndarray):
        raise BufferError("only a dense array on the CPU can share its memory; copy it there first")
    return tensor.storage().__dlpack__(**options)


def to_dlpack_for_read(data: Any) -> Any:
    """A DLPack capsule that shares the memory of the array `data`."""
    if not hasattr(data, "__dlpack__"):
        raise ArgumentError(f"only an array has memory to share, not a {type(data).__name__}")
    return data.__dlpack__()


to_dlpack_for_write = to_dlpack_for_read


class _Capsule:
    """Offers a bare capsule, as older libraries hand out, in the way that NumPy asks for one."""

    def __init__(self, capsule: Any) -> None:
        self.capsule = capsule

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU, 0


class Writable:
    """Offers the memory of an array that NumPy has marked read-only without need."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.__array_interface__ = {**array.__array_interface__, "data": (array.ctypes.data, False)}


def _allows_writes(source: Any) -> bool:
    """Ask the owner, since NumPy before 2.2.6 may mark whatever it imports as read-only.

    A library that has DLPack 1.0 refuses to put read-only memory into an older capsule, which
    has no flag for it. Whoever hands out an old capsule bare expects writes.
    """
    if isinstance(source, _Capsule):
        return '"dltensor"' in repr(source.capsule)
    if isinstance(source, np.ndarray):
        return source.flags.writeable
    try:
        source.__dlpack__()
        return "dltensor_versioned" in repr(source.__dlpack__(max_version=(1, 0)))
    except (BufferError, TypeError):
        return False


def tensor_sharing(source: Any, copy: bool | None = None) -> Tensor:
    """A tensor on the memory of `source`. It is a copy if that is strided or read-only."""
    if type(source).__name__ == "PyCapsule":
        source = _Capsule(source)
    if not hasattr(source, "__dlpack__"):
        raise ArgumentError(f"a {type(source).__name__} does not offer its memory through DLPack")
    is_writable = _allows_writes(source)  # first, because a capsule can be used only once
    array = np.from_dlpack(source)
    if is_writable and not array.flags.writeable:
        array = np.asarray(Writable(array))
    tensor = from_numpy(array.copy() if copy else array)
    if copy is False and array.size and not np.may_share_memory(tensor.data, array):
        raise BufferError("only memory that is contiguous and writable can be shared")
    return tensor if copy else note_foreign(tensor)
