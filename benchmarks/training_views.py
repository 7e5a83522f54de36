"""What the training monitor costs a step, and the size of large views. Times are CPU times.

Usage: training_views.py [monitor]    # with that word, only the cost of w.monitor
"""

import statistics
import sys
import time

import numpy as np
from views import built, shown

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid import widgets as w

CASES = [(16, 32, 20_000), (96, 64, 5000), (256, 128, 1000)]  # width, batch and steps


def three_layers(width, batch):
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

    step()
    return step, net, trainer


def monitor_cost(width, batch, steps, rounds=5, turns=40):
    """A watched run and a plain one take short turns, so both meet the machine in the same state.

    The monitor earns its share of the time from both, so the plain turns are a fifth as long.
    """
    step, net, trainer = three_layers(width, batch)
    turn = range(steps // turns)

    def plain():
        for _ in turn[::5]:
            step()

    def loss_alone(log):
        for _ in turn:
            log.log(loss=step())

    def with_the_rate(log):
        for _ in turn:
            log.log(loss=step(), lr=trainer.last_learning_rate)

    def start():
        log = w.monitor(net)
        log.widget.send = lambda *message: None
        return log

    def run(watched):
        began, plain_time = time.process_time(), 0
        log = start()
        for _ in range(turns):
            watched(log)
            plain_time += seconds(plain)
        watched_time = time.process_time() - began - plain_time
        return watched_time / (5 * plain_time) - 1, 5 * plain_time / steps

    for watched in loss_alone, with_the_rate:
        extra, step_time = map(
            statistics.median, zip(*[run(watched) for _ in range(rounds)], strict=True)
        )
        print(f"w.monitor, {watched.__name__}: {extra:.1%} of a step of {step_time * 1e3:.3f} ms")


def train_cost(width, batch, steps, rounds=7):
    """Whole runs, watched and not, by turns. The quickest of each kind counts."""
    step, net, trainer = three_layers(width, batch)

    def plain():
        for _ in range(steps):
            step()

    def steered():
        run = w.train(step, net, trainer, steps, paused=True)
        run.widget.send = lambda *message: None
        run.resume()
        run.wait()

    times = [(seconds(plain), seconds(steered)) for _ in range(rounds)]
    least, watched = map(min, zip(*times, strict=True))
    print(f"w.train: {watched / least - 1:.1%} of a step of {least / steps * 1e3:.3f} ms")


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def measure(name, view):
    start = time.process_time()
    size = shown(view())
    print(f"{name}: {time.process_time() - start:.1f} s, saved {size / 1000:.0f} kB")


if __name__ == "__main__":
    for case in CASES:
        monitor_cost(*case)
    if sys.argv[1:] == ["monitor"]:
        sys.exit()
    for case in CASES:
        train_cost(*case)
    huge = np.random.default_rng(0).random((10_000, 10_000), "float32")
    measure("tensor, 100 M elements", lambda: w.tensor(huge))
    yolo, photo = built("YOLOv3")
    measure("YOLOv3 memory", lambda: w.memory(yolo, photo))
    measure("YOLOv3 backward, 96 px", lambda: w.backward(yolo, photo[:, :, :96, :96]))
    measure("YOLOv3 profile, 96 px", lambda: w.profile(yolo, photo[:, :, :96, :96]))
