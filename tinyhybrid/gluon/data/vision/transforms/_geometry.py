"""Transforms that move pixels. Sizes are (width, height), or one number for a square."""

from __future__ import annotations

import numbers
import random
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..... import image
from ....._core import ops
from ....._core.device import CPU
from ....._core.errors import ArgumentError
from ....._core.state import using
from ....._mxnet.frontend.checks import probability
from .....image._functions import as_size, like, scale_down, size_of
from ...._block import Block
from ...._hybrid import HybridBlock
from ..._stacking import values_of
from ._basic import AFTER, BEFORE, OperatorTransform, is_as_shipped


class _OfImage(Block):
    """Changes the image, and passes on whatever comes with it."""

    _place = BEFORE

    def forward(self, x: Any, *args: Any) -> Any:
        return (self._change(x), *args) if args else self._change(x)

    def _change(self, x: Any) -> Any:
        raise NotImplementedError


class CenterCrop(_OfImage):
    """Cut out the middle. An image that is too small is enlarged."""

    def __init__(self, size: Any, interpolation: int = 1) -> None:
        super().__init__()
        self._size, self._interpolation = as_size(size), interpolation

    def _change(self, x: Any) -> Any:
        return image.center_crop(x, self._size, self._interpolation)[0]

    def _takes_batches(self) -> bool:
        return is_as_shipped(self) and self._interpolation != 10  # 10 picks one at random


class RandomCrop(_OfImage):
    """Cut out a random part, after adding `pad` pixels on each side, or as for `numpy.pad`."""

    _draws_from = ("Python",)

    def __init__(
        self, size: Any, pad: Any = None, pad_value: float = 0, interpolation: int = 1
    ) -> None:
        super().__init__()
        self._size, self._interpolation, self._pad_value = as_size(size), interpolation, pad_value
        self._pad: Any = ((pad, pad), (pad, pad)) if isinstance(pad, numbers.Integral) else pad

    def _padded(self, x: Any) -> Any:
        size_of(x)  # padding would hide a wrong layout
        if self._pad is not None:
            widths = np.reshape(self._pad, (-1, 2)).tolist()
            if len(widths) == 2:  # for the height and the width only
                widths.append([0, 0])
            if len(widths) == 3:  # for one image, where `x` may be a batch
                widths = [[0, 0]] * (x.ndim - 3) + widths
            x = like(x, np.pad(x.asnumpy(), widths, constant_values=self._pad_value))
        return x

    def _change(self, x: Any) -> Any:
        return image.random_crop(self._padded(x), self._size, self._interpolation)[0]

    def _takes_batches(self) -> bool:
        pads_images = self._pad is None or np.size(self._pad) in (4, 6)  # and not the batch axis
        return is_as_shipped(self) and self._interpolation != 10 and pads_images

    def _on_each(self, images: Any) -> Any:
        images = self._padded(images)
        width, height = scale_down(size_of(images), self._size)
        windows = sliding_window_view(values_of(images), (height, width), axis=(1, 2))
        count, rows, columns = windows.shape[:3]
        places = [random.randint(0, n - 1) for _ in range(count) for n in (columns, rows)]
        parts = windows[range(count), places[1::2], places[::2]].transpose(0, 2, 3, 1)
        return image.imresize(like(images, parts.copy()), *self._size, self._interpolation)


class RandomResizedCrop(_OfImage):
    """Cut out a random part and resize it to `size`.

    `scale` is the range of its share of the area, and `ratio` that of its width over its height.
    """

    _draws_from = ("Python",)

    def __init__(
        self,
        size: Any,
        scale: Any = (0.08, 1.0),
        ratio: Any = (3 / 4, 4 / 3),
        interpolation: int = 1,
    ) -> None:
        super().__init__()
        self._settings = as_size(size), scale, ratio, interpolation

    def _change(self, x: Any) -> Any:
        return image.random_size_crop(x, *self._settings)[0]

    def _takes_batches(self) -> bool:
        return is_as_shipped(self)

    def _on_each(self, images: Any) -> Any:
        parts = [self._change(like(images, each)) for each in values_of(images)]
        return like(images, np.stack(list(map(values_of, parts))))


class CropResize(HybridBlock):
    """Cut out the rectangle whose top left corner is (x, y), and resize it to `size` if given."""

    _place = BEFORE

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: Any = None,
        interpolation: int | None = None,
    ) -> None:
        super().__init__()
        self._settings = x, y, width, height, size, 1 if interpolation is None else interpolation

    def hybrid_forward(self, F: Any, x: Any, *args: Any) -> Any:
        y = image.fixed_crop(x, *self._settings)
        return (y, *args) if args else y


class _RandomFlip(OperatorTransform):
    _draws_from = ("tinyhybrid",)
    _axis: int

    def _takes_batches(self) -> bool:
        return is_as_shipped(self)

    def _on_each(self, images: Any) -> Any:
        size_of(images)  # refuses a wrong layout
        pixels = images.asnumpy()
        with using(device=CPU):
            chances = np.array([ops.random.uniform(()).numpy() for _ in range(len(pixels))])
        chosen = chances < np.float32(self._settings["p"])
        pixels[chosen] = np.flip(pixels[chosen], self._axis)
        return like(images, pixels)


class RandomFlipLeftRight(_RandomFlip):
    """Mirror the image with probability `p`."""

    _axis = -2

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("_image_random_flip_left_right", p=probability("p", p))


class RandomFlipTopBottom(_RandomFlip):
    """Turn the image upside down with probability `p`."""

    _axis = -3

    def __init__(self, p: float = 0.5) -> None:
        super().__init__("_image_random_flip_top_bottom", p=probability("p", p))


class Rotate(_OfImage):
    """Rotate anticlockwise. It goes after `ToTensor`; see `mx.image.imrotate`."""

    _place = AFTER

    def __init__(
        self, rotation_degrees: Any, zoom_in: bool = False, zoom_out: bool = False
    ) -> None:
        super().__init__()
        self._settings = rotation_degrees, zoom_in, zoom_out

    def _change(self, x: Any) -> Any:
        return image.imrotate(x, *self._settings)


class RandomRotation(_OfImage):
    """With probability `rotate_with_proba`, `Rotate` by an angle between two limits."""

    _place = AFTER

    def __init__(
        self,
        angle_limits: Any,
        zoom_in: bool = False,
        zoom_out: bool = False,
        rotate_with_proba: float = 1.0,
    ) -> None:
        super().__init__()
        if np.shape(angle_limits) != (2,) or not angle_limits[0] < angle_limits[1]:
            raise ArgumentError(f"angle_limits must be (lowest, highest), not {angle_limits}")
        self._settings = angle_limits, zoom_in, zoom_out
        self._p = probability("rotate_with_proba", rotate_with_proba)

    def _change(self, x: Any) -> Any:
        return image.random_rotate(x, *self._settings) if random.random() < self._p else x
