"""What convolution and pooling share: where the channels are, and a number for each axis."""

from __future__ import annotations

from ....._core import ops
from ....._core.errors import ArgumentError, ShapeError
from ....._core.tensor import Tensor
from ...attrs import Shape

CHANNELS_FIRST = {1: "NCW", 2: "NCHW", 3: "NCDHW"}
CHANNELS_LAST = {1: "NWC", 2: "NHWC", 3: "NDHWC"}
_WORDS = {"N": "batch", "C": "channels", "D": "depth", "H": "height", "W": "width"}


def is_channels_last(layout: str | None, rank: int) -> bool:
    """Check that `layout` is one for `rank` spatial axes."""
    if rank not in CHANNELS_FIRST:
        raise ArgumentError(f"the kernel must have 1, 2 or 3 axes, not {rank}")
    if layout not in (None, CHANNELS_FIRST[rank], CHANNELS_LAST[rank]):
        raise ArgumentError(
            f"with {rank} spatial axes the layout must be {CHANNELS_FIRST[rank]!r} or "
            f"{CHANNELS_LAST[rank]!r}, not {layout!r}"
        )
    return layout == CHANNELS_LAST[rank]


def check_axes(shape: Shape, layout: str | None, rank: int) -> bool:
    """As `is_channels_last`, and check that an input of `shape` has that layout's axes."""
    last = is_channels_last(layout, rank)
    if len(shape) != rank + 2:
        axes = ", ".join(_WORDS[letter] for letter in layout or CHANNELS_FIRST[rank])
        raise ShapeError(
            f"needs an input with {rank + 2} axes ({axes}), but {shape} has {len(shape)}",
            hint="Even one example, or one channel, needs its axis. Add it with reshape."
            if len(shape) < rank + 2
            else "",
        )
    return last


def channels_first(x: Tensor, last: bool) -> Tensor:
    """Primitives want the channels on axis 1."""
    return ops.move_axis(x, -1, 1) if last else x


def channels_back(x: Tensor, last: bool) -> Tensor:
    return ops.move_axis(x, 1, -1) if last else x


def per_axis(name: str, given: Shape | None, rank: int, default: int) -> Shape:
    if given and len(given) != rank:
        raise ArgumentError(f"{name} needs {rank} numbers, one for each spatial axis, not {given}")
    return given or (default,) * rank
