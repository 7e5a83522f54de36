"""MobileNets (Howard et al., 2017; Sandler et al., 2018).

They filter each channel on its own and then mix the channels with a 1 by 1 convolution, which
costs about a ninth of doing both at once.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ... import nn
from ...block import HybridBlock
from ._parts import Classifier, chain, finish, listed, relu

#: Each stage's channels, number of units, and first stride.
_STAGES_V1 = [(64, 1, 1), (128, 2, 2), (256, 2, 2), (512, 6, 2), (1024, 2, 2)]
_STAGES_V2 = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]


def _units(stages: list[tuple[int, int, int]], multiplier: float) -> list[tuple[int, int, int]]:
    """The input channels, output channels and stride of each unit."""
    outputs = [int(channels * multiplier) for channels, count, _ in stages for _ in range(count)]
    strides = [1 if i else stride for _, count, stride in stages for i in range(count)]
    return list(zip([int(32 * multiplier), *outputs[:-1]], outputs, strides, strict=True))


def _conv(
    activation: Callable[[], HybridBlock] | None,
    channels: int,
    kernel: int = 1,
    stride: int = 1,
    groups: int = 1,
) -> list[HybridBlock]:
    conv = nn.Conv2D(channels, kernel, stride, kernel // 2, groups=groups, use_bias=False)
    return [conv, nn.BatchNorm(), *([activation()] if activation else [])]


class RELU6(HybridBlock):
    """ReLU that stops at 6."""

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return F.clip(x, 0, 6, name="relu6")


class MobileNet(Classifier):
    """The first MobileNet. `multiplier` scales every number of channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features = chain(*_conv(relu, int(32 * multiplier), 3, 2))
            for inputs, outputs, stride in _units(_STAGES_V1, multiplier):
                self.features.add(*_conv(relu, inputs, 3, stride, inputs), *_conv(relu, outputs))
            self.features.add(nn.GlobalAvgPool2D(), nn.Flatten())
            self.output = nn.Dense(classes)


class LinearBottleneck(HybridBlock):
    """Widen `t` times, filter each channel, and narrow again with no activation."""

    def __init__(self, in_channels: int, channels: int, t: int, stride: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.use_shortcut = stride == 1 and in_channels == channels
        wide = in_channels * t
        with self.name_scope():
            self.out = chain(*_conv(RELU6, wide), *_conv(RELU6, wide, 3, stride, wide))
            self.out.add(*_conv(None, channels))

    def hybrid_forward(self, F: Any, x: Any) -> Any:
        return self.out(x) + x if self.use_shortcut else self.out(x)


class MobileNetV2(Classifier):
    """MobileNet with shortcuts between narrow layers. `multiplier` scales the channels."""

    def __init__(self, multiplier: float = 1.0, classes: int = 1000, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        with self.name_scope():
            self.features, self.output = chain(prefix="features_"), chain(prefix="output_")
        with self.features.name_scope():
            self.features.add(*_conv(RELU6, int(32 * multiplier), 3, 2))
            for i, (inputs, outputs, stride) in enumerate(_units(_STAGES_V2, multiplier)):
                self.features.add(LinearBottleneck(inputs, outputs, 6 if i else 1, stride))
            self.features.add(*_conv(RELU6, int(1280 * max(multiplier, 1))), nn.GlobalAvgPool2D())
        with self.output.name_scope():
            self.output.add(nn.Conv2D(classes, 1, use_bias=False, prefix="pred_"), nn.Flatten())


def get_mobilenet(
    multiplier: float,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    device: Any = None,
    **kwargs: Any,
) -> Any:
    """`MobileNet`, whose channels `multiplier` scales. The rest is as for `mobilenet1_0`."""
    name = f"mobilenet{float(multiplier)}"
    return finish(partial(MobileNet, multiplier), name, pretrained, ctx, root, device, **kwargs)


def get_mobilenet_v2(
    multiplier: float,
    pretrained: bool = False,
    ctx: Any = None,
    root: Any = None,
    device: Any = None,
    **kwargs: Any,
) -> Any:
    """`MobileNetV2`, whose channels `multiplier` scales. The rest is as for `mobilenet1_0`."""
    name = f"mobilenetv2_{float(multiplier)}"
    return finish(partial(MobileNetV2, multiplier), name, pretrained, ctx, root, device, **kwargs)


mobilenet1_0 = listed("mobilenet1.0", get_mobilenet, 1.0)
mobilenet_v2_1_0 = listed("mobilenetv2_1.0", get_mobilenet_v2, 1.0)
mobilenet0_75 = listed("mobilenet0.75", get_mobilenet, 0.75)
mobilenet_v2_0_75 = listed("mobilenetv2_0.75", get_mobilenet_v2, 0.75)
mobilenet0_5 = listed("mobilenet0.5", get_mobilenet, 0.5)
mobilenet_v2_0_5 = listed("mobilenetv2_0.5", get_mobilenet_v2, 0.5)
mobilenet0_25 = listed("mobilenet0.25", get_mobilenet, 0.25)
mobilenet_v2_0_25 = listed("mobilenetv2_0.25", get_mobilenet_v2, 0.25)
