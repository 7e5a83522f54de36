"""`mx.nd.numpy`: another name for what `mx.np` has."""

from typing import Any

from ... import numpy as _source
from . import _internal

__all__ = list(_source.__all__)
__dir__ = __all__.copy


def __getattr__(name: str) -> Any:
    return getattr(_source, name)
