"""Statistics and small pictures of NumPy arrays."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
MOST_BYTES = 256 << 20
_SAMPLE, _TILE, _FACETS = 1 << 18, 96, 64


def norm(array: Array) -> float:
    flat = array.reshape(-1)
    if flat.dtype == np.float32:
        quick = float(np.vdot(flat, flat))  # unlike `dot`, it never warns
        if 1e-25 < quick < math.inf:
            return math.sqrt(quick)
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(flat.astype(np.float64)))


def statistics(array: Array) -> dict[str, Any]:
    """NaN and infinity are always counted exactly. The rest of a huge array is sampled."""
    flat = array.reshape(-1)
    bad = flat[~np.isfinite(flat)]
    sampled = flat.size > _SAMPLE
    if sampled:
        flat = flat[np.random.default_rng(0).integers(flat.size, size=_SAMPLE)]
    finite = flat[np.isfinite(flat)].astype(np.float64)
    nans = int(np.isnan(bad).sum())
    found: dict[str, Any] = {"nan": nans, "inf": bad.size - nans, "sampled": sampled}
    if finite.size:
        low, high = float(finite.min()), float(finite.max())
        bins = np.zeros(finite.size) if low == high else (finite - low) / (high - low) * 31.999
        found.update(mean=finite.mean(), std=finite.std(), min=low, max=high)
        found["zeros"] = float((finite == 0).mean())
        found["histogram"] = np.bincount(np.nan_to_num(bins).astype(int), minlength=32).tolist()
    return found


def position(array: Array, kind: str, number: int = 0) -> tuple[int, ...]:
    """The index of one of the values that are "nan", or "inf"."""
    bad = np.isnan(array) if kind == "nan" else np.isinf(array)
    place = np.flatnonzero(bad)[number] if number else bad.argmax()
    return tuple(map(int, np.unravel_index(place, array.shape)))


def pooled(array: Array, rows: int, columns: int) -> Array:
    """At most so many cells in the last two axes. The largest magnitude wins, or a NaN."""
    for axis, limit in (-2, rows), (-1, columns):
        if array.shape[axis] > limit:
            starts = np.linspace(0, array.shape[axis], limit, endpoint=False).astype(int)
            high, low = (each.reduceat(array, starts, axis) for each in (np.maximum, np.minimum))
            array = np.where(np.abs(low) > np.abs(high), low, high)
    return array


def summary(array: Array) -> dict[str, Any]:
    """What the value panel draws: statistics, and the last two axes as heat maps."""
    found = {"shape": array.shape, "dtype": str(array.dtype), **statistics(array)}
    if not array.size:
        return found
    lead = max(array.ndim - 3, 0)
    facets = array[(0,) * lead].reshape((1,) * max(3 - array.ndim, 0) + array.shape[lead:])
    shown = facets[:_FACETS].astype(np.float32)
    limit = max(_TILE * 2 // math.ceil(math.sqrt(len(shown))), 8)
    tile = pooled(shown, limit, limit)
    index = ["0"] * lead + [f":{len(shown)}" if len(shown) < len(facets) else ":"]
    caption = f"[{', '.join(index)}, :, :]" if array.ndim > 2 else ""
    found.update(tile=tile, tile_shape=tile.shape, pooled=tile.shape != shown.shape, slice=caption)
    return found
