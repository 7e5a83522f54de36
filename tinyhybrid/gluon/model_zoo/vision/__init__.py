"""Networks for images. Build one by its function, such as `resnet18_v1()`, or with `get_model`."""

from __future__ import annotations

import difflib
from typing import Any

from ...._core.errors import ArgumentError
from . import _parts
from ._darknet import DarknetV3, darknet53
from ._densenet import DenseNet, densenet121, densenet161, densenet169, densenet201
from ._inception import Inception3, inception_v3
from ._mobilenet import (
    MobileNet,
    MobileNetV2,
    get_mobilenet,
    get_mobilenet_v2,
    mobilenet0_5,
    mobilenet0_25,
    mobilenet0_75,
    mobilenet1_0,
    mobilenet_v2_0_5,
    mobilenet_v2_0_25,
    mobilenet_v2_0_75,
    mobilenet_v2_1_0,
)
from ._plain import (
    VGG,
    AlexNet,
    alexnet,
    get_vgg,
    vgg11,
    vgg11_bn,
    vgg13,
    vgg13_bn,
    vgg16,
    vgg16_bn,
    vgg19,
    vgg19_bn,
)
from ._resnet import (
    BasicBlockV1,
    BasicBlockV2,
    BottleneckV1,
    BottleneckV2,
    ResNetV1,
    ResNetV2,
    get_resnet,
    resnet18_v1,
    resnet18_v2,
    resnet34_v1,
    resnet34_v2,
    resnet50_v1,
    resnet50_v2,
    resnet101_v1,
    resnet101_v2,
    resnet152_v1,
    resnet152_v2,
)
from ._squeezenet import SqueezeNet, squeezenet1_0, squeezenet1_1
from ._yolo import YOLOV3, yolo3_darknet53_coco, yolo3_darknet53_voc
from ._yolo_training import YOLOV3Loss

__all__ = [
    "VGG",
    "YOLOV3",
    "AlexNet",
    "BasicBlockV1",
    "BasicBlockV2",
    "BottleneckV1",
    "BottleneckV2",
    "DarknetV3",
    "DenseNet",
    "Inception3",
    "MobileNet",
    "MobileNetV2",
    "ResNetV1",
    "ResNetV2",
    "SqueezeNet",
    "YOLOV3Loss",
    "alexnet",
    "darknet53",
    "densenet121",
    "densenet161",
    "densenet169",
    "densenet201",
    "get_mobilenet",
    "get_mobilenet_v2",
    "get_model",
    "get_model_list",
    "get_resnet",
    "get_vgg",
    "inception_v3",
    "mobilenet0_5",
    "mobilenet0_25",
    "mobilenet0_75",
    "mobilenet1_0",
    "mobilenet_v2_0_5",
    "mobilenet_v2_0_25",
    "mobilenet_v2_0_75",
    "mobilenet_v2_1_0",
    "resnet18_v1",
    "resnet18_v2",
    "resnet34_v1",
    "resnet34_v2",
    "resnet50_v1",
    "resnet50_v2",
    "resnet101_v1",
    "resnet101_v2",
    "resnet152_v1",
    "resnet152_v2",
    "squeezenet1_0",
    "squeezenet1_1",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
    "yolo3_darknet53_coco",
    "yolo3_darknet53_voc",
]
__dir__ = __all__.copy


def get_model_list() -> list[str]:
    """The names that `get_model` takes."""
    return sorted(_parts.MODELS)


def get_model(name: str, **kwargs: Any) -> Any:
    """Build a network by name. It takes `pretrained`, `ctx`, `root`, `classes` and so on."""
    key = str(name).lower()
    if key not in _parts.MODELS:
        close = difflib.get_close_matches(key, _parts.MODELS, n=1)
        hint = (
            f"Did you mean {close[0]!r}?" if close else f"There are {', '.join(get_model_list())}."
        )
        raise ArgumentError(f"there is no model {name!r}", hint)
    return _parts.MODELS[key](**kwargs)
