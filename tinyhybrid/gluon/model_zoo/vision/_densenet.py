"""DenseNet (Huang et al., 2016): each layer sees the outputs of all before it in its stage."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ... import nn
from ...block import HybridBlock
from ._parts import Classifier, branches, chain, finish, listed, relu


def _norm_relu_conv(channels: int, kernel: int) -> list[HybridBlock]:
    conv = partial(nn.Conv2D, padding=kernel // 2, use_bias=False)
    return [nn.BatchNorm(), relu(), conv(channels, kernel)]


class DenseNet(Classifier):
    """A DenseNet for 224 by 224 images.

    Parameters
    ----------
    num_init_features : int
        The channels of the first convolution.
    growth_rate : int
        The channels that each layer adds, from a bottleneck of `bn_size` times as many.
    block_config : list of int
        How many layers each stage has. Between stages, the sides and the channels are halved.
    """

    def __init__(
        self,
        num_init_features: int,
        growth_rate: int,
        block_config: Sequence[int],
        bn_size: int = 4,
        dropout: float = 0,
        classes: int = 1000,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        channels = num_init_features
        with self.name_scope():
            self.features = chain(nn.Conv2D(channels, 7, 2, 3, use_bias=False), nn.BatchNorm())
            self.features.add(relu(), nn.MaxPool2D(3, 2, 1))
            for number, layers in enumerate(block_config, start=1):
                stage = chain(prefix=f"stage{number}_")
                with stage.name_scope():
                    for _ in range(layers):
                        new = chain(*_norm_relu_conv(bn_size * growth_rate, 1))
                        new.add(*_norm_relu_conv(growth_rate, 3))
                        if dropout:
                            new.add(nn.Dropout(dropout))
                        stage.add(branches(nn.Identity(), new))
                self.features.add(stage)
                channels = (channels + layers * growth_rate) // 2
                if number < len(block_config):
                    self.features.add(chain(*_norm_relu_conv(channels, 1), nn.AvgPool2D()))
            self.features.add(nn.BatchNorm(), relu(), nn.AvgPool2D(7), nn.Flatten())
            self.output = nn.Dense(classes)


def _listed(name: str, *settings: Any) -> Any:
    return listed(name, finish, partial(DenseNet, *settings), name)


densenet121 = _listed("densenet121", 64, 32, (6, 12, 24, 16))
densenet161 = _listed("densenet161", 96, 48, (6, 12, 36, 24))
densenet169 = _listed("densenet169", 64, 32, (6, 12, 32, 32))
densenet201 = _listed("densenet201", 64, 32, (6, 12, 48, 32))
