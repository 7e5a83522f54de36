"""The one way from the views to other frameworks' models. Asking imports nothing."""

from __future__ import annotations

import importlib
import sys
from typing import Any

_PACKAGE = __name__.partition(".")[0]


def is_torch_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_torch_module(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def pytorch() -> Any:
    """All that the views know of PyTorch. Ask for it once one of its objects has been met."""
    return importlib.import_module(f"{_PACKAGE}._foreign.torch.views")
