"""The one way from Gluon to the reader of PyTorch's modules."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from .._core.errors import ArgumentError
from ._hybrid import HybridBlock


def from_torch(module: Any, *inputs: Any, **keywords: Any) -> HybridBlock:
    """Convert a `torch.nn.Module`, given an example of a call. The module stays as it is.

    The block has copies of the `state_dict`, under the same names, and takes inputs of any size.
    It trains inside `autograd.record()`, but layers that were in evaluation mode stay so.
    One error names all the operators that have no counterpart here.
    """
    if not isinstance(module, getattr(sys.modules.get("torch.nn"), "Module", ())):
        raise ArgumentError(f"from_torch needs a torch.nn.Module, not {module!r:.60}")
    reader = importlib.import_module("._foreign.torch.block", __name__.partition(".")[0])
    return reader.from_torch(module, inputs, keywords)
