"""Retake the pictures of the docs in real JupyterLab: `python tools/draw_views.py [NAME ...]`.

With `--folder`, it writes every scene there in both themes instead.
The picture of attention downloads SmolLM2, once.
"""

from __future__ import annotations

import argparse
import importlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

ROOT = Path(__file__).parent.parent
SETUP = """\
import numpy as np
import tinyhybrid as mx
from tinyhybrid import gluon, nd, widgets as w
from tinyhybrid.gluon import nn
from view_models import *

images = nd.stack(*[mx.datasets.fashion_mnist()[i][0] for i in range(4)]).transpose((0, 3, 1, 2))
x, y = images.astype("float32") / 255, nd.array([0, 1, 2, 1])


class Swish(mx.autograd.Function):
    def forward(self, x):
        self.save_for_backward(x)
        return x * nd.sigmoid(x)

    def backward(self, dy):
        return dy * nd.sigmoid(self.saved_tensors[0])


def deep(activation):
    return ready(sequence(*[nn.Dense(16, activation=activation) for _ in range(12)]))


swish = layer(lambda x: Swish()(x))
faulty = ready(Net(dense1=nn.Dense(8), act=swish, dense2=nn.Dense(3)))
yolo = gluon.model_zoo.vision.get_model("yolo3_darknet53_coco", pretrained_base=False)
photo = nd.tile(nd.repeat(nd.repeat(x[:1], 4, axis=2), 4, axis=3), (1, 3, 1, 1))[:, :, 8:104, 8:104]

a, b = nd.array([2]), nd.array([3])
a.attach_grad(), b.attach_grad()
with mx.autograd.record():
    c = a * b
    d = c + a
    L = d**2

turns, labels = np.tile(np.linspace(0.5, 5, 100), 2), np.repeat([0, 1], 100)
spirals = np.stack([np.cos(turns + np.pi * labels), np.sin(turns + np.pi * labels)], 1)
X, Y = nd.array(spirals * turns[:, None] / 2) + 0.12 * data(200, 2), nd.array(labels)
mlp = ready(Net(hidden1=nn.Dense(24, "tanh"), hidden2=nn.Dense(24, "tanh"), out=nn.Dense(2)))
loss = gluon.loss.SoftmaxCELoss()
trainer = gluon.Trainer(mlp.collect_params(), "adam", {"learning_rate": 0.001})


def step():
    with mx.autograd.record():
        losses = loss(mlp(X), Y)
    losses.backward()
    trainer.step(len(X))
    if len(m.history["step"]) == 199:
        m.set_lr(0.02)
    if len(m.history["step"]) == 499:
        m.pause()
    return losses
"""
TRAIN = "m = w.train(step, mlp, trainer, 600, boundary=(X, Y), paused=True)\nm.resume()\nm.wait()"
NEXT = "button:has-text('Next')"
#: name: (the cell, what to click, the theme of the picture in the docs or None for no picture)
SCENES = {
    "graph": ("w.graph(ready(SmallResNet()), x)", [".box:has-text('stem') text"], "Light"),
    "loop": (
        "w.graph(ready(Recurrent()), data(20, 3, 4))",
        ["button:text-is('Backward')", ".box:has-text('tanh') text"],
        "Dark",
    ),
    "passes": ("w.graph(lambda x: x * nd.sigmoid(2 * x + 1), x)", ["[data-pass=fuse]"], "Light"),
    "shapes": ("w.shapes(SmallResNet(project=False), (8, 3, 32, 32))", [], "Light"),
    "gradients": ("w.gradients(faulty, x, y, loss=gluon.loss.SoftmaxCELoss())", [], "Light"),
    "flow": ("w.gradients({a: deep(a) for a in ['relu', 'sigmoid']}, x, against=[])", [], "Dark"),
    "yolo": ("w.graph(yolo, photo)", [".box >> nth=1 >> css=text"], None),
    "attention": (
        "smol = gluon.model_zoo.language.from_pretrained('HuggingFaceTB/SmolLM2-135M-Instruct')\n"
        "w.attention(smol, ' k d w p f z m q r b k d w p f z m')",
        ["[data-head='18 6']"],
        "Light",
    ),
    "yolo-shapes": ("w.shapes(yolo, (1, 3, 416, 416))", [], None),
    "yolo-gradients": ("w.gradients(yolo, photo[:, :, 16:80, 16:80])", [], None),
    "tensor": ("w.tensor(ready(sequence(nn.Conv2D(10, 3)))(x))", [], "Light"),
    "tensor-pair": ("w.tensor(data(5, 4), nd.sqrt(data(5, 4)) ** 2)", [], None),
    "backward": ("w.backward(L)", [NEXT, NEXT], "Light"),
    "quiz": ("w.backward(L, quiz=True)", ["button:text-is('Show')", NEXT], None),
    "backward-net": ("w.backward(mlp, X[:4], Y[:4], loss=loss)", [NEXT, NEXT], None),
    "train": (TRAIN, [], "Dark"),
    "memory": ("w.memory(ready(SmallResNet()), (32, 1, 28, 28))", [], "Light"),
    "profile": ("w.profile(mlp, X, Y, loss=loss, training=True)", [], "Dark"),
    "yolo-memory": ("w.memory(yolo, (1, 3, 416, 416))", [], None),
    "yolo-profile": ("w.profile(yolo, photo)", [], None),
}


def save(view: Any, path: Path) -> None:
    view.screenshot(path=path)
    Image.open(path).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def main(names: list[str], folder: Path | None) -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    harness = importlib.import_module("jupyter_lab")
    target = folder or ROOT / "docs" / "pictures"
    target.mkdir(parents=True, exist_ok=True)
    scenes = {name: SCENES[name] for name in names or SCENES if folder or SCENES[name][2]}
    with (
        tempfile.TemporaryDirectory() as home,
        harness.running_lab(home) as lab,
        lab.open([SETUP]) as notebook,
    ):
        notebook.run(0)
        views = {}
        for name, (code, clicks, _) in scenes.items():
            views[name] = notebook.view(code)
            for selector in clicks:
                views[name].locator(selector).first.click()
                harness.settled(views[name])
        for theme in ("Light", "Dark"):
            notebook.set_theme(theme)
            for name, (_, _, wanted) in scenes.items():
                if folder or theme == wanted:
                    suffix = f"-{theme.lower()}" if folder else ""
                    save(views[name], target / f"view-{name}{suffix}.png")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENES))
    parser.add_argument("--folder", type=Path)
    main(**vars(parser.parse_args()))
