"""Do time and memory grow in proportion? Each case trains at one size, and at ten times that.

Each run is a process of its own on one thread, timed by its CPU time. The first step includes
tracing and compiling. Exit status 1: something grew more than 15 times.
"""

import json
import os
import resource
import subprocess
import sys
import time

LIMIT = 15
#: name: (model, the size that grows, its smaller value)
CASES = {
    "batch, dense": ("dense", "batch", 512),
    "batch, convolution": ("convolution", "batch", 32),
    "batch, LSTM": ("lstm", "batch", 32),
    "sequence, LSTM": ("lstm", "steps", 50),
    "sequence, unrolled": ("unrolled", "steps", 20),
    "nodes, layers": ("dense", "layers", 200),
    "nodes, elementwise": ("elementwise", "layers", 500),
    "nodes, branches": ("branches", "layers", 100),
}


def build(mx, model, batch=32, steps=20, layers=3):
    nn, rnn = mx.gluon.nn, mx.gluon.rnn
    net = nn.HybridSequential()

    class Unrolled(nn.HybridBlock):
        def __init__(self):
            super().__init__()
            self.cell = rnn.GRUCell(64, input_size=64)

        def hybrid_forward(self, F, x):
            states, rows = [F.zeros((batch, 64))], []
            for step in F.split(x, steps, axis=0, squeeze_axis=True):
                row, states = self.cell(step, states)
                rows.append(row)
            return F.stack(*rows)

    def elementwise(F, x):
        for _ in range(layers):
            x = F.tanh(x) * 0.5 + x
        return x

    def branches(F, x):
        return F.add_n(*[F.softmax(x * (1 + i / layers)) for i in range(layers)])

    shape = (steps, batch, 64) if model in ("lstm", "unrolled") else (batch, 64)
    if model == "dense":
        net.add(*[nn.Dense(64, activation="tanh") for _ in range(layers)])
    elif model == "convolution":
        shape = batch, 8, 24, 24
        for _ in range(layers):
            net.add(nn.Conv2D(32, 3, padding=1), nn.BatchNorm(), nn.MaxPool2D(2))
    elif model in ("lstm", "unrolled"):
        net.add(rnn.LSTM(128) if model == "lstm" else Unrolled())
    else:
        net.add(nn.Dense(64), nn.HybridLambda(elementwise if model == "elementwise" else branches))
    return net, mx.nd.random.normal(shape=shape)


def megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def measure(model, size, value):
    import tinyhybrid as mx

    net, x = build(mx, model, **{size: int(value)})
    net.initialize(mx.init.Xavier())
    net.hybridize()
    trainer = mx.gluon.Trainer(net.collect_params(), "sgd")
    before, times = megabytes(), []
    for _ in range(8):
        start = time.process_time()
        with mx.autograd.record():
            y = net(x)
        y.backward()
        trainer.step(y.size)
        times.append(1e3 * (time.process_time() - start))
    print(json.dumps([times[0], min(times), max(megabytes() - before, 1)]))


def main():
    variables = {**os.environ, "TINYHYBRID_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    print(f"{'':20}{'first step, ms':>28}{'later steps, ms':>28}{'added memory, MB':>28}")
    worst = 0
    for name, (model, size, value) in CASES.items():
        commands = [[sys.executable, __file__, model, size, str(n)] for n in (value, 10 * value)]
        runs = [json.loads(subprocess.check_output(each, env=variables)) for each in commands]
        pairs = list(zip(*runs, strict=True))
        cells = [f"{small:.1f} to {large:.1f} (x {large / small:4.1f})" for small, large in pairs]
        print(f"{name:20}" + "".join(f"{cell:>28}" for cell in cells), flush=True)
        worst = max(worst, *[large / small for small, large in pairs])
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(measure(*sys.argv[1:]) if sys.argv[1:] else main())
