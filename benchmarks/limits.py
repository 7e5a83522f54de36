"""What a step must compute and move, and how fast this machine can do each. Needs a C compiler.

Usage: limits.py THREADS MODEL...
"""

import ctypes
import json
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import common
import numpy as np

CHAIN_OPERATIONS = 10

# A model's products, in order: the multiply-adds of each, and how many weights it has.


def dense(rows, *units):
    return [(rows * a * b, a * b) for a, b in pairwise(units)]


def conv(pixels, fan_in, channels, kernel):
    return dense(pixels, fan_in * kernel**2, channels)


def mlp(shape, units):
    return dense(shape[0], *units)


def lenet(shape, channels, units):
    batch, _, height, width = shape
    first = conv(batch * height * width, *channels[:2], 5)
    second = conv(batch * (height // 2 - 4) * (width // 2 - 4), *channels[1:], 5)
    return first + second + dense(batch, *units)


def resnet(shape, width, classes, thumbnail):
    def pixels(stride):
        return shape[0] * math.ceil(shape[2] / stride) * math.ceil(shape[3] / stride)

    products = conv(pixels(1), 3, width, 3) if thumbnail else conv(pixels(2), 3, width, 7)
    for times, stride in common.RESNET_BLOCKS:
        count, channels = pixels(times if thumbnail else 4 * times), times * width
        products += conv(count, channels // stride, channels, 3)
        products += conv(count, channels, channels, 3)
        products += conv(count, channels // stride, channels, 1) if stride > 1 else []
    return products + dense(shape[0], 8 * width, classes)


def lstm(shape, features, units, batch):
    rows = shape[0] * batch
    return dense(rows, features, 4 * units) + dense(rows, units, 4 * units) + dense(rows, units, 10)


def transformer(shape, width, heads, tokens, hidden):
    rows = shape[0] * tokens
    attention = [(rows * tokens * width, 0)] * 2
    layer = dense(rows, width, 3 * width) + attention + dense(rows, width, width, hidden, width)
    return 2 * layer + dense(shape[0], width, 10)


PRODUCTS = {"tiny_mlp": mlp, "mlp": mlp, "lenet": lenet, "lstm": lstm, "transformer": transformer}
PRODUCTS |= {"resnet_train": resnet, "resnet_infer": resnet}


def demands(name):
    """A step's textbook operations, the bytes that it cannot avoid moving, and those it holds."""
    shape = (common.TRAINING | common.FORWARD)[name][0]
    size = math.prod(shape)
    if name == "chain":
        return CHAIN_OPERATIONS * size, 12 * size, 12 * size
    products = PRODUCTS[name](shape, **common.SETTINGS[name])
    work, weights = map(sum, zip(*products, strict=True))
    if name in common.FORWARD:
        return 2 * work, 4 * (size + weights), 4 * (size + weights)
    # Each product has two gradients, but the input needs none. Weights and momenta are rewritten.
    return 2 * (3 * work - products[0][0]), 4 * (size + 4 * weights), 4 * (size + 2 * weights)


def compiled_loops():
    flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
    compiler, source = shlex.split(os.environ.get("CC", "cc")), Path(__file__).with_suffix(".c")
    with tempfile.TemporaryDirectory() as folder:
        library = os.path.join(folder, "limits.so")
        subprocess.run([*compiler, *flags, source, "-o", library], check=True)
        loops = ctypes.CDLL(library)
    loops.multiply_add.argtypes = [ctypes.c_long]
    loops.add_arrays.argtypes = [ctypes.c_void_p, *[ctypes.c_long] * 3]
    loops.multiply_add.restype = loops.add_arrays.restype = ctypes.c_double
    return loops


def best_rate(loop, arguments, trials):
    """What `loop` gets done in a second, with a thread for each item of `arguments`."""
    rates = []
    with ThreadPoolExecutor(len(arguments)) as threads:
        for _ in range(trials):
            start = time.perf_counter()
            done = sum(threads.map(lambda own: loop(*own), arguments))
            rates.append(done / (time.perf_counter() - start))
    return max(rates)


def bandwidth(loops, threads, held):
    """Over as many bytes as a step holds, so that the caches help the loop as they may the step."""
    parts = [np.ones(held // 4 // threads, "float32") for _ in range(threads)]
    turns = math.ceil(1e9 / held)
    return max(
        best_rate(loops.add_arrays, [(a.ctypes.data, a.nbytes, turns, past) for a in parts], 4)
        for past in (False, True)
    )


def main(threads, *names):
    loops, threads, found = compiled_loops(), int(threads), {}
    peak = best_rate(loops.multiply_add, [(5_000_000,)] * threads, 15)
    for name in names:
        operations, moved, held = demands(name)
        found[name] = {"operations": operations, "operations_per_second": peak}
        found[name] |= {"bytes": moved, "bytes_per_second": bandwidth(loops, threads, held)}
    print(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
