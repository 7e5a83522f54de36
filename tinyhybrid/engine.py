"""A hint for MXNet's scheduler. Operators here run as they are called, so it changes nothing."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

__all__ = ["bulk"]
__dir__ = __all__.copy


def bulk(size: int) -> AbstractContextManager[None]:
    """In MXNet, send `size` operators to the scheduler at a time."""
    return nullcontext()
