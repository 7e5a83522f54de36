"""What `ImageRecordIter` does to each image: its shape first, then its colours."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from .._core.errors import ArgumentError
from .._core.tensor import from_numpy
from .._mxnet.frontend.checks import one_of
from .._mxnet.operators import OPERATORS
from .._mxnet.operators.image import GREY

Pixels = Any  # (height, width, channels)
_FILTERS = {0: "NEAREST", 2: "BICUBIC", 4: "BICUBIC"}  # for warping; else bilinear


@dataclass
class Augmentation:
    """MXNet's options, under its names and with its defaults."""

    height: int
    width: int
    resize: int = -1
    inter_method: int = 1
    pad: int = 0
    fill_value: int = 255
    rotate: float = -1
    max_rotate_angle: float = 0
    max_shear_ratio: float = 0
    min_random_scale: float = 1
    max_random_scale: float = 1
    min_aspect_ratio: float | None = None
    max_aspect_ratio: float = 0
    min_img_size: float = 0
    max_img_size: float = 1e10
    rand_crop: bool = False
    min_crop_size: int = -1
    max_crop_size: int = -1
    random_resized_crop: bool = False
    min_random_area: float = 1
    max_random_area: float = 1
    mirror: bool = False
    rand_mirror: bool = False
    brightness: float = 0
    contrast: float = 0
    saturation: float = 0
    random_h: float = 0
    random_s: float = 0
    random_l: float = 0
    pca_noise: float = 0

    def __post_init__(self) -> None:
        one_of("inter_method", self.inter_method, 0, 1, 2, 3, 4, 9, 10)
        spread, least = self.max_aspect_ratio, self.min_aspect_ratio
        self._ratios = (1 - spread, 1 + spread) if least is None else (least, spread)
        self._scales = self.min_random_scale, self.max_random_scale
        self._areas = self.min_random_area, self.max_random_area
        self._crops = self.min_crop_size, self.max_crop_size
        ranges = {"aspect_ratio": self._ratios, "random_scale": self._scales}
        ranges |= {"random_area": self._areas, "crop_size": self._crops}
        for name, (low, high) in ranges.items():
            if not 0 < low <= high and (name, low, high) != ("crop_size", -1, -1):
                raise ArgumentError(f"min_{name} and max_{name} give the range {low} to {high}")

    def __call__(self, pixels: Pixels, rng: np.random.Generator) -> Pixels:
        """From bytes of any size, to float32 from 0 to 255 of the size that was asked for."""
        method = int(rng.integers(5)) if self.inter_method == 10 else self.inter_method
        if self.resize > 0:
            sides = pixels.shape[:2]
            height, width = (side * self.resize // min(sides) for side in sides)
            pixels = _resized(pixels, height, width, method)
        pixels = self._warped(pixels, rng, method)
        if self.pad > 0:
            border = (self.pad, self.pad)
            pixels = np.pad(pixels, (border, border, (0, 0)), constant_values=self.fill_value)
        pixels = self._recoloured(self._cropped(pixels, rng, method).astype(np.float32), rng)
        flips = self.mirror or (self.rand_mirror and rng.random() < 0.5)
        return pixels[:, ::-1] if flips else pixels

    def _warped(self, pixels: Pixels, rng: np.random.Generator, method: int) -> Pixels:
        """Shear, turn and stretch it about its middle."""
        most = self.max_rotate_angle
        angle = math.radians(self.rotate if self.rotate > 0 else rng.uniform(-most, most))
        shear = rng.uniform(-self.max_shear_ratio, self.max_shear_ratio)
        scale, ratio = rng.uniform(*self._scales), rng.uniform(*self._ratios)
        scale, ratio = (1, 1) if self.random_resized_crop else (scale, ratio)
        old = np.array(pixels.shape[1::-1])
        new = np.clip(scale * old, max(self.min_img_size, 1), self.max_img_size).astype(int)
        if (angle, shear, scale, ratio) == (0, 0, 1, 1) and (new == old).all():
            return pixels
        cos, sin, tall = math.cos(angle), math.sin(angle), 2 * scale / (1 + ratio)
        forward = np.array([[1, shear], [0, 1]]) @ [[cos, sin], [-sin, cos]] * [ratio * tall, tall]
        back = np.linalg.inv(forward)
        matrix = np.column_stack([back, (old - back @ new) / 2]).ravel().tolist()
        resample = Image.Resampling[_FILTERS.get(method, "BILINEAR")]
        how = tuple(new.tolist()), Image.Transform.AFFINE, matrix, resample
        planes: list[Any] = [Image.fromarray(plane) for plane in pixels.transpose(2, 0, 1)]
        return np.dstack([plane.transform(*how, fillcolor=self.fill_value) for plane in planes])

    def _cropped(self, pixels: Pixels, rng: np.random.Generator, method: int) -> Pixels:
        height, width = pixels.shape[:2]
        if self.random_resized_crop and (self._areas, self._ratios) != ((1, 1), (1, 1)):
            for _ in range(10):
                area, ratio = rng.uniform(*self._areas) * height * width, rng.uniform(*self._ratios)
                rows, columns = rng.permutation(np.sqrt([area / ratio, area * ratio]).round())
                if 0 < rows <= height and 0 < columns <= width:
                    part = _window(pixels, int(rows), int(columns), rng)
                    return _resized(part, self.height, self.width, method)
        anywhere = rng if self.rand_crop else None
        if self.max_crop_size > 0 and not self.random_resized_crop:
            if self.max_crop_size > min(height, width):
                raise ArgumentError(f"an image of {width}x{height} is smaller than max_crop_size")
            side = rng.integers(*self._crops, endpoint=True)
            return _resized(_window(pixels, side, side, anywhere), self.height, self.width, method)
        if height < self.height:
            height, width = self.height, width * self.height // height
        if width < self.width:
            height, width = height * self.width // width, self.width
        return _window(_resized(pixels, height, width, method), self.height, self.width, anywhere)

    def _recoloured(self, x: Pixels, rng: np.random.Generator) -> Pixels:
        is_colour = x.shape[2] == 3
        for kind in rng.permutation(["brightness", "contrast", "saturation"]):
            if amount := getattr(self, kind):
                grey = (x @ GREY.astype(x.dtype))[..., None] if is_colour else x
                base = {"brightness": 0, "contrast": grey.mean(), "saturation": grey}[kind]
                x = (base + (1 + rng.uniform(-amount, amount)) * (x - base)).clip(0, 255)
        limits = np.array(
            [self.random_h / 180, self.random_s * is_colour / 255, self.random_l / 255]
        )
        if limits.any():  # as in MXNet, small changes are the likelier
            draws = (rng.uniform(-1, 1, 3) + 4 * rng.uniform(-1, 1, 3)) / 5
            rgb = np.broadcast_to(x[..., :3] / 255, (*x.shape[:2], 3))
            x[..., :3] = 255 * shifted(rgb, *(limits * draws).tolist())[..., : x.shape[2]]
        if self.pca_noise and is_colour:
            alpha, black = rng.normal(0, self.pca_noise, 3).tolist(), np.zeros((1, 1, 3), "f4")
            light = OPERATORS["_image_adjust_lighting"](from_numpy(black), alpha=tuple(alpha))
            x = (x + light.numpy()).clip(0, 255)
        return x


def shifted(rgb: Pixels, turns: float, more_saturation: float, more_light: float) -> Pixels:
    """Add to the hue, saturation and lightness of colours from 0 to 1."""
    (red, green, blue), high, low = rgb.transpose(2, 0, 1), rgb.max(2), rgb.min(2)
    chroma, light = high - low, (high + low) / 2
    sectors = green - blue, blue - red + 2 * chroma, red - green + 4 * chroma
    sector = np.select([high == red, high == green, high == blue], sectors)
    hue = sector / np.maximum(chroma, 1e-6) / 6 + turns
    saturation = (chroma / np.maximum(1 - abs(2 * light - 1), 1e-6) + more_saturation).clip(0, 1)
    light = (light + more_light).clip(0, 1)
    hour = (12 * hue[..., None] + np.array([0, 8, 4], np.float32)) % 12
    reach = saturation * np.minimum(light, 1 - light)
    return light[..., None] - reach[..., None] * np.minimum(hour - 3, 9 - hour).clip(-1, 1)


def _window(pixels: Pixels, rows: Any, columns: Any, rng: np.random.Generator | None) -> Pixels:
    """At a random place, or without a generator in the middle."""
    spare = np.subtract(pixels.shape[:2], (rows, columns))
    top, left = spare // 2 if rng is None else rng.integers(spare, endpoint=True)
    return pixels[top : top + rows, left : left + columns]


def _resized(pixels: Pixels, height: int, width: int, method: int) -> Pixels:
    if pixels.shape[:2] == (height, width):
        return pixels
    resize = OPERATORS["_image_resize"]
    return resize(from_numpy(pixels), size=(width, height), interp=method).numpy()
