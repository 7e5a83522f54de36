"""The weights of a loop are packed once, and that changes no result."""

import numpy as np
import pytest
from recorded_calls import forward_and_backward

import tinyhybrid as mx
from tinyhybrid._core import ops
from tinyhybrid._core.compiler.pipeline import passes_off
from tinyhybrid._core.device import CPU


class Recurrence(mx.gluon.HybridBlock):
    def hybrid_forward(self, F, xs, h, w):
        def step(x, h):
            h = F.tanh(x + F.dot(h, w, transpose_b=True))
            return h, h

        return F.contrib.foreach(step, xs, h)[0]


def results(width, hybrid):
    rng = np.random.default_rng(0)
    shapes = (6, 5, width), (5, width), (width, width)
    arrays = [mx.nd.array(rng.normal(0, 0.2, shape)) for shape in shapes]
    net = Recurrence()
    y = forward_and_backward(net, arrays, hybrid)
    arrays[2] *= 0.5  # the next call must not see the old weights
    return [each.asnumpy() for each in (y, net(*arrays), *[array.grad for array in arrays])]


@pytest.fixture
def packed(monkeypatch):
    """The Specs of every product with panels that gets a kernel."""
    seen, kind = [], type(CPU.backend)
    bind = kind.bind

    def spy(backend, op, inputs, *rest):
        if op is ops.matmul_panels:
            seen.append(inputs)
        return bind(backend, op, inputs, *rest)

    monkeypatch.setattr(kind, "bind", spy)
    return seen


@pytest.mark.parametrize("width, programs", [(16, 3), (48, 3), (20, 0), (70, 3)])
def test_a_packed_loop_agrees_with_eager_code(width, programs, packed):
    for got, wanted in zip(results(width, True), results(width, False), strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-5)
    assert len(packed) == programs


def test_packing_can_be_switched_off(packed):
    with passes_off("pack"):
        results(16, True)
    assert not packed
