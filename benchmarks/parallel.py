"""Two ranks against one on ResNet-18, beside PyTorch's DistributedDataParallel. Prints Markdown.

python benchmarks/parallel.py --torch PYTHON_THAT_HAS_TORCH
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LATENCY = 50e-6  # assumed, for each message between machines
LINKS = {"1 Gbit/s": 1e9 / 8, "10 Gbit/s": 10e9 / 8}


def median_seconds(function, repeats):
    times = []
    for _ in range(2 + repeats):  # the first two compile and warm up
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])


def ours(options):
    import tinyhybrid as mx
    from tinyhybrid._parallel import ranks

    kv = mx.kv.create("dist_sync")
    net = mx.gluon.model_zoo.vision.resnet18_v1()
    net.initialize(mx.init.Xavier())
    net.hybridize()
    settings = {"learning_rate": 0.01, "momentum": 0.9}
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd", settings, kvstore=kv)
    x = mx.nd.random.normal(shape=(options.batch, 3, options.size, options.size))
    labels, loss_of = mx.nd.zeros(options.batch), mx.gluon.loss.SoftmaxCrossEntropyLoss()

    def step():
        with mx.autograd.record():
            loss = loss_of(net(x), labels)
        loss.backward()
        trainer.step(options.batch * kv.num_workers)

    found = {"step": median_seconds(step, options.steps)}
    grads = [p.grad().asnumpy() * 0 for p in net.collect_params().values() if p.grad_req != "null"]
    found["exchange"] = median_seconds(lambda: ranks.join().add_up(grads), options.steps)
    found.update(bytes=sum(g.nbytes for g in grads), buckets=len(list(ranks.buckets(grads))))
    return kv.rank, found


def theirs(options):
    import torch
    from torch import nn

    def conv(before, after, size, stride):
        layer = nn.Conv2d(before, after, size, stride, size // 2, bias=False)
        return nn.Sequential(layer, nn.BatchNorm2d(after))

    class Residual(nn.Module):
        def __init__(self, before, after):
            super().__init__()
            stride = after // before
            first, second = conv(before, after, 3, stride), conv(after, after, 3, 1)
            self.body = nn.Sequential(first, nn.ReLU(True), second)
            self.skip = conv(before, after, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x):
            return (self.body(x) + self.skip(x)).relu_()

    torch.set_num_threads(1)
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem = conv(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    net = nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)
    rank, size = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
    if size > 1:
        torch.distributed.init_process_group("gloo", options.meet, rank=rank, world_size=size)
        net = nn.parallel.DistributedDataParallel(net)
    optimizer = torch.optim.SGD(net.parameters(), 0.01, 0.9)
    x = torch.randn(options.batch, 3, options.size, options.size)

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x), torch.zeros(len(x), dtype=torch.long)).backward()
        optimizer.step()

    found = {"step": median_seconds(step, options.steps)}
    if size > 1:
        torch.distributed.destroy_process_group()
    return rank, found


def launch(python, worker, count):
    threads = ["TINYHYBRID_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    settings = dict.fromkeys(threads, "1") | {"GLOO_SOCKET_IFNAME": "lo", "UCX_TLS": "self,sm"}
    mpiexec = [Path(sys.executable).with_name("mpiexec"), "-hosts", "127.0.0.1", "-n", str(count)]
    with tempfile.TemporaryDirectory() as folder:
        job = [python, __file__, *sys.argv[1:], "--worker", worker, "--meet", f"file://{folder}/m"]
        output = subprocess.check_output(mpiexec + job, env=os.environ | settings, text=True)
    return json.loads(output.splitlines()[-1])


def report(options):
    pythons = {"tinyhybrid": sys.executable, "PyTorch": options.torch}
    runs = {name: [launch(py, name, n) for n in (1, 2)] for name, py in pythons.items() if py}
    print(f"ResNet-18, {options.batch} images of {options.size} pixels square for each rank.\n")
    print("| one thread each | 1 rank, images/s | 2 ranks, images/s | ratio |\n|---|---|---|---|")
    for name, (one, two) in runs.items():
        alone, both = options.batch / one["step"], 2 * options.batch / two["step"]
        print(f"| {name} | {alone:.1f} | {both:.1f} | {both / alone:.2f} |")
    one, two = runs["tinyhybrid"]
    print(
        f"\nMeasured: a step takes {one['step'] * 1e3:.0f} ms on one rank. Two ranks add up "
        f"{two['bytes'] / 1e6:.1f} MB in {two['buckets']} buckets "
        f"in {two['exchange'] * 1e3:.0f} ms."
        f"\n\n**An estimate, not a measurement**, with {LATENCY * 1e6:.0f} µs for each message:\n"
        "\n| machines | link | step, ms | times one machine |\n|---|---|---|---|"
    )
    for n in (8, 64):
        for link, rate in LINKS.items():
            # In a ring, each machine sends and handles 2 (n - 1) / n of the gradients.
            moving = 2 * (n - 1) / n * (two["bytes"] / rate + two["exchange"])
            step = one["step"] + moving + 2 * (n - 1) * two["buckets"] * LATENCY
            print(f"| {n} | {link} | {step * 1e3:.0f} | {n * one['step'] / step:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--torch", help="a Python that has PyTorch; without it, that row is absent")
    for name, default in {"batch": 16, "size": 224, "steps": 4}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    for name in ("--worker", "--meet"):
        parser.add_argument(name, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker is None:
        report(options)
    else:
        rank, found = (ours if options.worker == "tinyhybrid" else theirs)(options)
        if rank == 0:
            print(json.dumps(found))
