"""Speed and size of the notebook views: `python benchmarks/views.py [--browser]`.

Times are the least of several runs. `--browser` adds clicks in real JupyterLab, and needs Chromium.
"""

import argparse
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid import widgets as w
from tinyhybrid.gluon.model_zoo.vision import get_model

MODELS = {
    "ResNet-18": ("resnet18_v1", {}, (1, 3, 224, 224)),
    "YOLOv3": ("yolo3_darknet53_coco", {"pretrained_base": False}, (1, 3, 416, 416)),
}


def least(function, clock, repeats=3):
    times = []
    for _ in range(repeats):
        start = clock()
        function()
        times.append(clock() - start)
    return min(times)


def shown(report):
    """All that a cell's output holds, and the widget's state if that is saved too."""
    widget = report.widget
    size = len(report._static_output()) + len(str(report))
    size += len(widget._esm) + len(widget._css) + len(widget._payload) * 4 // 3
    report.close()
    return size


def built(name):
    model, options, shape = MODELS[name]
    net, x = get_model(model, **options), mx.nd.random.uniform(shape=shape)
    net.initialize()
    net(x)
    return net, x


def first_pictures(name, clock):
    net, x = built(name)
    forward = least(lambda: net(x), clock)
    for view in (w.graph, w.shapes):
        seconds = least(lambda view=view: shown(view(net, x)), clock)
        size = shown(view(net, x)) / 1000
        print(
            f"{name:10} {view.__name__:7} first picture {seconds:5.2f} s "
            f"({seconds / forward:.1f} x a forward pass), saved {size:.0f} kB"
        )
    report = w.graph(net, x)
    node = report.find("op:conv")[5]
    report.value(node)
    value = least(lambda: report._on_value(node, False, []), clock)
    unfold = least(lambda: report._on_scene(reveal=[node]), clock)
    print(f"{name:10} in the kernel: a value {value * 1e3:.0f} ms, unfolding {unfold * 1e3:.0f} ms")


def large_things(clock):
    def chain(x):
        for step in range(2500):
            x = mx.nd.tanh(x) + step
        return x

    seconds = least(lambda: shown(w.graph(chain, (2,))), clock, 1)
    print(f"5,000 nodes: {seconds:.2f} s, saved {shown(w.graph(chain, (2,))) / 1000:.0f} kB")
    report = w.graph(lambda x: x, mx.nd.array(np.ones((10_000, 10_000), "float32")))
    report.value("x")
    print(f"100 M elements: {least(lambda: report._on_value('x', False, []), clock, 1):.2f} s")


def live_cost(clock, seconds=10):
    """The time that the view takes, against the rest of the same training steps."""
    net, nn = gluon.nn.HybridSequential(), gluon.nn
    net.add(
        nn.Conv2D(6, 5, activation="relu"), nn.MaxPool2D(2), nn.Conv2D(16, 5, activation="relu")
    )
    net.add(nn.MaxPool2D(2), nn.Dense(120, activation="relu"), nn.Dense(10))
    net.initialize()
    net.hybridize()
    x, trainer = (
        mx.nd.random.uniform(shape=(64, 1, 28, 28)),
        gluon.Trainer(net.collect_params(), "sgd"),
    )

    def step():
        with autograd.record():
            loss = net(x).mean()
        loss.backward()
        trainer.step(64)

    step()
    report, spent = w.graph(net, x, training=True, live=True), []
    report.widget.send = lambda *message: None
    begins = net._listener

    def timed(function, *args):
        start = clock()
        result = function(*args)
        spent.append(clock() - start)
        return result

    vars(net)["_listener"] = lambda *args: partial(timed, timed(begins, *args))
    start = clock()
    while clock() - start < seconds:
        step()
    print(f"live view: {sum(spent) / (clock() - start - sum(spent)):.1%} of a LeNet training step")


_CLICK = """async box => {
    const view = box.closest(".th-view"), start = performance.now();
    box.dispatchEvent(new MouseEvent("click", { bubbles: true }));
    const shape = performance.now() - start;
    while (!view.dataset.done) await new Promise((resolve) => setTimeout(resolve, 1));
    return [shape, performance.now() - start];
}"""


def clicks():
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
    from jupyter_lab import running_lab

    setup = f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); from views import *"
    with tempfile.TemporaryDirectory() as folder, running_lab(folder) as lab:
        for name in MODELS:
            with lab.open([setup]) as notebook:
                notebook.run(0)
                boxes = notebook.view(f"w.graph(*built({name!r}))").locator(".box")
                times = [boxes.nth(i % boxes.count()).evaluate(_CLICK) for i in range(31)][1:]
                shape, value = (statistics.median(each) for each in zip(*times, strict=True))
                print(f"{name:10} click, median of 30: panel {shape:.0f} ms, value {value:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browser", action="store_true")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    options = parser.parse_args()
    timer = time.process_time if options.cpu_time else time.perf_counter
    for each in MODELS:
        first_pictures(each, timer)
    large_things(timer)
    live_cost(timer)
    if options.browser:
        clicks()
