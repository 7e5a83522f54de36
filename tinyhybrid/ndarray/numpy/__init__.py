"""`mx.nd.numpy`: another name for what `mx.np` has."""

from typing import Any

from ... import numpy as _source
from . import _internal

__all__ = list(_source.__all__)


def __getattr__(name: str) -> Any:
    return getattr(_source, name)


def __dir__() -> list[str]:
    return __all__
