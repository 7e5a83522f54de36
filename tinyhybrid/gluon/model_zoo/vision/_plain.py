"""Networks that are one line of layers: AlexNet (2012) and VGG (2014)."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from .... import initializer
from ... import nn
from ._parts import Classifier, chain, choose, finish, listed, relu


class AlexNet(Classifier):
    """Five convolutions and three dense layers (Krizhevsky et al.), for 224 by 224 images."""

    def __init__(self, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(
                nn.Conv2D(64, 11, strides=4, padding=2, activation="relu"),
                nn.MaxPool2D(3, 2),
                nn.Conv2D(192, 5, padding=2, activation="relu"),
                nn.MaxPool2D(3, 2),
                *[nn.Conv2D(n, 3, padding=1, activation="relu") for n in (384, 256, 256)],
                nn.MaxPool2D(3, 2),
                nn.Flatten(),
            )
            for _ in range(2):
                self.features.add(nn.Dense(4096, activation="relu"), nn.Dropout(0.5))
            self.output = nn.Dense(classes)


class VGG(Classifier):
    """Stages of 3 by 3 convolutions (Simonyan and Zisserman), for 224 by 224 images.

    Stage `i` has `layers[i]` convolutions of `filters[i]` channels, and then halves the image.
    """

    def __init__(
        self,
        layers: Sequence[int],
        filters: Sequence[int],
        classes: int = 1000,
        batch_norm: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        init = initializer.Xavier("gaussian", "out", magnitude=2)
        with self.name_scope():
            self.features = features = chain()
            for count, channels in zip(layers, filters, strict=True):
                for _ in range(count):
                    features.add(nn.Conv2D(channels, 3, padding=1, weight_initializer=init))
                    if batch_norm:
                        features.add(nn.BatchNorm())
                    features.add(relu())
                features.add(nn.MaxPool2D())
            for _ in range(2):
                features.add(nn.Dense(4096, "relu", weight_initializer="normal"), nn.Dropout(0.5))
            self.output = nn.Dense(classes, weight_initializer="normal")


_STAGES = {11: (1, 1, 2, 2, 2), 13: (2, 2, 2, 2, 2), 16: (2, 2, 3, 3, 3), 19: (2, 2, 4, 4, 4)}


def get_vgg(
    num_layers: int,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    device: Any = None,
    **kwargs: Any,
) -> Any:
    """VGG with 11, 13, 16 or 19 layers. The other arguments are as for `vgg11`."""
    build = partial(VGG, choose(_STAGES, num_layers, "the depth"), (64, 128, 256, 512, 512))
    name = f"vgg{num_layers}_bn" if kwargs.get("batch_norm") else f"vgg{num_layers}"
    return finish(build, name, pretrained, ctx, root, device, **kwargs)


alexnet = listed("alexnet", finish, AlexNet, "alexnet")
vgg11 = listed("vgg11", get_vgg, 11)
vgg11_bn = listed("vgg11_bn", get_vgg, 11, batch_norm=True)
vgg13 = listed("vgg13", get_vgg, 13)
vgg13_bn = listed("vgg13_bn", get_vgg, 13, batch_norm=True)
vgg16 = listed("vgg16", get_vgg, 16)
vgg16_bn = listed("vgg16_bn", get_vgg, 16, batch_norm=True)
vgg19 = listed("vgg19", get_vgg, 19)
vgg19_bn = listed("vgg19_bn", get_vgg, 19, batch_norm=True)
