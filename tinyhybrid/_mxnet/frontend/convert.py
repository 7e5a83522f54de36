"""Python and NumPy values, made into tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._core.device import Device
from ..._core.errors import ArgumentError
from ..._core.spec import DType
from ..._core.state import state
from ..._core.tensor import Tensor, from_numpy
from .data_frames import numbers_of
from .handle import Handle


def tensor_from(value: Any, dtype: DType | None, device: Device) -> Tensor:
    """Copy a number, a NumPy array, a handle or a nest of lists of those. It is not recorded."""
    if hasattr(type(value), "iloc"):
        value = numbers_of(value, dtype)
    try:
        with np.errstate(all="ignore"):
            array = np.array(_without_handles(value), dtype, order="C")
    except (ValueError, TypeError, OverflowError) as error:
        raise ArgumentError(
            f"cannot make an array of this {type(value).__name__}: {error}"
        ) from None
    return from_numpy(array, device)


def users_tensor(value: Any, dtype: DType | None, device: Device) -> Tensor:
    """`tensor_from`, for an array that the user gets and may write to.

    A graph would keep the one that was made while tracing, so its writes would pile up from call
    to call. Counting it as shared makes the trace refuse them.
    """
    tensor = tensor_from(value, dtype, device)
    if state.trace is not None:
        state.trace.aliases.share(symbol := state.trace.lift(tensor), [symbol])
    return tensor


def _without_handles(value: Any) -> Any:
    if isinstance(value, Handle):
        return value._tensor.numpy()
    if value is None:
        raise TypeError("None is not a number")
    if isinstance(value, (list, tuple)) and not set(map(type, value)) <= {int, float}:
        return [_without_handles(each) for each in value]
    return value
