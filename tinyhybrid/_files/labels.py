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
    # Labels with fractions are measures, which may be rounded. Past 2**53 no float has one.
    if not (np.abs(values, dtype=np.float64) < 2**53).all() or (values % 1).any():
        values = values[:0] if values.dtype.kind == "f" else values
    large = values[np.abs(values, dtype=np.float64) > 2**24]
    pairs = zip(large.tolist(), large.astype(np.float32).tolist(), strict=True)
    return next((int(exact) for exact, stored in pairs if exact != stored), None)


def check_fit_float32(labels: Any, hint: str) -> None:
    if (label := changed_by_float32(labels)) is not None:
        stored = int(np.float32(label))
        raise ArgumentError(f"as float32, the label {label:,} would become {stored:,}", hint)
