"""Time and peak memory of a very large activation and a very large kernel, beside MXNet 1.9.1.

    python benchmarks/large_arrays.py MXNET_PYTHON

Each figure is a forward and a backward pass, eager and then hybridized, in a process of its own.
"""

import importlib
import json
import os
import resource
import subprocess
import sys
import time

CASES = {  # input, filters, kernel
    "1x1 convolution of 16x128x256x256": ((16, 128, 256, 256), 128, 1),
    "224x224 kernel, 256 filters": ((4, 3, 224, 224), 256, 224),
}


def measure(package: str, case: str) -> tuple[float, float]:
    mx = importlib.import_module(package)
    shape, filters, kernel = CASES[case]
    net, x = mx.gluon.nn.HybridSequential(), mx.nd.ones(shape)
    net.add(mx.gluon.nn.Conv2D(filters, kernel, in_channels=shape[1]))
    if kernel == 1:
        net.add(mx.gluon.nn.HybridLambda(lambda F, x: x.slice((0,) * 4, (4, 32, 32, 32))))
        net.add(mx.gluon.nn.BatchNorm())
    net.initialize()
    x.attach_grad()
    mx.nd.waitall()
    start = time.perf_counter()
    for hybridize in (False, True):
        net.hybridize(hybridize)
        with mx.autograd.record():
            y = net(x)
        y.backward()
        mx.nd.waitall()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main(mxnet_python: str) -> None:
    environment = {**os.environ, "OMP_NUM_THREADS": str(os.cpu_count())}
    print("| Case | tinyhybrid | MXNet 1.9.1 |\n|---|---|---|")
    for case in CASES:
        cells = []
        for python, package in ((sys.executable, "tinyhybrid"), (mxnet_python, "mxnet")):
            output = subprocess.check_output([python, __file__, package, case], env=environment)
            cells.append("{:.2f} s, {:,.0f} MB".format(*json.loads(output.splitlines()[-1])))
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if len(sys.argv) == 3:
        print(json.dumps(measure(*sys.argv[1:])))
    else:
        main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
