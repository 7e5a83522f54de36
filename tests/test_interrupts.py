"""Ctrl-C anywhere in a step leaves the block, the tape and the modes usable."""

import ast
import contextlib
import functools
import os
import signal
import sys
import threading
from pathlib import Path

import numpy
import pytest

import tinyhybrid as mx
from tinyhybrid._core.state import state
from tinyhybrid.gluon import nn

PACKAGE = str(Path(mx.__file__).parent)
#: A first step compiles, and has thousands of lines. Set this to 1 to try them all.
STRIDE = int(os.environ.get("INTERRUPT_STRIDE", 13))
X = numpy.linspace(-1, 1, 6, dtype="float32").reshape(2, 3)


@functools.cache
def safe_lines(filename):
    """Python looks for signals at calls and loops, so never in a `finally` that only assigns.

    Nor does it as a `with` line comes again, at the block's end. An `__exit__` in Python is traced.
    """
    nodes = list(ast.walk(ast.parse(Path(filename).read_text())))
    final = [line for node in nodes if isinstance(node, ast.Try) for line in node.finalbody]
    restoring = {line.lineno for line in final if isinstance(line, ast.Assign)}
    return restoring | {node.lineno for node in nodes if isinstance(node, ast.With)}


def run_traced(function, on_line):
    """Call `on_line(place)` before each of our lines, except where no signal can arrive."""

    def follow(frame, event, argument):
        name, line = place = frame.f_code.co_filename, frame.f_lineno
        if not name.startswith(PACKAGE):
            return None
        if event == "line" and line not in safe_lines(name):
            on_line(place)
        return follow

    before = sys.gettrace()
    sys.settrace(follow)
    try:
        function()
    finally:
        sys.settrace(before)


class Training:
    def __init__(self, hybrid):
        self.net = nn.Dense(2, weight_initializer="ones")
        self.net.initialize()
        self.net.hybridize(hybrid)
        self.trainer = mx.gluon.Trainer(self.net.collect_params(), "sgd", {"learning_rate": 0.5})

    def step(self):
        with mx.autograd.record():
            loss = self.net(mx.np.array(X)) ** 2
        loss.backward()
        self.trainer.step(2)

    def assert_next_step_is_right(self):
        out = self.net(mx.np.array(X)).asnumpy()
        weight = self.net.weight.data().asnumpy()
        numpy.testing.assert_allclose(out, X @ weight.T + self.net.bias.data().asnumpy(), atol=1e-5)
        self.step()
        expected = weight - 0.5 * out.T @ X
        numpy.testing.assert_allclose(self.net.weight.data().asnumpy(), expected, atol=1e-5)


def settings():
    names = ["recording", "training", "device", "trace", "blocks", "origin", "observers", "watch"]
    return {name: getattr(state, name) for name in names} | {"profiler": sys.getprofile()}


@pytest.mark.parametrize("hybrid", [False, True])
@pytest.mark.parametrize("first", [False, True], ids=["later step", "first step"])
def test_an_interrupt_at_any_line_of_a_step(hybrid, first):
    def prepared():
        training = Training(hybrid)
        for _ in range(0 if first else 2):
            training.step()
        return training

    prepared().step()
    places, usual, interrupted, faults = {}, settings(), 0, []
    run_traced(prepared().step, places.setdefault)
    targets = list(places)[:: STRIDE if first else 1]
    for target in targets:

        def interrupt(place, target=target):
            if place == target:
                raise KeyboardInterrupt

        training = prepared()
        try:
            run_traced(training.step, interrupt)
        except KeyboardInterrupt:  # a notebook keeps the traceback alive, as this block does
            interrupted += 1
            if settings() != usual:
                faults.append((target, settings()))
                state.__init__()
            training.assert_next_step_is_right()
    assert faults == []
    assert interrupted > len(targets) * 0.9 > 20


@contextlib.contextmanager
def ctrl_c_after(seconds):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, handler)


class Counts(mx.gluon.HybridBlock):
    def forward(self, x, end):
        return mx.nd.contrib.while_loop(lambda i: i != end, lambda i: ([], i + 1), x, 10**13)[1]


def test_ctrl_c_ends_an_endless_compiled_loop():
    net, zero = Counts(), mx.np.zeros(1)
    net.hybridize()
    assert net(zero, zero + 3).item() == 3
    with ctrl_c_after(0.05):
        net(zero, zero - 1)
    assert net(zero, zero + 5).item() == 5
