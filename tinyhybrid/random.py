"""The random state, which `mx.nd`, `mx.np`, initialisers and dropout all draw from.

The distributions of `mx.nd.random` are here too.
"""

from __future__ import annotations

import numbers
from typing import Any

from ._core.errors import ArgumentError
from ._frontend import legacy_random as _distributions
from ._frontend.context import device_of
from ._frontend.legacy_random import *  # noqa: F403
from ._ops.random import seed as _restart

__all__ = ["seed"]
__all__ += _distributions.__all__


def seed(seed_state: int, ctx: Any = "all", device: Any = None) -> None:
    """Restart the random numbers of every device, or of one. Each process starts from seed 0."""
    if not isinstance(seed_state, numbers.Integral):
        raise ArgumentError(f"the seed must be an integer, not {seed_state!r}")
    chosen = ctx if device is None else device
    _restart(int(seed_state), None if chosen == "all" else device_of(chosen))


def __dir__() -> list[str]:
    return __all__
