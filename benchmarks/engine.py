"""What the engine itself costs: guards, calls that are never alike, and per-example gradients.

    python benchmarks/engine.py    # the last row needs PyTorch

The two sides of a row take turns in one process, and each keeps its best round.
"""

from __future__ import annotations

import importlib.util
import time
from collections.abc import Callable
from typing import Any

import numpy

import tinyhybrid as mx
from tinyhybrid import func, gluon

Run = Callable[[], Any]
RANDOM = numpy.random.default_rng(0)


def compare(title: str, ours: Run, other: Run, rounds: int = 7, calls: int = 1) -> None:
    best = [float("inf")] * 2
    for _ in range(rounds):
        for side, run in enumerate((ours, other)):
            start = time.perf_counter()
            for _ in range(calls):
                run()
            best[side] = min(best[side], (time.perf_counter() - start) / calls)
    print(f"| {title} | {best[0] * 1e3:.3g} | {best[1] * 1e3:.3g} | {best[0] / best[1]:.2f} |")


class Mlp(gluon.HybridBlock):
    def __init__(self, *sizes: int) -> None:
        super().__init__()
        self.layers, self.scale = gluon.nn.HybridSequential(), 1.0
        for position in range(1, len(sizes)):
            activation = "relu" if position + 1 < len(sizes) else None
            self.layers.add(
                gluon.nn.Dense(sizes[position], activation, in_units=sizes[position - 1])
            )
        self.initialize()

    def forward(self, x: Any) -> Any:
        return self.layers(x) * self.scale


def guards() -> tuple[Run, Run]:
    net, loss = Mlp(2, 32, 32, 2).layers, gluon.loss.SoftmaxCrossEntropyLoss()
    x, y = mx.nd.ones((32, 2)), mx.nd.zeros(32)
    net.hybridize()
    loss.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"momentum": 0.9})

    def step() -> Any:
        with mx.autograd.record():
            output = net(x)
            losses = loss(output, y)
        losses.backward()
        trainer.step(32)
        return output

    of_loss, of_net = (loss, step(), y), (net, x)
    first, second = net._jit.latest.guards, loss._jit.latest.guards
    return lambda: (first.check(of_net, {}), second.check(of_loss, {})), step


def never_alike(hybridize: bool, shapes: bool) -> Run:
    """2,000 recorded calls of a new network, so that the first traces are counted too."""
    sizes = RANDOM.integers(1, 201, 2000) if shapes else [32] * 2000
    batches = [mx.nd.ones((size, 2)) for size in sizes]

    def run() -> None:
        net = Mlp(2, 32, 32, 2)
        net.hybridize(hybridize)
        for call, x in enumerate(batches):
            if not shapes:
                net.scale = 1 / (call + 1)
            with mx.autograd.record():
                y = net(x)
            y.backward()

    return run


def per_example() -> tuple[Run, Run]:
    import torch

    x, y = RANDOM.random((64, 784), "float32"), RANDOM.integers(0, 10, 64)
    net = Mlp(784, 64, 10).layers
    ours = {name: each.data() for name, each in net.collect_params().items()}
    layers = torch.nn.Linear(784, 64), torch.nn.ReLU(), torch.nn.Linear(64, 10)
    model = torch.nn.Sequential(*layers)
    values = [torch.tensor(each.asnumpy()) for each in ours.values()]
    theirs = dict(zip(dict(model.named_parameters()), values, strict=True))
    cross_entropy = gluon.loss.SoftmaxCrossEntropyLoss()

    def our_loss(parameters: Any, x: Any, y: Any) -> Any:
        return cross_entropy(func.functional_call(net, parameters, x[None]), y).sum()

    def their_loss(parameters: Any, x: Any, y: Any) -> Any:
        scores = torch.func.functional_call(model, parameters, x[None])
        return torch.nn.functional.cross_entropy(scores, y[None])

    first = func.vmap(func.grad(our_loss), in_axes=(None, 0, 0))
    second = torch.func.vmap(torch.func.grad(their_loss), in_dims=(None, 0, 0))
    a, b = (ours, mx.nd.array(x), mx.nd.array(y)), (theirs, torch.tensor(x), torch.tensor(y))
    for mine, other in zip(first(*a).values(), second(*b).values(), strict=True):
        numpy.testing.assert_allclose(mine.asnumpy(), other.numpy(), atol=1e-5)
    return lambda: first(*a), lambda: second(*b)


if __name__ == "__main__":
    print("| Case | ms | Against, ms | Ratio |\n|---|---:|---:|---:|")
    compare("The guards of a `tiny_mlp` step, against the step", *guards(), calls=2000)
    for name, shapes in (("200 batch sizes", True), ("A number that changes at each call", False)):
        compare(f"{name}, against eager", never_alike(True, shapes), never_alike(False, shapes))
    if importlib.util.find_spec("torch"):
        compare("Per-example gradients, against `torch.func`", *per_example(), calls=30)
