"""The augmenters that came before Gluon's transforms. Each is called with one image."""

from __future__ import annotations

import json
import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core.errors import ArgumentError
from .._mxnet.operators.image import EIGENVALUES, EIGENVECTORS
from . import _functions as functions
from ._functions import operators


class Augmenter:
    """The base class of augmenters. Define `__call__`. The settings become attributes."""

    def __init__(self, **kwargs: Any) -> None:
        vars(self).update(kwargs)
        self._kwargs = kwargs

    def dumps(self) -> Any:
        """The class's name and its settings, as JSON."""
        described = [type(self).__name__.lower(), self._kwargs]
        return json.dumps(described, default=lambda array: array.tolist())

    def __call__(self, src: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")


class SequentialAug(Augmenter):
    """Apply a list of augmenters in order."""

    def __init__(self, ts: Sequence[Augmenter]) -> None:
        super().__init__()
        self.ts = list(ts)

    def dumps(self) -> Any:
        return [type(self).__name__.lower(), [each.dumps() for each in self.ts]]

    def __call__(self, src: Any) -> Any:
        for augmenter in self.ts:
            src = augmenter(src)
        return src


class RandomOrderAug(SequentialAug):
    """Apply a list of augmenters in a random order."""

    def __call__(self, src: Any) -> Any:
        return SequentialAug(random.sample(self.ts, len(self.ts)))(src)


class _Sized(Augmenter):
    size: Any
    interp: int

    def __init__(self, size: Any, interp: int = 2) -> None:
        super().__init__(size=size, interp=interp)


class ResizeAug(_Sized):
    """Resize so that the shorter side is `size`."""

    def __call__(self, src: Any) -> Any:
        return functions.resize_short(src, self.size, self.interp)


class ForceResizeAug(_Sized):
    """Resize to (width, height)."""

    def __call__(self, src: Any) -> Any:
        return functions.imresize(src, *functions.as_size(self.size), self.interp)


class RandomCropAug(_Sized):
    """Cut out (width, height) at a random place."""

    def __call__(self, src: Any) -> Any:
        return functions.random_crop(src, self.size, self.interp)[0]


class CenterCropAug(_Sized):
    """Cut out (width, height) in the middle."""

    def __call__(self, src: Any) -> Any:
        return functions.center_crop(src, self.size, self.interp)[0]


class RandomSizedCropAug(Augmenter):
    """Cut out a random part and resize it to `size`. See `random_size_crop` for the rest."""

    size: Any
    area: Any
    ratio: Any
    interp: int

    def __init__(self, size: Any, area: Any, ratio: Any, interp: int = 2) -> None:
        super().__init__(size=size, area=area, ratio=ratio, interp=interp)

    def __call__(self, src: Any) -> Any:
        return functions.random_size_crop(src, self.size, self.area, self.ratio, self.interp)[0]


class _Jitter(Augmenter):
    def __call__(self, src: Any) -> Any:
        amounts = {
            name: getattr(self, name, 0) for name in ("brightness", "contrast", "saturation")
        }
        return operators.random_color_jitter(src, **amounts, hue=0)


class BrightnessJitterAug(_Jitter):
    """Multiply the brightness by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)


class ContrastJitterAug(_Jitter):
    """Multiply the contrast by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)


class SaturationJitterAug(_Jitter):
    """Multiply the saturation by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)


class HueJitterAug(Augmenter):
    """Rotate the colours by up to `hue` half turns of the colour wheel."""

    hue: float

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)

    def __call__(self, src: Any) -> Any:
        return operators.random_hue(src, -self.hue / 2, self.hue / 2)


class ColorJitterAug(RandomOrderAug):
    """Jitter the brightness, the contrast and the saturation, in a random order."""

    def __init__(self, brightness: float, contrast: float, saturation: float) -> None:
        kinds = BrightnessJitterAug, ContrastJitterAug, SaturationJitterAug
        pairs = zip(kinds, (brightness, contrast, saturation), strict=True)
        super().__init__([kind(amount) for kind, amount in pairs if amount > 0])


class LightingAug(Augmenter):
    """Add normally distributed multiples of the colours' principal components."""

    alphastd: float
    eigval: Any
    eigvec: Any

    def __init__(self, alphastd: float, eigval: Any, eigvec: Any) -> None:
        super().__init__(alphastd=alphastd, eigval=np.asarray(eigval), eigvec=np.asarray(eigvec))

    def __call__(self, src: Any) -> Any:
        shift = self.eigvec @ (self.eigval * np.random.normal(0, self.alphastd, 3))
        return functions.color_normalize(src, -shift)


class ColorNormalizeAug(Augmenter):
    """`(src - mean) / std`. Either may be None."""

    mean: Any
    std: Any

    def __init__(self, mean: Any, std: Any) -> None:
        super().__init__(mean=mean, std=std)

    def __call__(self, src: Any) -> Any:
        return functions.color_normalize(src, self.mean, self.std)


class _Chance(Augmenter):
    p: float

    def __init__(self, p: float) -> None:
        super().__init__(p=p)


class RandomGrayAug(_Chance):
    """With probability `p`, make all three channels the grey of the pixel."""

    def __call__(self, src: Any) -> Any:
        return operators.random_saturation(src, 0, 0) if random.random() < self.p else src


class HorizontalFlipAug(_Chance):
    """With probability `p`, mirror the image."""

    def __call__(self, src: Any) -> Any:
        return operators.flip_left_right(src) if random.random() < self.p else src


class CastAug(Augmenter):
    """Convert to another dtype."""

    def __init__(self, typ: Any = "float32") -> None:
        super().__init__()
        self.typ = np.dtype(typ).name
        self._kwargs = {"type": self.typ}  # its name in `dumps`

    def __call__(self, src: Any) -> Any:
        return src.astype(self.typ)


def CreateAugmenter(
    data_shape: Sequence[int],
    resize: int = 0,
    rand_crop: bool = False,
    rand_resize: bool = False,
    rand_mirror: bool = False,
    mean: Any = None,
    std: Any = None,
    brightness: float = 0,
    contrast: float = 0,
    saturation: float = 0,
    hue: float = 0,
    pca_noise: float = 0,
    rand_gray: float = 0,
    inter_method: int = 2,
) -> list[Augmenter]:
    """The usual list of augmenters, ending in images that fit (channels, height, width).

    `mean=True` and `std=True` stand for ImageNet's.
    """
    if rand_resize and not rand_crop:
        raise ArgumentError("rand_resize needs rand_crop=True")
    size = data_shape[2], data_shape[1]
    steps: list[Augmenter] = [ResizeAug(resize, inter_method)] if resize > 0 else []
    if rand_resize:
        steps.append(RandomSizedCropAug(size, 0.08, (3 / 4, 4 / 3), inter_method))
    else:
        steps.append((RandomCropAug if rand_crop else CenterCropAug)(size, inter_method))
    if rand_mirror:
        steps.append(HorizontalFlipAug(0.5))
    steps.append(CastAug())
    if brightness or contrast or saturation:
        steps.append(ColorJitterAug(brightness, contrast, saturation))
    if hue:
        steps.append(HueJitterAug(hue))
    if pca_noise > 0:
        steps.append(LightingAug(pca_noise, EIGENVALUES, EIGENVECTORS))
    if rand_gray > 0:
        steps.append(RandomGrayAug(rand_gray))
    mean = np.array([123.68, 116.28, 103.53]) if mean is True else mean
    std = np.array([58.395, 57.12, 57.375]) if std is True else std
    if mean is not None or std is not None:
        steps.append(ColorNormalizeAug(mean, std))
    return steps
