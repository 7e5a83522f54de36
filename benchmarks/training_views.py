"""What the training monitor costs a step, and the size of large views. Times are CPU times.

Usage: training_views.py [monitor]    # with that word, only the cost of w.monitor
"""

import sys
import time

import numpy as np
from views import built, shown

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid import widgets as w

ONLY_MONITOR = sys.argv[1:] == ["monitor"]


def monitor_cost(width, batch, steps, rounds=7):
    """Whole runs, watched and not, by turns. The quickest of each kind counts."""
    net, x = gluon.nn.HybridSequential(), mx.nd.random.uniform(shape=(batch, width))
    net.add(*[gluon.nn.Dense(width, activation="tanh") for _ in range(3)])
    net.initialize()
    net.hybridize()
    trainer = gluon.Trainer(net.collect_params(), "sgd", {"learning_rate": 1e-5})

    def step():
        with autograd.record():
            loss = (net(x) ** 2).mean(axis=1)
        loss.backward()
        trainer.step(batch)
        return loss

    def unwatched():
        for _ in range(steps):
            step()

    def monitored():
        log = w.monitor(net)
        log.widget.send = lambda *message: None
        for _ in range(steps):
            log.log(loss=step())

    def steered():
        run = w.train(step, net, trainer, steps, paused=True)
        run.widget.send = lambda *message: None
        run.resume()
        run.wait()

    step()
    times = {loop: [] for loop in [unwatched, monitored] + [steered] * (not ONLY_MONITOR)}
    for _ in range(rounds):
        for loop, seconds in times.items():
            start = time.process_time()
            loop()
            seconds.append((time.process_time() - start) / steps)
    plain, *watched = map(min, times.values())
    for name, seconds in zip(["w.monitor", "w.train"], watched, strict=False):
        extra = f"{(seconds - plain) * 1e6:.1f} us, or {seconds / plain - 1:.1%}"
        print(f"{name}: {extra} of a step of {plain * 1e3:.3f} ms")


def measure(name, view):
    start = time.process_time()
    size = shown(view())
    print(f"{name}: {time.process_time() - start:.1f} s, saved {size / 1000:.0f} kB")


if __name__ == "__main__":
    monitor_cost(16, 32, 20_000)
    monitor_cost(96, 64, 5000)
    monitor_cost(256, 128, 1000)
    if ONLY_MONITOR:
        sys.exit()
    huge = np.random.default_rng(0).random((10_000, 10_000), "float32")
    measure("tensor, 100 M elements", lambda: w.tensor(huge))
    yolo, photo = built("YOLOv3")
    measure("YOLOv3 memory", lambda: w.memory(yolo, photo))
    measure("YOLOv3 backward, 96 px", lambda: w.backward(yolo, photo[:, :, :96, :96]))
    measure("YOLOv3 profile, 96 px", lambda: w.profile(yolo, photo[:, :, :96, :96]))
