"""Shapes and numbers, written for people."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

TIMES = "\N{MULTIPLICATION SIGN}"
MINUS = "\N{MINUS SIGN}"


def shape_text(shape: Sequence[Any] | None) -> str:
    if shape is None:
        return "?"
    return TIMES.join(map(str, shape)) if len(shape) else "scalar"


def counted(count: int, noun: str) -> str:
    """`1 op`, `44,426 parameters`, `11.7 M parameters`."""
    number = f"{count / 1e6:.1f} M" if count >= 1_000_000 else f"{count:,}"
    return f"{number} {noun}{'' if count == 1 else 's'}"


def number_text(value: float | None) -> str:
    """Three digits at most: `0.212`, `3.0e-07`."""
    if value is None:
        return ""
    if value == 0 or not math.isfinite(value):
        return f"{value:g}".replace("nan", "NaN")
    return f"{value:.3g}" if 1e-3 <= abs(value) < 1e3 else f"{value:.1e}"


def shortened(text: str, limit: int) -> str:
    """Cut from the middle, since names differ at their ends."""
    if len(text) <= limit:
        return text
    return f"{text[: limit // 2]}…{text[-(limit - limit // 2 - 1) :]}"


def op_title(name: str) -> str:
    """An operator's name without the prefix of its namespace."""
    for prefix in ("aten::", "onnx::", "_npi_", "_npx_", "_np_", "_contrib_", "_"):
        name = name.removeprefix(prefix)
    return name


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of a plain-text table."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
