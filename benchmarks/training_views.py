"""What the training monitor costs a step, and the size of large views. Times are CPU times."""

import time

import numpy as np
from views import built, shown

import tinyhybrid as mx
from tinyhybrid import autograd, gluon
from tinyhybrid import widgets as w


def monitor_cost(width, batch, steps):
    """All the time that the worker spends outside `step`, against the time inside."""
    net, x = gluon.nn.HybridSequential(), mx.nd.random.uniform(shape=(batch, width))
    net.add(*[gluon.nn.Dense(width, activation="tanh") for _ in range(3)])
    net.initialize()
    net.hybridize()
    trainer, times = gluon.Trainer(net.collect_params(), "sgd"), []

    def step():
        start = time.thread_time()
        with autograd.record():
            loss = (net(x) ** 2).mean(axis=1)
        loss.backward()
        trainer.step(batch)
        times.append((start, time.thread_time()))
        return loss

    step()
    times.clear()
    run = w.train(step, net, trainer, steps, paused=True)
    run.widget.send = lambda *message: None
    run.step()  # the first picture imports what it needs
    times.clear()
    run.resume()
    run.wait()
    inside = sum(end - start for start, end in times)
    share = (times[-1][1] - times[0][0]) / inside - 1
    print(f"monitor: {share:.1%} of a step of {inside / len(times) * 1e3:.2f} ms")


def measure(name, view):
    start = time.process_time()
    size = shown(view())
    print(f"{name}: {time.process_time() - start:.1f} s, saved {size / 1000:.0f} kB")


if __name__ == "__main__":
    monitor_cost(16, 32, 10_000)
    monitor_cost(256, 128, 1000)
    huge = np.random.default_rng(0).random((10_000, 10_000), "float32")
    measure("tensor, 100 M elements", lambda: w.tensor(huge))
    yolo, photo = built("YOLOv3")
    measure("YOLOv3 memory", lambda: w.memory(yolo, photo))
    measure("YOLOv3 backward, 96 px", lambda: w.backward(yolo, photo[:, :, :96, :96]))
    measure("YOLOv3 profile, 96 px", lambda: w.profile(yolo, photo[:, :, :96, :96]))
