"""PyTorch's conventions for dtypes and axes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from ...._core import ops
from ...._core.errors import BoundsError, ShapeError
from ...._core.spec import BOOL, INT64, DType, Shape
from ...._core.state import state
from ...._core.tensor import Tensor
from ..values import OUR_DTYPES

Operand = Tensor | float
_RANKS = {"b": 0, "u": 1, "i": 1, "f": 2}


def default_float() -> DType:
    return OUR_DTYPES[torch.get_default_dtype()]


def common_dtype(*operands: Operand) -> DType:
    """The highest kind wins. Within it, arrays with axes count first, and numbers last."""
    rank = max(_RANKS[np.dtype(getattr(each, "dtype", type(each))).kind] for each in operands)
    arrays = [x for x in operands if isinstance(x, Tensor) and _RANKS[x.dtype.kind] == rank]
    dtypes = [x.dtype for x in arrays if x.ndim] or [x.dtype for x in arrays]
    return functools.reduce(np.promote_types, dtypes or [(BOOL, INT64, default_float())[rank]])


def as_tensor(value: Operand, dtype: DType) -> Tensor:
    if isinstance(value, Tensor):
        return ops.astype(value, dtype)
    return ops.full.scalar(dtype.type(value).item(), dtype, state.device)


def promoted(*operands: Operand, floating: bool = False) -> list[Tensor]:
    dtype = common_dtype(*operands)
    dtype = default_float() if floating and dtype.kind != "f" else dtype
    return [as_tensor(each, dtype) for each in operands]


def as_float(x: Tensor) -> Tensor:
    return promoted(x, floating=True)[0]


def axis_of(dim: int, ndim: int) -> int:
    """A single number counts as having one axis."""
    count = max(ndim, 1)
    if not -count <= dim < count:
        raise BoundsError(f"dim={dim} is out of range for a tensor with {ndim} dimensions")
    return dim % count


def axes_of(dim: Any, ndim: int) -> Shape:
    """None, or an empty list, means all."""
    listed = [dim] if isinstance(dim, int) else dim or range(ndim)
    axes = sorted({axis_of(each, ndim) for each in listed})
    if len(axes) != len(listed):
        raise ShapeError(f"dim={dim} names one dimension twice")
    return tuple(axes[:ndim])


def per_axis(values: Sequence[int], rank: int) -> Shape:
    return tuple(values) * rank if len(values) == 1 else tuple(values)


def places(x: Tensor) -> Tensor:
    """The flat position of each element."""
    return ops.reshaped(ops.iota(size=x.size), x.shape)


def where(condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return ops.where(condition, *promoted(a, b))
