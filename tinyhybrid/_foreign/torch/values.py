"""Numbers on their way between PyTorch and us."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ..._core.errors import ArgumentError
from ..._core.spec import DType, Spec
from ..._core.tensor import Tensor, from_numpy

_SHARED = "bool uint8 int8 int16 int32 int64 float16 float32 float64"
OUR_DTYPES: dict[Any, DType] = {getattr(torch, name): np.dtype(name) for name in _SHARED.split()}
TORCH_DTYPES: dict[DType, Any] = {ours: theirs for theirs, ours in OUR_DTYPES.items()}


def is_plain(tensor: torch.Tensor) -> bool:
    """Could one of our arrays hold it as it is?"""
    return tensor.dtype in OUR_DTYPES and tensor.layout == torch.strided and not tensor.is_nested


def spec_of(tensor: torch.Tensor) -> Spec:
    return Spec(tuple(tensor.shape), OUR_DTYPES[tensor.dtype])


def on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    """Without its history. A float type that NumPy lacks, such as bfloat16, becomes float32."""
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
        raise ArgumentError("this tensor has no values yet: it is lazy, or on the meta device")
    widen = tensor.is_floating_point() and tensor.dtype not in OUR_DTYPES
    return tensor.detach().to("cpu", torch.float32 if widen else tensor.dtype)


def numbers_of(tensor: torch.Tensor) -> NDArray[Any]:
    """For reading only, since they may not be a copy."""
    tensor = on_cpu(tensor)
    if tensor.is_complex() or tensor.is_nested:
        kind = "nested" if tensor.is_nested else tensor.dtype
        raise ArgumentError(f"expected a tensor of real numbers with one shape, not a {kind} one")
    return (tensor.dequantize() if tensor.is_quantized else tensor.to_dense()).numpy(force=True)


def as_ours(tensor: torch.Tensor) -> Tensor:
    """A copy."""
    return from_numpy(np.array(numbers_of(tensor), order="C"))


def as_torch(tensor: Tensor) -> torch.Tensor:
    """A copy."""
    return torch.from_numpy(tensor.numpy().copy())


def version_of(tensor: torch.Tensor) -> Any:
    """Changes when the tensor does. PyTorch counts no write through `.data`, so some are read."""
    if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta or not is_plain(tensor):
        return id(tensor)
    sample = tensor.detach()[tuple(slice(None, None, size // 4 + 1) for size in tensor.shape)]
    return id(tensor), tensor.is_inference() or tensor._version, numbers_of(sample).tobytes()
