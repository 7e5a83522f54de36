"""Lets Matplotlib take a list such as `[0.0, loss.mean(), ...]`.

A reduction in `mx.nd` has the shape (1,), and NumPy 2 refuses to stack that with numbers. It asks
each element for its array and says nothing of the list, so the list is looked for in the caller.
"""

from __future__ import annotations

from types import FrameType
from typing import Any

_latest: list[Any] = [None, False]  # the list that was looked through last, and whether it is mixed


def is_plotted_among_numbers(frame: FrameType | None) -> bool:
    """Is this frame, on Matplotlib's behalf, converting a list of numbers and arrays?"""
    frames = []
    while frame is not None and _package(frame) == "numpy":
        frames.append(frame)
        frame = frame.f_back
    if frame is None or _package(frame) != "matplotlib":
        return False
    values = [value for each in (*frames, frame) for value in each.f_locals.values()]
    return any(_is_mixed(value) for value in values if type(value) in (list, tuple))


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_mixed(items: Any) -> bool:
    if len(items) < 2:
        return False
    key = id(items), len(items), id(items[0]), id(items[-1])
    if key != _latest[0]:  # each element asks, and must not cost a pass over all the others
        shapes = {() if isinstance(x, int | float) else getattr(x, "shape", None) for x in items}
        _latest[:] = key, shapes == {(), (1,)}
    return _latest[1]
