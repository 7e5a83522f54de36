"""Labels that are kept as float32, which holds whole numbers exactly only up to 2**24."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.errors import ArgumentError


def changed_by_float32(labels: Any) -> int | None:
    """A whole number among the labels that would become another, if there is one."""
    values = np.ravel(labels)
    if values.dtype.kind not in "iuf":
        return None
    sizes = np.abs(values, dtype=np.float64)
    # Labels with fractions are measures, which may be rounded. Past 2**53 no float has one.
    if values.dtype.kind == "f" and not ((sizes < 2**53).all() and (values % 1 == 0).all()):
        return None
    large = values[sizes > 2**24]
    pairs = zip(large.tolist(), large.astype(np.float32).tolist(), strict=True)
    return next((int(exact) for exact, stored in pairs if exact != stored), None)


def check_fit_float32(labels: Any, hint: str) -> None:
    if (label := changed_by_float32(labels)) is not None:
        stored = int(np.float32(label))
        raise ArgumentError(f"as float32, the label {label:,} would become {stored:,}", hint)
