"""Compare `gluon.from_torch` with PyTorch, on torchvision's and transformers' own models.

    python tools/compare_torch.py [--views] [name ...]

Each is converted at one size, and compared at another: predicting eagerly, and then training
hybridized, without dropout. The figures are the largest error in any output, gradient or buffer, as
a share of its size. Rounding can tip a ReLU or a max pooling, in PyTorch too. So where float32
differs by over 1e-4, the same is run in float64, and the exit status is 1 if that differs too.

PyPI's torchvision is built for CUDA. Beside a CPU build of torch, install it with --no-deps.
"""

from __future__ import annotations

import argparse
import importlib
import sys
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tinyhybrid import gluon
from tinyhybrid import widgets as w

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from like_torch import LANGUAGE_MODELS, differences, transformers_model

#: One of each family, with the side of its images and any settings that make it smaller.
CLASSIFIERS: dict[str, tuple[int, dict[str, Any]]] = {
    "alexnet": (64, {}),
    "convnext_tiny": (32, {}),
    "densenet121": (48, {}),
    "efficientnet_b0": (48, {}),
    "efficientnet_v2_s": (48, {}),
    "googlenet": (48, {"init_weights": False}),
    "inception_v3": (107, {"init_weights": False, "aux_logits": False}),
    "maxvit_t": (64, {}),
    "mnasnet0_5": (48, {}),
    "mobilenet_v2": (48, {}),
    "mobilenet_v3_small": (48, {}),
    "regnet_y_400mf": (48, {}),
    "resnet18": (48, {}),
    "resnext50_32x4d": (48, {}),
    "shufflenet_v2_x0_5": (48, {}),
    "squeezenet1_1": (48, {}),
    "swin_t": (32, {}),
    "swin_v2_t": (32, {}),
    "vgg11_bn": (32, {}),
    "vit_b_32": (64, {"image_size": 64}),
}


def torchvision_models() -> Any:
    """Its C++ operators do not load beside another build of torch. No classifier uses them."""
    try:
        return importlib.import_module("torchvision.models")
    except RuntimeError:
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor a, Tensor b, float c) -> Tensor")
        for name in [each for each in sys.modules if each.startswith("torchvision")]:
            del sys.modules[name]
        return importlib.import_module("torchvision.models")


def classifier(models: Any, name: str) -> tuple[Any, ...]:
    side, settings = CLASSIFIERS[name]
    if name == "maxvit_t":  # whose builder fixes the size of its windows
        module = models.MaxVit((side, side), 16, 2, [16, 32], [1, 1], 8, 0.1, num_classes=10)
    else:
        module = models.get_model(name, num_classes=10, **settings)
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
        if isinstance(part, torch.nn.Linear) and not part.weight.any():  # or no gradient would pass
            torch.nn.init.normal_(part.weight, std=0.02)
        if type(part).__name__ in ("Dropout", "StochasticDepth"):
            part.p = 0.0
    with torch.no_grad():
        module(torch.randn(4, 3, side, side))  # for running statistics that suit its weights
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 0.1
    return module, [torch.randn(2, 3, side, side)], [torch.randn(3, 3, side, side)]


def worst(module: Any, example: list[Any], other: list[Any], training: bool) -> tuple[str, float]:
    block = gluon.from_torch(module, *example)
    block.hybridize(training)
    found = differences(block, module, other, training=training)
    assert not training or block._jit.latest.run is not None, "it was not compiled"
    return max(found.items(), key=lambda each: each[1] if each[1] == each[1] else float("inf"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", default=[*CLASSIFIERS, *LANGUAGE_MODELS])
    parser.add_argument("--views", action="store_true", help="print the views' verdicts instead")
    arguments, passed = parser.parse_args(), True
    models = torchvision_models() if CLASSIFIERS.keys() & set(arguments.names) else None
    for name in arguments.names:
        torch.manual_seed(0)
        module, *inputs = (
            partial(classifier, models) if name in CLASSIFIERS else transformers_model
        )(name)
        if arguments.views:
            for view in (w.graph, w.shapes, w.memory, w.backward, w.gradients):
                report = view(module, *inputs[0])
                print(report.verdict, flush=True)
                passed &= report._status() != "fail"
            continue
        cells = []
        for training in (False, True):
            place, gap = worst(module, inputs[0], inputs[1], training)
            cells.append(f"{gap:.0e}")
            if not gap <= 1e-4:
                wide = [[x.double() if x.is_floating_point() else x for x in xs] for xs in inputs]
                gap = worst(module.double(), wide[0], wide[1], training)[1]
                cells[-1] += f" in {place} (float64: {gap:.0e})"
                module.float()
            passed &= gap <= 1e-4
        print(f"{name:20} predicting {cells[0]}, training {cells[1]}", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
