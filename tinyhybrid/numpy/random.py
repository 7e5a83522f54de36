"""`mx.np.random`: NumPy's distributions, drawn from the generator that `mx.random.seed` sets."""

from __future__ import annotations

from typing import Any

from .._frontend.numpy_binder import function_named, numpy_namespace
from ..random import seed

__all__ = ["rand", "randn", "seed"]


def rand(*size: int, **options: Any) -> Any:
    """Draw evenly from [0, 1), in the shape given by separate integers."""
    return function_named("random.uniform")(size=size, **options)


def randn(*size: int, **options: Any) -> Any:
    """Draw from the standard normal distribution, in the shape given by separate integers."""
    return function_named("random.normal")(size=size, **options)


numpy_namespace(globals(), "random.")
