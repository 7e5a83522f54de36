"""What `w.gradients` checks of a large network with its default settings, and in how much memory.

    python tools/measure_gradient_check.py [resnet18] [transformer] [dense] [one-layer]

Each runs in a process of its own, on Linux. The network is first trained for two steps, so it has
gradients of its own. The peak is that of the whole process from then on:
Python, the network and the check. The exit status is 1 unless every row is checked and, for a
network of 80 million parameters, the peak is at most four times the weights.
"""

from __future__ import annotations

import re
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from tinyhybrid import autograd, cpu, gluon, nd
from tinyhybrid import widgets as w
from tinyhybrid.gluon import nn


class Layer(gluon.HybridBlock):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.first, self.second = heads, nn.LayerNorm(), nn.LayerNorm()
        self.attend, self.mix = (nn.Dense(n, flatten=False) for n in (3 * width, width))
        self.up, self.down = (nn.Dense(n, flatten=False) for n in (4 * width, width))
        self.gelu, self.drop = nn.GELU(), nn.Dropout(0.1)

    def forward(self, x: Any) -> Any:
        parts = self.attend(self.first(x)).split(3, axis=2)
        q, k, v = (each.reshape((0, 0, self.heads, -1)).swapaxes(1, 2) for each in parts)
        future = nd.arange(x.shape[1]).reshape((-1, 1)) < nd.arange(x.shape[1])
        scores = nd.softmax(nd.batch_dot(q, k, transpose_b=True) / 8 - 1e9 * future)
        x = x + self.drop(self.mix(nd.batch_dot(scores, v).swapaxes(1, 2).reshape((0, 0, -1))))
        return x + self.drop(self.down(self.gelu(self.up(self.second(x)))))


class Transformer(gluon.HybridBlock):
    """The sizes of distilgpt2, whose last layer shares the weight of its first."""

    def __init__(self, tokens: int = 50257, width: int = 768) -> None:
        super().__init__()
        self.words, self.places = nn.Embedding(tokens, width), nn.Embedding(1024, width)
        self.layers, self.norm = nn.HybridSequential(), nn.LayerNorm()
        self.layers.add(*[Layer(width, 12) for _ in range(6)])

    def forward(self, tokens: Any) -> Any:
        x = self.norm(self.layers(self.words(tokens) + self.places(nd.arange(tokens.shape[1]))))
        return nd.dot(x, self.words.weight.data(), transpose_b=True)


def dense(*widths: Any) -> Any:
    net = nn.HybridSequential()
    net.add(*[nn.Dense(width, activation="relu") for width in widths], nn.Dense(10))
    return net, nd.random.normal(shape=(4, widths[0])), nd.arange(4)


def tokens() -> Any:
    return nd.random.randint(0, 50257, shape=(1, 32)).astype("float32")


NETWORKS = {
    "resnet18": lambda: (
        gluon.model_zoo.vision.resnet18_v1(),
        nd.random.normal(shape=(2, 3, 224, 224)),
        nd.arange(2),
    ),
    "transformer": lambda: (Transformer(), tokens(), tokens()),
    "dense": lambda: dense(*[4000] * 5),
    "one-layer": lambda: dense(8944),
}


def measure(name: str) -> int:
    net, x, y = NETWORKS[name]()
    net.initialize("xavier")
    loss = gluon.loss.SoftmaxCrossEntropyLoss()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-4})
    for _ in range(2):
        with autograd.record():
            losses = loss(net(x), y)
        losses.backward()
        trainer.step(len(x))
    cpu().empty_cache()
    Path("/proc/self/clear_refs").write_text("5")  # forget training's own peak
    start = time.process_time()
    report = w.gradients(net, x, y, loss=loss)
    seconds = time.process_time() - start
    peak = 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    count = sum(each.data().size for each in net.collect_params().values())
    print(
        f"{name}: {count / 1e6:.1f} M parameters; "
        f"{len(report.rows) - len(report.unchecked)} of {len(report.rows)} rows checked; "
        f"peak {peak / 1e6:.0f} MB, {peak / (4 * count):.1f} times the weights; "
        f"{seconds:.0f} s of processor time\n  {report.verdict}"
    )
    return 0 if report.complete and (count < 8e7 or peak <= 16 * count) else 1


if __name__ == "__main__":
    names = sys.argv[1:] or list(NETWORKS)
    if not NETWORKS.keys() >= set(names):
        sys.exit(f"The networks are {', '.join(NETWORKS)}.")
    if len(names) == 1:
        sys.exit(measure(names[0]))
    sys.exit(max(subprocess.call([sys.executable, __file__, name]) for name in names))
