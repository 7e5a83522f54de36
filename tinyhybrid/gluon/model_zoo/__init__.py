"""Well-known networks, laid out as in MXNet and GluonCV so that their weight files load."""

import importlib
from typing import Any

from . import vision
from .vision import get_model, get_model_list

__all__ = ["get_model", "get_model_list", "language", "vision"]


def __getattr__(name: str) -> Any:
    if name != "language":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")
