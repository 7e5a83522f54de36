"""Transforms that change colours at random. They go before `ToTensor`."""

from __future__ import annotations

from ....._core.errors import ArgumentError
from ._basic import ANYWHERE, HybridRandomApply, OperatorTransform


class RandomColorJitter(OperatorTransform):
    """`RandomBrightness`, `RandomContrast`, `RandomSaturation` and `RandomHue` in one."""

    def __init__(
        self, brightness: float = 0, contrast: float = 0, saturation: float = 0, hue: float = 0
    ) -> None:
        amounts = {"brightness": brightness, "contrast": contrast, "saturation": saturation}
        super().__init__("_image_random_color_jitter", **amounts, hue=hue)
        for name, amount in self._settings.items():
            if not amount >= 0:
                raise ArgumentError(f"{name} must be 0 or more, not {amount}")
        if not (contrast or saturation or hue):
            self._place = ANYWHERE


class RandomBrightness(RandomColorJitter):
    """Multiply by a factor within `brightness` of 1."""

    def __init__(self, brightness: float) -> None:
        super().__init__(brightness=brightness)


class RandomContrast(RandomColorJitter):
    """Multiply the distance from the average grey by a factor within `contrast` of 1."""

    def __init__(self, contrast: float) -> None:
        super().__init__(contrast=contrast)


class RandomSaturation(RandomColorJitter):
    """Multiply each pixel's distance from its own grey by a factor within `saturation` of 1."""

    def __init__(self, saturation: float) -> None:
        super().__init__(saturation=saturation)


class RandomHue(RandomColorJitter):
    """Rotate the colours by up to `hue` turns of the colour wheel, either way."""

    def __init__(self, hue: float) -> None:
        super().__init__(hue=hue)


class RandomLighting(OperatorTransform):
    """Add AlexNet's noise along the principal components of colour, with the deviation `alpha`."""

    def __init__(self, alpha: float) -> None:
        super().__init__("_image_random_lighting", alpha_std=alpha)


class RandomGray(HybridRandomApply):
    """With probability `p`, make all three channels the grey of the pixel."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__(
            OperatorTransform("_image_random_saturation", min_factor=0, max_factor=0), p
        )
