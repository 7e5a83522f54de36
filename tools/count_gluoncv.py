"""Count the networks of GluonCV's zoo that give MXNet's outputs, eagerly and hybridized.

    MXNET_PYTHON=... python tools/count_gluoncv.py [PATTERN]

Both Pythons need GluonCV. MXNet builds each network, gives it seeded weights, and saves those and
its outputs for a small input. tinyhybrid loads the weights. Nothing is downloaded.

MXNet runs SiamRPN only with MXNET_MKLDNN_ENABLED=0.
"""

from __future__ import annotations

import contextlib
import gc
import os
import re
import subprocess
import sys
import tempfile
import types
import warnings
from collections import Counter
from typing import Any
from unittest.mock import patch

import numpy as np

TOLERANCE = 1e-3  # as a share of an output's largest value
BEST_BOXES, ENOUGH_BOXES = 20, 0.8  # rounding reorders and drops boxes with close scores
PROPOSALS = 8  # an R-CNN runs part of the network on each; the zoo's have up to 1000
#: The shape of each input, without the batch.
SHAPES = {
    "cifar": [(3, 32, 32)],
    "siamrpn": [(3, 127, 127), (3, 287, 287)],
    "posenet": [(6, 64, 64)],
    "^c3d": [(3, 16, 112, 112)],
    "slowfast_4x16": [(3, 36, 32, 32)],
    "slowfast_8x8": [(3, 40, 32, 32)],
    "slowfast_16x8": [(3, 80, 32, 32)],
    "i3d_slow|p3d": [(3, 16, 32, 32)],
    "i3d_inceptionv3": [(3, 16, 96, 96)],
    "^(i3d|r2plus1d)": [(3, 8, 32, 32)],
    "ssd.*(vgg|resnet34)": [(3, 272, 272)],
    "ssd": [(3, 128, 128)],
    "rcnn": [(3, 96, 96)],
    "fastscnn|icnet": [(3, 192, 192)],
    "^(fcn|psp|deeplab|danet)": [(3, 48, 48)],
    "^inceptionv3|^xception": [(3, 299, 299)],
    "nasnet_6": [(3, 331, 331)],
    "^(densenet|shufflenet|squeezenet|googlenet|inception|nasnet|residualatt|dla)": [(3, 224, 224)],
    "": [(3, 64, 64)],
}
#: The networks that can do without a trained network to build on. The others get an untrained one.
HAS_BASE = (
    "ssd|rcnn|yolo|center_net|_pose|^(fcn|psp|deeplab|danet|icnet)|monodepth|siamrpn"
    "|^(c3d|p3d|r2plus1d|i3d|slowfast)"
)
#: Factors on the weights of networks that would blow up rounding errors, or give scores of just 1.
DAMPING = {
    "^residualattentionnet452": 0.4,
    "resnest269|residualattentionnet(164|200|236|452)": 0.7,
    "resnet152_v2_voc|ssd_300_resnet34|mask_rcnn_fpn_resnet18": 0.7,
    "": 1,
}
#: By the end of a parameter's name, the middle and half the width of its values.
RANGES = {
    "gamma": (0.9, 0.2),
    "var": (1, 0.2),
    "beta": (0, 0.1),
    "mean": (0, 0.1),
    "bias": (0, 0.1),
}


def setting_for(name: str, table: dict[str, Any]) -> Any:
    return next(value for pattern, value in table.items() if re.search(pattern, name))


def offline(event: str, _: Any) -> None:
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise PermissionError("it needs a download")


class Zoo:
    """GluonCV's zoo, on whichever framework `import mxnet` gives."""

    def __init__(self) -> None:
        sys.addaudithook(offline)
        warnings.simplefilter("ignore")
        vars(np).update(int=int, float=float)  # which GluonCV uses, and NumPy has dropped
        sys.modules["torch"] = types.SimpleNamespace(__version__="1.13")  # type: ignore[assignment]
        import mxnet
        from gluoncv import model_zoo

        self.mx, self.models = mxnet, model_zoo
        gc.freeze()

    def build(self, name: str) -> tuple[Any, list[Any]]:
        """The network, and its inputs."""
        shapes = setting_for(name, SHAPES)
        settings: dict[str, Any] = {"pretrained_base": False} if re.search(HAS_BASE, name) else {}
        if re.search("^(fcn|psp|deeplab|danet|icnet|fastscnn)", name):
            settings["crop_size"] = shapes[0][-1]
        if re.search("(ssd|yolo|rcnn).*custom|^custom", name):
            settings["classes"] = ["cat", "dog"]
        elif "custom" in name:
            settings["use_kinetics_pretrain"] = False
        with (
            self.mx.name.NameManager(),
            contextlib.redirect_stdout(sys.stderr),
            patch.object(self.models.model_store, "get_model_file"),
            patch.object(
                self.mx.gluon.Block, "load_parameters", lambda net, *_, **__: net.initialize()
            ),
        ):
            net = self.models.get_model(name, pretrained=False, **settings)
        if "rcnn" in name:
            net._rpn_test_post_nms = net.rpn._test_post_nms = net._rcnn_max_dets = PROPOSALS
        rng = np.random.default_rng(0)
        return net, [self.mx.nd.array(rng.normal(size=(1, *shape))) for shape in shapes]


def flat(result: Any) -> list[Any]:
    if isinstance(result, dict):
        result = list(result.values())
    if isinstance(result, list | tuple):
        return [array for part in result for array in flat(part)]
    return [] if result is None else [result.asnumpy()]


def in_words(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"


def serve(folder: str) -> None:
    """On MXNet: for each name that arrives, save the weights and the outputs."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # MXNet prints things of its own
    zoo, rng = Zoo(), np.random.default_rng(0)
    noise = rng.uniform(-1, 1, 1_000_003).astype("float32")  # drawing every weight would be slow

    class Seeded(zoo.mx.init.Initializer):  # type: ignore[name-defined]
        damping = 1.0

        def _init_weight(self, name: str, array: Any) -> None:
            usual = 0, (4 / np.prod(array.shape[1:])) ** 0.5 * self.damping
            middle, reach = RANGES.get(name.rpartition("_")[2], usual)
            start = rng.integers(1000)
            values = noise[start : start + array.size] * np.float32(reach) + np.float32(middle)
            array[:] = np.resize(values, array.shape)

    for name in map(str.strip, sys.stdin):
        try:
            rng = np.random.default_rng(0)
            net, inputs = zoo.build(name)
            Seeded.damping = setting_for(name, DAMPING)
            for key, parameter in net.collect_params().items():
                if key.endswith(("weight", *RANGES)):
                    parameter.init = Seeded()
            net.initialize(force_reinit=True)
            # MXNet's ROIAlign leaves old memory in a region of no image. Without `box_encode`,
            # GluonCV's feature pyramids make no such regions.
            with patch.dict(vars(zoo.mx.nd.contrib)) as operators:
                del operators["box_encode"]
                np.savez(f"{folder}/outputs.npz", *flat(net(*inputs)))
            net.save_parameters(f"{folder}/weights")
            print(file=replies, flush=True)
        except Exception as error:
            print(in_words(error), file=replies, flush=True)
        net = None
        gc.collect()


def agree(got: list[Any], wanted: list[Any], are_boxes: bool) -> bool:
    if [(x.shape, x.dtype) for x in got] != [(x.shape, x.dtype) for x in wanted]:
        return False
    if not are_boxes:
        pairs = zip(got, wanted, strict=True)
        return all(np.abs(a - b).max() <= TOLERANCE * np.abs(b).max() for a, b in pairs)
    ours, theirs = (np.hstack([x.reshape(x.shape[1], -1) for x in side]) for side in (got, wanted))
    best = theirs[np.argsort(-theirs[:, 1], kind="stable")[:BEST_BOXES]]  # class, score, box, mask
    best = best[best[:, 0] >= 0]  # the rest is padding
    close = np.abs(ours[:, None] - best) <= TOLERANCE * np.abs(best).max(axis=0)
    return bool(close.all(axis=2).any(axis=0).mean() >= ENOUGH_BOXES)


def verdict(zoo: Zoo, name: str, mxnet: Any, folder: str) -> str:
    net, inputs = zoo.build(name)
    print(name, file=mxnet.stdin, flush=True)
    if (failure := mxnet.stdout.readline()) != "\n":
        return f"fails on MXNet: {failure.strip()}"
    wanted, are_boxes = list(np.load(f"{folder}/outputs.npz").values()), hasattr(net, "set_nms")
    if not all(np.isfinite(x).all() for x in wanted) or not np.ptp(wanted[are_boxes]):
        return "fails on MXNet: its outputs are constant or not finite"
    net.load_parameters(f"{folder}/weights")
    for mode in "eager", "hybridized":
        net.hybridize(mode == "hybridized")
        if not agree(flat(net(*inputs)), wanted, are_boxes):
            return f"differs: {mode}"
    reason = net._jit.latest.reason
    return f"agrees, but is not compiled whole: {reason}" if reason else "agrees"


def main(pattern: str = "") -> None:
    import tinyhybrid

    tinyhybrid.alias_mxnet()
    zoo, counts = Zoo(), Counter[str]()
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ["MXNET_PYTHON"], "-E", __file__, "--serve", folder]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as mxnet:
            for name in filter(re.compile(pattern).search, zoo.models.get_model_list()):
                try:
                    found = verdict(zoo, name, mxnet, folder)
                except Exception as error:
                    found = f"fails: {in_words(error)}"
                print(f"{name}: {found}", flush=True)
                counts[found.partition(":")[0]] += 1
                gc.collect()
    print(f"of {counts.total()}:", dict(counts))


if __name__ == "__main__":
    serve(sys.argv[2]) if sys.argv[1:2] == ["--serve"] else main(*sys.argv[1:])
