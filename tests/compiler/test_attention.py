"""The pass that finds attention that was written out by hand."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid._core.ops import attention
from tinyhybrid._cpu.backend import CpuBackend

np_, npx = mx.np, mx.npx


def and_the_weights(q, k, v):
    weights = npx.softmax(q @ k.swapaxes(-1, -2))
    return weights @ v + weights[..., :1]


@pytest.mark.parametrize(
    "function, fuses",
    [
        (lambda q, k, v: npx.softmax(q @ k.swapaxes(-1, -2) / 3) @ v, True),
        (lambda q, k, v: npx.softmax(0.3 * (q @ k.swapaxes(-1, -2))) @ v, True),
        (lambda q, k, v: npx.batch_dot(npx.softmax(npx.batch_dot(q, k, False, True)), v), True),
        (lambda q, k, v: npx.softmax(q @ k.swapaxes(-1, -2), axis=-2) @ v, False),
        (lambda q, k, v: npx.softmax(q @ k.swapaxes(-1, -2) * k[0, 0, 0, 0]) @ v, False),
        (
            lambda q, k, v: (
                npx.softmax((q @ k.swapaxes(-1, -2)).reshape(3, 2, 5, -1)).reshape(2, 3, 5, -1) @ v
            ),
            True,
        ),
        (and_the_weights, False),
    ],
)
def test_results_and_gradients_stay_the_same(function, fuses, monkeypatch):
    used, load = [], CpuBackend.load
    note = lambda cpu, p: used.extend(each.node.op for each in p.instructions) or load(cpu, p)  # noqa: E731
    monkeypatch.setattr(CpuBackend, "load", note)
    inputs = [np_.random.normal(size=(2, 3, tokens, 4)) for tokens in (5, 512, 512)]
    net, found = mx.gluon.nn.HybridLambda(lambda F, *x: function(*x)), []
    for hybrid in False, True:
        net.hybridize(hybrid)
        for x in inputs:
            x.attach_grad()
        with mx.autograd.record():
            y = net(*inputs)
            loss = y * y
        loss.backward()
        found.append([each.asnumpy() for each in (y, *[x.grad for x in inputs])])
    assert (attention in used) == fuses
    for eager, compiled in zip(*found, strict=True):
        np.testing.assert_allclose(compiled, eager, atol=1e-5 * np.abs(eager).max())
