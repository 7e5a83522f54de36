"""Layers that rearrange or extend an image, and learn nothing."""

from __future__ import annotations

import math
from typing import Any

from ..._mxnet.frontend.checks import counts
from ..block import HybridBlock


class ReflectionPad2D(HybridBlock):
    """Extend images by mirroring them at their edges.

    `padding` is one number, or eight: what to add before and after each of the four axes.
    """

    def __init__(self, padding: Any = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        widths = padding if isinstance(padding, (tuple, list)) else (0,) * 4 + (padding,) * 4
        self._padding = counts("padding", widths, 8, least=0)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.Pad(x, mode="reflect", pad_width=self._padding)


class _PixelShuffle(HybridBlock):
    _rank: int

    def __init__(self, factor: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._factors = counts("factor", factor, self._rank)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        rank = self._rank
        x = F.reshape(x, shape=(0, -4, -1, math.prod(self._factors), -2))
        for done, factor in enumerate(self._factors):
            # Split this axis's factor off axis 2, put it behind the axis, and merge the two.
            x = F.reshape(x, shape=(0, 0, -4, factor, -1, -2))
            axes = [0, 1, *range(3, 4 + rank)]
            axes.insert(4 + done, 2)
            x = F.reshape(F.transpose(x, axes=axes), shape=(0,) * (3 + done) + (-3, -2))
        return F.reshape(x, shape=(0, -3, -2))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._factors if self._rank > 1 else self._factors[0]})"


class PixelShuffle1D(_PixelShuffle):
    """Trade channels for length: (N, C * f, W) becomes (N, C, W * f)."""

    _rank = 1


class PixelShuffle2D(_PixelShuffle):
    """Trade channels for resolution: (N, C * f * g, H, W) becomes (N, C, H * f, W * g)."""

    _rank = 2


class PixelShuffle3D(_PixelShuffle):
    """As `PixelShuffle2D`, for (N, C, D, H, W) and three factors."""

    _rank = 3
