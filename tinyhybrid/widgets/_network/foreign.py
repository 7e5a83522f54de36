"""The one way from the views to other frameworks' models. Asking imports nothing."""

from __future__ import annotations

import importlib
import os
import sys
from typing import Any

from .functions import owner_of

_PACKAGE = __name__.partition(".")[0]


def is_torch_tensor(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_torch_module(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def module_behind(subject: Any) -> Any:
    """A PyTorch module itself, or that of a method or a `partial`. Otherwise None."""
    return owner if is_torch_module(owner := owner_of(subject)) else None


def is_onnx(subject: Any) -> bool:
    if isinstance(subject, (str, os.PathLike)):
        return os.fspath(subject).lower().endswith(".onnx")
    return isinstance(subject, getattr(sys.modules.get("onnx"), "ModelProto", ()))


def load_onnx(subject: Any) -> tuple[Any, str]:
    """The block, and what to call it."""
    is_file = isinstance(subject, (str, os.PathLike))
    name = os.path.basename(subject) if is_file else subject.graph.name or "ModelProto"
    return importlib.import_module(f"{_PACKAGE}.onnx").load(subject), name


def pytorch() -> Any:
    """All that the views know of PyTorch. Ask for it once one of its objects has been met."""
    return importlib.import_module(f"{_PACKAGE}._foreign.torch.views")
