"""Inputs, initial weights and the timing loop that every framework shares."""

import gzip
import json
import os
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np

LR, MOMENTUM = 0.01, 0.9
#: At the usual rate, rounding errors in MobileNet's 27 normalised layers grow within two updates
#: until no two runs can be compared.
SMALLER_LR = {"mobilenet_train": 1e-5}
OP_REPEATS = 1000  # the "op" workload chains this many additions, then waits once
RESNET_BLOCKS = [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)]
WIDTH, HEADS, SEQ, FFN = 128, 4, 64, 512  # transformer
WORDS, EMBEDDED = 20_000, 64  # embedding
#: The channels and stride of each unit.
MOBILENET_UNITS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5]
MOBILENET_UNITS += [(1024, 2), (1024, 1)]
DARKNET_STAGES = [(64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)]  # channels and units
EPOCH_BATCH = 128
FASHION_MNIST = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))

# name: (input shape, label shape, number of classes)
TRAINING = {
    "tiny_mlp": ((32, 2), (32,), 2),
    "mlp": ((256, 784), (256,), 10),
    "lenet": ((128, 1, 28, 28), (128,), 10),
    "resnet_train": ((32, 3, 32, 32), (32,), 10),
    "lstm": ((35, 32, 64), (35 * 32,), 10),
    "transformer": ((32, SEQ, WIDTH), (32,), 10),
    "mobilenet_train": ((16, 3, 96, 96), (16,), 10),
    "lstm_layer": ((35, 32, 64), (35 * 32,), 10),
    "embedding": ((256, 50), (256,), 10),
    "odd_sizes": ((13, 3, 45, 37), (13,), 7),
    "memory": ((64, 784), (64,), 10),
}
FORWARD = {
    "mobilenet_infer": [(1, 3, 224, 224)],
    "yolo_infer": [(1, 3, 320, 320)],
    "resnet_infer": [(1, 3, 224, 224)],
    "chain": [(1 << 22,)] * 2,
    "op": [(4,)] * 2,
}


def inputs(name):
    """Return (data, labels) for a training workload, else its operands."""
    rng = np.random.default_rng(0)
    if name in FORWARD:
        return [rng.standard_normal(shape, dtype="float32") for shape in FORWARD[name]]
    shape, label_shape, classes = TRAINING[name]
    if name == "embedding":
        return [rng.integers(WORDS, size=shape), rng.integers(classes, size=label_shape)]
    return [rng.standard_normal(shape, dtype="float32"), rng.integers(classes, size=label_shape)]


def fashion_mnist():
    """The 60,000 training images, as bytes of shape (28, 28, 1), and their labels."""

    def read(name, header):
        data = gzip.decompress((FASHION_MNIST / f"train-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, "uint8", offset=header).copy()

    return read("images-idx3", 16).reshape(-1, 28, 28, 1), read("labels-idx1", 8).astype("int64")


def weight(*shape):
    """Initial weights depend on the shape alone, so all frameworks start alike."""
    values = np.random.default_rng(shape).standard_normal(shape, dtype="float32")
    return values / np.float32(np.sqrt(np.prod(shape[1:])))


def timed(step):
    start = time.perf_counter()
    result = step()
    return (time.perf_counter() - start) * 1e3, result


def peak_rss_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def present_rss_mb():
    """Where the system does not tell, the peak stands in."""
    pages = Path("/proc/self/statm")
    if not pages.exists():
        return peak_rss_mb()
    return int(pages.read_text().split()[1]) * resource.getpagesize() / 2**20


def measure_memory(step):
    """Print the resident memory after every thousand of 10,000 steps."""
    sizes = []
    for _ in range(10):
        for _ in range(1000):
            step()
        sizes.append(present_rss_mb())
    print(json.dumps({"sizes": sizes}))


def measure_epoch(batches, train, to_numpy):
    """Time one pass over `batches`. The check is the mean loss of the first ten."""
    ms, losses = timed(lambda: [to_numpy(train(x, y)).mean() for x, y in batches])
    check = [float(np.mean(losses[:10]))]
    print(json.dumps({"median": ms, "min": ms, "rss": peak_rss_mb(), "check": check}))


def measure(name, step, to_numpy, seconds):
    """Time `step`, which must return only once its work is done, and print JSON.

    "check" lets the driver see that all frameworks did the same work: the first loss and
    its fall over two updates, or two statistics of a forward-only result.
    """
    first_ms, out = timed(step)
    first = np.array(to_numpy(out))
    step()
    third = np.array(to_numpy(step()))
    if name in TRAINING:
        check = [first.mean(), first.mean() - third.mean()]
    else:
        check = [np.abs(third).mean(), third.std()]
    times, deadline = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < deadline:
        times.append(timed(step)[0])
    scale = 1e3 / OP_REPEATS if name == "op" else 1  # microseconds per op, else ms per step
    result = {
        "median": statistics.median(times) * scale,
        "min": min(times) * scale,
        "first": first_ms,
        "rss": peak_rss_mb(),
        "check": [float(value) for value in check],
    }
    print(json.dumps(result))
