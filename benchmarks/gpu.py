"""Time hybridized steps on a GPU beside eager PyTorch, and compare their peak memory.

    python benchmarks/gpu.py [workload ...] [--torch-python PYTHON] [--json FILE]

Each framework gets a process of its own for each workload, with the same weights and data. The
simulator is never timed: `--rehearse` only runs two examples, and compares the results.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

RATE, MOMENTUM = 0.01, 0.9

# Each model is written once, in terms of `f`: the few operations that the two frameworks supply.


def dense(f: Any, x: Any, units: int) -> Any:
    return f.linear(x, f.weight(units, x.shape[-1]), f.filled(units, 0))


def perceptron(f: Any, x: Any, *widths: int) -> Any:
    for width in widths[:-1]:
        x = f.relu(dense(f, x, width))
    return dense(f, x, widths[-1])


def lenet(f: Any, x: Any) -> Any:
    for channels, padding in [(6, 2), (16, 0)]:
        weight, bias = f.weight(channels, x.shape[1], 5, 5), f.filled(channels, 0)
        x = f.max_pool(f.relu(f.conv(x, weight, bias, 1, padding)), 2, 2, 0)
    return perceptron(f, x.reshape((-1, 400)), 120, 84, 10)


def resnet18(f: Any, x: Any) -> Any:
    def unit(x: Any, channels: int, size: int, stride: int) -> Any:
        y = f.conv(x, f.weight(channels, x.shape[1], size, size), None, stride, size // 2)
        statistics = [f.filled(channels, value, trained=False) for value in (0, 1)]
        return f.batch_norm(y, f.filled(channels, 1), f.filled(channels, 0), *statistics)

    large = x.shape[-1] > 32
    x = f.max_pool(f.relu(unit(x, 64, 7, 2)), 3, 2, 1) if large else f.relu(unit(x, 64, 3, 1))
    for channels in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = channels // x.shape[1]
        y = unit(f.relu(unit(x, channels, 3, stride)), channels, 3, 1)
        x = f.relu(y + (x if stride == 1 else unit(x, channels, 1, stride)))
    return dense(f, x.mean((2, 3)), 1000 if large else 10)


def lstm(f: Any, x: Any) -> Any:
    return dense(f, f.lstm(x, 256), 10).reshape((-1, 10))


def transformer(f: Any, x: Any) -> Any:
    for _ in range(2):
        x = f.encoder(x, 4, 512)
    return dense(f, x.mean(1), 10)


def chain(f: Any, x: Any) -> Any:
    a, b = x[0], x[1]
    return ((f.relu((a * b + 1).tanh() * a - b) * -0.5).exp() + a).sigmoid()


class Workload(NamedTuple):
    model: Callable[[Any, Any], Any]
    shape: tuple[int, ...]
    trains: bool
    goal: float  # at most this much of PyTorch's time


WORKLOADS = {
    "tiny_mlp": Workload(lambda f, x: perceptron(f, x, 32, 32, 2), (32, 2), True, 0.5),
    "mlp": Workload(lambda f, x: perceptron(f, x, 256, 10), (256, 784), True, 0.5),
    "lenet": Workload(lenet, (128, 1, 28, 28), True, 0.5),
    "lstm": Workload(lstm, (32, 35, 64), True, 0.5),
    "transformer": Workload(transformer, (32, 64, 128), True, 0.5),
    "chain": Workload(chain, (2, 2**22), False, 0.5),
    "resnet_train": Workload(resnet18, (32, 3, 32, 32), True, 1.5),
    "resnet_infer": Workload(resnet18, (1, 3, 224, 224), False, 1.5),
}


class Operations(SimpleNamespace):
    """Adds parameters, which the first call of a model makes and later calls meet in order."""

    def __init__(self, **operations: Any) -> None:
        super().__init__(made=[], turn=0, **operations)

    def next(self, make: Callable[[], Any]) -> Any:
        if self.turn == len(self.made):
            self.made.append(make())
        self.turn += 1
        return self.read(self.made[self.turn - 1])

    def weight(self, *shape: int) -> Any:
        return self.next(lambda: self.parameter(initial(shape), True))

    def filled(self, size: int, value: float, trained: bool = True) -> Any:
        return self.next(lambda: self.parameter(np.full(size, value, "float32"), trained))


def initial(shape: tuple[int, ...]) -> Any:
    """By shape alone, so that both frameworks start alike. Vectors are zeros."""
    spread = (len(shape) > 1) / math.sqrt(math.prod(shape[1:]))
    return np.random.default_rng(shape).normal(0, spread, shape).astype("float32")


def labels_for(scores: Any) -> Any:
    return np.arange(scores.shape[0]) % scores.shape[1]


def ours(workload: Workload, data: Any, rehearse: bool) -> SimpleNamespace:
    import tinyhybrid as mx

    if mx.cuda.is_simulated() and not rehearse:
        sys.exit("The simulator is not a GPU, and is never timed as one. Try --rehearse.")
    nd, gpu = mx.nd, mx.gpu(0)

    class Net(mx.gluon.HybridBlock):
        def forward(self, x: Any) -> Any:
            f.turn = 0
            return workload.model(f, x)

    def parameter(values: Any, trained: bool) -> Any:
        name, need = f"p{len(f.made)}", "write" if trained and workload.trains else "null"
        made = mx.gluon.Parameter(name, need, values.shape, init=mx.init.Constant(values))
        made.initialize(ctx=gpu)
        setattr(net, name, made)
        return made

    def recurrent(x: Any, units: int) -> Any:
        net.layer = mx.gluon.rnn.LSTM(units, layout="NTC", input_size=x.shape[-1])
        net.layer.initialize(ctx=gpu)
        for each in net.layer.collect_params().values():
            each.set_data(nd.array(initial(each.shape)))
        f.lstm = lambda x, units: net.layer(x)
        return net.layer(x)

    def encoder(x: Any, heads: int, hidden: int) -> Any:
        def add_and_norm(x: Any, y: Any) -> Any:
            return nd.LayerNorm(x + y, f.filled(width, 1), f.filled(width, 0))

        batch, length, width = x.shape
        packed = dense(f, x, 3 * width).reshape((batch, length, 3, heads, -1))
        q, k, v = packed.transpose((2, 0, 3, 1, 4)).reshape((3, batch * heads, length, -1))
        weights = nd.softmax(nd.batch_dot(q, k, transpose_b=True) / math.sqrt(width // heads))
        mixed = nd.batch_dot(weights, v).reshape((batch, heads, length, -1))
        x = add_and_norm(x, dense(f, mixed.transpose((0, 2, 1, 3)).reshape(x.shape), width))
        return add_and_norm(x, perceptron(f, x, hidden, width))

    f = Operations(
        parameter=parameter,
        read=lambda made: made.data(gpu),
        relu=nd.relu,
        linear=lambda x, w, b: nd.FullyConnected(x, w, b, num_hidden=w.shape[0], flatten=False),
        conv=lambda x, w, b, s, p: nd.Convolution(
            x, w, b, w.shape[2:], (s, s), pad=(p, p), num_filter=w.shape[0], no_bias=b is None
        ),
        max_pool=lambda x, k, s, p: nd.Pooling(x, kernel=(k, k), stride=(s, s), pad=(p, p)),
        batch_norm=lambda *arrays: nd.BatchNorm(*arrays, eps=1e-5, fix_gamma=False),
        lstm=recurrent,
        encoder=encoder,
    )
    net, loss_of = Net(), mx.gluon.loss.SoftmaxCrossEntropyLoss()
    x = nd.array(data, ctx=gpu)
    first = net(x)
    if workload.trains:
        y = nd.array(labels_for(first), ctx=gpu)
        settings = {"learning_rate": RATE, "momentum": MOMENTUM}
        trainer = mx.gluon.Trainer(net.collect_params(), "sgd", settings)
    del first
    net.hybridize()
    loss_of.hybridize()

    def step() -> Any:
        if not workload.trains:
            return net(x)
        with mx.autograd.record():
            loss = loss_of(net(x), y)
        loss.backward()
        trainer.step(len(y))
        return loss

    card: Any = gpu._device.backend
    gpu.empty_cache()
    card.pool.most_held = card.pool.held
    return SimpleNamespace(step=step, wait=nd.waitall, peak=lambda: card.pool.most_held)


def pytorch(workload: Workload, data: Any, rehearse: bool) -> SimpleNamespace:
    import torch
    from torch.nn import functional

    device = "cpu" if rehearse else "cuda"

    def layer(make: Callable[[], Any]) -> Any:
        """PyTorch's own layers, so that it has its fused kernels."""

        def made() -> Any:
            module = make()
            for name, each in module.named_parameters():
                if not name.startswith("norm"):
                    each.data = torch.from_numpy(initial(tuple(each.shape)))
            return module.to(device)

        return f.next(made)

    f = Operations(
        parameter=lambda values, trained: torch.tensor(
            values, device=device, requires_grad=trained
        ),
        read=lambda made: made,
        relu=torch.relu,
        linear=functional.linear,
        conv=functional.conv2d,
        max_pool=functional.max_pool2d,
        batch_norm=lambda x, g, b, m, v: functional.batch_norm(x, m, v, g, b, workload.trains),
        lstm=lambda x, n: layer(lambda: torch.nn.LSTM(x.shape[-1], n, batch_first=True))(x)[0],
        encoder=lambda x, *sizes: layer(
            lambda: torch.nn.TransformerEncoderLayer(x.shape[-1], *sizes, 0, batch_first=True)
        )(x),
    )

    def net() -> Any:
        f.turn = 0
        return workload.model(f, x)

    x = torch.tensor(data, device=device)
    torch.set_grad_enabled(workload.trains)
    first = net()
    if workload.trains:
        y = torch.tensor(labels_for(first), device=device)
        groups = [[each] if torch.is_tensor(each) else each.parameters() for each in f.made]
        trained = [each for group in groups for each in group if each.requires_grad]
        optimizer = torch.optim.SGD(trained, RATE, MOMENTUM)
    del first

    def step() -> Any:
        if not workload.trains:
            return net()
        optimizer.zero_grad()
        loss = functional.cross_entropy(net(), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    if not rehearse:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    return SimpleNamespace(
        step=step, wait=torch.cuda.synchronize, peak=torch.cuda.max_memory_reserved
    )


def measure(framework: str, name: str, seconds: float, rehearse: bool) -> dict[str, float]:
    workload = WORKLOADS[name]
    shape = (2, *[min(n, 2**10 if name == "chain" else 64) for n in workload.shape[1:]])
    data = np.random.default_rng(0).standard_normal(
        shape if rehearse else workload.shape, "float32"
    )
    run = {"tinyhybrid": ours, "torch": pytorch}[framework](workload, data, rehearse)
    run.step()
    found = {"check": abs(run.step()).mean().item()}  # after one update
    if rehearse:
        return found
    for _ in range(10):
        run.step()
    run.wait()
    print("ready", flush=True)
    sys.stdin.read()  # until it is this process's turn to have the card
    times: list[float] = []
    while len(times) < 30 or sum(times[10:]) < seconds:  # the first ten are a warm-up
        run.wait()
        start = time.perf_counter()
        run.step()
        run.wait()
        times.append(time.perf_counter() - start)
    return found | {"ms": 1000 * statistics.median(times[10:]), "MiB": run.peak() / 2**20}


def start(name: str, options: argparse.Namespace) -> dict[str, Any]:
    pythons = {"tinyhybrid": sys.executable, "torch": options.torch_python}
    flags = [f"--seconds={options.seconds}", *["--rehearse"] * options.rehearse]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return {
        framework: subprocess.Popen([python, __file__, name, f"--as={framework}", *flags], **pipes)
        for framework, python in pythons.items()
    }


def compare(name: str, processes: dict[str, Any], options: argparse.Namespace) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for framework, process in processes.items():
        said, _ = process.communicate()
        found[framework] = None if process.returncode else json.loads(said.splitlines()[-1])
    own, peer = found.values()
    # On a card PyTorch convolves with fewer digits than float32 has.
    tolerance = 1e-3 if options.rehearse else 2e-2
    same = bool(own and peer and math.isclose(own["check"], peer["check"], rel_tol=tolerance))
    if not same:
        print(f"{name:14}NO COMPARISON, since a run failed or the results differ: {found}")
    elif options.rehearse:
        print(f"{name:14}both give {own['check']:.4g}")
    else:
        figures = [
            f"{own[unit]:9.3f} {unit}, {own[unit] / peer[unit]:.2f} of PyTorch's (goal {goal})"
            for unit, goal in [("ms", WORKLOADS[name].goal), ("MiB", 1)]
        ]
        print(f"{name:14}{';'.join(figures)}")
    return found | {"same": same}


def main() -> int:
    parser = argparse.ArgumentParser(description="Time tinyhybrid and PyTorch on a GPU.")
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--torch-python", default=sys.executable, help="a Python with PyTorch")
    parser.add_argument("--seconds", type=float, default=1, help="for each timing")
    parser.add_argument("--json", type=Path, help="where to write the figures")
    parser.add_argument("--rehearse", action="store_true", help="compare results, time nothing")
    parser.add_argument("--as", dest="framework", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"there is no workload {unknown.pop()}")
    if options.framework:
        name, seconds = options.workloads[0], options.seconds
        print(json.dumps(measure(options.framework, name, seconds, options.rehearse)))
        return 0
    results: dict[str, Any] = {}
    names = options.workloads or list(WORKLOADS)
    together = max(1, (os.cpu_count() or 1) // 2)  # starting takes longer than timing does
    for first in range(0, len(names), together):
        started = {name: start(name, options) for name in names[first : first + together]}
        for processes in [] if options.rehearse else started.values():
            for process in processes.values():
                process.stdout.readline()
        results |= {name: compare(name, each, options) for name, each in started.items()}
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return not all(each["same"] for each in results.values())


if __name__ == "__main__":
    sys.exit(main())
