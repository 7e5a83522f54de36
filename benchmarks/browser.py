"""A LeNet step in the site's browser, over the same step here on one thread.

    python run.py site
    python benchmarks/browser.py

The two take turns, and each reports its best step, so that other load counts for little.
The browser's clock ticks in 0.1 ms. TINYHYBRID_KERNELS chooses the instruction set on this side.
"""

import os
import sys
from pathlib import Path

STEP = """
import time
import tinyhybrid as mx
from tinyhybrid.gluon import nn

net, loss = nn.HybridSequential(), mx.gluon.loss.SoftmaxCrossEntropyLoss()
net.add(nn.Conv2D(6, 5, padding=2, activation="relu"), nn.MaxPool2D(2))
net.add(nn.Conv2D(16, 5, activation="relu"), nn.MaxPool2D(2))
net.add(nn.Dense(120, activation="relu"), nn.Dense(84, activation="relu"), nn.Dense(10))
net.initialize(mx.init.Xavier())
net.hybridize(), loss.hybridize()
trainer = mx.gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 0.01, "momentum": 0.9})

def best_seconds(batch):
    x, y, times = mx.nd.random.uniform(shape=(batch, 1, 28, 28)), mx.nd.arange(batch) % 10, []
    for _ in range(50):
        start = time.perf_counter()
        with mx.autograd.record():
            losses = loss(net(x), y)
        losses.backward()
        trainer.step(batch)
        times.append(time.perf_counter() - start)
    return min(times)
"""


def compare(visitor):
    from tinyhybrid._cpu import machine

    here = {}
    exec(STEP, here)
    visitor.add(STEP)
    for batch in (128, 50):  # of the other benchmarks, and of the tour
        rounds = [
            (float(visitor.printed(f"best_seconds({batch})")), here["best_seconds"](batch))
            for _ in range(8)
        ]
        browser, native = map(min, zip(*rounds, strict=True))
        print(
            f"batch {batch}: {1e3 * browser:.2f} ms in the browser, {1e3 * native:.2f} ms with "
            f"{machine.LEVELS[machine.level]}: {browser / native:.2f} times"
        )


if __name__ == "__main__":
    os.environ["TINYHYBRID_NUM_THREADS"] = "1"
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from jupyter_lab import running_browser
    from web_site import Visitor, served

    with served() as server, running_browser() as browser:
        visitor = Visitor(browser, server.address)
        visitor.go()
        compare(visitor)
