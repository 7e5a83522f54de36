"""Inputs, initial weights and the timing loop that every framework shares."""

import json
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
#: The channels, in multiples of the stem's, and the stride of each block.
RESNET_BLOCKS = [(1, 1), (1, 1), (2, 2), (2, 1), (4, 2), (4, 1), (8, 2), (8, 1)]
WORDS, EMBEDDED = 20_000, 64  # embedding
#: The channels and stride of each unit.
MOBILENET_UNITS = [(64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), *[(512, 1)] * 5]
MOBILENET_UNITS += [(1024, 2), (1024, 1)]
DARKNET_STAGES = [(64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)]  # channels and units

#: What each framework's function for a model is called with.
SETTINGS = {
    "tiny_mlp": {"units": (2, 32, 32, 2)},
    "mlp": {"units": (784, 256, 10)},
    "lenet": {"channels": (1, 6, 16), "units": (400, 120, 84, 10)},
    "resnet_train": {"width": 64, "classes": 10, "thumbnail": True},
    "lstm": {"features": 64, "units": 256, "batch": 32},
    "transformer": {"width": 128, "heads": 4, "tokens": 64, "hidden": 512},
    "resnet_infer": {"width": 64, "classes": 1000, "thumbnail": False},
    # The same models at sizes that no kernel was tuned for. Keep it that way.
    "tiny_mlp_other": {"units": (3, 27, 45, 3)},
    "mlp_other": {"units": (617, 333, 13)},
    "lenet_other": {"channels": (3, 7, 19), "units": (570, 110, 77, 11)},
    "resnet_train_other": {"width": 44, "classes": 17, "thumbnail": True},
    "lstm_other": {"features": 50, "units": 203, "batch": 19},
    "transformer_other": {"width": 156, "heads": 6, "tokens": 83, "hidden": 420},
    "resnet_infer_other": {"width": 52, "classes": 365, "thumbnail": False},
}
SETTINGS["lstm_layer"] = SETTINGS["lstm"]
# name: (input shape, label shape, number of classes)
TRAINING = {
    "tiny_mlp": ((32, 2), (32,), 2),
    "mlp": ((256, 784), (256,), 10),
    "lenet": ((128, 1, 28, 28), (128,), 10),
    "resnet_train": ((32, 3, 32, 32), (32,), 10),
    "lstm": ((35, 32, 64), (35 * 32,), 10),
    "transformer": ((32, 64, 128), (32,), 10),
    "mobilenet_train": ((16, 3, 96, 96), (16,), 10),
    "lstm_layer": ((35, 32, 64), (35 * 32,), 10),
    "embedding": ((256, 50), (256,), 10),
    "odd_sizes": ((13, 3, 45, 37), (13,), 7),
    "memory": ((64, 784), (64,), 10),
    "tiny_mlp_other": ((21, 3), (21,), 3),
    "mlp_other": ((177, 617), (177,), 13),
    "lenet_other": ((75, 3, 31, 35), (75,), 11),
    "resnet_train_other": ((11, 3, 37, 37), (11,), 17),
    "lstm_other": ((27, 19, 50), (27 * 19,), 10),
    "transformer_other": ((13, 83, 156), (13,), 10),
}
FORWARD = {
    "mobilenet_infer": [(1, 3, 224, 224)],
    "yolo_infer": [(1, 3, 320, 320)],
    "resnet_infer": [(1, 3, 224, 224)],
    "chain": [(1 << 22,)] * 2,
    "op": [(4,)] * 2,
    "resnet_infer_other": [(3, 3, 139, 187)],
    "chain_other": [(1237, 2203)] * 2,
}


def model(name, models):
    """A workload's model, from one framework's table of functions."""
    return models[name.removesuffix("_other")](**SETTINGS.get(name, {}))


def inputs(name):
    """Return (data, labels) for a training workload, else its operands."""
    rng = np.random.default_rng(0)
    if name in FORWARD:
        return [rng.standard_normal(shape, dtype="float32") for shape in FORWARD[name]]
    shape, label_shape, classes = TRAINING[name]
    if name == "embedding":
        return [rng.integers(WORDS, size=shape), rng.integers(classes, size=label_shape)]
    return [rng.standard_normal(shape, dtype="float32"), rng.integers(classes, size=label_shape)]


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
