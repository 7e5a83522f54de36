"""Many uses of one weight, or slices of one array, get their gradient in one go."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd
from tinyhybrid._core.observe import Observer, observing

RANDOM = np.random.default_rng(0)
ways = pytest.mark.parametrize("way", ["native", "python", "hybridized"])


class Sizes(Observer):
    def __init__(self):
        self.made = 0

    def op(self, op, inputs, attrs, outputs):
        self.made += sum(each.size for each in outputs)


def gradient(function, values, way, observer=None):
    x, block = mx.np.array(values), mx.gluon.nn.HybridLambda(lambda F, x: function(x))
    block.hybridize(way == "hybridized")
    x.attach_grad()
    for _ in range(3):
        with autograd.record():
            y = block(x)
        if way == "python":
            with observing(observer or Observer()):
                y.backward()
        else:
            y.backward()
    return x.grad.asnumpy()


@ways
@pytest.mark.parametrize("axis", [0, 1])
def test_slices_with_gaps_overlaps_and_unused_ones(way, axis):
    spans = [(5, 7), (0, 1), (1, 3), (2, 6), (1, 3), (4, 4)]
    windows = [(slice(None),) * axis + (slice(*span),) for span in spans]
    expected = np.zeros((9, 9))
    for factor, window in enumerate(windows[1:], 1):
        expected[window] += factor

    def function(x):
        parts = [x[window] for window in windows]
        return parts[0].detach().sum() + sum(i * parts[i].sum() for i in range(1, len(parts)))

    np.testing.assert_array_equal(gradient(function, np.ones((9, 9), "float32"), way), expected)


@ways
@pytest.mark.parametrize("transposed", [False, True])
def test_a_weight_used_at_every_step(way, transposed):
    xs, dys = RANDOM.normal(size=(2, 5, 2, 8)).astype("float32")
    inputs, factors = mx.np.array(xs), mx.np.array(dys)

    def function(w):
        def product(x):
            if transposed:
                return mx.npx.fully_connected(x, w, num_hidden=8, no_bias=True)
            return mx.np.dot(x, w)

        return sum((product(inputs[t]) * factors[t]).sum() for t in range(5))

    expected = np.einsum("tbi,tbo->oi" if transposed else "tbi,tbo->io", xs, dys)
    np.testing.assert_allclose(gradient(function, np.ones((8, 8), "f"), way), expected, atol=1e-5)


def test_an_input_overwritten_between_the_steps_still_raises():
    w, x = mx.np.ones((8, 8)), mx.np.ones((1, 8))
    w.attach_grad()
    with autograd.record():
        y = 0
        for t in range(6):
            x[:] = t
            y = y + mx.np.dot(x, w)
    with pytest.raises(mx.MXNetError, match="overwritten"):
        y.backward()


def test_a_joined_gradient_can_be_differentiated_again():
    x = mx.np.array([[1.0], [2.0], [3.0], [4.0]])
    x.attach_grad()
    with autograd.record():
        (first,) = autograd.grad(sum(row**3 for row in x), x, create_graph=True)
    first.backward()
    assert x.grad.tolist() == [[6], [12], [18], [24]]


def test_the_work_of_going_back_through_a_sequence_grows_with_its_length():
    made = []
    for length in (20, 200):
        sizes = Sizes()
        gradient(lambda x: sum(row.sum() for row in x), np.ones((length, 4)), "python", sizes)
        made.append(sizes.made)
    assert made[1] < 11 * made[0]
