"""Tensors with no numbers, for when only shapes are wanted and the real ones would be large."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ..._core.spec import Spec
from ..._core.tensor import Tensor
from .table import Call, name_of, writes_in_place
from .values import TORCH_DTYPES, as_torch

_MOST_COMPUTED = 1 << 20  # elements


def blank(spec: Spec) -> torch.Tensor:
    return torch.empty(spec.shape, dtype=TORCH_DTYPES[spec.dtype], device="meta")


def as_input(tensor: Tensor, shapes_only: bool) -> torch.Tensor:
    """A symbolic one gets ones, which are valid as scales too, or zeros for indices."""
    if shapes_only and tensor.size > _MOST_COMPUTED:
        return blank(tensor.spec)
    if tensor.data is not None:
        return as_torch(tensor)
    dtype = TORCH_DTYPES[tensor.dtype]
    return torch.full(tensor.shape, tensor.dtype.kind == "f", dtype=dtype, device="cpu")


def instead_of(call: Call, specs: Sequence[Spec]) -> Any:
    """What stands for the result of a call. None if it is to run: a view costs nothing."""
    func, tensors = call.op.overload, call.tensors
    name, returns = name_of(func), func._schema.returns
    is_large = any(spec.size > _MOST_COMPUTED for spec in specs)
    if not (is_large or any(x.is_meta for x in tensors)) or torch.Tag.inplace_view in func.tags:
        return None
    if writes_in_place(func) or (name == "to" and TORCH_DTYPES[specs[0].dtype] == tensors[0].dtype):
        return tensors[0]
    may_copy = name in ("reshape", "contiguous", "flatten") and not tensors[0].is_contiguous()
    if returns[0].alias_info is not None and name != "to" and not may_copy:
        return None
    blanks = list(map(blank, specs))
    if len(returns) > 1:
        return tuple(blanks)
    return blanks if "List" in str(returns[0].type) else blanks[0]
