"""Look for cliffs: random convolutions against PyTorch's. Usage: convolutions.py [COUNT [SEED]]

Each of the three passes keeps its least CPU time on one thread. The data gradient is also the
forward pass of a transposed convolution. Exit status 1: some pass took over 1.5 times as long.
"""

import os
import statistics
import sys
import time

os.environ["TINYHYBRID_NUM_THREADS"] = "1"

import numpy as np
import torch

from tinyhybrid import _cpu as _kernels  # noqa: F401  (registers the CPU)
from tinyhybrid._core import ops
from tinyhybrid._core.device import CPU
from tinyhybrid._core.ops.window import Window
from tinyhybrid._core.spec import Spec

CLIFF = 1.5
PASSES = "forward", "data gradient", "weight gradient"


def random_layer(rng):
    """(batch, channels, height, width), filters, kernel, stride, dilation, groups"""

    def pick(*choices):
        return int(rng.choice(choices))

    widths = 1, 3, 4, 8, 13, 16, 32, 48, 64, 100, 128, 256, 512
    while True:
        batch, channels, filters = pick(1, 1, 2, 7, 16, 32, 64, 128), pick(*widths), pick(*widths)
        height = pick(4, 7, 8, 14, 17, 28, 32, 45, 56, 112, 224)
        width = height + pick(0, 0, 0, 5)
        kernel, stride, dilation = pick(1, 1, 2, 3, 3, 3, 4, 5, 7, 11), pick(1, 1, 2), 1
        if kernel == 3 and stride == 1:
            dilation = pick(1, 1, 1, 2)
        groups = pick(1, 1, 1, 1, 1, 4, channels)
        filters = channels if groups == channels > 1 else filters
        pixels = batch * height * width
        work = pixels * kernel**2 * channels * filters // (groups * stride**2)
        fits = channels % groups == filters % groups == 0 and kernel <= height
        if fits and 2e5 < work < 4e8 and pixels * max(channels, filters) < 4e6:
            return (batch, channels, height, width), filters, kernel, stride, dilation, groups


def least(run):
    times = []
    while len(times) < 3 or (sum(times) < 0.01 and len(times) < 30):
        start = time.thread_time()
        run()
        times.append(time.thread_time() - start)
    return min(times)


def our_pass(op, arrays, **attrs):
    specs = [Spec(array.shape, array.dtype) for array in arrays]
    launch = CPU.backend.bind(op, specs, attrs, op.infer_specs(specs, attrs))
    return lambda: launch(arrays)


def time_layer(shape, filters, kernel, stride, dilation, groups):
    """Our seconds and PyTorch's, for each pass."""
    padding = (kernel - 1) // 2 * dilation
    window = Window(*[(value,) * 2 for value in (kernel, stride, padding, padding, dilation)])
    x, w = torch.randn(shape), torch.randn(filters, shape[1] // groups, kernel, kernel)
    dy = torch.randn(shape[0], filters, *window.output_size(shape[2:]))
    settings = window.stride, window.before, window.dilation, False, (0, 0), groups
    backward = torch.ops.aten.convolution_backward
    theirs = [
        lambda: torch.convolution(x, w, None, *settings),
        lambda: backward(dy, x, w, None, *settings, (True, False, False)),
        lambda: backward(dy, x, w, None, *settings, (False, True, False)),
    ]
    attrs = {"window": window, "groups": groups}
    ours = [
        our_pass(ops.conv, [x.numpy(), w.numpy()], **attrs),
        our_pass(ops.conv_data_grad, [dy.numpy(), w.numpy()], size=shape[2:], **attrs),
        our_pass(ops.conv_weight_grad, [x.numpy(), dy.numpy()], **attrs),
    ]
    times = []
    for pair in zip(ours, theirs, strict=True):
        best = np.array([least(run) for run in pair])
        for _ in range(3):  # a busy machine must not make a cliff
            if best[0] > 0.9 * CLIFF * best[1]:
                best = np.minimum(best, [least(run) for run in pair])
        times.append(best)
    return times


def main(count="200", seed="0"):
    torch.set_num_threads(1)
    rng, ratios = np.random.default_rng(int(seed)), []
    print("input, filters, kernel, stride, dilation, groups")
    for _ in range(int(count)):
        layer = random_layer(rng)
        for name, (ours, theirs) in zip(PASSES, time_layer(*layer), strict=True):
            ratios.append(ours / theirs)
            if ratios[-1] > CLIFF:
                print(f"{layer}, {name}: {1e3 * ours:.3f} ms, ratio {ratios[-1]:.2f}", flush=True)
    print(f"geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")
    return int(max(ratios) > CLIFF)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
