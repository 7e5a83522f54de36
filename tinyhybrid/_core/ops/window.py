"""A window that slides over the spatial axes of (batch, channels, *spatial) arrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..errors import ArgumentError, ShapeError
from ..spec import Shape
from .source import Array


class Window(NamedTuple):
    """Each field has one number per spatial axis."""

    kernel: Shape
    stride: Shape
    before: Shape  # padding in front
    after: Shape  # padding behind
    dilation: Shape

    @property
    def reach(self) -> Shape:
        """How many input positions one window spans."""
        return tuple(d * (k - 1) + 1 for k, d in zip(self.kernel, self.dilation, strict=True))

    def output_size(self, size: Shape) -> Shape:
        """`(size + padding - reach) // stride + 1`, after checking that it makes sense."""
        if any(len(field) != len(size) for field in self):
            raise ShapeError(
                f"a window of {self.kernel} with stride {self.stride} and padding {self.before} "
                f"does not suit {len(size)} spatial axes {size}",
                hint="The input's axes are (batch, channels, then one per axis of the kernel).",
            )
        if min(self.kernel + self.stride + self.dilation) < 1 or min(self.before + self.after) < 0:
            raise ArgumentError(f"sizes must be positive, and padding not negative, in {self}")
        padded = tuple(map(sum, zip(size, self.before, self.after, strict=True)))
        if any(reach > n for reach, n in zip(self.reach, padded, strict=True)):
            raise ShapeError(f"the window {self.reach} is larger than the padded input {padded}")
        return tuple(
            (n - r) // s + 1 for n, r, s in zip(padded, self.reach, self.stride, strict=True)
        )

    def pad(self, x: Array, value: float = 0) -> Array:
        widths = [(0, 0), (0, 0), *zip(self.before, self.after, strict=True)]
        return np.pad(x, widths, constant_values=value)

    def unpad(self, x: Array) -> Array:
        ends = [n - after for n, after in zip(x.shape[2:], self.after, strict=True)]
        inside: tuple[Any, ...] = (..., *map(slice, self.before, ends))
        return x[inside]

    def taps(self, size: Shape) -> Iterator[tuple[tuple[Any, ...], tuple[Any, ...]]]:
        """For each place in the kernel: its index, and the part of the padded input it meets."""
        counts = self.output_size(size)
        for tap in np.ndindex(*self.kernel):
            axes = zip(tap, self.dilation, self.stride, counts, strict=True)
            met = [slice(t * d, t * d + s * (n - 1) + 1, s) for t, d, s, n in axes]
            yield (..., *tap), (..., *met)
