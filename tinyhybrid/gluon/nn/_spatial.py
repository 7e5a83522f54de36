"""Layers that rearrange or extend an image, and learn nothing."""

from __future__ import annotations

import math
from typing import Any

from ..._core.errors import ArgumentError
from ..._mxnet.frontend.binder import for_any_kind
from ..._mxnet.frontend.checks import count, counts, one_of
from ..block import HybridBlock

_resize_nearest = for_any_kind("_resize_nearest")


class Upsample(HybridBlock):
    """Resize images (batch, channels, height, width), by a whole `scale_factor` or to a `size`.

    The `mode` is "nearest" or "bilinear". With `align_corners`, the latter keeps the centres of
    the corner pixels in place, and not their outer edges.
    """

    def __init__(
        self,
        scale_factor: int | None = None,
        mode: str = "nearest",
        align_corners: bool = False,
        size: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if (scale_factor is None) == (size is None):
            raise ArgumentError("Upsample needs either scale_factor or size")
        if align_corners and mode == "nearest":
            raise ArgumentError("align_corners has no meaning in the mode 'nearest'")
        self._mode, self._align_corners = one_of("mode", mode, "nearest", "bilinear"), align_corners
        self._scale = None if scale_factor is None else count("scale_factor", scale_factor)
        self._size: Any = None if size is None else counts("size", size, 2)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        if self._mode == "nearest":
            if self._size:
                return _resize_nearest(x, size=self._size)
            return F.UpSampling(x, scale=self._scale, sample_type="nearest")
        if self._size:
            sides = {"height": self._size[0], "width": self._size[1]}
        else:
            sides = {"scale_height": self._scale, "scale_width": self._scale}
        return F.contrib.BilinearResize2D(x, align_corners=self._align_corners, **sides)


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
