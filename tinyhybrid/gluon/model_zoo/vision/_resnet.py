"""Residual networks (He et al., 2015 and 2016): each unit learns what to add to its input."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...._core.errors import ArgumentError
from ... import nn
from ...block import HybridBlock
from ._parts import Classifier, chain, choose, finish, listed, norm_maker, relu


def _conv(channels: int, kernel: int, stride: int = 1, in_channels: int = 0) -> nn.Conv2D:
    return nn.Conv2D(channels, kernel, stride, kernel // 2, use_bias=False, in_channels=in_channels)


class _Unit(HybridBlock):
    downsample: Any

    def __init__(
        self,
        channels: int,
        stride: int,
        downsample: bool = False,
        in_channels: int = 0,
        norm_layer: Any = None,
        norm_kwargs: Any = None,
        **kwargs: Any,
    ) -> None:
        """With `downsample`, a 1 by 1 convolution brings the shortcut to the output's shape."""
        super().__init__(**kwargs)
        norm = norm_maker(norm_layer, norm_kwargs)
        self._build(channels, stride, in_channels, norm)
        self.downsample = (
            self._shortcut(_conv(channels, 1, stride, in_channels), norm) if downsample else None
        )

    def _build(self, channels: int, stride: int, in_channels: int, norm: Any) -> None:
        raise NotImplementedError

    def _shortcut(self, projection: nn.Conv2D, norm: Any) -> HybridBlock:
        return projection


class _UnitV1(_Unit):
    body: nn.HybridSequential

    def _shortcut(self, projection: nn.Conv2D, norm: Any) -> HybridBlock:
        return chain(projection, norm())

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        y = self.body(x)
        return F.Activation(y + (self.downsample(x) if self.downsample else x), act_type="relu")


class BasicBlockV1(_UnitV1):
    """`relu(x + body(x))`, where the body is two 3 by 3 convolutions."""

    def _build(self, channels: int, stride: int, in_channels: int, norm: Any) -> None:
        self.body = chain(_conv(channels, 3, stride, in_channels), norm(), relu())
        self.body.add(_conv(channels, 3, 1, channels), norm())


class BottleneckV1(_UnitV1):
    """`relu(x + body(x))`, where the body narrows to a quarter for its 3 by 3 convolution."""

    def _build(self, channels: int, stride: int, in_channels: int, norm: Any) -> None:
        narrow = channels // 4
        self.body = chain(nn.Conv2D(narrow, 1, stride), norm(), relu())
        self.body.add(_conv(narrow, 3, 1, narrow), norm(), relu(), nn.Conv2D(channels, 1), norm())


class BasicBlockV2(_Unit):
    """`x + body(x)`: normalisation and ReLU come before each of two 3 by 3 convolutions."""

    def _build(self, channels: int, stride: int, in_channels: int, norm: Any) -> None:
        self.bn1, self.conv1 = norm(), _conv(channels, 3, stride, in_channels)
        self.bn2, self.conv2 = norm(), _conv(channels, 3, 1, channels)

    def _rest(self, F: Any, y: Any) -> Any:
        return self.conv2(F.Activation(self.bn2(y), act_type="relu"))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        active = F.Activation(self.bn1(x), act_type="relu")
        y = self._rest(F, self.conv1(active))
        return y + (self.downsample(active) if self.downsample else x)


class BottleneckV2(BasicBlockV2):
    """As `BasicBlockV2`, with the three convolutions of a bottleneck."""

    def _build(self, channels: int, stride: int, in_channels: int, norm: Any) -> None:
        narrow = channels // 4
        self.bn1, self.conv1 = norm(), _conv(narrow, 1)
        self.bn2, self.conv2 = norm(), _conv(narrow, 3, stride, narrow)
        self.bn3, self.conv3 = norm(), _conv(channels, 1)

    def _rest(self, F: Any, y: Any) -> Any:
        return self.conv3(F.Activation(self.bn3(super()._rest(F, y)), act_type="relu"))


class _ResNet(Classifier):
    _activates_first: bool

    def __init__(
        self,
        block: Any,
        layers: Sequence[int],
        channels: Sequence[int],
        classes: int = 1000,
        thumbnail: bool = False,
        norm_layer: Any = None,
        norm_kwargs: Any = None,
        **kwargs: Any,
    ) -> None:
        """
        Parameters
        ----------
        block : type
            The class of the units.
        layers : list of int
            How many units each stage has. Every stage but the first halves the image.
        channels : list of int
            The channels of the first convolution, and then those of each stage.
        thumbnail : bool
            For small images: do not begin by shrinking them to a quarter.
        """
        super().__init__(**kwargs)
        if len(channels) != len(layers) + 1:
            raise ArgumentError(f"{len(layers)} stages need {len(layers) + 1} numbers of channels")
        norm = norm_maker(norm_layer, norm_kwargs)
        if norm_layer or norm_kwargs:
            block = partial(block, norm_layer=norm_layer, norm_kwargs=norm_kwargs)
        with self.name_scope():
            self.features = chain()
            if self._activates_first:
                self.features.add(norm(scale=False, center=False))
            if thumbnail:
                self.features.add(_conv(channels[0], 3))
            else:
                self.features.add(_conv(channels[0], 7, 2), norm(), relu(), nn.MaxPool2D(3, 2, 1))
            for i, units in enumerate(layers):
                self.features.add(_stage(block, i + 1, units, channels[i], channels[i + 1]))
            if self._activates_first:
                self.features.add(norm(), relu(), nn.GlobalAvgPool2D(), nn.Flatten())
            else:
                self.features.add(nn.GlobalAvgPool2D())
            self.output = nn.Dense(classes, in_units=channels[-1])


def _stage(block: Any, number: int, units: int, inputs: int, outputs: int) -> HybridBlock:
    stage, stride = chain(prefix=f"stage{number}_"), 1 if number == 1 else 2
    with stage.name_scope():
        reshapes = inputs != outputs or stride > 1
        stage.add(block(outputs, stride, reshapes, in_channels=inputs, prefix=""))
        for _ in range(units - 1):
            stage.add(block(outputs, 1, False, in_channels=outputs, prefix=""))
    return stage


class ResNetV1(_ResNet):
    """The first ResNet, with a ReLU after each addition."""

    _activates_first = False


class ResNetV2(_ResNet):
    """The pre-activation ResNet, in which nothing interrupts the shortcuts."""

    _activates_first = True


_VERSIONS = {1: (ResNetV1, BasicBlockV1, BottleneckV1), 2: (ResNetV2, BasicBlockV2, BottleneckV2)}
_UNITS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


def get_resnet(
    version: int,
    num_layers: int,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    device: Any = None,
    **kwargs: Any,
) -> Any:
    """ResNet version 1 or 2, with 18, 34, 50, 101 or 152 layers.

    The other arguments are as for `resnet18_v1`.
    """
    network, basic, bottleneck = choose(_VERSIONS, version, "the version")
    units = choose(_UNITS, num_layers, "the number of layers")
    block, width = (basic, 64) if num_layers < 50 else (bottleneck, 256)
    build = partial(network, block, units, (64, width, 2 * width, 4 * width, 8 * width))
    return finish(build, f"resnet{num_layers}_v{version}", pretrained, ctx, root, device, **kwargs)


resnet18_v1 = listed("resnet18_v1", get_resnet, 1, 18)
resnet34_v1 = listed("resnet34_v1", get_resnet, 1, 34)
resnet50_v1 = listed("resnet50_v1", get_resnet, 1, 50)
resnet101_v1 = listed("resnet101_v1", get_resnet, 1, 101)
resnet152_v1 = listed("resnet152_v1", get_resnet, 1, 152)
resnet18_v2 = listed("resnet18_v2", get_resnet, 2, 18)
resnet34_v2 = listed("resnet34_v2", get_resnet, 2, 34)
resnet50_v2 = listed("resnet50_v2", get_resnet, 2, 50)
resnet101_v2 = listed("resnet101_v2", get_resnet, 2, 101)
resnet152_v2 = listed("resnet152_v2", get_resnet, 2, 152)
