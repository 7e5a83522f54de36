"""SqueezeNet (Iandola et al., 2016): AlexNet's accuracy with a fiftieth of its parameters."""

from __future__ import annotations

from functools import partial
from typing import Any

from ... import nn
from ...block import HybridBlock
from ._parts import Classifier, branches, chain, choose, finish, listed, relu

#: The first convolution's channels and kernel; then, after each pooling, what each fire keeps.
_VERSIONS = {
    "1.0": (96, 7, [(16, 16, 32), (32, 48, 48, 64), (64,)]),
    "1.1": (64, 3, [(16, 16), (32, 32), (48, 48, 64, 64)]),
}


def _fire(narrow: int) -> HybridBlock:
    """Squeeze to a few channels, then expand with 1 by 1 and 3 by 3 filters side by side."""

    def conv(channels: int, kernel: int) -> HybridBlock:
        return chain(nn.Conv2D(channels, kernel, padding=kernel // 2), relu())

    return chain(conv(narrow, 1), branches(conv(4 * narrow, 1), conv(4 * narrow, 3)))


class SqueezeNet(Classifier):
    """SqueezeNet "1.0", or "1.1", which pools earlier. For 224 by 224 images."""

    def __init__(self, version: str, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        channels, kernel, stages = choose(_VERSIONS, version, "the version")
        with self.name_scope():
            self.features = chain(nn.Conv2D(channels, kernel, strides=2), relu())
            for stage in stages:
                self.features.add(nn.MaxPool2D(3, 2, ceil_mode=True), *map(_fire, stage))
            self.features.add(nn.Dropout(0.5))
            self.output = chain(nn.Conv2D(classes, 1), relu(), nn.AvgPool2D(13), nn.Flatten())


squeezenet1_0 = listed("squeezenet1.0", finish, partial(SqueezeNet, "1.0"), "squeezenet1.0")
squeezenet1_1 = listed("squeezenet1.1", finish, partial(SqueezeNet, "1.1"), "squeezenet1.1")
