"""Loops and branches: compiled against eager, and both against finite differences."""

import numpy as np
import pytest

import tinyhybrid as mx
from tinyhybrid import autograd, gluon, nd
from tinyhybrid._core.compiler.pipeline import passes_off
from tinyhybrid._core.observe import Observer, observing
from tinyhybrid.ndarray.contrib import cond, foreach, while_loop

both_modes = pytest.mark.parametrize("hybridize", [False, True], ids=["eager", "hybrid"])
pytestmark = pytest.mark.filterwarnings("error")


class Wrapped(gluon.HybridBlock):
    def __init__(self, function, hybridize):
        super().__init__()
        self.function = function
        self.hybridize(hybridize)

    def forward(self, *inputs):
        return self.function(*inputs)


def recurrence(xs, h, w):
    def step(x, h):
        h = nd.tanh(nd.dot(x, w) + nd.dot(h, w * 0.5, transpose_b=True))
        return h * 2, h

    ys, h = foreach(step, xs, h)
    return ys.sum() + (h * h).sum()


def only_the_state(xs, h, w):
    return foreach(lambda x, h: (nd.exp(x), nd.sin(h * x + w[0])), xs, h)[1].sum()


def nested(xs, h, w):
    def outer(x, h):
        rows, last = foreach(lambda row, s: (row * s, nd.tanh(s + row * w[1])), x, h[0])
        return rows, h * 0.5 + last

    ys, h = foreach(outer, xs, h)
    return (ys * ys).sum() + h.sum()


def until_large(xs, h, w):
    def step(h, count):
        return h * h, [nd.dot(h, w) * 0.1 + h * 1.5, count + 1]

    start = [h, nd.zeros_like(h.sum())]
    ys, (h, _) = while_loop(lambda h, count: count < 3, step, start, max_iterations=6)
    return ys.sum() + nd.sin(h).sum()


def branch_in_a_loop(xs, h, w):
    def step(x, h):
        h = cond(x.sum() > 0, lambda: nd.tanh(nd.dot(h, w)), lambda: h * x)
        return [], h

    return foreach(step, xs, h)[1].sum()


def loop_in_a_branch(xs, h, w):
    return cond(w.sum() < 99, lambda: recurrence(xs, h, w), lambda: nd.log(h).sum())


MODELS = [recurrence, only_the_state, nested, until_large, branch_in_a_loop, loop_in_a_branch]
RNG = np.random.default_rng(0)
POINT = [RNG.uniform(-1, 1, shape) for shape in [(4, 2, 3), (2, 3), (3, 3)]]
WAY = [RNG.uniform(-1, 1, array.shape) for array in POINT]


def derivative(block, order, step=0.0, dtype="float64"):
    """Of the result, along WAY."""
    inputs = [nd.array(x + step * d, dtype=dtype) for x, d in zip(POINT, WAY, strict=True)]
    for x in inputs:
        x.attach_grad()
    with autograd.record():
        y = block(*inputs)
        for level in range(order):
            y = y + sum(0 * x.sum() for x in inputs)
            grads = autograd.grad(y, inputs, create_graph=level + 1 < order)
            y = sum((g * nd.array(d, dtype=dtype)).sum() for g, d in zip(grads, WAY, strict=True))
    return y.asscalar()


@both_modes
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("model", MODELS)
def test_gradients_are_the_true_ones(model, order, hybridize):
    eager = Wrapped(model, False)
    slope = (derivative(eager, order - 1, 1e-6) - derivative(eager, order - 1, -1e-6)) / 2e-6
    assert derivative(Wrapped(model, hybridize), order) == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize("off", [(), ("all",)], ids=["passes", "no_passes"])
@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("model", MODELS)
def test_native_loops_equal_eager_ones(model, order, off):
    expected = derivative(Wrapped(model, False), order)
    with passes_off(*off):
        actual = derivative(Wrapped(model, True), order, dtype="float32")
    assert actual == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_a_longer_loop_is_no_longer_a_program():
    class Sizes(Observer):
        def program(self, program):
            sizes.append(len(program.instructions))

    sizes, block = [], Wrapped(recurrence, True)
    with observing(Sizes()):
        for length in (3, 300):
            block(nd.ones((length, 2, 3)), nd.ones((2, 3)), nd.ones((3, 3)))
    assert sizes[0] == sizes[1] < 20


@both_modes
def test_no_steps_give_empty_or_zero_outputs(hybridize):
    def model(xs, h):
        ys, h = foreach(lambda x, h: (x + h, h + 1), xs, h)
        return ys, *while_loop(lambda h: h[0] < 0, lambda h: (h * 2, h + 1), h, max_iterations=2)

    ys, padded, h = Wrapped(model, hybridize)(nd.ones((0, 3)), nd.ones(3))
    assert (ys.shape, padded.asnumpy().tolist(), h.asnumpy().tolist()) == (
        (0, 3),
        [[0] * 3] * 2,
        [1] * 3,
    )


@both_modes
def test_a_state_that_changes_shape_is_named(hybridize):
    def model(xs):
        return foreach(lambda x, s: (x, [s[0], nd.concat(s[1], x, dim=0)]), xs, [xs[0], xs[0]])

    with pytest.raises(mx.MXNetError, match=r"state 1 went in as \(3,\).* \(6,\)"):
        Wrapped(model, hybridize)(nd.ones((2, 3)))


def test_dropout_and_batch_norm_in_a_loop_act_as_they_do_eagerly():
    def run(hybridize):
        norm = gluon.nn.BatchNorm(in_channels=3)
        norm.initialize()

        def step(x, h):
            h = cond(x.sum() > 0, lambda: norm(nd.Dropout(x, p=0.5)), lambda: x) + h
            return h, h

        mx.random.seed(3)
        xs = nd.array(POINT[0])
        xs.attach_grad()
        with autograd.record():
            ys = Wrapped(lambda xs: foreach(step, xs, xs[0])[0] ** 2, hybridize)(xs)
        ys.backward()
        return [each.asnumpy() for each in (ys, xs.grad, norm.running_mean.data())]

    for got, wanted in zip(run(True), run(False), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-4)


@both_modes
def test_branches_may_differ_in_shape(hybridize):
    block = Wrapped(lambda x: cond(x[0] > 0, lambda: x[:1], lambda: x) + 1, hybridize)
    assert [block(nd.array([first, 5])).tolist() for first in (1, -1)] == [[2], [0, 6]]


@both_modes
def test_a_bad_index_in_a_loop_is_reported(hybridize):
    table = nd.ones((5, 2))
    block = Wrapped(
        lambda ids: foreach(lambda i, h: ([], table[i + h[0, 0]]), ids, table[:1])[1], hybridize
    )
    with pytest.raises(IndexError, match=r"index 8 .* size 5"):
        block(nd.array([[1], [7]]))
