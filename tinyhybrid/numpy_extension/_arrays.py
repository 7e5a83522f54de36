"""What `mx.npx` does with arrays besides applying operators."""

from __future__ import annotations

from typing import Any

from .._core.device import Device
from .._frontend.numpy_array import ndarray
from ..numpy import from_dlpack


def waitall() -> None:
    """Return once every device has finished its work. The CPU always has."""
    for device in Device.started():
        device.backend.synchronize()


def from_numpy(ndarray: Any, zero_copy: bool = True) -> Any:
    """An array on the memory of a contiguous NumPy array; or, without `zero_copy`, a copy."""
    return from_dlpack(ndarray, copy=not zero_copy)


def to_dlpack_for_read(data: ndarray) -> Any:
    """A DLPack capsule for the memory of an array."""
    return data.__dlpack__()


to_dlpack_for_write = to_dlpack_for_read
