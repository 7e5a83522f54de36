"""Retake the pictures of the docs in real JupyterLab: `python tools/draw_views.py`.

With a folder as its argument, it writes every picture there in both themes instead.
The picture of attention downloads SmolLM2, once.
"""

from __future__ import annotations

import importlib
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

ROOT = Path(__file__).parent.parent
SETUP = """\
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
"""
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
    "yolo": ("w.graph(yolo, photo)", [".box >> nth=1 >> css=text"], "Light"),
    "attention": (
        "smol = gluon.model_zoo.language.from_pretrained('HuggingFaceTB/SmolLM2-135M-Instruct')\n"
        "w.attention(smol, ' k d w p f z m q r b k d w p f z m')",
        ["[data-head='18 6']"],
        "Light",
    ),
    "yolo-shapes": ("w.shapes(yolo, (1, 3, 416, 416))", [], None),
    "yolo-gradients": ("w.gradients(yolo, photo[:, :, 16:80, 16:80])", [], None),
}


def save(view: Any, path: Path) -> None:
    view.screenshot(path=path)
    Image.open(path).convert("RGB").quantize(256, dither=Image.Dither.NONE).save(
        path, optimize=True
    )


def main(folder: Path | None, setup: str = SETUP, scenes: dict[str, Any] = SCENES) -> None:
    sys.path.insert(0, str(ROOT / "tests"))
    harness = importlib.import_module("jupyter_lab")
    target = folder or ROOT / "docs" / "pictures"
    target.mkdir(parents=True, exist_ok=True)
    scenes = {name: scene for name, scene in scenes.items() if folder or scene[2]}
    with (
        tempfile.TemporaryDirectory() as home,
        harness.running_lab(home) as lab,
        lab.open([setup]) as notebook,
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
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
