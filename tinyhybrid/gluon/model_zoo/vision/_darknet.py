"""Darknet-53 (Redmon and Farhadi, 2018), the residual network under YOLOv3."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...._core.errors import ArgumentError
from ... import nn
from ...block import HybridBlock
from ._parts import Classifier, chain, finish, listed, norm_maker


def conv_unit(norm: Any, channels: int, kernel: int, stride: int = 1) -> HybridBlock:
    """A convolution, normalisation and a leaky ReLU."""
    conv = nn.Conv2D(channels, kernel, stride, kernel // 2, use_bias=False)
    return chain(conv, norm(), nn.LeakyReLU(0.1))


class DarknetBasicBlockV3(HybridBlock):
    """`x + body(x)`, where the body narrows to `channel` channels and widens to twice that."""

    def __init__(
        self, channel: int, norm_layer: Any = None, norm_kwargs: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        norm = norm_maker(norm_layer, norm_kwargs)
        self.body = chain(conv_unit(norm, channel, 1), conv_unit(norm, 2 * channel, 3))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return x + self.body(x)


class DarknetV3(Classifier):
    """Stages that each halve the image, and then have `layers[i]` residual units.

    `channels` has those of the first convolution, and then those of each stage. Normalisation
    layers are made by `norm_layer(**norm_kwargs)`; by default they are `BatchNorm`.
    """

    def __init__(
        self,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        norm_layer: Any = None,
        norm_kwargs: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if len(channels) != len(layers) + 1 or any(count % 2 for count in channels[1:]):
            raise ArgumentError(f"{len(layers)} stages need {len(layers) + 1} even channel counts")
        norm = norm_maker(norm_layer, norm_kwargs)
        with self.name_scope():
            self.features = chain(conv_unit(norm, channels[0], 3))
            for units, count in zip(layers, channels[1:], strict=True):
                self.features.add(conv_unit(norm, count, 3, stride=2))
                for _ in range(units):
                    self.features.add(DarknetBasicBlockV3(count // 2, norm_layer, norm_kwargs))
            self.output = nn.Dense(classes)

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.output(F.Pooling(self.features(x), global_pool=True, pool_type="avg"))


_build = partial(DarknetV3, (1, 2, 8, 8, 4), (32, 64, 128, 256, 512, 1024))
darknet53 = listed("darknet53", finish, _build, "darknet53")
