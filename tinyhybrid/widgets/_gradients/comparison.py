"""Two gradients of one array, side by side."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from .._drawing.arrays import Array, norm
from .._drawing.text import number_text
from .._network.failure import Source

_POINTS = 200


@dataclass
class Comparison:
    """Two gradients of one array: how far apart they are, and where. The `status` is one of:

    "ok", "fail", "inherited" (its gradient comes through a backward pass that fails),
    "rounding", "by design", "inconclusive", "skipped" and "not checked". A `note` says why.
    The largest difference is `max_abs`, at `worst_index`. `max_rel` is that over the largest size.
    """

    status: str
    max_abs: float | None = None
    max_rel: float | None = None
    worst_index: tuple[int, ...] | None = None
    note: str = ""
    _worst: tuple[float, float] | None = field(default=None, repr=False)
    _points: Array | None = field(default=None, repr=False)  # some pairs, for a scatter plot


@dataclass
class Divergence:
    """The first `node` where eager code and the column `against` part, and in which `phase`.

    `source` is your line, and `note` says how they differ. If they agree once a pass is switched
    off, that is the `compiler_pass`.
    """

    node: str
    phase: str  # "forward" or "backward"
    against: str
    source: Source | None
    note: str = ""
    compiler_pass: str = ""


def compare(
    reference: Array, other: Array, tolerance: float, floor: float = 0, places: Array | None = None
) -> Comparison:
    """Differences below `floor` are rounding. With `places`, `other` has only those elements."""
    shape = reference.shape
    if places is None and other.shape != shape:
        flipped = other.shape == shape[::-1] and np.allclose(other.T, reference, 1e-3, floor)
        note = "it is transposed" if flipped else f"its shape is {other.shape}, not {shape}"
        return Comparison("fail", note=note)
    if not reference.size:
        return Comparison("ok", 0.0, 0.0)
    wide = np.promote_types(np.promote_types(reference.dtype, other.dtype), np.float32)
    first, second = (each.reshape(-1).astype(wide, copy=False) for each in (reference, other))
    first = first if places is None else first[places]
    with np.errstate(all="ignore"):
        gaps, size = np.abs(first - second), max(np.abs(first).max(), np.abs(second).max())
        if not np.isfinite(size):
            gaps[(first == second) | (np.isnan(first) & np.isnan(second))] = 0
            gaps[np.isnan(gaps)] = np.inf
            size = max(np.abs(each[np.isfinite(each)]).max(initial=0) for each in (first, second))
    worst = int(gaps.argmax())
    gap, agrees = float(gaps[worst]), gaps[worst] <= tolerance * size + floor
    index = np.unravel_index(worst if places is None else places[worst], shape)
    sample = np.append(np.linspace(0, first.size - 1, min(first.size, _POINTS)).astype(int), worst)
    return Comparison(
        "ok" if agrees else "fail",
        gap,
        gap / max(float(size), floor / tolerance, 1e-300),
        tuple(map(int, index)),
        "" if agrees else _pattern(first, second, shape if first.size == reference.size else ()),
        (float(first[worst]), float(second[worst])),
        np.stack([first[sample], second[sample]]),
    )


def _pattern(first: Array, second: Array, shape: tuple[int, ...]) -> str:
    """Name a familiar way of being wrong."""
    if not (np.isfinite(first).all() and np.isfinite(second).all()):
        return "one of them has NaN or infinity"
    if not first.any() or not second.any():
        return "one of them is zero everywhere"
    ratio = float(np.dot(first.astype(float), second) / np.dot(second.astype(float), second))
    if norm(first - ratio * second) < 1e-2 * norm(first):
        if abs(ratio + 1) < 1e-2:
            return "the sign is flipped"
        shown = f"{ratio:.2f}" if 0.1 < abs(ratio) < 100 else number_text(ratio)
        return f"the ratio is {shown} everywhere"
    if len(shape) > 1:
        turned = second.reshape(shape).swapaxes(-1, -2).reshape(-1)
        if norm(first - turned) < 1e-2 * norm(first):
            return "it is transposed"
    return ""


def worst_of(comparisons: list[Comparison]) -> Comparison:
    order = ["fail", "inherited", "inconclusive", "by design", "ok"]
    return min(comparisons, key=lambda each: (order.index(each.status), -(each.max_rel or 0)))
