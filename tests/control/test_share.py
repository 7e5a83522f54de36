"""Threads share a loop by rows of the batch only where rows never meet, and no bit changes."""

from types import SimpleNamespace

import numpy as np
import pytest
from recorded_calls import forward_and_backward

import tinyhybrid as mx
from tinyhybrid._cpu import control, machine

BATCH, WIDTH = 48, 90
#: What a step does to its next state, and whether that leaves the rows apart.
STEPS = {
    "gates": (lambda F, h, other: F.concat(*F.split(h, 2)[::-1]) * F.sigmoid(h), True),
    "a mask for each row": (
        lambda F, h, other: F.broadcast_mul(h, F.slice_axis(h, 1, 0, 1) > 0),
        True,
    ),
    "a mean of the batch": (lambda F, h, other: F.broadcast_sub(h, F.mean(h, 0, True)), False),
    "rows in reverse": (lambda F, h, other: F.reverse(h, axis=0), False),
    "a constant for each row": (lambda F, h, other: h * other, False),
    "shifted rows": (
        lambda F, h, other: F.concat(*F.split(h, 2, axis=0)[::-1], dim=0),
        False,
    ),
}


class Recurrence(mx.gluon.HybridBlock):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def hybrid_forward(self, F, xs, h, w, bias, other):
        def step(x, h):
            h = self.change(F, F.tanh(x + F.FullyConnected(h, w, bias, num_hidden=WIDTH)), other)
            return h, h

        rows, last = F.contrib.foreach(step, xs, h)
        return F.broadcast_add(rows, F.expand_dims(last, 0))


def results(change, hybrid=True):
    rng = np.random.default_rng(0)
    shapes = (5, BATCH, WIDTH), (BATCH, WIDTH), (WIDTH, WIDTH), (WIDTH,), (BATCH, WIDTH)
    arrays = [mx.nd.array(rng.normal(0, 0.1, shape)) for shape in shapes]
    net = Recurrence(change)
    y = forward_and_backward(net, arrays, hybrid)
    return [each.asnumpy() for each in (y, *[array.grad for array in arrays])]


@pytest.mark.parametrize("name", STEPS)
@pytest.mark.parametrize("threads", [3, 5])  # which leaves the last share smaller
@pytest.mark.native
def test_a_shared_loop_gives_the_same_bits(name, threads, monkeypatch):
    change, apart = STEPS[name]
    shares, call = [], control._loop

    def spy(launches, **attrs):
        shares.append(attrs.get("shares", 1))
        return call(launches, **attrs)

    monkeypatch.setattr(control, "_loop", spy)
    setting = SimpleNamespace(
        threads=1, native=machine.native
    )  # the shares, however many threads then run them
    monkeypatch.setattr(control, "machine", setting)
    whole = results(change)
    assert shares == [1, 1]
    setting.threads = threads
    shared = results(change)
    assert shares[2:] == [threads if apart else 1] * 2
    for got, same, eager in zip(shared, whole, results(change, hybrid=False), strict=True):
        np.testing.assert_array_equal(got, same)
        np.testing.assert_allclose(got, eager, rtol=1e-4, atol=1e-4)
